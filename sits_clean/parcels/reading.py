"""From a reference file to labelled parcels on the imagery's grid."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr

from sits_clean.cleaning.cleaner import MOST_CLASSES
from sits_clean.errors import InputError
from sits_clean.formats.columns import require_column, without_clashes
from sits_clean.formats.labels import are_codes, class_codes, label_key, tidy_labels
from sits_clean.formats.selection import Selection, known_crs
from sits_clean.formats.vectors import read_vector
from sits_clean.imagery.foreign import as_cube
from sits_clean.imagery.grid import Grid, grid_of
from sits_clean.parcels.classes import ClassTable, read_class_table
from sits_clean.parcels.footprints import Footprints
from sits_clean.parcels.identity import distinct_ids, given_ids, shape_ids
from sits_clean.parcels.periods import label_periods
from sits_clean.parcels.pieces import split_into_fields
from sits_clean.parcels.points import group_points, is_point
from sits_clean.parcels.shapes import on_grid, shapes_on
from sits_clean.parcels.sources import Features, Reference, describe, read_features
from sits_clean.settings.base import validated, with_keywords
from sits_clean.settings.parcels import ParcelSettings

# Names that the outputs use; `fid` and `geom` are GeoPackage's own.
PRODUCT_COLUMNS = frozenset(
    {"parcel_id", "part_of", "label", "original_label", "source_label", "code", "color", "valid_from", "valid_to"}
    | {"verdict", "reason", "score", "suggested", "suggested_probability", "runner_up", "runner_up_probability"}
    | {"clear_dates", "pixels", "profile", "observed", "season", "samples", "samples_removed", "decision"}
    | {"own_id", "mapped", "mapped_share", "fid", "geom", "geometry"}
)
NO_LABEL, OUTSIDE = "no label", "outside the imagery"
LEFT_OUT = "left out by the class table"


@with_keywords(ParcelSettings)
def read_parcels(
    source: Reference | Sequence[Reference], label: str | None, cube: xr.DataArray | Grid, **settings: Any
) -> gpd.GeoDataFrame:
    """Read polygons, points or an old land-cover map as parcels in the cube's CRS.

    Parameters
    ----------
    source
        A vector file, a table of coordinates, a folder or archive of them, a one-band raster of class codes, a
        GeoDataFrame, or a list of these.
    label
        The column that holds each parcel's class; None for a raster; "layer" for the name of its file or layer.
    cube
        The imagery, or its grid.
    id, layer, where, classes, parcels_crs, encoding, period, group_distance, piece_area, engine
        The parcel settings, as the command line has them.

    Returns
    -------
    geopandas.GeoDataFrame
        The source's rows with ``parcel_id``, ``label``, the class's ``code`` in the map, its ``color`` in the class
        table, and a ``reason`` that is empty unless the parcel cannot be used. Nearby points of a class share a
        ``parcel_id``, and keep the ``id`` that each had in ``own_id``.
        Labels with periods have ``valid_from`` and ``valid_to``. A feature that stands for many
        fields gives several rows, with its own id in ``part_of``. ``attrs["notes"]`` says how the source was read.

    Examples
    --------
    >>> parcels = read_parcels("sample_data/parcels.shp", "CROP", cube)
    >>> sorted(parcels["label"].unique())
    ['Corn', 'Silage corn', 'Sorghum', 'Soy', 'Sunflower']
    """
    chosen = validated(ParcelSettings, settings | {"label": label})
    grid = cube if isinstance(cube, Grid) else grid_of(as_cube(cube))
    found = read_features(source, chosen, grid)
    declared = tidy_labels(found.rows["label"].rename(found.label_column))
    parcels, notes = _labelled(found, declared, chosen, grid)

    if (periods := label_periods(found.attributes, chosen.period)) is not None:
        parcels = parcels.assign(valid_from=periods["first"], valid_to=periods["last"])
        notes.append(f"Each label holds for the period in {' and '.join(map(repr, periods.attrs['columns']))}.")
    if chosen.id:
        given = found.attributes[require_column(found.attributes.columns, chosen.id, found.name, "id")]
        parcels["parcel_id"] = given_ids(given, parcels["parcel_id"])
        if repeats := int(given.dropna().duplicated(keep=False).sum()):
            notes.append(f"{repeats} parcels share their {given.name} with another; their ids were extended.")
    parcels["parcel_id"] = distinct_ids(parcels, declared)

    if chosen.piece_area != 0:
        parcels = _in_pieces(parcels, declared, found.rows["mapped"].to_numpy(), chosen, grid)
    if "part_of" in parcels:
        wholes = parcels["part_of"].dropna()
        notes.append(f"{wholes.nunique()} features stand for many fields, and are judged in {len(wholes)} pieces.")
    if (points := is_point(parcels.geometry.to_numpy()) & (parcels["reason"] == "")).any():
        groups = group_points(parcels[points], grid, chosen.group_distance)
        if chosen.id:
            parcels["own_id"] = parcels["parcel_id"]
        parcels.loc[points, "parcel_id"] = groups
        notes.append(f"{points.sum()} points form {groups.nunique()} groups, each judged as one parcel.")
    parcels.attrs = {"notes": notes}
    return parcels


def _labelled(
    found: Features, declared: pd.Series, settings: ParcelSettings, grid: Grid
) -> tuple[gpd.GeoDataFrame, list[str]]:
    """The features with their classes, and the reason why each cannot be used."""
    shapes, labels, table = found.rows["shape"].to_numpy(), declared, ClassTable({}, {}, "")
    inside = on_grid(grid, shapes)
    if settings.classes:
        table = read_class_table(settings.classes, declared[inside], found.label_column, settings.encoding)
        labels = table.apply(declared)
    reasons = {
        "no shape": shapely.is_missing(shapes),
        OUTSIDE: ~inside,
        NO_LABEL: declared.isna().to_numpy(),
        LEFT_OUT: labels.isna().to_numpy(),
    }
    reason = np.select(list(reasons.values()), list(reasons), "")
    codes = _codes(labels[reason == ""], declared[reason == ""], f"Column '{found.label_column}' of {found.name}")
    attributes = without_clashes(found.attributes, PRODUCT_COLUMNS)
    parcels = gpd.GeoDataFrame(attributes, geometry=shapes, crs=grid.crs.to_wkt()).assign(
        parcel_id=found.rows["shape_id"],
        label=labels,
        code=labels.astype(object).map(codes).astype("Int32"),
        color=labels.map({name: table.colors.get(label_key(name)) for name in codes}).astype("string"),
        reason=pd.array(reason, "string"),
    )
    if settings.classes:
        return parcels.assign(source_label=declared), [*found.notes, table.note]
    return parcels, list(found.notes)


def _in_pieces(
    parcels: gpd.GeoDataFrame, declared: pd.Series, mapped: np.ndarray, settings: ParcelSettings, grid: Grid
) -> gpd.GeoDataFrame:
    """Replace each feature that stands for many fields by its pieces. A piece's id comes from its own shape."""
    shapes = parcels.geometry.to_numpy()
    rows = np.flatnonzero((shapely.get_dimensions(shapes) == 2) & (parcels["reason"] == ""))
    if not len(rows):
        return parcels
    classes = parcels.groupby([declared, *parcels.columns.intersection(["valid_from"])], dropna=False).ngroup()
    cut, owner = split_into_fields(shapes[rows], classes.to_numpy()[rows], mapped[rows], grid, settings.piece_area)
    if not len(cut):
        return parcels
    pieces = parcels.iloc[rows[owner]].set_geometry(cut, crs=parcels.crs)
    prefix = pieces["parcel_id"].array + "-" if settings.id else ""
    pieces = pieces.assign(part_of=pieces["parcel_id"].array, parcel_id=prefix + shape_ids(pieces.geometry).array)
    parcels = pd.concat([parcels.drop(index=rows[owner]), pieces]).sort_index(kind="stable")
    declared = declared[parcels.index].reset_index(drop=True)
    parcels = parcels.reset_index(drop=True)
    return parcels.assign(parcel_id=distinct_ids(parcels, declared))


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
    name = describe(source)
    found = source if isinstance(source, gpd.GeoDataFrame) else read_vector(source, Selection(area=grid))
    shapes = shapes_on(grid, found.geometry.set_crs(known_crs(name, found.crs, None)), name)
    shapes = shapes[(shapely.area(shapes) > 0) & on_grid(grid, shapes)]
    if not len(shapes):
        raise InputError(f"No polygon of {name} overlaps the imagery. Check `map_within` and the file's CRS.")
    return Footprints(grid, shapes)
