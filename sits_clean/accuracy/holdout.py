"""Accuracy on parcels that neither the cleaner nor the classifier saw."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypedDict

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse

from sits_clean.accuracy.agreement import Agreement, Figures, figure, interval
from sits_clean.cleaning.parcels import deal_parcels
from sits_clean.model.predictors import Examples, Predictor
from sits_clean.runtime.progress import Progress, silent

FOLDS = 5
# From this many parcels on, one fold is a large enough test set.
PARCELS_FOR_HOLD_OUT = 1500
# Of a larger table only some parcels take part. More would change neither the model nor the figure.
MOST_SAMPLES, FEWEST_PER_CLASS = 150_000, 5000
CAVEAT = (
    "Scored against the declared labels of held-out parcels, some of which are themselves wrong. "
    "With random errors the true accuracy is higher; errors that the model learned can hide in it. "
    "Pixels are scored before smoothing."
)

# Given the rows of the training side, returns which of them to keep and with which labels.
Cleaning = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
Fitting = Callable[[Examples], Predictor]


class HeldOutAccuracy(TypedDict):
    design: str
    caveat: str
    uncleaned: Figures
    cleaned: Figures
    gain: float | None
    gain_interval: list[float | None] | None


def shared_places(samples: pd.DataFrame, parcels: gpd.GeoDataFrame, pixel: float) -> np.ndarray:
    """Each sample's place: its parcel, joined with those of other seasons that lie on the same ground."""
    names, ids = pd.factorize(samples["parcel_id"])
    if "season" not in samples:
        return names
    parcels = parcels[parcels["parcel_id"].isin(ids)]
    number, shapes = ids.get_indexer(parcels["parcel_id"]), parcels.geometry.to_numpy()
    season = samples["season"].groupby(names).first().to_numpy()[number]
    shapes = np.where(shapely.area(shapes) > 0, shapes, shapely.buffer(shapely.centroid(shapes), pixel, quad_segs=2))
    one, other = shapely.STRtree(shapes).query(shapes)
    one, other = (side[season[one] < season[other]] for side in (one, other))
    # Outlines shift a little from year to year, and slivers would chain a whole register together.
    areas, boxes = shapely.area(shapes), shapely.bounds(shapes)
    least = 0.15 * np.minimum(areas[one], areas[other])
    sides = np.minimum(boxes[one, 2:], boxes[other, 2:]) - np.maximum(boxes[one, :2], boxes[other, :2])
    same = sides.prod(axis=1) > least  # the boxes rule out most neighbours
    changed = np.flatnonzero(same & ~shapely.equals_exact(shapes[one], shapes[other]))
    same[changed] = shapely.area(shapely.intersection(shapes[one[changed]], shapes[other[changed]])) > least[changed]
    pairs = sparse.coo_array((np.ones(same.sum()), (number[one[same]], number[other[same]])), shape=(len(ids),) * 2)
    return sparse.csgraph.connected_components(pairs, directed=False)[1][names]


def chances_to_take_part(labels: pd.Series) -> np.ndarray:
    """For each sample of a large table, the chance that its parcel is drawn. Small classes take part whole."""
    sizes = labels.groupby(labels).transform("size").to_numpy(float)
    return np.maximum(MOST_SAMPLES / len(labels), FEWEST_PER_CLASS / sizes).clip(max=1)


def held_out_accuracy(
    declared: Examples,
    classes: list,
    pixels: np.ndarray,
    clean: Cleaning,
    fit: Fitting,
    seed: int,
    progress: Progress = silent,
) -> HeldOutAccuracy | None:
    """Accuracy with and without cleaning, on the same held-out groups with their declared labels.

    Every held-out sample counts, by its weight, whatever cleaning would say about it. A pixel that is tested is never
    trained on, in any season. The result is None where most of the weight lies in classes of a single group, since a
    class cannot be both held out and learnt from.
    """
    x, labels, weights, groups = declared.x, declared.labels, declared.weights, declared.groups
    if np.average(pd.Series(groups).groupby(labels).transform("nunique") > 1, weights=weights) < 0.5:
        return None
    folds = deal_parcels(labels, groups, FOLDS, np.random.default_rng(seed))
    tested = [0] if groups.max() + 1 >= PARCELS_FOR_HOLD_OUT else np.unique(folds).tolist()
    mapped = {name: np.zeros(len(x), np.int64) for name in ("uncleaned", "cleaned")}
    for done, fold in enumerate(tested):
        progress("Measuring accuracy", done, len(tested))
        test = np.flatnonzero(folds == fold)
        if not len(train := np.flatnonzero(~np.isin(pixels, pixels[test]))):
            return None
        predictor = fit(declared.take(train))
        mapped["uncleaned"][test] = predictor.votes(x[test]).argmax(axis=1)
        keep, cleaned = clean(train)
        if keep.any() and not (keep.all() and np.array_equal(cleaned, labels[train])):
            predictor = fit(replace(declared.take(train[keep]), labels=cleaned[keep]))
        mapped["cleaned"][test] = predictor.votes(x[test]).argmax(axis=1)
    progress("Measuring accuracy", len(tested), len(tested))

    scored = np.isin(folds, tested)
    before, after = (
        Agreement(labels[scored], found[scored], weights[scored], groups[scored], classes) for found in mapped.values()
    )
    gain = after.metrics["overall_accuracy"] - before.metrics["overall_accuracy"]
    return {
        "design": f"{len(tested)} pooled parcel folds" if len(tested) > 1 else "one fifth of the parcels held out",
        "caveat": CAVEAT,
        "uncleaned": before.summary(),
        "cleaned": after.summary(),
        "gain": figure(gain[0]),
        "gain_interval": interval(gain[1:]),
    }
