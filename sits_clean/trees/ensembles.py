"""The four ensembles of pruned C4.5 trees that Pal compares."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from sits_clean.errors import InputError
from sits_clean.runtime.threads import in_threads
from sits_clean.trees.c45 import FlatTreesClassifier, grow_c45
from sits_clean.trees.c45_growth import SortedFeatures
from sits_clean.trees.flat import FlatTrees
from sits_clean.trees.walk import class_votes, leaves


class C45Ensemble(FlatTreesClassifier):
    """Up to ``n_estimators`` pruned trees. The result does not depend on ``n_jobs`` (``None``: all cores)."""

    def __init__(self, n_estimators: int = 50, *, random_state: Any = None, n_jobs: int | None = None) -> None:
        self.n_estimators = n_estimators
        self.random_state = random_state
        self.n_jobs = n_jobs

    @abstractmethod
    def _members(self, x: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_classes: int) -> Iterator[FlatTrees]:
        """Yield the trees, at least one."""

    def _grow(self, x: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_classes: int) -> FlatTrees:
        if not isinstance(self.n_estimators, Integral) or self.n_estimators < 1:
            raise InputError(f"n_estimators is {self.n_estimators!r}; give a whole number of at least 1.")
        return FlatTrees.join(list(self._members(x, labels, weights, n_classes)))

    def _generators(self) -> list[np.random.Generator]:
        """One stream of random numbers for each member, so that threads cannot reorder the draws."""
        seeds = np.random.default_rng(self.random_state).integers(2**63, size=self.n_estimators)
        return [np.random.default_rng(seed) for seed in seeds]


class BaggedC45(C45Ensemble):
    """Bagging: each tree learns from N rows drawn with replacement, in proportion to their weights.

    The trees' class probabilities are averaged.
    """

    def _members(self, x: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_classes: int) -> Iterator[FlatTrees]:
        features, chances = SortedFeatures.of(x), weights / weights.sum()

        def grow(rng: np.random.Generator) -> FlatTrees:
            return grow_c45(features, labels, rng.multinomial(len(x), chances), n_classes)

        return in_threads(grow, self._generators(), self.n_jobs)


class SubspaceC45(C45Ensemble):
    """Ho's random subspace method: each tree learns from every row and a random half of the features.

    The trees' class probabilities are averaged.
    """

    def _members(self, x: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_classes: int) -> Iterator[FlatTrees]:
        features, n_features = SortedFeatures.of(x), x.shape[1]

        def grow(rng: np.random.Generator) -> FlatTrees:
            chosen = rng.choice(n_features, (n_features + 1) // 2, replace=False).astype(np.int32)
            tree = grow_c45(features.subset(chosen), labels, weights, n_classes)
            return replace(tree, feature=np.where(tree.is_leaf, 0, chosen[tree.feature]))

        return in_threads(grow, self._generators(), self.n_jobs)


def _majority_votes(tree: FlatTrees) -> FlatTrees:
    """The same tree, with each leaf giving one vote to its heaviest class."""
    counts = np.diff(tree.vote_start)
    by_leaf_then_weight = np.lexsort((-tree.vote_weight, np.repeat(np.arange(len(counts)), counts)))
    heaviest = by_leaf_then_weight[tree.vote_start[:-1][tree.is_leaf]]
    return replace(
        tree,
        vote_start=np.concatenate([[0], tree.is_leaf.cumsum()]).astype(np.int32),
        vote_class=tree.vote_class[heaviest],
        vote_weight=np.ones(len(heaviest)),
    )


class BoostedC45(C45Ensemble):
    """AdaBoost.M1 by reweighting, which draws no random numbers.

    A tree with weighted training error ε votes ln((1 − ε) / ε) for one class, and the rows that it gets wrong
    weigh (1 − ε) / ε times as much for the next. Boosting ends at the first tree with ε = 0 or ε ≥ ½, which
    is kept only if there is no other.
    """

    def _members(self, x: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_classes: int) -> Iterator[FlatTrees]:
        features, total = SortedFeatures.of(x), weights.sum()
        for member in range(self.n_estimators):
            tree = _majority_votes(grow_c45(features, labels, weights, n_classes))
            wrong = tree.vote_class[tree.vote_start[leaves(tree, x)[0]]] != labels
            error = weights[wrong].sum() / total
            if not 0 < error < 0.5:
                if member == 0:
                    yield tree
                return
            odds = (1 - error) / error
            yield tree.weighted(math.log(odds))
            weights = np.where(wrong, weights * odds, weights)
            weights *= total / weights.sum()


def opposing_labels(votes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw each row's class with a chance inverse to its votes; classes with none share all the chance."""
    chances = np.reciprocal(votes.clip(min=1e-100)).cumsum(axis=1)
    return (chances < rng.random((len(votes), 1)) * chances[:, -1:]).sum(axis=1)


class DecorateC45(C45Ensemble):
    """Melville and Mooney's DECORATE, with ``n_estimators`` trials.

    After the first, each tree learns from the N real rows and N artificial ones, drawn from a normal law per
    feature and labelled against the ensemble so far. It joins unless it raises the ensemble's error on the
    real rows. The trees' class probabilities are averaged.
    """

    def _members(self, x: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_classes: int) -> Iterator[FlatTrees]:
        mean = np.average(x, axis=0, weights=weights)
        spread = np.sqrt(np.average((x - mean) ** 2, axis=0, weights=weights))
        all_weights = np.concatenate([weights, np.full(len(x), weights.mean())])

        def error(votes: np.ndarray) -> float:
            return weights[votes.argmax(axis=1) != labels].sum()

        members = [grow_c45(SortedFeatures.of(x), labels, weights, n_classes)]
        votes = class_votes(members[0], x, self.n_jobs)
        for rng in self._generators()[1:]:
            artificial = rng.normal(mean, spread, x.shape).astype(np.float32)
            opposed = opposing_labels(class_votes(FlatTrees.join(members), artificial, self.n_jobs), rng)
            features = SortedFeatures.of(np.concatenate([x, artificial]))
            tree = grow_c45(features, np.concatenate([labels, opposed]), all_weights, n_classes)
            with_tree = votes + class_votes(tree, x, self.n_jobs)
            if error(with_tree) <= error(votes):
                members.append(tree)
                votes = with_tree
        return iter(members)
