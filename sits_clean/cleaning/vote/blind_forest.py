"""Forests in which a parcel never vouches for itself."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sits_clean.cleaning.parcels import Parcels
from sits_clean.runtime.compiled import kernel
from sits_clean.runtime.threads import in_threads
from sits_clean.trees.flat import FlatTrees
from sits_clean.trees.walk import leaves

BAGS = 240
HANDS = 3  # a tree leaves out one bag in three


def deal_bags(parcels: Parcels, rng: np.random.Generator) -> np.ndarray:
    """Each parcel's bag, the unit that models leave out. A group stays together; a class is spread evenly."""
    group_label = np.zeros(parcels.group.max() + 1)
    group_label[parcels.group] = parcels.label
    return (np.argsort(np.argsort(group_label + rng.random(len(group_label)))) % BAGS)[parcels.group]


def with_slopes(x: np.ndarray) -> np.ndarray:
    """Profiles beside their slopes, raw and smoothed, which a tree cannot form by itself."""
    smooth = (x[:, :-2] + 2 * x[:, 1:-1] + x[:, 2:]) / 4
    return np.hstack([x, np.diff(x, axis=1), smooth, smooth[:, 2:] - smooth[:, :-2]], dtype=np.float32)


@kernel
def _add_votes(
    rows: np.ndarray, reached: np.ndarray, start: np.ndarray, classes: np.ndarray, shares: np.ndarray, votes: np.ndarray
) -> None:
    for i in range(len(rows)):
        for vote in range(start[reached[i]], start[reached[i] + 1]):
            votes[rows[i], classes[vote]] += shares[vote]


@dataclass(frozen=True)
class BlindForest:
    """Trees that vote only on the bags they did not see. Every bag gets the same number of votes."""

    trees: list[FlatTrees]
    unseen: np.ndarray  # bool, (trees, BAGS)

    @classmethod
    def grow(
        cls,
        grow_one: Callable[[np.ndarray, np.random.Generator], FlatTrees],
        bags: np.ndarray,
        votes: int,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> BlindForest:
        """Call ``grow_one`` with the rows that each tree may see. ``bags`` must hold several, from 0 up."""
        hands = np.array([np.resize(rng.permutation(bags.max() + 1), BAGS) % HANDS for _ in range(votes)])
        unseen = np.vstack([hands == hand for hand in range(HANDS)])
        tasks = zip(unseen, rng.spawn(len(unseen)), strict=True)
        trees = in_threads(lambda task: grow_one(np.flatnonzero(~task[0][bags]), task[1]), tasks, n_jobs)
        return cls(list(trees), unseen)

    def shares(self, x: np.ndarray, bags: np.ndarray) -> np.ndarray:
        """Each class's share of the votes on each row."""
        votes = np.zeros((len(x), self.trees[0].n_classes))
        for tree, unseen in zip(self.trees, self.unseen, strict=True):
            rows = np.flatnonzero(unseen[bags])
            reached = leaves(tree, x.take(rows, axis=0))[0]
            _add_votes(rows, reached, tree.vote_start, tree.vote_class, tree.vote_weight, votes)
        return votes * (HANDS / len(self.trees))
