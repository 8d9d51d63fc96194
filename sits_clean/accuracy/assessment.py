"""A map's accuracy against trusted labels."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from sits_clean.accuracy.agreement import Agreement, Figures, figure
from sits_clean.accuracy.areas import area_estimates
from sits_clean.accuracy.class_map import UNMAPPED, ClassMap, open_class_map
from sits_clean.errors import InputError, listed
from sits_clean.formats.delimited import as_numbers
from sits_clean.formats.labels import label_key, sorted_classes
from sits_clean.parcels.classes import read_class_table
from sits_clean.parcels.footprints import pixel_coordinates
from sits_clean.parcels.points import is_point
from sits_clean.parcels.reading import OUTSIDE, Reference, read_parcels
from sits_clean.samples.seasons import holds_during
from sits_clean.settings.base import with_keywords
from sits_clean.settings.parcels import ParcelSettings

STRATUM, STRATUM_AREA = "stratum", "stratum_hectares"
PROBABILITY_SAMPLE = "These estimates hold only if the points are a random sample, simple or stratified by map class."


class Assessment(Figures):
    unmapped_pixels: int
    areas: dict[str, Any] | None  # for points
    notes: list[str]


def _codes_at_points(landcover: ClassMap, shapes: np.ndarray) -> pd.DataFrame:
    """Like ``pixels_by_parcel``, but two points in one pixel both count, as a sample needs."""
    xy, parcel = shapely.get_coordinates(shapes, return_index=True)
    grid = landcover.grid
    places = np.floor(pixel_coordinates(grid, xy)).astype(int).clip(0, (grid.width - 1, grid.height - 1))
    code = np.empty(len(places), int)
    for at in np.argsort(places[:, 1]):
        column, row = places[at]
        code[at] = landcover.codes(((row, row + 1), (column, column + 1))).item()
    return pd.DataFrame({"parcel": parcel, "code": code, "pixels": 1})


def _names(landcover: ClassMap, codes: list[int], truths: list, classes: str | Path | None) -> dict[int, Any]:
    """Each code's label in the map's legend, or else the code; translated by the class table if need be."""
    names = {code: code for code in codes} | landcover.labels
    keys = set(map(label_key, truths))
    if not classes:
        return names
    with suppress(InputError):  # the table may list only the reference's codes
        table = read_class_table(Path(classes), pd.Series(list(names.values())))
        translated = {code: table.names.get(label_key(label)) or label for code, label in names.items()}
        return max(names, translated, key=lambda found: sum(label_key(v) in keys for v in found.values()))
    return names


def _overlapping(shapes: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Which shapes share ground with a training parcel; a shared outline is not that."""
    own, other = shapely.STRtree(training).query(shapes, "intersects")
    common = shapely.area(shapely.intersection(shapes[own], training[other]))
    point = is_point(shapes[own]) | is_point(training[other])
    return np.isin(np.arange(len(shapes)), own[point | (common > 0.01 * shapely.area(shapes[own]))])


def _strata(points: pd.DataFrame) -> tuple[np.ndarray, np.ndarray] | None:
    """The strata and their areas, if ``design_sample`` recorded them. They stay valid when the map is made again."""
    if not {STRATUM, STRATUM_AREA} <= set(points) or points[[STRATUM, STRATUM_AREA]].isna().any(axis=None):
        return None
    strata = pd.factorize(points[STRATUM])[0]
    return strata, as_numbers(points[STRATUM_AREA])[0].groupby(strata).first().to_numpy()


def require_common_classes(trusted: list, mapped: list) -> None:
    if not set(map(label_key, trusted)) & set(map(label_key, mapped)):
        raise InputError(
            f"The trusted labels ({listed(trusted, 4)}) are none of the map's classes ({listed(mapped, 4)}). "
            "Check which column holds them, or translate them with `classes`."
        )


def timely_labels(reference: gpd.GeoDataFrame, period: np.ndarray | None) -> np.ndarray:
    """Which labels hold during a map's period. Some must."""
    timely = np.ones(len(reference), bool) if period is None else holds_during(reference, *period)
    if period is not None and len(timely) and not timely.any():
        raise InputError(
            f"The trusted labels hold for another time than the map, which shows {period[0]} to {period[1]}. "
            'Give labels of that time, or `period="none"`.'
        )
    return timely


def compare(
    landcover: ClassMap, reference: gpd.GeoDataFrame, classes: str | Path | None = None, training: Any = None
) -> Assessment:
    """Score an open map against parcels from ``read_parcels``, apart from those on the ``training`` shapes."""
    outside = reference[(reference["reason"] == OUTSIDE) & reference["label"].notna()]
    reference = reference[reference["reason"] == ""]
    timely = timely_labels(reference, landcover.period)
    reference = reference[timely]
    shapes = reference.geometry.to_numpy()
    points = bool(len(shapes)) and is_point(shapes).all()
    found = (
        _codes_at_points(landcover, shapes)
        if points
        else landcover.pixels_by_parcel(shapes, reference["code"].to_numpy(int))
    )
    unmapped, found = int(found["pixels"][found["code"] == UNMAPPED].sum()), found[found["code"] != UNMAPPED]
    if found.empty:
        raise InputError("No labelled reference parcel holds a mapped pixel. Check that they cover the same place.")

    hectares = landcover.extents()[1] if points else {}
    truths = sorted_classes(reference["label"])
    names = _names(landcover, sorted({*found["code"].tolist(), *hectares}), truths, classes)
    require_common_classes(truths, list(names.values()))
    spelling = {label_key(label): label for label in names.values()}
    foreign = [label for label in truths if label_key(label) not in spelling]
    all_classes = [*spelling.values(), *foreign]
    position = {label_key(label): k for k, label in enumerate(all_classes)}
    of_code = {code: position[label_key(label)] for code, label in names.items()}
    parcel, mapped = found["parcel"].to_numpy(), found["code"].map(of_code).to_numpy()
    truth = reference["label"].map(cache(lambda label: position[label_key(label)])).to_numpy(int)[parcel]
    groups = pd.factorize(reference["parcel_id"])[0][parcel]

    notes = [f"The map has no class {listed(foreign)}; those pixels count as errors."] if foreign else []
    notes += [f"{(~timely).sum()} trusted labels hold for another time than the map, and were not scored."] * (
        not timely.all()
    )
    # A random sample describes the whole map, the training parcels included, so none of its points is left out.
    seen = np.zeros(len(parcel), bool) if training is None or points else _overlapping(shapes, training)[parcel]
    scored = ~seen | seen.all()
    if seen.all():
        notes.append("Every validation parcel lies on a training parcel, so this figure is too high for other land.")
    elif seen.any():
        notes.append(f"{len(set(parcel[seen]))} validation parcels lie on training parcels and were not scored.")
    weights = found["pixels"].to_numpy(float)
    figures = Agreement(truth[scored], mapped[scored], weights[scored], groups[scored], all_classes).summary()
    result = Assessment(**figures, unmapped_pixels=unmapped, areas=None, notes=notes)
    if points:
        area = np.bincount([of_code[code] for code in hectares], list(hectares.values()), len(all_classes))
        # The points of a design that this map leaves out tell how much of each stratum it does.
        off_map = reference[~np.isin(np.arange(len(reference)), parcel)]
        strata, sizes = _strata(pd.concat([reference.iloc[parcel], off_map, outside])) or (mapped, area)
        nowhere = np.full(len(strata) - len(mapped), -1)
        areas = area_estimates(np.append(mapped, nowhere), np.append(truth, nowhere), strata, sizes, all_classes)
        result["areas"] = areas
        if len(nowhere):
            notes.append(f"{len(nowhere)} points lie off this map, so the estimates are for the part that it covers.")
        areas["classes"] = [
            {"label": row["label"], "mapped_hectares": figure(size)} | row
            for row, size in zip(areas["classes"], area, strict=True)
        ]
        if STRATUM not in reference:
            notes.append(PROBABILITY_SAMPLE)
            if training is not None and (inside := _overlapping(shapes, training).sum()):
                notes.append(f"{inside} of the points lie on training parcels, which only a random sample should.")
        covered = min(areas["covered_share"], sizes.sum() / area.sum())
        if covered < 0.9999:
            empty = listed(all_classes[k] for k in np.flatnonzero(area) if k not in mapped)
            notes.append(
                f"No point lies in {empty or 'some strata'}, so the estimates are for {covered:.1%} of the map."
            )
    return result


@with_keywords(ParcelSettings)
def assess_map(path: str | Path, reference: Reference, label: str | None, **settings: Any) -> Assessment:
    """Score a class map against trusted polygons or points.

    Parameters
    ----------
    path
        The map.
    reference, label, **settings
        As for :func:`read_parcels`.

    Returns
    -------
    dict
        Accuracy figures. For points, ``areas`` holds the estimates weighted by area, which assume a probability sample.

    Examples
    --------
    >>> _ = sits_clean.write_map(cube, model, folder / "map.tif")
    >>> assess_map(folder / "map.tif", "sample_data/truth.gpkg", "CROP")["overall_accuracy"] > 0.7
    True
    """
    with open_class_map(Path(path)) as landcover:
        return compare(landcover, read_parcels(reference, label, landcover.grid, **settings), settings.get("classes"))
