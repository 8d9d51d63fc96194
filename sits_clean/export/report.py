"""``report.html``: one file of bounded size that works offline."""

import base64
import gzip
import json
import re
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import xarray as xr
from markupsafe import Markup, escape

from sits_clean.export.charts import COLORS, Chart
from sits_clean.export.outcome import assessment_sentence, outcome, percent, with_interval
from sits_clean.export.overview import MOST_OUTLINES, data_address, overview, read_overview
from sits_clean.export.pictures import Pictures, parcel_pictures
from sits_clean.export.record import RunRecord
from sits_clean.export.styles import VERDICT_COLORS, templates
from sits_clean.features.legend import MapClass
from sits_clean.review.sentences import sentences
from sits_clean.review.verdicts import doubtful, scores_are_probabilities
from sits_clean.samples.cleaning import NoiseEstimates

MOST_CLASSES = 150
MOST_IN_MATRIX = 24
MOST_LISTED = 200_000
LIST_BYTES = 7_000_000  # of the packed list and pictures; the map and the tables take less than three more
HIDDEN = 255  # in a picture, the level of a pixel that was not observed


def _likeliest_errors(cleaning: NoiseEstimates) -> dict[Any, Any]:
    """For each class, the class that its wrong labels most often hide."""
    errors = np.array(cleaning["noise_matrix"])[:, : len(cleaning["classes"])]
    np.fill_diagonal(errors, 0)
    return {
        label: cleaning["classes"][row.argmax()] if row.max() >= 0.01 else None
        for label, row in zip(cleaning["classes"], errors, strict=True)
    }


def _with_code(note: str) -> Markup:
    """A note with its keywords, which stand in backticks, as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(note))))


def _columns(parcels: gpd.GeoDataFrame, chart: Chart, probabilities: bool) -> dict[str, list]:
    """The list of parcels, column by column, which packs better than rows."""
    compared = chart.evidence.parcels.reindex(parcels["parcel_id"]).set_axis(parcels.index)
    table = pd.concat(
        [
            parcels[["parcel_id", "reason", "score", "clear_dates", "pixels"]],
            compared[["declared", "rival", "season"]],
            chart.parcel_texts(parcels["parcel_id"]),
        ],
        axis=1,
    ).assign(
        verdict=parcels["verdict"].replace("kept", "relabelled"),
        suggested=parcels["suggested"].astype("string"),
        sentence=sentences(parcels, len(chart.x), probabilities),
    )
    return {name: column.to_numpy(object, na_value=None).tolist() for name, column in table.items()}


def _as_levels(pictures: Pictures, chart: Chart) -> dict[str, Any]:
    def levels(plane: np.ndarray) -> str:
        return base64.b64encode(np.nan_to_num(chart.levels(plane, 0), nan=HIDDEN).astype(np.uint8).tobytes()).decode()

    return {"outline": pictures.outline, "days": [(day, levels(plane)) for day, plane in pictures.planes.items()]}


def _packed(columns: dict[str, list], rest: dict[str, Any]) -> tuple[str, int]:
    """The script's data as compressed JSON in Base64, and how many parcels had room in it."""
    count = len(columns["parcel_id"])
    while True:
        content = rest | {"parcels": {name: values[:count] for name, values in columns.items()}}
        packed = base64.b64encode(gzip.compress(json.dumps(content, separators=(",", ":")).encode(), 3, mtime=0))
        if len(packed) <= LIST_BYTES or not count:
            return packed.decode(), count
        count = int(0.9 * count * LIST_BYTES / len(packed))


def write_report(
    path: Path,
    record: RunRecord,
    parcels: gpd.GeoDataFrame,
    chart: Chart,
    cube: xr.DataArray,
    landcover: Path | None,
    n_jobs: int,
) -> None:
    """``record`` is the content of ``run.json``, and ``parcels`` carry their verdicts."""
    doubted, probabilities = doubtful(parcels), scores_are_probabilities(record["settings"]["method"])
    pictures = parcel_pictures(cube, doubted, chart.evidence, n_jobs)
    drawing = {
        "x": chart.x,
        "days": chart.days,
        "frames": chart.frames,
        "titles": chart.titles,
        "range": chart.ticks[0][[0, -1]].round(6).tolist(),
        "box": [chart.width, chart.height, chart.bottom],
        "classes": list(chart.class_texts().items()),
        "lookalikes": [list(map(str, members)) for members in record["cleaning"]["lookalike_classes"]],
        "pictures": [_as_levels(own, chart) for own in pictures],
        "probabilities": probabilities,
        "unit": record["counts"]["unit"],
    }
    packed, listed = _packed(_columns(doubted.head(MOST_LISTED), chart, probabilities), drawing)
    outlined, picture = 0 < len(doubted) <= MOST_OUTLINES, ""
    if landcover:
        legend = tuple(MapClass(entry["code"], entry["label"], entry["color"]) for entry in record["classes"])
        picture = data_address(overview(*read_overview(landcover), legend, doubted if outlined else None))
    largest = {entry["label"] for entry in sorted(record["classes"], key=lambda e: -e["samples"])[:MOST_CLASSES]}
    page = templates().get_template("report.html")
    text = page.render(
        run=record,
        outcome=outcome(record),
        classes=[entry for entry in record["classes"] if entry["label"] in largest],
        shown=largest,
        class_colors={entry["label"]: entry["color"] for entry in record["classes"]},
        colors=COLORS | VERDICT_COLORS,
        hidden=_likeliest_errors(record["cleaning"]),
        chart=chart,
        packed=packed,
        doubted=len(doubted),
        listed=listed,
        pictured=min(len(pictures), listed),
        probabilities=probabilities,
        picture=picture,
        outlined=outlined,
        most_in_matrix=MOST_IN_MATRIX,
        percent=percent,
        with_interval=with_interval,
        with_code=_with_code,
        assessment_sentence=assessment_sentence,
    )
    path.write_text(text, encoding="utf-8")
