"""Opening and checking everything that a run reads, before any long work."""

import uuid
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr

from sits_clean.accuracy.assessment import require_common_classes, timely_labels
from sits_clean.errors import InputError
from sits_clean.features.schema import Schema
from sits_clean.formats.columns import folded
from sits_clean.formats.geopackage import MAX_COLUMNS, refuse_open
from sits_clean.formats.labels import sorted_classes
from sits_clean.imagery.cube import FROM_FILES, CubeInfo, describe
from sits_clean.imagery.foreign import as_cube
from sits_clean.imagery.opening import open_imagery, unstepped
from sits_clean.model.predictors import Estimator
from sits_clean.parcels.footprints import Footprints
from sits_clean.parcels.reading import read_area, read_parcels, second_file
from sits_clean.parcels.sources import source_files
from sits_clean.pipeline.extent import default_area
from sits_clean.pipeline.resources import table_bytes, within_memory
from sits_clean.review.decisions import Review, gather_decisions, with_decided_labels
from sits_clean.review.review_file import earlier_values
from sits_clean.runtime.workspace import fingerprint
from sits_clean.samples.sampling import expected_samples
from sits_clean.samples.seasons import match_seasons
from sits_clean.settings.base import values_of
from sits_clean.settings.parcels import ParcelSettings
from sits_clean.settings.stages import Recipe

REVIEW = "review.gpkg"
OWN_COLUMNS = 20  # the most that a result has beside a profile or a parcel's attributes
# These change how a run goes about its work, not its results.
OPERATIONAL = {"out", "overwrite", "jobs", "memory", "scheduler"}


@dataclass(frozen=True)
class Inputs:
    cube: xr.DataArray
    info: CubeInfo
    threads: int
    parcels: gpd.GeoDataFrame
    decisions: pd.Series  # per parcel: keep, remove, a class or ""
    validation: gpd.GeoDataFrame | None
    within: Footprints | None
    classifier: str | Estimator
    files: list[Path]


def review_files(recipe: Recipe) -> list[Path]:
    """The file named by ``review``, and then the one in the output folder."""
    return ([recipe.review] if recipe.review else []) + [recipe.out / REVIEW] * (recipe.out / REVIEW).exists()


def current_review(recipe: Recipe, parcels: gpd.GeoDataFrame) -> Review:
    if (recipe.out / REVIEW).exists():
        refuse_open(recipe.out / REVIEW)
    return gather_decisions(review_files(recipe), parcels)


def require_room(schema: Schema, parcels: gpd.GeoDataFrame | None) -> None:
    """Refuse results that a GeoPackage could not hold, before any work goes into them."""
    if len(schema) > MAX_COLUMNS - OWN_COLUMNS:
        raise InputError(
            f"The profiles have {len(schema):,} values, and a GeoPackage has room for {MAX_COLUMNS - OWN_COLUMNS:,}. "
            "Use fewer dates, with `step`, `start` or `end`."
        )
    if parcels is not None and len(parcels.columns) > MAX_COLUMNS - OWN_COLUMNS:
        raise InputError(f"The parcels have {len(parcels.columns):,} columns, too many for a GeoPackage. Drop some.")


def open_inputs(
    recipe: Recipe,
    cube: xr.DataArray | xr.Dataset | None = None,
    table: gpd.GeoDataFrame | None = None,
    estimator: Estimator | None = None,
) -> Inputs:
    """A ``cube``, a ``table`` and an ``estimator`` stand for the recipe's rasters, parcels and classifier."""
    area = default_area(recipe.parcels if table is None else [table], recipe, recipe.map_within)
    cube = open_imagery(recipe.rasters, recipe, default_area=area) if cube is None else as_cube(cube)
    info = describe(cube)
    grid, tables = info.grid, 0
    parcels = read_parcels(recipe.parcels if table is None else table, cube=grid, **values_of(recipe, ParcelSettings))
    require_room(
        match_seasons(
            info.schema, describe(unstepped(cube)).schema, parcels[parcels["reason"] == ""], recipe.season
        ).schema,
        parcels,
    )
    if recipe.memory is not None:  # only now is it known how much the parcels and samples take
        samples = expected_samples(parcels, grid, recipe.samples_per_class)
        tables = table_bytes(len(parcels), samples, len(info.schema), parcels["label"].nunique())
    cube, threads = within_memory(cube, recipe.memory, recipe.jobs, tables)
    decisions = current_review(recipe, parcels).per_parcel(parcels)
    validation = None
    if recipe.validation:
        shared = recipe.model_dump(include={"classes", "group_distance", "engine", "encoding"})
        shared |= {"period": recipe.period} if [folded(name) for name in recipe.period] == ["none"] else {}
        with second_file("validation"):
            validation = read_parcels(recipe.validation, recipe.validation_label or recipe.label, grid, **shared)
        require_common_classes(sorted_classes(validation["label"]), sorted_classes(parcels["label"]))
        if info.schema.dated:
            timely_labels(validation, info.schema.time()[[0, -1]])
    within = read_area(recipe.map_within, grid) if recipe.map_within else None
    classifier = recipe.classifier if estimator is None else estimator
    parcels = with_decided_labels(parcels, decisions)
    return Inputs(cube, info, threads, parcels, decisions, validation, within, classifier, _files(recipe, info))


def earlier_scores(recipe: Recipe, inputs: Inputs) -> pd.Series:
    """The score that each decided parcel had when it was reviewed, or NaN."""
    scores, decided = pd.Series(np.nan, inputs.parcels.index), inputs.decisions != ""
    for path in review_files(recipe) if decided.any() else ():
        stored = dict(earlier_values(path, "SELECT parcel_id, score FROM parcels"))
        scores = scores.fillna(inputs.parcels["parcel_id"][decided].map(stored).astype(float))
    return scores


def _files(recipe: Recipe, info: CubeInfo) -> list[Path]:
    vectors = source_files([*recipe.parcels, *filter(None, [recipe.validation, recipe.map_within])])
    named = [*vectors, recipe.classes, recipe.dates, recipe.grid]
    paths = [Path(path) for path in [*info.files, *named, recipe.aoi] if path]
    return list(dict.fromkeys(path.resolve() for path in paths if path.exists()))


def cube_identity(cube: xr.DataArray) -> str:
    """What, beside its files, decides a cube's values. One that was changed in Python never looks the same."""
    return repr(describe(cube)) if cube.data.name.startswith(FROM_FILES) else uuid.uuid4().hex


def run_fingerprint(recipe: Recipe, inputs: Inputs, with_map: bool) -> str:
    # A Shapefile's labels and a GeoPackage's pending edits are in other files, so parcels count by content.
    table = inputs.parcels[
        ["parcel_id", "label", "reason", *inputs.parcels.columns.intersection(["valid_from", "valid_to"])]
    ].assign(decision=inputs.decisions)
    shapes = [inputs.parcels.geometry, inputs.within.shapes if inputs.within else None]
    arrays = [pd.util.hash_pandas_object(table).to_numpy(), *map(shapely.get_coordinates, shapes)]
    settings = [recipe.model_dump(exclude=OPERATIONAL), cube_identity(inputs.cube), with_map]
    settings += [] if isinstance(inputs.classifier, str) else [uuid.uuid4()]  # an estimator has no lasting identity
    return fingerprint(inputs.files, settings, arrays)
