"""Showing how the inputs are understood, with every problem at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from sits_clean.errors import InputError
from sits_clean.formats.vectors import check_header
from sits_clean.imagery.grid import Grid, strips
from sits_clean.imagery.inventory import inspect_rasters
from sits_clean.parcels.footprints import Footprints
from sits_clean.parcels.reading import Reference, read_parcels
from sits_clean.pipeline.extent import default_area
from sits_clean.pipeline.inputs import require_room
from sits_clean.samples.seasons import match_seasons
from sits_clean.settings.base import validated, with_keywords
from sits_clean.settings.imagery import ImagerySettings
from sits_clean.settings.parcels import ParcelSettings
from sits_clean.settings.stages import SamplingSettings


@dataclass(frozen=True)
class Inspection:
    """A row per image, a row per class, how they were understood, and what would stop a run."""

    images: pd.DataFrame
    grid: Grid | None
    classes: pd.DataFrame | None
    notes: list[str]
    problems: list[str]


def _pixel_counts(grid: Grid, footprints: Footprints) -> np.ndarray:
    counts = np.zeros(len(footprints.shapes) + 1, int)
    for window in strips(grid):
        if near := footprints.in_block(window):
            counts += np.bincount(near.owners(window).ravel() + 1, minlength=len(counts))
    return counts[1:]


def _class_table(grid: Grid, parcels: gpd.GeoDataFrame) -> pd.DataFrame:
    usable = parcels[parcels["reason"] == ""]
    pixels = pd.Series(0, usable.index)
    for _, own in usable.groupby("season"):
        pixels[own.index] = _pixel_counts(grid, Footprints(grid, own.geometry.to_numpy(), own["code"].to_numpy(int)))
    counts = pd.DataFrame({"parcels": 1, "with pixels": pixels > 0, "pixels": pixels}, usable.index)
    return counts.groupby([usable["code"], usable["label"]]).sum().reset_index()


@with_keywords(ParcelSettings, ImagerySettings, SamplingSettings)
def inspect_inputs(
    rasters: str | Path | Sequence[str | Path],
    parcels: Reference | list[Reference] | None = None,
    label: str | None = None,
    **settings: Any,
) -> Inspection:
    """Show how the inputs of a run are understood, from headers and small samples. Bad input never raises.

    Parameters
    ----------
    rasters, parcels, label, **settings
        As for :func:`open_cube` and :func:`read_parcels`.

    Examples
    --------
    >>> found = inspect_inputs("sample_data/ndvi", "sample_data/parcels.shp", "CROP", masks="sample_data/clouds")
    >>> len(found.images), found.problems
    (15, [])
    """
    options = {name: settings.pop(name) for name in ParcelSettings.model_fields if name in settings}
    season = validated(
        SamplingSettings, {name: settings.pop(name) for name in SamplingSettings.model_fields if name in settings}
    ).season
    sources = [] if parcels is None else parcels if isinstance(parcels, list) else [parcels]
    try:
        area = default_area(sources, validated(ParcelSettings, options | {"label": label}))
    except InputError:
        area = None  # reading the parcels reports the fault
    inventory = inspect_rasters(rasters, default_area=area, **settings)
    grid, notes, problems, classes = inventory.grid, list(inventory.notes), list(inventory.problems), None
    schema = inventory.schema
    try:
        if parcels is not None and grid:
            found = read_parcels(parcels, label, grid, **options)
            notes += found.attrs["notes"]
            usable = found["reason"] == ""
            seasons = schema and match_seasons(schema, schema, found[usable], season)
            if seasons:
                require_room(seasons.schema, found)
                found.loc[usable, "reason"] = seasons.reasons
            classes = _class_table(grid, found[usable].assign(season=seasons.of_parcel if seasons else 0))
            notes += [f"{n} parcels are unused: {why}." for why, n in found["reason"].value_counts().items() if why]
            if (classes["pixels"] > 0).sum() < 2:
                problems.append("Fewer than two classes have pixels on the imagery. Check `label` and `where`.")
        elif schema and parcels is None:
            require_room(schema, None)
        else:
            for path in sources:
                if isinstance(path, str | Path):
                    check_header(Path(path), label, options.get("layer"), options.get("parcels_crs"))
    except InputError as error:
        problems.append(str(error))
    return Inspection(inventory.table, grid, classes, notes, problems)
