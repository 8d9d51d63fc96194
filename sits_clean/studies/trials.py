"""The data of one repeat of an experiment: the paper's 500 rows per class, and wrong labels among them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sits_clean.cleaning.parcels import deal_parcels
from sits_clean.cleaning.pelletier.ranking import class_rows
from sits_clean.errors import InputError
from sits_clean.studies.noise import add_label_noise
from sits_clean.studies.synthetic import synthetic_table

ROWS_PER_CLASS = 500


@dataclass(frozen=True)
class Samples:
    """Finite features with label and parcel codes."""

    x: np.ndarray
    labels: np.ndarray
    groups: np.ndarray

    def take(self, rows: np.ndarray) -> Samples:
        return Samples(self.x[rows], self.labels[rows], self.groups[rows])


@dataclass(frozen=True)
class Design:
    """Where rows come from, ``table`` or else the generator, and how their labels are made wrong."""

    table: Samples | None = None
    n_classes: int = 5
    systematic: bool = False
    by_pixel: bool = False

    def pool(self, rng: np.random.Generator) -> Samples:
        """The whole table, or a fresh simulation that is large enough to split in two."""
        if self.table is not None:
            return self.table
        table = synthetic_table(self.n_classes, parcels_per_class=100, seed=int(rng.integers(2**63)))
        return Samples(table.iloc[:, 2:].to_numpy(), pd.factorize(table["label"])[0], table["parcel"].to_numpy())

    def training(self, rng: np.random.Generator) -> Samples:
        """Rows for an experiment that needs no test set."""
        return self.split(rng)[0] if self.table is None else _thin(self.table, rng)

    def split(self, rng: np.random.Generator) -> tuple[Samples, Samples]:
        """Training and test rows, from half of each class's parcels each."""
        pool = self.pool(rng)
        tests = deal_parcels(pool.labels, pool.groups, 2, rng) == 1
        if min(len(np.unique(pool.labels[side])) for side in (tests, ~tests)) < 2:
            raise InputError(
                "The table has too few parcels to put two classes in both a training and a test half. "
                "Check the label and group columns."
            )
        return _thin(pool.take(~tests), rng), _thin(pool.take(tests), rng)

    def corrupt(self, samples: Samples, rate: float, rng: np.random.Generator) -> Samples:
        """The same rows, with the share ``rate`` of each class's labels made wrong."""
        groups = None if self.by_pixel else samples.groups
        noisy = add_label_noise(samples.labels, rate, rng, groups=groups, systematic=self.systematic)
        return Samples(samples.x, noisy, samples.groups)


def _thin(samples: Samples, rng: np.random.Generator) -> Samples:
    drawn = [rng.permutation(rows)[:ROWS_PER_CLASS] for rows in class_rows(samples.labels)]
    # Shuffled, so that the order of tied scores says nothing about classes or parcels.
    return samples.take(rng.permutation(np.concatenate(drawn)))


def mean_and_spread(runs: pd.DataFrame, by: list[str], measures: list[str]) -> pd.DataFrame:
    """Each measure's mean over the repeats, and beside it its standard deviation, named ``*_sd``."""
    grouped = runs.groupby(by, sort=False, dropna=False)
    summary = grouped[measures].agg(["mean", "std"])
    summary.columns = [name + suffix for name in measures for suffix in ("", "_sd")]
    return summary.assign(repeats=grouped.size()).reset_index()
