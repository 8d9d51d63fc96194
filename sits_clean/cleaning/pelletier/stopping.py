"""When the paper's loop stops: once a second opinion no longer backs the ranking.

Eq. 2 is relative to each class, so clean labels have high scores too, and the out-of-bag error falls whenever
hard rows go. Neither can end the loop. Forests that never saw a row's parcel can.
"""

import numpy as np
import pandas as pd

from sits_clean.cleaning.parcels import deal_parcels
from sits_clean.cleaning.pelletier.ranking import class_rows
from sits_clean.trees.forest import grow_forest
from sits_clean.trees.walk import class_probabilities

FOLDS = 5
OUTVOTED = 0.5  # a label is contradicted if it has less than this share of the leading class's votes
BACKING = 0.75  # the share of contradicted labels that a run of top-ranked rows needs
SUREST = 0.25
ROWS_BY_TREES = 1_000_000  # trees on more rows are steadier, so fewer of them do


def held_out_votes(x: np.ndarray, labels: np.ndarray, groups: np.ndarray, seed: int, n_jobs: int | None) -> np.ndarray:
    """Class probabilities, ``(rows, classes)``, from five folds of whole parcels."""
    n_classes = int(labels.max()) + 1
    fold = deal_parcels(labels, groups, FOLDS, np.random.default_rng(seed))
    trees = int(np.clip(ROWS_BY_TREES // len(x), 25, 100))
    votes = np.zeros((len(x), n_classes), np.float32)
    votes[np.arange(len(x)), labels] = 1  # stands if the table is a single parcel
    for held in class_rows(fold) if fold.any() else []:
        seen = fold != fold[held[0]]
        forest = grow_forest(x[seen], labels[seen], n_classes, n_trees=trees, seed=seed, n_jobs=n_jobs)
        votes[held] = class_probabilities(forest, x[held], n_jobs)
    return votes


def estimate_wrong(votes: np.ndarray, labels: np.ndarray) -> int:
    """The number of wrong labels, from the disagreement in the surest quarter of each predicted class.

    Classes overlap least there, so what disagrees is mostly noise.
    """
    predicted, wrong = votes.argmax(axis=1), 0.0
    for rows in class_rows(predicted):
        winner = predicted[rows[0]]
        certainty = votes[rows, winner]
        wrong += len(rows) * np.mean(labels[rows[certainty >= np.quantile(certainty, 1 - SUREST)]] != winner)
    return round(wrong)


class StoppingRule:
    """Decides how far down each ranking the removal may go."""

    def __init__(self, votes: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> None:
        self.labels = labels
        self.contradicted = votes[np.arange(len(labels)), labels] < OUTVOTED * votes.max(axis=1)
        # With fewer parcels than folds, a class is outvoted for being rare.
        judged = pd.Series(groups).groupby(labels).transform("nunique").to_numpy() >= FOLDS
        self.allowance = np.bincount(labels, judged).astype(int) // 2
        self.most = estimate_wrong(votes[judged], labels[judged]) if judged.any() else 0

    def backed(self, order: np.ndarray, keep: np.ndarray) -> np.ndarray:
        """The longest run from the top of ``order`` in which three labels in four are contradicted.

        Rows are passed over once their class has lost half its rows.
        """
        spare = self.allowance - np.bincount(self.labels, ~keep)
        label = self.labels[order]
        order = order[pd.Series(label).groupby(label).cumcount().to_numpy() < spare[label]]
        against = self.contradicted[order]
        ends = np.flatnonzero(against & (against.cumsum() >= BACKING * np.arange(1, len(order) + 1)))
        return order[: ends.max(initial=-1) + 1]
