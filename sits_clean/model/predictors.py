"""Fitting a classifier on arrays, and getting its votes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
import pandas as pd

from sits_clean.errors import InputError, listed
from sits_clean.features.differences import with_differences
from sits_clean.formats.labels import label_key
from sits_clean.settings.choices import CLASSIFIERS
from sits_clean.trees.flat import FlatTrees
from sits_clean.trees.forest import grow_compact_forest
from sits_clean.trees.walk import class_votes

# Smoothing averages the votes of many pixels, so more trees gain nothing. Jittered samples get twice as many.
TREES = 50
# Jittered copies help most up to the first number of parcels. From the second on they only blur the classes.
JITTER_PARCELS = (60, 240)
JITTER, UNMOVED_SHARE = 1.4, 1 / 3  # the unmoved copies keep the map true to the training parcels themselves
JITTERED_ROWS, JITTERED_VALUES = 15_000, 2_000_000
# The votes for a class under this fraction of an even share are raised, by at most this factor.
RARE_SHARE, RARE_BOOST = 0.3, 2.0


class Estimator(Protocol):
    """A classifier in the manner of scikit-learn."""

    def fit(self, X: Any, y: Any) -> Any: ...
    def predict(self, X: Any) -> Any: ...


@dataclass(frozen=True)
class TreePredictor:
    """Trees that read a profile and the differences among its first dates. Each class's votes count by its weight."""

    trees: FlatTrees
    differenced_dates: int = 0
    class_weights: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def votes(self, x: np.ndarray) -> np.ndarray:
        votes = class_votes(self.trees, with_differences(x, self.differenced_dates))
        return votes * self.class_weights if (self.class_weights != 1).any() else votes


@dataclass(frozen=True)
class EstimatorPredictor:
    """A fitted estimator of another library, and the position in the legend of each of its classes."""

    estimator: Any
    positions: np.ndarray
    n_classes: int

    def votes(self, x: np.ndarray) -> np.ndarray:
        votes = np.zeros((len(x), self.n_classes))
        if len(x) and hasattr(self.estimator, "predict_proba"):
            votes[:, self.positions] = self.estimator.predict_proba(x)
        elif len(x):
            votes[np.arange(len(x)), self.positions[np.ravel(self.estimator.predict(x))]] = 1
        return votes


Predictor = TreePredictor | EstimatorPredictor


@dataclass(frozen=True)
class Examples:
    """Profiles to learn from. Labels lie in ``0..n_classes - 1``, and the first ``dates`` columns are the index."""

    x: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    groups: np.ndarray
    n_classes: int
    dates: int
    classes: Sequence = ()  # their labels

    def take(self, rows: np.ndarray) -> "Examples":
        return replace(
            self, x=self.x[rows], labels=self.labels[rows], weights=self.weights[rows], groups=self.groups[rows]
        )


def jittered(examples: Examples, rng: np.random.Generator) -> Examples:
    """Copies of the profiles, each moved by a random multiple of another profile's departure from its class mean.

    With few parcels, a forest separates the classes by accidents of those parcels. The copies spread each class along
    the ways in which all classes vary, as a pooled covariance does in regularised discriminant analysis (Friedman
    1989). The multiple is normal, with a standard deviation that falls to 0 as parcels become plentiful.
    """
    spread = np.interp(np.log(len(np.unique(examples.groups))), np.log(JITTER_PARCELS), (JITTER, 0))
    if not spread:
        return examples
    x = examples.x
    departures = x - pd.DataFrame(x).groupby(examples.labels).transform("mean").to_numpy()
    copies = examples.take(np.tile(np.arange(len(x)), max(1, min(JITTERED_ROWS // len(x), JITTERED_VALUES // x.size))))
    donors = rng.choice(len(x), len(copies.x), p=examples.weights / examples.weights.sum())
    multiples = spread * rng.normal(size=len(donors)) * (rng.random(len(donors)) > UNMOVED_SHARE)
    return replace(copies, x=copies.x + multiples[:, None] * departures[donors])


def fit_forest(examples: Examples, seed: int, n_jobs: int | None, n_trees: int | None = None) -> TreePredictor:
    """The default classifier. Rare classes get more say, since jitter and smoothing both favour the common ones."""
    shares = np.bincount(examples.labels, examples.weights, examples.n_classes) / examples.weights.sum()
    boosts = np.sqrt(RARE_SHARE / examples.n_classes / shares.clip(min=1e-9)).clip(1, RARE_BOOST)
    seen = jittered(examples, np.random.default_rng(seed))
    n_trees = n_trees or (TREES if seen is examples else 2 * TREES)
    derive = partial(with_differences, dates=seen.dates)
    trees = grow_compact_forest(
        seen.x, seen.labels, seen.weights, seen.n_classes, n_trees=n_trees, seed=seed, n_jobs=n_jobs, derive=derive
    )
    return TreePredictor(trees, seen.dates, boosts)


def _named_estimator(name: str, seed: int, n_jobs: int | None) -> Estimator:
    from sits_clean.trees.c45 import C45Classifier
    from sits_clean.trees.ensembles import BaggedC45, BoostedC45, DecorateC45, SubspaceC45

    ensembles = {"bagging": BaggedC45, "boosting": BoostedC45, "decorate": DecorateC45, "subspace": SubspaceC45}
    return C45Classifier() if name == "tree" else ensembles[name](random_state=seed, n_jobs=n_jobs)


def _number_class_weights(estimator: Any, classes: list) -> None:
    """Restate each ``class_weight`` that is given by label, since the estimator sees only the classes' numbers."""
    for name, weights in getattr(estimator, "get_params", dict)().items():
        if name.endswith("class_weight") and isinstance(weights, dict):
            by_key = {label_key(label): weight for label, weight in weights.items()}
            if by_key.keys().isdisjoint(map(label_key, classes)):
                raise InputError(f"`{name}` names none of the classes. Give it their labels: {listed(classes)}.")
            estimator.set_params(**{name: {at: by_key.get(label_key(label), 1) for at, label in enumerate(classes)}})


def _fit_estimator(estimator: Estimator, examples: Examples, seed: int) -> Predictor:
    from sklearn.base import clone
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
    from sklearn.utils.validation import has_fit_parameter

    from sits_clean.trees.c45 import FlatTreesClassifier

    fitted, weights = clone(estimator, safe=False), examples.weights
    x = examples.x.copy()  # an estimator may keep or change these, and they may be a view of the caller's table
    # Some libraries want the classes numbered without gaps.
    present, labels = np.unique(examples.labels, return_inverse=True)
    _number_class_weights(fitted, [examples.classes[at] for at in present])
    if has_fit_parameter(fitted, "sample_weight"):
        fitted.fit(x, labels, sample_weight=weights / weights.mean())  # C4.5 reads weights as counts of rows
    else:
        # Drawing by weight gives the classes their priors in another way. Each class keeps at least one row.
        drawn = np.random.default_rng(seed).choice(len(labels), len(labels), p=weights / weights.sum())
        rows = np.append(drawn, np.unique(labels, return_index=True)[1]) if np.ptp(weights) else slice(None)
        fitted.fit(x[rows], labels[rows])
    if isinstance(fitted, FlatTreesClassifier):
        trees = fitted.trees_
    elif type(fitted) in (RandomForestClassifier, ExtraTreesClassifier):
        trees = FlatTrees.from_sklearn(fitted)
    else:
        return EstimatorPredictor(fitted, present, examples.n_classes)
    return TreePredictor(
        replace(trees, vote_class=present[trees.vote_class].astype(np.int32), n_classes=examples.n_classes)
    )


def fit_predictor(classifier: str | Estimator, examples: Examples, seed: int, n_jobs: int | None) -> Predictor:
    """Fit one of ``CLASSIFIERS``, or a copy of an estimator."""
    # Some estimators show `predict` only once they are fitted.
    if classifier not in CLASSIFIERS and not {"fit", "predict"} <= {*dir(classifier), *dir(type(classifier))}:
        raise InputError(
            f"There is no classifier '{classifier}'. Choose from {listed(CLASSIFIERS)}, or give an estimator."
        )
    if not examples.weights.any():
        raise InputError("No sample with a weight above 0 is left to train on. Check 'keep' and 'weight'.")
    if classifier == "forest":
        return fit_forest(examples, seed, n_jobs)
    estimator = _named_estimator(classifier, seed, n_jobs) if isinstance(classifier, str) else classifier
    return _fit_estimator(estimator, examples, seed)
