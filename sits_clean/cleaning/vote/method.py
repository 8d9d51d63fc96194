"""The default method: each parcel is judged by classifiers that never saw it.

A jury is fitted to what is believed about the parcels' true classes, a noise model turns its opinions and the
declared labels into new beliefs, and the jury is fitted again. Nothing is removed until the end, so an early
mistake can be undone.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from sits_clean.cleaning import result as findings
from sits_clean.cleaning.parcels import Parcels
from sits_clean.cleaning.result import Findings
from sits_clean.cleaning.vote.blind_forest import deal_bags
from sits_clean.cleaning.vote.jury import LEADING_AXES, Jury, Panel
from sits_clean.cleaning.vote.noise import NoiseModel, tempered
from sits_clean.cleaning.vote.strangers import Territories
from sits_clean.cleaning.vote.strays import find_strays
from sits_clean.runtime.threads import in_threads, threads_worth

VOTES_BY_ROUND = (16, 12, 12, 12, 16, 40)
FEWEST_PARCELS = 5  # in a class that can be judged
PANEL_SIZE = 10_000
PANEL_PER_CLASS = 30
UNSURE_FROM, REMOVED_FROM, RELABELLED_FROM = 0.2, 0.5, 0.8
CLEAR_RIVAL = 0.9  # the share of the doubt that must point to one class for relabelling


class Judgement(NamedTuple):
    """What is believed in the end."""

    wrong: np.ndarray  # per parcel, the probability that its label is wrong
    stranger: np.ndarray  # per parcel, the probability that it is in no class
    rival: np.ndarray  # per parcel, the likeliest class other than its label
    rival_chance: np.ndarray
    counts: np.ndarray  # [declared, true] expected numbers of parcels


def vote(x: np.ndarray, parcels: Parcels, *, relabel: bool, seed: int, n_jobs: int | None) -> Findings:
    """Judge every parcel, and every pixel within it."""
    labels, of_row = parcels.label[parcels.of_row], parcels.of_row
    unjudged = (parcels.groups_per_class() < FEWEST_PARCELS) | (parcels.n_classes == 1)
    certain = unjudged[parcels.label] | parcels.trusted
    reason = np.where(unjudged[parcels.label] & ~parcels.trusted, findings.SMALL_CLASS, findings.NO_REASON)
    if certain.all():
        zeros, kept = np.zeros(len(x)), np.full(len(parcels), findings.KEPT)
        no_noise = np.eye(parcels.n_classes)
        return Findings(zeros == 0, zeros, labels, np.zeros(len(parcels)), kept, reason, no_noise, unjudged)

    rng = np.random.default_rng(seed)
    # A threaded matrix product rounds differently for each thread count.
    with threadpool_limits(1, "blas"):
        stray_chance, stray_class = find_strays(x, parcels, rng, n_jobs)
        stray_chance *= ~certain[of_row]
        stray = stray_chance > REMOVED_FROM
        judged = _Trial(parcels.mean(x, ~stray), parcels, rng, threads_worth(len(parcels), n_jobs)).judge(certain)

    wrong = judged.wrong > _removal_threshold(parcels.size)
    last = _last_of_their_class(parcels, judged.wrong, wrong)
    doubted, foreign = judged.wrong > UNSURE_FROM, judged.stranger > judged.wrong / 2
    clear = (judged.wrong > RELABELLED_FROM) & (judged.rival_chance > CLEAR_RIVAL * judged.wrong)
    corrected = relabel & wrong & clear
    verdict = np.select(
        [last, corrected, wrong, doubted],
        [findings.UNSURE, findings.RELABELLED, findings.REMOVED, findings.UNSURE],
        findings.KEPT,
    )
    reason = np.select(
        [last, doubted & foreign, doubted, np.bincount(of_row, stray) > 0],
        [findings.LAST_OF_CLASS, findings.NO_CLASS, findings.OTHER_CLASS, findings.SOME_PIXELS],
        reason,
    )
    suggested = np.where(doubted & ~foreign, judged.rival, parcels.label)[of_row]
    return Findings(
        keep=(verdict != findings.REMOVED)[of_row] & ~stray,
        score=np.maximum(judged.wrong[of_row], stray_chance),
        suggested=np.where(stray, stray_class, suggested),
        parcel_score=judged.wrong,
        verdict=verdict,
        reason=reason,
        noise_matrix=judged.counts / parcels.per_class()[:, None],
        unjudged=unjudged,
    )


def _removal_threshold(sizes: np.ndarray) -> np.ndarray:
    """Even odds, but more for a parcel so large that the rest of the table could not make up for its loss."""
    odds = np.maximum(1, sizes / max(2 * sizes.mean(), 0.01 * sizes.sum())) ** 1.5
    return odds / (1 + odds)


def _last_of_their_class(parcels: Parcels, score: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """The least suspect parcel of each class that would otherwise disappear."""
    best = np.zeros(len(parcels), bool)
    best[pd.Series(score).groupby(parcels.label).idxmin()] = True
    return best & (parcels.per_class(~wrong) == 0)[parcels.label]


class _Trial:
    """The rounds, held on a random panel of parcels so that their cost is bounded."""

    def __init__(self, profiles: np.ndarray, parcels: Parcels, rng: np.random.Generator, n_jobs: int | None) -> None:
        self.profiles, self.parcels, self.n_jobs = profiles, parcels, n_jobs
        share = np.maximum(PANEL_SIZE / len(parcels), PANEL_PER_CLASS / parcels.per_class())
        members = np.flatnonzero(rng.random(len(parcels)) < share[parcels.label])
        labels, self.panel = parcels.label[members], Panel(profiles[members], rng)
        beliefs = declared = np.eye(parcels.n_classes)[labels]
        for done, votes in enumerate(VOTES_BY_ROUND):
            self.bags = deal_bags(parcels, rng)
            self.jury = Jury(self.panel, beliefs, self.bags[members], votes, rng, n_jobs)
            opinions = self.jury.opinions(profiles[members], self.bags[members], n_jobs)
            if not done:
                self.noise = NoiseModel(opinions, labels)
            else:
                self.noise.update(opinions, self.panel.points[:, -LEADING_AXES:])
            beliefs = np.where(parcels.trusted[members, None], declared, self.noise.posterior(opinions, labels))
        self.territories = Territories(self.panel.points, beliefs.argmax(axis=1), labels, parcels.group[members])

    def judge(self, certain: np.ndarray) -> Judgement:
        """Hear the last jury on every parcel, in the panel or not."""
        parts = np.array_split(np.arange(len(certain)), 1 + len(certain) // PANEL_SIZE)
        judged = in_threads(lambda rows: self._judge_part(rows, certain[rows]), parts, self.n_jobs)
        *columns, counts = zip(*judged, strict=True)
        return Judgement._make([*map(np.concatenate, columns), sum(counts)])

    def _judge_part(self, rows: np.ndarray, certain: np.ndarray) -> Judgement:
        profiles, labels = self.profiles[rows], self.parcels.label[rows]
        declared = np.eye(self.parcels.n_classes)[labels]
        posterior = self.noise.posterior(self.jury.opinions(profiles, self.bags[rows]), labels)
        stranger = self.territories.strangeness(self.panel.project(profiles), labels, self.parcels.group[rows])
        stranger *= ~certain
        true = np.where(certain[:, None], declared, tempered(posterior, declared)) * (1 - stranger[:, None])
        others = true * (1 - declared)
        wrong = np.minimum(others.sum(axis=1) + stranger, 1)
        return Judgement(wrong, stranger, others.argmax(axis=1), others.max(axis=1), declared.T @ true)
