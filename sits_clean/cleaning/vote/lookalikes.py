"""Finding classes that the profiles cannot tell apart."""

import numpy as np

from sits_clean.cleaning.vote import constants as c


def _entropy(one: np.ndarray | int, other: np.ndarray | int) -> np.ndarray:
    """Minus the log likelihood of two counts under their own proportion."""
    total = np.maximum(one + other, 1)
    return -one * np.log(np.maximum(one, 1) / total) - other * np.log(np.maximum(other, 1) / total)


def separation(own: np.ndarray, others: np.ndarray) -> float:
    """The evidence, in nats, that the highest scores belong to ``own`` rather than to ``others``.

    It is the log likelihood ratio of a two-by-two table, at the best cut whose odds ratio exceeds ``DISTINCT_ODDS``
    (a maximally selected statistic; Miller and Siegmund, 1982). Unlike the area under the ROC curve, it notices a
    small true class behind a label that is mostly wrong.
    """
    is_own = np.argsort(-np.concatenate([others, own]), kind="stable") >= len(others)
    above, others_above = is_own.cumsum(), (~is_own).cumsum()
    below, others_below = len(own) - above, len(others) - others_above
    gain = _entropy(len(own), len(others)) - _entropy(above, others_above) - _entropy(below, others_below)
    strong = (above + 0.5) * (others_below + 0.5) > c.DISTINCT_ODDS * (others_above + 0.5) * (below + 0.5)
    return float(gain[strong & (above * len(others) > others_above * len(own))].max(initial=0))


def find_lookalikes(chances: np.ndarray, labels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each class, the largest class of its look-alike set; most classes are their own.

    From the largest down, a class joins one of the two sets that it most resembles if the cross-fitted ``chances``
    tell it from the other classes much better than from that set. Where noise or a small sample hides every
    difference, nothing is shown to be alike, and nothing is joined; but if no class at all can be recognised, all are.
    ``sizes`` are the parcels' pixels: slivers look like what surrounds them, and must not join their class to it.
    """
    classes = chances.shape[1]
    leader, order = np.arange(classes), np.argsort(-np.bincount(labels, minlength=classes), kind="stable")
    apart_from_all = (separation(chances[labels == k, k], chances[labels != k, k]) for k in order)
    enough = c.DISTINCT_EVIDENCE + np.log(classes)  # every class is tested, so one of many would pass by chance
    if all(evidence < enough for evidence in apart_from_all):
        return np.full(classes, order[0])
    for place, code in enumerate(order[1:], 1):
        own, larger = labels == code, np.unique(leader[order[:place]])
        resemblance = np.bincount(leader, chances[own].sum(axis=0), classes)[larger]
        for rival in larger[np.argsort(-resemblance, kind="stable")[:2]]:
            ratio = chances[:, code] / chances[:, rival]
            apart = separation(ratio[own], ratio[labels == rival])
            # Two small classes cannot give that much evidence, however far apart they lie.
            perfect = _entropy(own.sum(), (labels == rival).sum())
            if apart >= min(enough, c.DISTINCT_SHARE * float(perfect)):
                continue
            rest = ~own & (leader[labels] != rival)
            either = chances[:, code] + chances[:, leader == rival].sum(axis=1)
            if np.average(either[own], weights=sizes[own]) < c.MOSTLY * either[own].mean():
                continue
            if not rest.any() or separation(either[own], either[rest]) > 2 * apart + c.RECOGNISED_EVIDENCE:
                leader[code] = rival
                break
    return leader
