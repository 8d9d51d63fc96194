"""Rows gathered by parcel."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

MANY_MIXED = 0.2


def number_groups(names: np.ndarray) -> np.ndarray:
    """Each row's group, numbered as they first appear. A row without a name is a group of its own."""
    codes, found = pd.factorize(names)
    return pd.factorize(np.where(codes < 0, len(found) + np.arange(len(codes)), codes))[0]


def deal_parcels(labels: np.ndarray, groups: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold, after dealing out the shuffled parcels of one class after another."""
    _, first, parcel = np.unique(groups, return_index=True, return_inverse=True)
    dealt = np.lexsort((rng.random(len(first)), labels[first]))
    return (np.argsort(dealt) % folds)[parcel]


@dataclass(frozen=True)
class Parcels:
    """The units that get a verdict: the rows that share a group and a label, numbered as they first appear.

    If many groups mix labels, each of their rows is a unit.
    """

    of_row: np.ndarray  # each row's parcel
    label: np.ndarray  # per parcel, a code below n_classes
    declared: np.ndarray  # per parcel, the label before an analyst corrected it, or -1 if it had none
    group: np.ndarray  # per parcel; parcels of one group never vouch for each other
    size: np.ndarray  # rows per parcel
    trusted: np.ndarray  # per parcel: the analyst confirmed its label
    rejected: np.ndarray  # per parcel: the analyst found its label wrong, and gave no other
    n_classes: int

    @classmethod
    def gather(
        cls,
        labels: np.ndarray,
        groups: np.ndarray,
        trusted: np.ndarray,
        declared: np.ndarray | None = None,
        rejected: np.ndarray | None = None,
    ) -> Parcels:
        """From each row's label code, group code and trust, its label before any correction, and its rejection."""
        n_classes = int(labels.max()) + 1
        pair, pairs = pd.factorize(groups.astype(np.int64) * n_classes + labels)
        confirmed = (np.bincount(pair, trusted) > 0)[pair]
        # Where labels go wrong row by row, pooling would let each stray one count as much as all the right rows
        # beside it. Where only a few groups are mixed, splitting them would let those outweigh the rest.
        mixed = np.bincount(pairs // n_classes) > 1
        alone = mixed[groups] & ~confirmed & (mixed.mean() > MANY_MIXED)
        rejected = np.zeros(len(labels), bool) if rejected is None else rejected
        of_row = pd.factorize(2 * np.where(alone, len(pairs) + np.arange(len(pair)), pair) + rejected)[0]
        first = np.unique(of_row, return_index=True)[1]
        before = labels[first] if declared is None else np.where(declared[first] < n_classes, declared[first], -1)
        return cls(
            of_row,
            labels[first],
            before,
            groups[first],
            np.bincount(of_row),
            (confirmed & ~rejected)[first],
            rejected[first],
            n_classes,
        )

    def __len__(self) -> int:
        return len(self.label)

    def mean(self, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Each parcel's mean of per-row values; 0 where its ``weights`` are all 0."""
        weights = np.ones(len(values)) if weights is None else weights
        shares = weights / np.maximum(np.bincount(self.of_row, weights), 1e-30)[self.of_row]
        shares = shares.astype(np.float32 if values.dtype == np.float32 else float)  # spares a copy of a large table
        return sparse.csc_array((shares, self.of_row, np.arange(len(values) + 1))) @ values

    def per_class(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The number of parcels with each label, or the sum of their ``weights``."""
        return np.bincount(self.label, weights, self.n_classes)

    def groups_per_class(self) -> np.ndarray:
        """The number of groups that hold each label: its independent witnesses."""
        pairs = np.unique((self.group.astype(np.int64) * self.n_classes + self.label)[~self.rejected])
        return np.bincount(pairs % self.n_classes, minlength=self.n_classes)


def are_true(flags: ArrayLike | None, rows: int) -> np.ndarray:
    """A flag for each row. A blank means no, and so does giving none."""
    if flags is None:
        return np.zeros(rows, bool)
    return pd.Series(np.asarray(flags), range(rows)).isin([True, 1]).to_numpy()
