"""A sample of points as a GeoPackage that is ready to label in QGIS."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

import geopandas as gpd

from sits_clean.errors import InputError
from sits_clean.export.styles import templates
from sits_clean.formats.geopackage import carry_over_layers, refuse_open, write_layer, write_styles
from sits_clean.runtime.staging import staged_folder


def _labelled(path: Path) -> int:
    if path.is_file():
        with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database:
            return int(database.execute("SELECT count(*) FROM points WHERE label <> ''").fetchone()[0])
    return 0


def write_points(points: gpd.GeoDataFrame, labels: Iterable[object], path: Path, overwrite: bool) -> None:
    """The form offers the ``labels`` in a list, and hides each point's mapped class, which would sway the answer."""
    if path.suffix.lower() != ".gpkg":
        raise InputError(f"{path}: the points are written as a GeoPackage. Give `out` a name that ends in .gpkg.")
    if overwrite and (labelled := _labelled(path)):
        raise InputError(
            f"{path} holds {labelled:,} points that you have labelled. Move it away, or choose another `out`."
        )
    with staged_folder(path.parent, [path.name], overwrite) as folder:
        write_layer(points, folder / path.name, "points")
        write_styles(folder / path.name, {"points": templates().get_template("points.qml").render(labels=labels)})
        refuse_open(path)
        carry_over_layers(path, folder / path.name, [])
