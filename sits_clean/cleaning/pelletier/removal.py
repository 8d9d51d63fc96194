"""The loop of Pelletier et al. (2017): fit a forest, score, remove the top n over all classes, repeat."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from sits_clean.cleaning.pelletier.proximity import proximity_scores
from sits_clean.cleaning.pelletier.ranking import Filtered, removal_count, worst_first
from sits_clean.cleaning.pelletier.stopping import StoppingRule, held_out_votes
from sits_clean.errors import InputError
from sits_clean.trees.flat import FlatTrees
from sits_clean.trees.forest import grow_forest

EXACT_ROWS = 1000  # each of the many refits can afford fewer pairs than a single scoring
STEP_SHARE = 0.01
REFITS_FOR_A_COUNT = 20
# The top of a large table's ranking hardly changes between refits, so a step takes this share of what is left to go.
LARGE_ROWS, LARGE_STEP_SHARE = 10_000, 0.5


@dataclass(frozen=True)
class Turn:
    """One turn of the loop."""

    forest: FlatTrees  # fitted on the kept rows
    score: np.ndarray  # per kept row
    order: np.ndarray  # the kept rows that may go, worst first


def rank_kept(
    x: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    keep: np.ndarray,
    proximity: str,
    seed: int,
    n_jobs: int | None,
) -> Turn:
    """Fit 100 trees on the rows in ``keep`` and rank those rows by their outlier scores."""
    x, kept_labels = x[keep], labels[keep]
    forest = grow_forest(x, kept_labels, int(labels.max()) + 1, seed=seed, n_jobs=n_jobs)
    score = proximity_scores(forest, x, kept_labels, groups[keep], proximity, exact_rows=EXACT_ROWS, n_jobs=n_jobs)
    return Turn(forest, np.nan_to_num(score), np.flatnonzero(keep)[worst_first(score, kept_labels)])


def remove_iteratively(
    x: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    *,
    proximity: str,
    remove: float | None = None,
    step: int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Filtered:
    """Remove ``step`` rows at a time until ``remove``, a count or a share, is reached. No class disappears.

    Without ``remove``, the rule in ``stopping`` ends the loop. ``step`` defaults to a twentieth of the count,
    or under the rule to 1% of the table; above 10,000 rows, the first steps are larger.

    A kept row has its last outlier score. A removed row has the score it left with, added to the highest kept
    score, since scores from different forests do not compare.
    """
    if step is not None and (step < 1 or step % 1):
        raise InputError(f"Cannot remove {step} samples per step. Give a whole number of 1 or more.")
    count = None if remove is None else removal_count(remove, len(x))
    share = LARGE_STEP_SHARE if step is None and len(x) > LARGE_ROWS else 0
    votes = held_out_votes(x, labels, groups, seed, n_jobs)
    if count is None:
        rule = StoppingRule(votes, labels, groups)
        count, step = rule.most, step or ceil(STEP_SHARE * len(x))
    else:
        rule, step = None, step or max(1, ceil(count / REFITS_FOR_A_COUNT))

    keep, score = np.ones(len(x), bool), np.zeros(len(x))
    while True:
        turn = rank_kept(x, labels, groups, keep, proximity, seed, n_jobs)
        score[keep] = turn.score
        batch = (rule.backed(turn.order, keep) if rule else turn.order)[
            : min(max(int(step), int(share * count)), count)
        ]
        keep[batch] = False
        count -= len(batch)
        if len(batch) < step or not count:
            break
    score[~keep] = score[keep].max() + np.maximum(score[~keep], 0)
    return Filtered(keep, score, np.where(keep, labels, votes.argmax(axis=1)))
