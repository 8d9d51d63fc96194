"""Wrong pixels inside a parcel: a mixed border, a shifted outline, a second crop."""

import numpy as np
import pandas as pd
from scipy.special import expit

from sits_clean.cleaning.parcels import Parcels, deal_parcels
from sits_clean.cleaning.vote import constants as c
from sits_clean.cleaning.vote.features import feature_scale, parts, with_slopes
from sits_clean.cleaning.vote.forest import CrossFittedForest
from sits_clean.runtime.threads import in_threads, threads_worth
from sits_clean.trees.binning import bin_features
from sits_clean.trees.flat import FlatTrees
from sits_clean.trees.grower import grow_tree


def find_wrong_pixels(
    x: np.ndarray, bands: np.ndarray, parcels: Parcels, rng: np.random.Generator, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's probability of being a wrong pixel, and the class that it then looks like.

    A wrong pixel lies apart from the pixels of its parcel that best fit the label, and trees that never saw the
    parcel give its label clearly fewer votes than they give another class, or give those pixels. Either sign
    alone is common among right pixels.
    """
    labels = parcels.label[parcels.of_row]
    chance, rival = np.zeros(len(x)), labels.copy()
    large = (parcels.size >= c.FEWEST_PIXELS)[parcels.of_row]
    if not large.any():
        return chance, rival
    scale = feature_scale(x[:: 1 + len(x) // c.TRAINING_PIXELS], bands)

    def log_gaps(middles: np.ndarray, rows: np.ndarray) -> np.ndarray:
        squares = [
            (((x[part] - middles[parcels.of_row[part]]) / scale) ** 2).sum(axis=1) for part in parts(rows, x.shape[1])
        ]
        return np.log(np.concatenate(squares) + 1e-6) / 2

    gaps = log_gaps(parcels.mean(x), np.arange(len(x)))
    by_class = pd.Series(gaps[large]).groupby(labels[large]).median().reindex(range(parcels.n_classes))
    usual = np.fmax(by_class.to_numpy(), np.median(gaps[large]))[labels]
    spread = 1.48 * np.median(np.abs(gaps[large] - by_class.to_numpy()[labels[large]]))
    limit = np.maximum(usual + np.clip(c.APART * spread, *np.log(c.APART_FACTORS)), np.log(c.NEGLIGIBLE_DISTANCE))
    # Two equal halves each lie half their distance from the mean.
    uneven = np.bincount(parcels.of_row, large & (gaps > limit - np.log(2))) > 0
    rows = np.flatnonzero(uneven[parcels.of_row])
    if not len(rows):
        return chance, rival

    own, other, rival[rows] = _pixel_votes(
        x, bands, parcels, (gaps < limit) & ~parcels.rejected[parcels.of_row], rows, rng, n_jobs
    )
    support = np.zeros(len(x))
    support[rows] = own
    fit = (support + 0.05) ** 3
    other = np.maximum(other, parcels.mean(support, fit)[parcels.of_row[rows]])
    cores = parcels.mean(x, fit)
    apart = expit(10 * (log_gaps(cores, rows) - limit[rows]))
    chance[rows] = apart * expit(4 * np.log((other + 0.02) / (own + 0.02) / c.OUTVOTED))
    # When little would be left, the question is the parcel's label.
    chance *= (parcels.mean(chance <= 0.5) >= c.SMALLEST_REST)[parcels.of_row]
    return chance, rival


def _pixel_votes(
    x: np.ndarray,
    bands: np.ndarray,
    parcels: Parcels,
    calm: np.ndarray,
    rows: np.ndarray,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[np.ndarray, ...]:
    """For ``rows``: the label's share of the votes, the strongest other class's share, and that class."""
    labels = parcels.label[parcels.of_row]
    bags = deal_parcels(parcels.label, parcels.group, c.BAGS, rng)[parcels.of_row]
    # Large parcels and classes count for more, but not in proportion.
    weight = (parcels.size * parcels.per_class()[parcels.label])[parcels.of_row] ** -0.5
    drawn = np.argsort(rng.exponential(size=len(x)) / weight)[: min(c.TRAINING_PIXELS, 8 * len(parcels))]
    drawn = drawn[calm[drawn]]  # mixed pixels would vouch for those of other parcels
    drawn = np.union1d(drawn, np.unique(bags, return_index=True)[1])  # so that no tree is left without rows
    binned = bin_features(with_slopes(x[drawn], bands))

    def grow(seen: np.ndarray, rng: np.random.Generator) -> FlatTrees:
        seen = rng.permutation(seen)[: 1 + len(seen) // 2]
        return grow_tree(binned, seen, labels[drawn[seen]], 1, parcels.n_classes, rng, quick=True)

    forest = CrossFittedForest.grow(grow, bags[drawn], c.VOTES_BY_ROUND[0], rng, threads_worth(len(drawn) // 2, n_jobs))

    def count(part: np.ndarray) -> tuple[np.ndarray, ...]:
        shares, declared = forest.shares(with_slopes(x[part], bands), bags[part]), (np.arange(len(part)), labels[part])
        own, shares[declared] = shares[declared], -1
        return own, shares.max(axis=1), shares.argmax(axis=1)

    counted = in_threads(count, parts(rows, 4 * x.shape[1] + parcels.n_classes), n_jobs)
    return tuple(np.concatenate(column) for column in zip(*counted, strict=True))
