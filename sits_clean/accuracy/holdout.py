"""Accuracy on parcels that neither the cleaner nor the classifier saw."""

from collections.abc import Callable
from typing import TypedDict

import numpy as np

from sits_clean.accuracy.agreement import Agreement, Figures, figure, interval
from sits_clean.cleaning.pelletier.stopping import deal_parcels
from sits_clean.runtime.progress import Progress, silent
from sits_clean.samples.table import TrainingArrays
from sits_clean.trees.flat import FlatTrees
from sits_clean.trees.walk import class_votes

FOLDS = 5
# From this many parcels on, one fold is a large enough test set.
PARCELS_FOR_HOLD_OUT = 1500
CAVEAT = (
    "Scored against the declared labels of held-out parcels, some of which are themselves wrong. "
    "With random errors the true accuracy is higher; errors that the model learned can hide in it."
)

# Given the rows of the training side, returns which of them to keep and with which labels.
Cleaning = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
Fitting = Callable[[np.ndarray, np.ndarray, np.ndarray], FlatTrees]


class HeldOutAccuracy(TypedDict):
    design: str
    caveat: str
    uncleaned: Figures
    cleaned: Figures
    gain: float | None
    gain_interval: list[float | None] | None


def held_out_accuracy(
    declared: TrainingArrays, clean: Cleaning, fit: Fitting, seed: int, progress: Progress = silent
) -> HeldOutAccuracy:
    """Accuracy with and without cleaning, on the same held-out parcels with their declared labels.

    Every held-out sample counts, by its weight, whatever cleaning would say about it.
    """
    x, labels, weights = declared.x, declared.labels, declared.weights
    folds = deal_parcels(labels, declared.groups, FOLDS, np.random.default_rng(seed))
    tested = [0] if declared.groups.max() + 1 >= PARCELS_FOR_HOLD_OUT else np.unique(folds).tolist()
    mapped = {name: np.zeros(len(x), np.int64) for name in ("uncleaned", "cleaned")}
    for done, fold in enumerate(tested):
        progress("Measuring accuracy", done, len(tested))
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        trees = fit(x[train], labels[train], weights[train])
        mapped["uncleaned"][test] = class_votes(trees, x[test]).argmax(axis=1)
        keep, cleaned = clean(train)
        if keep.any() and not (keep.all() and np.array_equal(cleaned, labels[train])):
            trees = fit(x[train[keep]], cleaned[keep], weights[train[keep]])
        mapped["cleaned"][test] = class_votes(trees, x[test]).argmax(axis=1)
    progress("Measuring accuracy", len(tested), len(tested))

    scored = np.isin(folds, tested)
    agreements = {
        name: Agreement(labels[scored], classes[scored], weights[scored], declared.groups[scored], declared.classes)
        for name, classes in mapped.items()
    }
    gain = agreements["cleaned"].metrics["overall_accuracy"] - agreements["uncleaned"].metrics["overall_accuracy"]
    return {
        "design": f"{len(tested)} pooled parcel folds" if len(tested) > 1 else "one fifth of the parcels held out",
        "caveat": CAVEAT,
        "uncleaned": agreements["uncleaned"].summary(),
        "cleaned": agreements["cleaned"].summary(),
        "gain": figure(gain[0]),
        "gain_interval": interval(gain[1:]),
    }
