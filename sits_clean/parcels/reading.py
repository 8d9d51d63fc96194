"""From a reference file to labelled parcels on the imagery's grid."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr

from sits_clean.cleaning.cleaner import MOST_CLASSES
from sits_clean.errors import InputError
from sits_clean.formats.columns import require_column, without_clashes
from sits_clean.formats.labels import are_codes, class_codes, label_key, tidy_labels
from sits_clean.formats.selection import Selection, known_crs, select_rows
from sits_clean.formats.vectors import read_vector
from sits_clean.imagery.foreign import as_cube
from sits_clean.imagery.grid import Grid, grid_of
from sits_clean.parcels.classes import ClassTable, read_class_table
from sits_clean.parcels.footprints import Footprints
from sits_clean.parcels.identity import parcel_ids
from sits_clean.parcels.points import group_points, is_point
from sits_clean.parcels.regions import RASTER_SUFFIXES, read_regions
from sits_clean.settings.base import validated
from sits_clean.settings.parcels import ParcelSettings

Reference: TypeAlias = str | Path | gpd.GeoDataFrame

# Names that the outputs use; `fid` and `geom` are GeoPackage's own.
PRODUCT_COLUMNS = frozenset(
    {"parcel_id", "label", "original_label", "code", "verdict", "reason", "score", "suggested", "decision"}
    | {"samples", "samples_removed", "mapped", "mapped_share", "color", "source_label", "fid", "geom", "geometry"}
)
NO_LABEL = "no label"
LEFT_OUT = "left out by the class table"


def shapes_on(grid: Grid, shapes: gpd.GeoSeries, source: object) -> np.ndarray:
    """Valid two-dimensional shapes in the grid's CRS; None for those that are empty or cannot be placed."""
    if shapes.crs.is_geographic and (shapes.bounds.abs().max(axis=1) > 360).mean() > 0.5:
        raise InputError(
            f"{source} has no usable CRS: it claims degrees, but its coordinates are not. "
            "State the CRS with `parcels_crs`, for example EPSG:2154."
        )
    placed = shapes.force_2d().to_crs(grid.crs.to_wkt()).to_numpy().copy()
    placed[~np.isfinite(shapely.bounds(placed)).all(axis=1)] = None
    for at in np.flatnonzero(shapely.get_type_id(placed) == shapely.GeometryType.GEOMETRYCOLLECTION):
        parts = shapely.get_parts(placed[at])
        largest = parts[shapely.get_dimensions(parts) == shapely.get_dimensions(placed[at])]
        placed[at] = shapely.union_all(shapely.make_valid(largest, method="structure", keep_collapsed=False))
    broken = ~shapely.is_valid(placed)
    placed[broken] = shapely.make_valid(placed[broken], method="structure", keep_collapsed=False)
    placed[shapely.is_empty(placed)] = None
    return placed


def _off_the_imagery(source: object, grid: Grid, shapes: np.ndarray, where: str | None) -> InputError:
    def extent(bounds: Any) -> str:
        return "x {0:.7g} to {2:.7g}, y {1:.7g} to {3:.7g}".format(*bounds)

    if where and not len(shapes):
        return InputError(f"No parcel of {source} on the imagery meets `where` ({where}). Check the condition.")
    place = f" The parcels span {extent(shapely.total_bounds(shapes))}." if any(shapes) else ""
    return InputError(
        f"No parcel of {source} overlaps the imagery, which spans {extent(grid.bounds)}.{place} "
        "Check that both cover the same place, and that the file's CRS is right (`parcels_crs` overrides it)."
    )


def _describe(source: Reference) -> str:
    return "the parcel table" if isinstance(source, gpd.GeoDataFrame) else str(source)


def read_parcels(
    source: Reference,
    label: str | None,
    cube: xr.DataArray | Grid,
    *,
    id: str | None = None,
    layer: str | None = None,
    where: str | None = None,
    classes: str | Path | None = None,
    parcels_crs: Any = None,
    group_distance: float | None = None,
    engine: str = "pyogrio",
) -> gpd.GeoDataFrame:
    """Read polygons, points or an old land-cover map as parcels in the cube's CRS.

    Parameters
    ----------
    source
        A vector file, a table of coordinates, a one-band raster of class codes, or a GeoDataFrame.
    label
        The column that holds each parcel's class; None for a raster.
    cube
        The imagery, or its grid.
    id, layer, where, classes, parcels_crs, group_distance, engine
        The parcel settings, as the command line has them.

    Returns
    -------
    geopandas.GeoDataFrame
        The source's rows with ``parcel_id``, ``label``, the class's ``code`` in the map, its ``color`` in the class
        table, and a ``reason`` that is empty unless the parcel cannot be used. Nearby points of a class share a
        ``parcel_id``. ``attrs["notes"]`` says how the source was read.

    Examples
    --------
    >>> parcels = read_parcels("sample_data/parcels.shp", "CROP", cube)
    >>> sorted(parcels["label"].unique())
    ['Corn', 'Silage corn', 'Sorghum', 'Soy', 'Sunflower']
    """
    options = {"label": label, "id": id, "layer": layer, "where": where, "classes": classes, "engine": engine}
    settings = validated(ParcelSettings, options | {"parcels_crs": parcels_crs, "group_distance": group_distance})
    grid, crs = cube if isinstance(cube, Grid) else grid_of(as_cube(cube)), settings.parcels_crs
    name = _describe(source)
    if isinstance(source, gpd.GeoDataFrame):
        found = select_rows(source.set_crs(known_crs(name, source.crs, crs), allow_override=True), where, name)
    elif Path(source).suffix.lower() in RASTER_SUFFIXES:
        found, label = select_rows(read_regions(Path(source), grid, crs), where, name), "value"
    else:
        found = read_vector(source, Selection(layer, label, where, grid, crs, settings.engine, (id,)))
    notes = list(found.attrs.get("notes", []))
    found = found.reset_index(drop=not all(found.index.names) or bool(set(found.index.names) & set(found.columns)))
    attributes = pd.DataFrame(found.drop(columns=found.geometry.name))
    shapes = shapes_on(grid, found.geometry, name)
    on_grid = shapely.intersects(shapely.box(*grid.bounds), shapes)
    if not on_grid.any():
        raise _off_the_imagery(name, grid, shapes, where)

    column = require_column(attributes.columns, label, name, "label")
    labels = declared = tidy_labels(attributes[column])
    table = ClassTable({}, {}, "")
    if classes:
        table = read_class_table(Path(classes), declared[on_grid], column)
        labels = table.apply(declared)
        notes.append(table.note)
    reasons = {
        "no shape": shapely.is_missing(shapes),
        "a line, not an area or a point": shapely.get_dimensions(shapes) == 1,
        "outside the imagery": ~on_grid,
        NO_LABEL: declared.isna().to_numpy(),
        LEFT_OUT: labels.isna().to_numpy(),
    }
    reason = np.select(list(reasons.values()), list(reasons), "")
    codes = _codes(labels[reason == ""], declared[reason == ""], f"Column '{column}' of {name}")

    given = attributes[require_column(attributes.columns, id, name, "id")] if id else None
    if given is not None and (repeats := int(given.dropna().duplicated(keep=False).sum())):
        notes.append(f"{repeats} parcels share their {given.name} with another; their ids were extended.")
    parcels = gpd.GeoDataFrame(
        without_clashes(attributes, PRODUCT_COLUMNS), geometry=shapes, crs=grid.crs.to_wkt()
    ).assign(
        parcel_id=parcel_ids(found.geometry, declared, given),
        label=labels,
        code=labels.astype(object).map(codes).astype("Int32"),
        color=labels.map({name: table.colors.get(label_key(name)) for name in codes}).astype("string"),
        reason=pd.array(reason, "string"),
    )
    if classes:
        parcels["source_label"] = declared
    if (points := is_point(shapes) & (reason == "")).any():
        groups = group_points(parcels[points], grid, settings.group_distance)
        parcels.loc[points, "parcel_id"] = groups
        notes.append(f"{points.sum()} points form {groups.nunique()} groups, each judged as one parcel.")
    parcels.attrs = {"notes": notes, "colors": table.colors}
    return parcels


def _codes(labels: pd.Series, declared: pd.Series, source: str) -> dict:
    """Each class's code. Integer labels that a class table only renames keep their values."""
    if labels.nunique() > MOST_CLASSES:
        raise InputError(
            f"{source} has {labels.nunique()} different labels, over the limit of {MOST_CLASSES}. "
            "Check `label`, or group the codes with `classes`."
        )
    if are_codes(declared) and not are_codes(labels) and declared.nunique() == labels.nunique():
        return dict(zip(labels.tolist(), declared.tolist(), strict=True))
    return class_codes(labels)


@contextmanager
def second_file(option: str) -> Iterator[None]:
    """Correct the remedies that only ``parcels`` has, for a file given with another ``option``."""
    try:
        yield
    except InputError as error:
        finding = str(error).split(". ")[0]
        if "`layer`" in str(error) or "with `parcels_crs`" in str(error):
            raise InputError(
                f"{finding}. For `{option}`, save that layer as a file of its own, with its CRS."
            ) from None
        raise InputError(str(error).replace("`label`", f"`{option}_label`")) from None


@second_file("map_within")
def read_area(source: Reference, grid: Grid) -> Footprints:
    """The polygons to which a map is limited."""
    name = _describe(source)
    found = source if isinstance(source, gpd.GeoDataFrame) else read_vector(source, Selection(area=grid))
    shapes = shapes_on(grid, found.geometry.set_crs(known_crs(name, found.crs, None)), name)
    shapes = shapes[(shapely.area(shapes) > 0) & shapely.intersects(shapely.box(*grid.bounds), shapes)]
    if not len(shapes):
        raise InputError(f"No polygon of {name} overlaps the imagery. Check `map_within` and the file's CRS.")
    return Footprints(grid, shapes)
