"""From the cleaned samples to a verdict on each parcel."""

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sits_clean.review.causes import stray_cause
from sits_clean.samples.cleaning import DETAIL_COLUMNS, ROW_COLUMNS, with_labels
from sits_clean.samples.table import observed_dates, table_info

VERDICTS = ("kept", "unsure", "removed", "unused")
VERDICT_COLUMNS = [
    *("parcel_id", "label", "verdict", "reason", "score", "suggested", "suggested_probability"),
    *("runner_up", "runner_up_probability", "clear_dates", "pixels"),
]
FURTHER_COLUMNS = ("original_label", "own_id")  # where the parcels have them
DECIDED, RELABELLED = "the analyst's decision", "relabelled: "
SHORTLISTS = (10, 100, 1000)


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


def clear_dates(observed: np.ndarray, parcel_ids: ArrayLike) -> pd.DataFrame:
    """For each parcel and date, whether at least half of its samples were ``observed``."""
    parcel, names = pd.Index(parcel_ids).factorize()
    sizes = np.bincount(parcel)
    return pd.DataFrame(np.column_stack([2 * np.bincount(parcel, date) >= sizes for date in observed.T]), names)


def shares_fate(keep: pd.Series, parcel_ids: pd.Series) -> pd.Series:
    """The samples that speak for their parcel: the kept ones, if it has any."""
    return keep == keep.groupby(parcel_ids).transform("any")


def conclusions(samples: pd.DataFrame) -> pd.DataFrame:
    """By ``parcel_id``, one of the samples that speak for the parcel and suggest what most of those do."""
    speaking = samples[shares_fate(samples["keep"], samples["parcel_id"])]
    votes = speaking.groupby(["parcel_id", "suggested"], dropna=False)["keep"].transform("size")
    ranked = speaking.iloc[np.argsort(-votes.to_numpy(), kind="stable")]
    return ranked.drop_duplicates("parcel_id").set_index("parcel_id")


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
    judged = conclusions(samples[["parcel_id", "label", *ROW_COLUMNS, *DETAIL_COLUMNS]])
    judged = judged.reindex(ids).set_axis(parcels.index)
    clear = clear_dates(observed_dates(samples, len(table_info(samples).schema.time())), of_sample)
    sampled = judged["keep"].notna()
    unused = ids.map(table_info(samples).unsampled).astype("string").where(parcels["reason"] == "", parcels["reason"])

    relabelled = judged["verdict"] == "relabelled"
    if "original_label" in samples:
        parcels = with_labels(parcels, judged["label"].where(relabelled))
    reason = judged["reason"].fillna("").astype("string")
    reason = reason.mask(relabelled, RELABELLED + reason)
    reason = reason.mask(decisions != "", DECIDED)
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
        clear_dates=ids.map(clear.sum(axis=1)).astype("Int32"),
        pixels=ids.map(table_info(samples).pixels).fillna(0).astype(np.int64),
        samples=counts["size"].to_numpy(np.int32),
        samples_removed=(counts["size"] - counts["sum"]).to_numpy(np.int32),
    )


def worst_first(parcels: gpd.GeoDataFrame) -> pd.DataFrame:
    """The ``VERDICT_COLUMNS`` by falling score, with the parcels that have none at the end."""
    further = [name for name in FURTHER_COLUMNS if name in parcels]
    return pd.DataFrame(parcels[VERDICT_COLUMNS + further]).sort_values("score", ascending=False, kind="stable")


def undecided(parcels: pd.DataFrame) -> pd.DataFrame:
    """The judged parcels on which the analyst has not decided, worst first."""
    waiting = (parcels["verdict"] != "unused") & ~parcels["reason"].str.startswith(DECIDED)
    return parcels[waiting].sort_values("score", ascending=False, kind="stable")


def doubtful(parcels: pd.DataFrame) -> pd.DataFrame:
    """The undecided parcels that were removed, relabelled or left unsure, worst first."""
    return undecided(
        parcels[parcels["verdict"].isin(["removed", "unsure"]) | parcels["reason"].str.startswith(RELABELLED)]
    )


def scores_are_probabilities(method: str) -> bool:
    """The other methods' scores only rank the labels."""
    return method == "vote"


def expected_wrong(parcels: pd.DataFrame, method: str) -> dict[str, float]:
    """How many wrong labels to expect among the worst 10, 100 and 1,000 undecided parcels, and among all of them.

    Each is a sum of probabilities, and its key is the number of parcels. Empty where scores are no probabilities,
    or where no parcel could be compared with another class.
    """
    sums = undecided(parcels[["verdict", "reason", "score"]])["score"].dropna().cumsum().to_numpy()
    if not (scores_are_probabilities(method) and len(sums) and parcels["runner_up"].notna().any()):
        return {}
    counts = [*(count for count in SHORTLISTS if count < len(sums)), len(sums)]
    return {str(count): round(float(sums[count - 1]), 1) for count in counts}
