"""A random forest in which no parcel is judged by a tree that saw it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sits_clean.cleaning.vote import constants as c
from sits_clean.runtime.compiled import kernel
from sits_clean.runtime.threads import in_threads
from sits_clean.trees.flat import FlatTrees
from sits_clean.trees.walk import leaves


@kernel
def _add_votes(
    rows: np.ndarray, reached: np.ndarray, start: np.ndarray, classes: np.ndarray, shares: np.ndarray, votes: np.ndarray
) -> None:
    for i in range(len(rows)):
        for vote in range(start[reached[i]], start[reached[i] + 1]):
            votes[rows[i], classes[vote]] += shares[vote]


@dataclass(frozen=True)
class CrossFittedForest:
    """Trees that vote only on the bags that they did not see. Every bag gets the same number of votes."""

    trees: list[FlatTrees]
    unseen: np.ndarray  # bool, (trees, bags)

    @classmethod
    def grow(
        cls,
        grow_one: Callable[[np.ndarray, np.random.Generator], FlatTrees],
        bags: np.ndarray,
        votes: int,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> CrossFittedForest:
        """Call ``grow_one`` with the rows that each tree may see. The rows must lie in at least two ``bags``."""
        used = np.unique(bags)
        turns = rng.integers(c.UNSEEN_ONE_IN, size=(votes, c.BAGS))
        turns[:, used] = [rng.permutation(len(used)) % c.UNSEEN_ONE_IN for _ in range(votes)]
        unseen = np.vstack([turns == turn for turn in range(c.UNSEEN_ONE_IN)])
        tasks = zip(unseen, rng.spawn(len(unseen)), strict=True)
        trees = in_threads(lambda task: grow_one(np.flatnonzero(~task[0][bags]), task[1]), tasks, n_jobs)
        return cls(list(trees), unseen)

    def shares(self, x: np.ndarray, bags: np.ndarray) -> np.ndarray:
        """Each class's share of the votes on each row."""
        votes = np.zeros((len(x), self.trees[0].n_classes))
        for tree, unseen in zip(self.trees, self.unseen, strict=True):
            rows = np.flatnonzero(unseen[bags])
            reached = leaves(tree, x, rows)[0]
            _add_votes(rows, reached, tree.vote_start, tree.vote_class, tree.vote_weight, votes)
        return votes * (c.UNSEEN_ONE_IN / len(self.trees))
