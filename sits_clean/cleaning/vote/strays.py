"""Wrong pixels inside a parcel: a mixed border, a shifted outline, a second crop."""

import numpy as np
import pandas as pd
from scipy.special import expit

from sits_clean.cleaning.parcels import Parcels
from sits_clean.cleaning.vote.blind_forest import BlindForest, deal_bags, with_slopes
from sits_clean.cleaning.vote.jury import feature_scale
from sits_clean.runtime.threads import in_threads, threads_worth
from sits_clean.trees.binning import bin_features
from sits_clean.trees.flat import FlatTrees
from sits_clean.trees.grower import grow_tree

FEWEST_PIXELS = 4
APART = 4.0  # robust standard deviations of the log distance between a pixel and the middle of its parcel,
APART_FACTORS = (1.5, 6)  # but within these multiples of the usual distance
NEGLIGIBLE = 0.2  # a distance, as a share of the whole table's radius
OUTVOTED = 1.5
SMALLEST_REST = 0.25
TRAINING_ROWS = 8_000
VOTES = 16
ROWS_PER_TASK = 20_000


def find_strays(
    x: np.ndarray, parcels: Parcels, rng: np.random.Generator, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's probability of being a stray, and the class that it looks like if it is one.

    A stray lies apart from the pixels of its parcel that best fit the label, and trees that never saw the
    parcel give its label clearly fewer votes than they give another class, or give those pixels. Either sign
    alone is common among right pixels.
    """
    labels = parcels.label[parcels.of_row]
    chance, rival = np.zeros(len(x)), labels.copy()
    large = (parcels.size >= FEWEST_PIXELS)[parcels.of_row]
    if not large.any():
        return chance, rival
    scale = feature_scale(x[:: 1 + len(x) // TRAINING_ROWS])

    def log_gaps(middles: np.ndarray, rows: np.ndarray) -> np.ndarray:
        parts = np.array_split(rows, 1 + len(rows) // ROWS_PER_TASK)
        squares = [(((x[part] - middles[parcels.of_row[part]]) / scale) ** 2).sum(axis=1) for part in parts]
        return np.log(np.concatenate(squares) + 1e-6) / 2

    gaps = log_gaps(parcels.mean(x), np.arange(len(x)))
    by_class = pd.Series(gaps[large]).groupby(labels[large]).median().reindex(range(parcels.n_classes))
    usual = np.fmax(by_class.to_numpy(), np.median(gaps[large]))[labels]
    spread = 1.48 * np.median(np.abs(gaps[large] - by_class.to_numpy()[labels[large]]))
    limit = np.maximum(usual + np.clip(APART * spread, *np.log(APART_FACTORS)), np.log(NEGLIGIBLE))
    # Two equal halves each lie half their distance from the mean.
    uneven = np.bincount(parcels.of_row, large & (gaps > limit - np.log(2))) > 0
    rows = np.flatnonzero(uneven[parcels.of_row])
    if not len(rows):
        return chance, rival

    own, other, rival[rows] = _pixel_votes(x, parcels, gaps < limit, rows, rng, n_jobs)
    support = np.zeros(len(x))
    support[rows] = own
    fit = (support + 0.05) ** 3
    other = np.maximum(other, parcels.mean(support, fit)[parcels.of_row[rows]])
    cores = parcels.mean(x, fit)
    apart = expit(10 * (log_gaps(cores, rows) - limit[rows]))
    chance[rows] = apart * expit(4 * np.log((other + 0.02) / (own + 0.02) / OUTVOTED))
    # When little would be left, the question is the parcel's label.
    chance *= (parcels.mean(chance <= 0.5) >= SMALLEST_REST)[parcels.of_row]
    return chance, rival


def _pixel_votes(
    x: np.ndarray, parcels: Parcels, calm: np.ndarray, rows: np.ndarray, rng: np.random.Generator, n_jobs: int | None
) -> tuple[np.ndarray, ...]:
    """For ``rows``: the label's share of the votes, the strongest other class's share, and that class."""
    labels = parcels.label[parcels.of_row]
    bags = deal_bags(parcels, rng)[parcels.of_row]
    # Large parcels and classes count for more, but not in proportion.
    weight = (parcels.size * parcels.per_class()[parcels.label])[parcels.of_row] ** -0.5
    drawn = np.argsort(rng.exponential(size=len(x)) / weight)[: min(TRAINING_ROWS, 8 * len(parcels))]
    drawn = drawn[calm[drawn]]  # mixed pixels would vouch for those of other parcels
    drawn = np.union1d(drawn, np.unique(bags, return_index=True)[1])  # so that no tree is left without rows
    binned = bin_features(with_slopes(x[drawn]))

    def grow(seen: np.ndarray, rng: np.random.Generator) -> FlatTrees:
        seen = rng.permutation(seen)[: 1 + len(seen) // 2]
        return grow_tree(binned, seen, labels[drawn[seen]], 1, parcels.n_classes, rng, quick=True)

    forest = BlindForest.grow(grow, bags[drawn], VOTES, rng, threads_worth(len(drawn) // 2, n_jobs))

    def count(part: np.ndarray) -> tuple[np.ndarray, ...]:
        shares, declared = forest.shares(with_slopes(x[part]), bags[part]), (np.arange(len(part)), labels[part])
        own, shares[declared] = shares[declared], -1
        return own, shares.max(axis=1), shares.argmax(axis=1)

    counted = in_threads(count, np.array_split(rows, 1 + len(rows) // ROWS_PER_TASK), n_jobs)
    return tuple(np.concatenate(column) for column in zip(*counted, strict=True))
