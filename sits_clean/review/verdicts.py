"""From the cleaned samples to a verdict on each parcel."""

import geopandas as gpd
import numpy as np
import pandas as pd

from sits_clean.review.causes import stray_cause
from sits_clean.samples.cleaning import DETAIL_COLUMNS, ROW_COLUMNS, with_labels
from sits_clean.samples.table import observed_dates, table_info

VERDICTS = ("kept", "unsure", "removed", "unused")
VERDICT_COLUMNS = [
    *("parcel_id", "label", "verdict", "reason", "score", "suggested", "suggested_probability"),
    *("runner_up", "runner_up_probability", "clear_dates", "pixels"),
]


def _stray_reasons(parcels: gpd.GeoDataFrame, samples: pd.DataFrame, pixel: float) -> dict[str, str]:
    """For each parcel that stays but lost samples, how many and why."""
    keep = samples["keep"].groupby(samples["parcel_id"])
    partial = samples[keep.transform("any") & ~keep.transform("all")]
    shapes = dict(zip(parcels["parcel_id"], parcels.geometry, strict=True))
    xy, removed = partial[["x", "y"]].to_numpy(), ~partial["keep"].to_numpy()
    reasons = {}
    for name, rows in partial.groupby("parcel_id").indices.items():
        cause = stray_cause(shapes[name], xy[rows], removed[rows], pixel) if shapes[name].area else "stray points"
        reasons[name] = f"{cause}: {removed[rows].sum()} of {len(rows)} samples removed"
    return reasons


def _clear_dates(samples: pd.DataFrame) -> pd.Series:
    """For each parcel, the dates on which at least half of its samples were observed."""
    observed = pd.DataFrame(observed_dates(samples, len(table_info(samples).schema.time())), samples["parcel_id"])
    return (observed.groupby(level=0, sort=False).mean() >= 0.5).sum(axis=1)


def parcel_verdicts(
    parcels: gpd.GeoDataFrame,
    samples: pd.DataFrame,
    decisions: pd.Series,
    pixel: float,
) -> gpd.GeoDataFrame:
    """Every parcel with the ``VERDICT_COLUMNS`` and its counts of samples.

    ``samples`` come from ``clean_samples`` with its details.
    """
    ids, of_sample = parcels["parcel_id"], samples["parcel_id"]
    # A parcel's suggestion is that of the samples which share its fate: the kept ones, if it has any.
    typical = samples[["parcel_id", "label", *ROW_COLUMNS, *DETAIL_COLUMNS]][
        samples["keep"] == samples["keep"].groupby(of_sample).transform("any")
    ]
    votes = typical.groupby(["parcel_id", "suggested"])["keep"].transform("size")
    judged = typical.iloc[np.argsort(-votes.to_numpy(), kind="stable")].drop_duplicates("parcel_id")
    judged = judged.set_index("parcel_id").reindex(ids).set_axis(parcels.index)
    sampled = judged["keep"].notna()
    unused = ids.map(table_info(samples).unsampled).astype("string").where(parcels["reason"] == "", parcels["reason"])

    relabelled = judged["verdict"] == "relabelled"
    if "original_label" in samples:
        parcels = with_labels(parcels, judged["label"].where(relabelled))
    reason = judged["reason"].fillna("").astype("string")
    reason = reason.mask(relabelled, "relabelled: " + reason)
    reason = reason.mask(decisions != "", "the analyst's decision")
    strays = ids.map(_stray_reasons(parcels, samples, pixel)).astype("string").fillna("")
    reason = (reason + "; " + strays).str.strip("; ")
    verdict = judged["verdict"].mask(relabelled, "kept").fillna("removed").where(sampled, "unused")
    counts = samples["keep"].groupby(of_sample).agg(["size", "sum"]).reindex(ids, fill_value=0)
    return parcels.drop(columns="reason").assign(
        verdict=verdict.astype("string"),
        reason=reason.where(sampled, unused),
        score=judged["parcel_score"].round(4),
        suggested=judged["suggested"],
        suggested_probability=judged["suggested_probability"].round(4),
        runner_up=judged["runner_up"],
        runner_up_probability=judged["runner_up_probability"].round(4),
        clear_dates=ids.map(_clear_dates(samples)).astype("Int32"),
        pixels=ids.map(table_info(samples).pixels).fillna(0).astype(np.int64),
        samples=counts["size"].to_numpy(np.int32),
        samples_removed=(counts["size"] - counts["sum"]).to_numpy(np.int32),
    )


def worst_first(parcels: gpd.GeoDataFrame) -> pd.DataFrame:
    """The ``VERDICT_COLUMNS`` by falling score, with the parcels that have none at the end."""
    declared = ["original_label"] * ("original_label" in parcels)
    return pd.DataFrame(parcels[VERDICT_COLUMNS + declared]).sort_values("score", ascending=False, kind="stable")
