"""``report.html``: one file, without scripts or links, whose size does not grow with the run."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from sits_clean.export.charts import ProfileAxes, map_picture
from sits_clean.export.outcome import outcome, percent, with_interval
from sits_clean.export.record import RunRecord
from sits_clean.export.styles import templates
from sits_clean.samples.cleaning import NoiseEstimates

MOST_CLASSES = 60
MOST_IN_MATRIX = 24
MOST_SUSPECTS = 24
MOST_REMOVED_LINES = 12


def _class_charts(classes: list[dict], samples: pd.DataFrame, x: np.ndarray, axes: ProfileAxes) -> dict[Any, dict]:
    """Each class's kept profiles as a band, and some removed ones, a line per parcel."""
    keep, charts = samples["keep"].to_numpy(), {}
    rows_of = samples.groupby("label").indices
    for entry in classes:
        rows = rows_of[entry["label"]]
        removed = rows[~keep[rows]]
        means = pd.DataFrame(x[removed]).groupby(samples["parcel_id"].iloc[removed].to_numpy(), sort=False).mean()
        shown = means.to_numpy()[:: max(1, len(means) // MOST_REMOVED_LINES)][:MOST_REMOVED_LINES]
        charts[entry["label"]] = entry | {
            "kept": axes.spread(x[rows[keep[rows]]]),
            "removed": list(map(axes.line, shown)),
        }
    return charts


def _suspects(parcels: gpd.GeoDataFrame, samples: pd.DataFrame, x: np.ndarray, axes: ProfileAxes) -> list[dict]:
    doubted = parcels[parcels["verdict"].isin(["removed", "unsure"]) | parcels["reason"].str.startswith("relabelled")]
    ranked = doubted.sort_values(["score", "samples"], ascending=False).drop_duplicates("parcel_id")
    suspects = pd.DataFrame(ranked.head(MOST_SUSPECTS))
    suspects["declared"] = suspects.get("original_label", suspects["label"])
    rows = suspects[["parcel_id", "declared", "suggested", "verdict", "reason", "score"]].astype(object)
    return [
        row | {"line": axes.line(x[(samples["parcel_id"] == row["parcel_id"]).to_numpy(bool)].mean(axis=0))}
        for row in rows.where(rows.notna(), None).to_dict("records")
    ]


def _likeliest_errors(cleaning: NoiseEstimates) -> dict[Any, Any]:
    """For each class, the class that its wrong labels most often hide."""
    errors = np.array(cleaning["noise_matrix"])[:, : len(cleaning["classes"])]
    np.fill_diagonal(errors, 0)
    return {
        label: cleaning["classes"][row.argmax()] if row.max() >= 0.01 else None
        for label, row in zip(cleaning["classes"], errors, strict=True)
    }


def write_report(
    path: Path, record: RunRecord, samples: pd.DataFrame, parcels: gpd.GeoDataFrame, landcover: Path | None
) -> None:
    """``record`` is the content of ``run.json``; ``samples`` and ``parcels`` carry their verdicts."""
    imagery = record["imagery"]
    count = len(imagery["missing_share"])
    x = samples[imagery["features"][:count]].to_numpy()
    axes = ProfileAxes(imagery["dates"], count, float(np.percentile(x[:: 1 + len(x) // 5000], 0.5)))
    suspects = _suspects(parcels, samples, x, axes)
    by_size = sorted(record["classes"], key=lambda entry: -entry["samples"])
    largest = {entry["label"] for entry in by_size[:MOST_CLASSES]}
    needed = largest | {suspect[role] for suspect in suspects for role in ("declared", "suggested")}
    picture, outlined = (
        map_picture(landcover, record["classes"], parcels.geometry[parcels["verdict"] == "removed"])
        if landcover
        else ("", False)
    )
    page = (
        templates()
        .get_template("report.html")
        .render(
            run=record,
            outcome=outcome(record),
            classes=[entry for entry in record["classes"] if entry["label"] in largest],
            shown=largest,
            charts=_class_charts([entry for entry in record["classes"] if entry["label"] in needed], samples, x, axes),
            suspects=suspects,
            hidden=_likeliest_errors(record["cleaning"]),
            axes=axes,
            picture=picture,
            outlined=outlined,
            most_in_matrix=MOST_IN_MATRIX,
            percent=percent,
            with_interval=with_interval,
        )
    )
    path.write_text(page, encoding="utf-8")
