"""The files of a run: their names, writing those that need no more computing, and replacing earlier ones."""

import re
from pathlib import Path

import geopandas as gpd
import pandas as pd

from sits_clean.errors import InputError, listed
from sits_clean.export.charts import Chart
from sits_clean.export.review_style import ReviewStyle
from sits_clean.export.styles import write_project
from sits_clean.export.vectors import FORMAT_FILES, all_points, write_review, write_training
from sits_clean.features.legend import Legend
from sits_clean.formats.delimited import write_delimited
from sits_clean.formats.files import first_bytes
from sits_clean.formats.folders import RECORD, results_in
from sits_clean.formats.geopackage import carry_over_layers, refuse_open, write_further_layer
from sits_clean.pipeline.inputs import REVIEW, Inputs, current_review, review_files
from sits_clean.review.decisions import Review
from sits_clean.review.review_file import SET_ASIDE_LAYER, added_columns, noted_samples
from sits_clean.review.verdicts import FURTHER_COLUMNS, VERDICT_COLUMNS, scores_are_probabilities, worst_first
from sits_clean.runtime.memory import release_memory
from sits_clean.runtime.workspace import Workspace
from sits_clean.settings.stages import Recipe

VERDICTS = "verdicts.csv"
VECTORS = (VERDICTS, "legend.csv", "training.csv", "training.gpkg", REVIEW, "project.qgs")
MAP = ("landcover.tif", "landcover.tif.aux.xml", "landcover.qml", "confidence.tif", "confidence.qml", "model.npz")
# What a run replaces or drops. The map's files carry a year if several seasons were mapped.
MAP_FILE = r"(landcover|confidence|probabilities)(_\d{4})?\.(tif|qml|tif\.aux\.xml)|model\.npz"


def result_names(recipe: Recipe, with_map: bool) -> list[str]:
    """The names that are known before the inputs are read. The last marks a finished run."""
    maps = [*MAP, *["probabilities.tif"] * recipe.probabilities] * with_map
    formats = [name for kind in recipe.formats for name in FORMAT_FILES[kind]]
    return [*maps, *VECTORS, *formats, *["report.html"] * recipe.report, RECORD]


def refuse_annotated(out: Path) -> None:
    """Refuse to replace verdicts to which the analyst has added columns in a spreadsheet."""
    header = first_bytes(out / VERDICTS).decode("utf-8-sig", "replace").partition("\n")[0]
    names = [name.strip('" \r') for name in re.split("[,;\t]", header)]
    if added := [name for name in names if name and name not in (*VERDICT_COLUMNS, *FURTHER_COLUMNS)]:
        raise InputError(
            f"{out / VERDICTS} has columns of yours ({listed(added)}), which would be lost. Give it another name. "
            "If it holds decisions, pass it as `review`."
        )


def write_vectors(
    folder: Path,
    recipe: Recipe,
    inputs: Inputs,
    samples: pd.DataFrame,
    parcels: gpd.GeoDataFrame,
    legend: Legend,
    chart: Chart,
    with_map: bool,
) -> Review:
    """Write the ``VECTORS``, and return the decisions that went into the review file."""
    write_delimited(worst_first(parcels), folder / VERDICTS)
    if with_map or not (recipe.out / MAP[0]).exists():  # the legend of a map that stays is its own
        write_delimited(pd.DataFrame(legend), folder / "legend.csv")
    write_training(folder, samples, parcels, legend, recipe.formats, inputs.threads)
    release_memory()
    # Read again: the analyst may have gone on deciding while this ran.
    review = current_review(recipe, inputs.parcels)
    reviewed = parcels.join(chart.parcel_texts(parcels["parcel_id"])).assign(decision=review.cells)
    for path in review_files(recipe)[-1:]:
        reviewed = reviewed.join(added_columns(path, inputs.parcels))
    style = ReviewStyle(chart, list(reviewed.columns.drop("geometry")), scores_are_probabilities(recipe.method))
    write_review(folder / REVIEW, samples, reviewed, review.set_aside, legend, style)
    write_project(folder / "project.qgs", inputs.info.grid, legend, style, all_points(parcels), with_map)
    return review


def publish(work: Workspace, with_map: bool) -> None:
    """Move the results into place. Layers that the analyst added stay, and files of options no longer used go."""
    out, written = work.destination.out, {path.name for path in work.staged.iterdir()}
    refuse_annotated(out)
    for name in ("training.gpkg", REVIEW):
        refuse_open(out / name)
        carry_over_layers(out / name, work.staged / name, [SET_ASIDE_LAYER])
    if len(noted := noted_samples(out / REVIEW)):  # another run removes other samples, so notes on them stand apart
        write_further_layer(noted, work.staged / REVIEW, "sample_notes")
    earlier = results_in(out) - written
    optional = {"report.html", *(name for names in FORMAT_FILES.values() for name in names)}
    # The parts of a Shapefile that is being read stay together, and a check leaves an earlier map alone.
    read = {Path(path).name.partition(".")[0] for path in work.destination.inputs if Path(path).parent == out.resolve()}
    stale = [name for name in earlier if name in optional or (with_map and re.fullmatch(MAP_FILE, name))]
    work.publish(name for name in stale if name.partition(".")[0] not in read)
