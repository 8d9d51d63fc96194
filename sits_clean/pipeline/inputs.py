"""Opening and checking everything that a run reads, before any long work."""

from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import pandas as pd
import shapely

from sits_clean.config import ParcelSettings, Recipe, values_of
from sits_clean.imagery.cube_blocks import CubeBlocks
from sits_clean.imagery.settings import ImagerySettings
from sits_clean.mapping.assessment import require_common_classes
from sits_clean.pipeline.resources import decoded_once, open_within, table_bytes
from sits_clean.pipeline.workspace import fingerprint
from sits_clean.reference.decisions import Review, gather_decisions, with_decided_labels
from sits_clean.reference.footprints import Footprints
from sits_clean.reference.parcels import read_area, read_parcels, second_file
from sits_clean.reference.review_file import refuse_open
from sits_clean.reference.sampling import expected_samples
from sits_clean.tables.labels import sorted_classes

REVIEW = "review.gpkg"
# These change how a run goes about its work, not its results.
OPERATIONAL = {"out", "overwrite", "jobs", "memory", "scheduler"}


@dataclass(frozen=True)
class Inputs:
    cube: CubeBlocks
    threads: int
    parcels: gpd.GeoDataFrame
    decisions: pd.Series  # per parcel: keep, remove, a class or ""
    validation: gpd.GeoDataFrame | None
    within: Footprints | None


def current_review(recipe: Recipe, parcels: gpd.GeoDataFrame) -> Review:
    """The decisions of ``--review`` and then those already in the output folder."""
    paths = [recipe.review] if recipe.review else []
    if (recipe.out / REVIEW).exists():
        paths.append(recipe.out / REVIEW)
        refuse_open(recipe.out / REVIEW)
    return gather_decisions(paths, parcels)


def open_inputs(recipe: Recipe) -> Inputs:
    imagery = (recipe.rasters, values_of(recipe, ImagerySettings))
    cube, threads = open_within(*imagery, None, recipe.jobs)
    grid = cube.grid
    parcels = read_parcels(recipe.parcels, cube=grid, **values_of(recipe, ParcelSettings))
    if recipe.memory is not None:  # only now is it known how much the parcels and samples take
        samples = expected_samples(parcels, grid, recipe.samples_per_class)
        tables = table_bytes(len(parcels), samples, len(cube.features))
        cube, threads = open_within(*imagery, recipe.memory, recipe.jobs, tables)
    elif not recipe.scheduler:
        cube = decoded_once(cube)
    decisions = current_review(recipe, parcels).per_parcel(parcels)
    validation = None
    if recipe.validation:
        shared = recipe.model_dump(include={"classes", "group_distance", "engine"})
        with second_file("--validation"):
            validation = read_parcels(recipe.validation, recipe.validation_label or recipe.label, grid, **shared)
        require_common_classes(sorted_classes(validation["label"]), sorted_classes(parcels["label"]))
    within = read_area(recipe.map_within, grid) if recipe.map_within else None
    return Inputs(cube, threads, with_decided_labels(parcels, decisions), decisions, validation, within)


def input_files(recipe: Recipe, inputs: Inputs) -> list[Path]:
    named = [recipe.parcels, recipe.classes, recipe.dates, recipe.grid, recipe.validation, recipe.map_within]
    paths = [Path(path) for path in [*inputs.cube.files, *named, recipe.aoi] if path]
    return list(dict.fromkeys(path.resolve() for path in paths if path.exists()))


def run_fingerprint(recipe: Recipe, inputs: Inputs) -> str:
    # A Shapefile's labels and a GeoPackage's pending edits are in other files, so parcels count by content.
    table = inputs.parcels[["parcel_id", "label", "reason"]].assign(decision=inputs.decisions)
    shapes = [inputs.parcels.geometry, inputs.within.shapes if inputs.within else None]
    arrays = [pd.util.hash_pandas_object(table).to_numpy(), *map(shapely.get_coordinates, shapes)]
    cube = inputs.cube
    settings = [recipe.model_dump(exclude=OPERATIONAL), cube.grid, cube.features, cube.notes, cube.dropped_dates]
    return fingerprint(input_files(recipe, inputs), settings, arrays)
