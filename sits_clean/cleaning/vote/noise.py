"""Estimating the noise matrix ``T[k, j]``, the probability that a parcel of class ``k`` is labelled ``j``.

Among the parcels that look like class ``k``, some carry the label ``j``. They are either errors, or right labels of
a class that overlaps ``k``. Errors are as common in the core of ``k`` as at its edge, whereas overlap fades toward
the core. So the odds of label ``j`` against label ``k`` are modelled as a floor and a slope::

    odds(x) = ρ[k, j] + exp(level) · overlap(x) ** slope,        ρ[k, j] = T[k, j] / T[k, k]

where ``overlap`` is what the class probabilities predict above the floor. This is the anchor-point argument of
Scott, Blanchard and Handy (2013), with the calibration of each pair integrated out. Where two classes overlap too
much to show a floor, the likelihood of ρ is flat, and the prior decides.

That prior is learnt from all pairs together, by empirical Bayes. Most pairs lie near a sum of three patterns: errors
that go to any class, to common classes, or to similar classes. A few exceptional pairs, such as two crops in
rotation, have rates of their own, whose distribution is estimated by EM (Laird, 1978).
"""

import numpy as np

from sits_clean.cleaning.vote import constants as c
from sits_clean.cleaning.vote.calibration import shares, softmax

# Grids for numerical integration.
ODDS = np.geomspace(1e-5, 1, 36)
LOG_OVERLAPS = 1 - np.linspace(0, 5, 32) ** 2
PATTERN_SIZES = np.geomspace(1e-3, 1, 32)
LEVEL_DEVIATIONS, SLOPE_DEVIATIONS = np.linspace(-2, 2, 5), np.linspace(-4, 2, 7)
SWEEPS = 4
UNSEEN_PAIRS = 1000  # of those that no parcel confuses, this many stand for all when the prior is fitted


def first_noise_matrix(chances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A start for EM that takes all the dissent of the first classifiers for noise, and more.

    A start from no noise would stay there, since classifiers that believed every label predict the wrong ones too.
    """
    same = np.eye(chances.shape[1])
    even = shares(same + c.FIRST_NOISE * shares(1 - same))
    dissent = shares(chances**3).T @ same[labels] + c.FEWEST_TO_MODEL * even
    return shares(dissent * np.where(same, 1, c.FIRST_FACTOR))


def confusion(chances: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
    """``[k, j]`` is the mean probability of class ``j`` among the parcels believed to be ``k``."""
    return shares(beliefs.T @ chances + 1e-9)


def usual_slopes(log_scores: np.ndarray, likeliest: np.ndarray) -> np.ndarray:
    """The centre of each pair's prior on the slope: high for two clusters, and low for one cluster cut in two.

    Classifiers that learn from their own beliefs draw a sharp boundary even through a continuum, and then understate
    the overlap. The depth of a pair tells the two apart: the mean log odds on either side of the boundary, in
    standard deviations. It is 1.3 for a normal law cut in half, and 1.7 for a flat one.
    """
    members = np.eye(log_scores.shape[1])[likeliest]
    margins = log_scores[np.arange(len(likeliest)), likeliest, None] - log_scores
    sizes = members.sum(axis=0)[:, None] + 1e-9
    means = members.T @ margins / sizes
    spreads = np.sqrt((members.T @ margins**2 / sizes - means**2).clip(1e-9) + c.DEPTH_VARIANCE / sizes)
    return np.interp((means + means.T) / (spreads + spreads.T), c.DEPTHS, c.SLOPES)


def estimate_noise_matrix(
    chances: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    previous: np.ndarray,
    similarity: np.ndarray,
    slopes: np.ndarray,
) -> np.ndarray:
    """The posterior mean of ``T``, from cross-fitted class probabilities, the labels and the ``previous`` estimate."""
    classes, likeliest = len(previous), chances.argmax(axis=1)
    expected = chances @ previous
    overlap = expected / expected.take(np.arange(len(labels)) * classes + likeliest)[:, None]
    overlap -= (previous / np.diag(previous)[:, None])[likeliest]
    log_overlap = slopes[likeliest] * np.log(overlap.clip(1e-12))
    likelihoods, seen = pair_likelihoods(likeliest, labels, weights, log_overlap, slopes < c.SHARED_SLOPES_BELOW)

    pairs = ~np.eye(classes, dtype=bool)
    targets = (np.ones(classes), np.bincount(labels, minlength=classes) + 1e-9, similarity)
    patterns = np.array([shares(pairs * target)[pairs] for target in targets])
    likelihoods, seen = likelihoods[pairs], seen[pairs]
    stride = 1 + (~seen).sum() // UNSEEN_PAIRS
    fitted = np.concatenate([np.flatnonzero(seen), np.flatnonzero(~seen)[::stride]])
    sizes, exceptional = _fit_prior(
        likelihoods[fitted], patterns[:, fitted], np.where(seen[fitted], 1, stride), classes
    )
    prior = (1 - exceptional.sum()) * _around(sizes @ patterns) + exceptional
    odds = np.eye(classes)
    odds[pairs] = shares(prior * likelihoods) @ ODDS
    return shares(odds)


def pair_likelihoods(
    likeliest: np.ndarray, labels: np.ndarray, weights: np.ndarray, log_overlap: np.ndarray, shallow: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The likelihood of each floor, ``[k, j, ODDS]``, and whether any parcel that looks like ``k`` is labelled ``j``.

    The level and the log slope are integrated out under normal priors. Where no parcel has the label ``j`` they
    hardly matter, and the likelihood is ``(1 + ρ) ** -n`` for ``n`` parcels labelled ``k``.

    One pair seldom shows its slope, but many do. So the ``shallow`` pairs share a downward shift of the prior, which
    is integrated out too.
    """
    classes, agree = log_overlap.shape[1], likeliest == labels
    seen = np.zeros((classes, classes), bool)
    seen[likeliest[~agree], labels[~agree]] = True
    bins = np.digitize(log_overlap, (LOG_OVERLAPS[1:] + LOG_OVERLAPS[:-1]) / 2)
    slope, level = (grid.reshape(-1, 1) for grid in np.meshgrid(SLOPE_DEVIATIONS, LEVEL_DEVIATIONS))
    odds = ODDS[:, None, None] + np.exp(c.LEVEL_SPREAD * level + np.exp(c.SLOPE_SPREAD * slope) * LOG_OVERLAPS)
    terms = np.concatenate([np.log(odds / (1 + odds)), -np.log1p(odds)], axis=2).reshape(-1, 2 * len(LOG_OVERLAPS))

    by_slope = np.empty((classes, classes, len(ODDS), len(SLOPE_DEVIATIONS)))
    for k in np.flatnonzero(seen.any(axis=1)):
        rows, others = np.flatnonzero(likeliest == k), np.flatnonzero(seen[k])
        counts = np.zeros((len(others), 2, len(LOG_OVERLAPS)))
        foreign, own = rows[labels[rows] != k], rows[labels[rows] == k]
        np.add.at(
            counts[:, 0], (np.searchsorted(others, labels[foreign]), bins[foreign, labels[foreign]]), weights[foreign]
        )
        np.add.at(counts[:, 1], (np.arange(len(others)), bins[np.ix_(own, others)]), weights[own, None])
        joint = softmax(counts.reshape(len(others), -1) @ terms.T)
        joint = joint.reshape(len(others), len(ODDS), len(LEVEL_DEVIATIONS), -1)
        by_slope[k, others] = np.exp(-(LEVEL_DEVIATIONS**2) / 2) @ joint

    shifts = SLOPE_DEVIATIONS[SLOPE_DEVIATIONS <= 0]
    shifted = softmax(-((SLOPE_DEVIATIONS - shifts[:, None]) ** 2) / 2)
    fit = np.log(ODDS**c.FLOOR_TILT @ by_slope[seen & shallow] @ shifted.T).sum(axis=0)
    priors = np.where(shallow[seen, None], softmax(fit - shifts**2 / 2) @ shifted, shifted[-1])
    agreeing = np.bincount(labels[agree], weights[agree], classes)
    likelihoods = np.repeat(softmax(-agreeing[:, None, None] * np.log1p(ODDS)), classes, axis=1)
    likelihoods[seen] = np.einsum("pos,ps->po", by_slope[seen], priors)
    return likelihoods, seen


def _around(centres: np.ndarray) -> np.ndarray:
    """Log-normal distributions over ``ODDS``, one for each of the ``centres``."""
    return softmax(-(((np.log(ODDS) - np.log(centres + 1e-12)[..., None]) / c.PATTERN_SPREAD) ** 2) / 2)


def _fit_prior(
    likelihoods: np.ndarray, patterns: np.ndarray, weights: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The size of each pattern, and the share of the pairs that are exceptional at each of the ``ODDS``."""
    near, pairs = likelihoods @ _around(ODDS).T, np.arange(len(likelihoods))

    def ordinary(centres: np.ndarray) -> np.ndarray:
        place = np.log(centres.clip(ODDS[0], 0.999 * ODDS[-1]) / ODDS[0]) / np.log(ODDS[1] / ODDS[0])
        below = place.astype(int)
        return near[pairs, below] * (below + 1 - place) + near[pairs, below + 1] * (place - below)

    sizes = np.full(len(patterns), c.USUAL_NOISE)
    exceptional = usual = c.EXCEPTIONAL_CLASSES / classes * shares(1.0 * (ODDS > c.EXCEPTIONAL_FROM))
    for _ in range(SWEEPS):
        for index, pattern in enumerate(patterns):
            centres = sizes @ patterns + (PATTERN_SIZES[:, None] - sizes[index]) * pattern
            fit = np.log((1 - exceptional.sum()) * ordinary(centres) + likelihoods @ exceptional) @ weights
            sizes[index] = (
                softmax(fit - (np.log(PATTERN_SIZES / c.USUAL_NOISE) / c.NOISE_SPREAD) ** 2 / 2) @ PATTERN_SIZES
            )
        fits = ordinary(sizes @ patterns)
        for _ in range(SWEEPS):
            found = exceptional * (weights / ((1 - exceptional.sum()) * fits + likelihoods @ exceptional) @ likelihoods)
            exceptional = (found + c.EXCEPTIONAL_PAIRS * usual) / (weights.sum() + c.EXCEPTIONAL_PAIRS)
    return sizes, exceptional
