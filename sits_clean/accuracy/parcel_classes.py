"""The class that the imagery gives each parcel."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from sits_clean.accuracy.class_map import UNMAPPED, open_class_map
from sits_clean.accuracy.holdout import FOLDS, deal_parcels
from sits_clean.model.predictors import fit_forest
from sits_clean.model.training import examples_of
from sits_clean.samples.table import training_arrays

TREES = 20  # in each fold's forest; the vote of a parcel's samples makes up for their small number


def _commonest(counts: pd.DataFrame) -> pd.DataFrame:
    share = counts["pixels"] / counts.groupby("parcel")["pixels"].transform("sum")
    ranked = counts.assign(mapped_share=share.round(4)).sort_values("pixels", ascending=False, kind="stable")
    return ranked.drop_duplicates("parcel").set_index("parcel")[["mapped", "mapped_share"]]


def _cross_fitted(samples: pd.DataFrame, seed: int, n_jobs: int) -> pd.DataFrame:
    arrays = training_arrays(samples)
    examples, kept = examples_of(arrays), samples["keep"].to_numpy()[arrays.rows]
    folds, mapped = (
        deal_parcels(arrays.labels, arrays.groups, FOLDS, np.random.default_rng(seed)),
        np.full(len(kept), -1),
    )
    for fold in np.unique(folds):
        if (train := kept & (folds != fold)).any():
            mapped[folds == fold] = (
                fit_forest(examples.take(train), seed, n_jobs, TREES).votes(examples.x[folds == fold]).argmax(axis=1)
            )
    found = {
        "parcel": samples["parcel_id"].iloc[arrays.rows].to_numpy(),
        "mapped": pd.array(arrays.classes).take(mapped, allow_fill=True),
    }
    return pd.DataFrame(found).value_counts(sort=False).reset_index(name="pixels")


def parcel_classes(
    parcels: gpd.GeoDataFrame, samples: pd.DataFrame, landcover: Path | None, seed: int, n_jobs: int
) -> pd.DataFrame:
    """Each parcel's commonest class, ``mapped``, and its ``mapped_share``.

    The map has learnt the sampled parcels by heart, so those are classified by forests that never saw them. The other
    parcels are read from the map, if there is one.
    """
    counts, others = [_cross_fitted(samples, seed, n_jobs)], parcels[~parcels["parcel_id"].isin(samples["parcel_id"])]
    if landcover and len(others):
        with open_class_map(landcover) as opened:
            found = opened.pixels_by_parcel(others.geometry.to_numpy()).query(f"code != {UNMAPPED}")
        labels = pd.array(found["code"].map(opened.labels).tolist(), counts[0]["mapped"].dtype)
        counts.append(found.assign(parcel=others["parcel_id"].to_numpy()[found["parcel"]], mapped=labels))
    return _commonest(pd.concat(counts, ignore_index=True)).reindex(parcels["parcel_id"]).set_axis(parcels.index)
