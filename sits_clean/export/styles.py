"""QGIS styles, and the project that opens all results."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from sits_clean.features.legend import Legend
from sits_clean.imagery.grid import Grid

if TYPE_CHECKING:
    from sits_clean.export.review_style import ReviewStyle

# No class has the first two, so doubtful parcels stand out on any map.
VERDICT_COLORS = {"removed": "#ff00c8", "unsure": "#00dcff", "kept": "#5f6b76", "unused": "#b4bcc4"}


@cache
def templates() -> jinja2.Environment:
    """Every template escapes what it is given: class names come from users' files."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader("sits_clean.export"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )


def _render(template: str, classes: Legend, **values: Any) -> str:
    return templates().get_template(template).render(classes=classes, verdicts=VERDICT_COLORS, **values)


def style(kind: str, classes: Legend, review: ReviewStyle | None = None) -> str:
    """The QML text of one of the styles in ``styles.xml``."""
    return _render("style.qml", classes, kind=kind, review=review)


def write_raster_styles(paths: dict[str, Path], classes: Legend) -> None:
    """QGIS styles, and the class names in the sidecar where GDAL and ArcGIS look for them."""
    names = _render("categories.xml", classes, labels={entry.code: entry.label for entry in classes})
    Path(f"{paths['landcover']}.aux.xml").write_text(names, encoding="utf-8")
    for layer in paths.keys() & {"landcover", "confidence"}:
        paths[layer].with_suffix(".qml").write_text(style(layer, classes), encoding="utf-8")


def write_project(path: Path, grid: Grid, classes: Legend, review: ReviewStyle, points: bool, with_map: bool) -> None:
    """A QGIS project that names its layers by relative paths, so that the folder can be handed on."""
    shape = "points" if points else "areas"
    layers = [
        ("Parcels to review", "./review.gpkg|layername=parcels", f"verdict_{shape}", True),
        ("Removed samples", "./review.gpkg|layername=samples", "removed_samples", False),
        ("Training samples", "./training.gpkg|layername=samples", "class_points", False),
        ("Training parcels", "./training.gpkg|layername=parcels", f"class_{shape}", False),
        ("Confidence", "./confidence.tif", "confidence", False),
        ("Land cover", "./landcover.tif", "landcover", True),
    ]
    layers = [layer for layer in layers if with_map or not layer[1].endswith(".tif")]
    path.write_text(_render("project.qgs", classes, grid=grid, layers=layers, review=review), encoding="utf-8")
