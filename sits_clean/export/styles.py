"""QGIS styles, and the project that opens all results."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from sits_clean.features.legend import Legend
from sits_clean.imagery.grid import Grid

VERDICT_COLORS = {"removed": "#d7263d", "unsure": "#f49d37", "kept": "#2e7d5b", "unused": "#8d99a6"}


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


def style(kind: str, classes: Legend) -> str:
    """The QML text of one of the styles in ``styles.xml``."""
    return _render("style.qml", classes, kind=kind)


def write_raster_styles(paths: dict[str, Path], classes: Legend) -> None:
    """QGIS styles, and the class names in the sidecar where GDAL and ArcGIS look for them."""
    names = _render("categories.xml", classes, labels={entry.code: entry.label for entry in classes})
    Path(f"{paths['landcover']}.aux.xml").write_text(names, encoding="utf-8")
    for layer in paths.keys() & {"landcover", "confidence"}:
        paths[layer].with_suffix(".qml").write_text(style(layer, classes), encoding="utf-8")


def write_project(path: Path, grid: Grid, classes: Legend, points: bool, with_map: bool) -> None:
    """A QGIS project that names its layers by relative paths, so that the folder can be handed on."""
    shape = "points" if points else "areas"
    layers = [
        ("Removed samples", "./review.gpkg|layername=samples", "removed_samples", False),
        ("Training samples", "./training.gpkg|layername=samples", "class_points", False),
        ("Parcels to review", "./review.gpkg|layername=parcels", f"verdict_{shape}", True),
        ("Training parcels", "./training.gpkg|layername=parcels", f"class_{shape}", False),
        ("Confidence", "./confidence.tif", "confidence", False),
        ("Land cover", "./landcover.tif", "landcover", True),
    ]
    layers = [layer for layer in layers if with_map or not layer[1].endswith(".tif")]
    path.write_text(_render("project.qgs", classes, grid=grid, layers=layers), encoding="utf-8")
