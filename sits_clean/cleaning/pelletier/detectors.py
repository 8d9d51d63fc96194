"""The classical detectors that Pelletier et al. (2017) compare with: kNN, LOF, iForest, ENN and AllkNN."""

from collections.abc import Iterator, Sequence

import numpy as np

from sits_clean.cleaning.pelletier.neighbours import Neighbours, find_neighbours
from sits_clean.cleaning.pelletier.ranking import Filtered, class_rows, removal_count, scale_by_class, worst_first
from sits_clean.errors import InputError, listed
from sits_clean.settings.choices import DETECTORS

USUAL_K = {"knn": 20, "lof": 20, "iforest": 20, "enn": 3, "allknn": 5}  # iForest's only serves `suggested`
EDITORS = ("enn", "allknn")
MAX_K = 1000
CUT_OFF = 3 * 1.4826  # three standard deviations of a normal law, in median absolute deviations


def detect(
    method: str,
    x: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    *,
    n_neighbors: int | None = None,
    remove: float | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Filtered:
    """Filter rows in one pass. Neighbours never come from a row's own parcel, and no class disappears.

    ``knn``, ``lof`` and ``iforest`` score within each class, are scaled by eq. 2, and drop rows that score
    over 4.45. ``enn`` drops rows whose label is outvoted by their k neighbours, and ``allknn`` those for
    which that happens at any size up to k. ``remove``, a count or a share, replaces these cut-offs.
    """
    if method not in DETECTORS:
        raise InputError(f"Unknown detector {method!r}. Choose one of: {listed(DETECTORS)}.")
    k = default_k(method, groups) if n_neighbors is None else n_neighbors
    if not 1 <= k <= MAX_K:
        raise InputError(f"Cannot use {k} neighbours. Ask for 1 to {MAX_K}.")
    count = None if remove is None else removal_count(remove, len(x))
    neighbours = None
    if method in EDITORS:
        neighbours = find_neighbours(x, groups, k, seed, n_jobs)
        (score,), cut_off = editing_scores(method, neighbours, labels, [k]), 0.0
        score[~_spans_parcels(labels, groups)] = np.nan
    else:
        (score,), cut_off = within_class_scores(method, x, labels, groups, [k], seed, n_jobs), CUT_OFF
    order = worst_first(score, labels)
    keep = np.ones(len(x), bool)
    keep[order[score[order] > cut_off] if count is None else order[:count]] = False
    if method in EDITORS and count is None:
        # A class outvoted everywhere is too rare for this k, which says nothing about its labels.
        keep |= ~np.isin(labels, labels[score <= 0])
    *_, votes = _tallies(neighbours or find_neighbours(x, groups, k, seed, n_jobs, wanted=~keep), labels)
    return Filtered(keep, np.nan_to_num(score), np.where(keep, labels, votes.argmax(axis=1)))


def default_k(method: str, groups: np.ndarray) -> int:
    """The method's usual k, raised to three median parcels, up to 100 rows.

    A parcel's rows are nearly copies, so a smaller neighbourhood would be one parcel's opinion.
    """
    return int(np.clip(3 * np.median(np.unique(groups, return_counts=True)[1]), USUAL_K[method], 100))


def _spans_parcels(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Whether each row's class has a second parcel, without which no neighbour could agree with it."""
    return np.isin(labels, [labels[rows[0]] for rows in class_rows(labels) if np.ptp(groups[rows])])


def _tallies(neighbours: Neighbours, labels: np.ndarray) -> Iterator[np.ndarray]:
    """The votes per row and class of the nearest 1, 2, … neighbours, in one array that is updated."""
    votes = np.zeros((len(labels), labels.max() + 1), np.int16)
    for index in neighbours.index.T:
        votes[np.arange(len(labels)), labels[index]] += index >= 0
        yield votes


def editing_scores(method: str, neighbours: Neighbours, labels: np.ndarray, ks: Sequence[int]) -> np.ndarray:
    """ENN's or AllkNN's margin against each label, ``(ks, rows)``: above 0, the label is outvoted.

    The margin is the strongest rival's share of the neighbours less the label's own.
    """
    own = np.arange(labels.max() + 1) == labels[:, None]
    margins, worst = np.empty((len(ks), len(labels))), np.full(len(labels), -1.0)
    for size, votes in enumerate(_tallies(neighbours, labels), 1):
        margin = (np.where(own, 0, votes).max(axis=1) - votes[own]) / size
        worst = np.maximum(worst, margin) if method == "allknn" else margin
        margins[np.asarray(ks) >= size] = worst
    return margins


def within_class_scores(
    method: str,
    x: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    ks: Sequence[int],
    seed: int,
    n_jobs: int | None,
) -> np.ndarray:
    """kNN, LOF or iForest scores scaled by eq. 2, ``(ks, rows)``; NaN where a row has no neighbour."""
    raw = np.empty((len(ks), len(x)))
    for rows in class_rows(labels):
        if method == "iforest":
            raw[:, rows] = _isolation(x[rows], seed)
        else:
            near = find_neighbours(x[rows], groups[rows], max(ks), seed, n_jobs)
            raw[:, rows] = [(kth_distance if method == "knn" else local_outlier_factor)(near, k) for k in ks]
    return np.array([scale_by_class(scores, labels) for scores in raw])


def kth_distance(neighbours: Neighbours, k: int) -> np.ndarray:
    """The distance to the k-th neighbour, or to the last if there are fewer."""
    return np.fmax.reduce(neighbours.distance[:, :k], axis=1).astype(np.float64)


def local_outlier_factor(neighbours: Neighbours, k: int) -> np.ndarray:
    """The mean density at a row's k neighbours over its own (Breunig et al. 2000)."""
    index = neighbours.index[:, :k]
    present = index >= 0
    count = np.where(present[:, 0], present.sum(axis=1), np.nan)
    reach = np.maximum(kth_distance(neighbours, k)[index], neighbours.distance[:, :k])
    density = 1 / (reach.sum(axis=1, where=present) / count + 1e-10)
    return density[index].sum(axis=1, where=present) / count / density


def _isolation(x: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.ensemble import IsolationForest

    return -IsolationForest(n_estimators=100, random_state=seed % 2**32).fit(x).score_samples(x)
