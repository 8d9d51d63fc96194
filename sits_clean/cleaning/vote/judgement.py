"""Each parcel's probability of being wrong, from its mean profile."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sits_clean.cleaning import result
from sits_clean.cleaning.parcels import Parcels
from sits_clean.cleaning.vote import constants as c
from sits_clean.cleaning.vote.calibration import Calibration
from sits_clean.cleaning.vote.copies import independent_groups
from sits_clean.cleaning.vote.evidence import column_information, observed_share, pixel_share
from sits_clean.cleaning.vote.features import FeatureSpace, feature_scale, parts, squared_distances
from sits_clean.cleaning.vote.lookalikes import find_lookalikes
from sits_clean.cleaning.vote.model import CrossFitter, Labels, NoisyLabelModel
from sits_clean.cleaning.vote.novelty import NoveltyDetector
from sits_clean.runtime.threads import in_threads


@dataclass
class Judgement:
    """What is believed in the end. All but the last three fields have a row for each parcel."""

    wrong: np.ndarray  # the probability that the declared label is wrong
    novel: np.ndarray  # the part of it that says "in no class"
    own_chance: np.ndarray  # the probability of the present label
    rivals: np.ndarray  # the two likeliest other classes, or -1
    rival_chances: np.ndarray
    predicted: np.ndarray
    obstacle: np.ndarray  # the reason why the parcel may not be removed, if there is one
    counts: np.ndarray  # [declared, true] expected numbers of wrong parcels, but for the trusted ones
    unjudged: np.ndarray  # per class
    lookalikes: list[list[int]]

    @classmethod
    def withheld(cls, parcels: Parcels, has_rival: np.ndarray) -> Judgement:
        """The judgement of parcels about which nothing has been learnt, because their class is small or alone."""
        n, classes = len(parcels), parcels.n_classes
        return cls(
            wrong=np.full(n, c.USUAL_SCORE),
            novel=np.zeros(n),
            own_chance=np.full(n, 1 - c.USUAL_SCORE),
            rivals=np.full((n, 2), -1),
            rival_chances=np.full((n, 2), np.nan),
            predicted=np.full(n, -1),
            obstacle=np.where(has_rival[parcels.label], result.SMALL_CLASS, result.NO_RIVAL),
            counts=np.zeros((classes, classes)),
            unjudged=np.ones(classes, bool),
            lookalikes=[],
        )


class Judge:
    """Fits the model to a sample of bounded size, and judges every parcel with it."""

    def __init__(self, profiles: np.ndarray, parcels: Parcels, bands: np.ndarray, n_jobs: int | None) -> None:
        self.profiles, self.parcels, self.bands, self.n_jobs = profiles, parcels, bands, n_jobs
        self.tasks = parts(np.arange(len(parcels)), max(profiles.shape[1], c.LANDMARKS))

    def __call__(self, observed: np.ndarray | None, places: np.ndarray | None, rng: np.random.Generator) -> Judgement:
        profiles, parcels = self.profiles, self.parcels
        witnesses = parcels.groups_per_class()
        codes, place_of = _modelled_classes(profiles, parcels.label, witnesses, self.bands)
        if len(codes) < 2:
            return Judgement.withheld(parcels, witnesses < c.FEWEST_TO_JUDGE)

        sample = _training_sample(place_of[parcels.label], parcels.rejected, rng)
        self.seen = np.ones(len(parcels))
        if observed is not None:
            self.seen = observed_share(observed, column_information(profiles[sample], parcels.label[sample]), parcels)
        evidence = self.seen * pixel_share(parcels.size)
        labels = Labels(parcels.label, parcels.declared, parcels.trusted, parcels.rejected, evidence).recoded(place_of)
        self.space = FeatureSpace(profiles[sample], self.bands, rng)
        points = np.concatenate([self.space.components(profiles[rows]).astype(np.float32) for rows in self.tasks])
        self.groups, weights = independent_groups(points, labels.label, parcels.group, sample, places)
        self.fitter = CrossFitter(self.space, profiles, labels, self.groups, sample, rng, self.n_jobs)

        # Only the first round can test for look-alikes. Later, a label returns to its parcel through the beliefs
        # about its neighbours.
        own = labels.label[sample]
        scores = self.fitter.fit(np.eye(len(codes))[own], c.VOTES_BY_ROUND[0])
        chances = Calibration(np.bincount(own)).probabilities(scores, evidence[sample])
        leaders, set_of = np.unique(find_lookalikes(chances, own, parcels.size[sample]), return_inverse=True)
        self.leaders, self.labels = codes[leaders], labels.recoded(set_of)
        set_of_class = np.append(set_of, -1)[place_of]
        enough = (set_of_class >= 0) & (np.bincount(set_of_class + 1, witnesses)[set_of_class + 1] >= c.FEWEST_TO_JUDGE)
        judged = Judgement.withheld(parcels, ~enough)
        judged.lookalikes = [codes[set_of == s].tolist() for s in np.flatnonzero(np.bincount(set_of) > 1)]
        if len(leaders) == 1:
            return judged
        if len(leaders) < len(codes):
            scores = self.fitter.fit(np.eye(len(leaders))[set_of[own]], c.VOTES_BY_ROUND[0])
        self.model = NoisyLabelModel(self.fitter, self.labels.take(sample), scores, weights)
        # The parcels of a rare second mode are near copies of each other, so here each is a witness.
        self.detector = NoveltyDetector(points[sample], self.model.believed, set_of[own], parcels.group[sample])

        judged.unjudged = ~enough
        for counts in in_threads(lambda rows: self._fill(judged, rows), self.tasks, self.n_jobs):
            judged.counts[:, self.leaders] += counts
        # A label that cannot be judged is as likely to be wrong as any other of its table.
        small = judged.obstacle == result.SMALL_CLASS
        if not small.all():
            judged.wrong[small] = judged.wrong[~small].mean()
            judged.own_chance[small] = 1 - judged.wrong[small]
        return judged

    def _fill(self, judged: Judgement, rows: np.ndarray) -> np.ndarray:
        """Write the judgement of the parcels at ``rows``, and return their part of the counts, by look-alike set."""
        model, features = self.model, self.space(self.profiles[rows])
        chances = model.calibration.probabilities(self.fitter.mean_scores(features, rows), self.labels.evidence[rows])
        judged.predicted[rows] = self.leaders[chances.argmax(axis=1)]
        novel = self.detector.probabilities(features.components, self.parcels.group[rows]) * self.seen[rows] ** 2

        # A decided parcel is scored under the label that it had, if that label can be judged.
        had = self.parcels.declared[rows]
        corrected = (had >= 0) & ~judged.unjudged[had]
        code = np.where(corrected, had, self.parcels.label[rows])
        able = ~judged.unjudged[code]
        declared = np.where(corrected, self.labels.declared[rows], self.labels.label[rows])[able]
        rows, chances, novel, code = (
            rows[able],
            model.with_unseen_forms(chances[able], declared),
            novel[able],
            code[able],
        )
        index, label, sizes = np.arange(len(rows)), self.labels.label[rows], model.calibration.sizes
        novel *= sizes[declared] / (sizes[declared] + c.FEWEST_TO_MODEL)
        beliefs = model.posterior(chances, declared) * (1 - novel[:, None])
        judged.novel[rows], judged.wrong[rows] = novel, 1 - beliefs[index, declared]
        judged.own_chance[rows] = np.where(label < 0, np.nan, beliefs[index, label])

        others = np.where(np.arange(len(sizes)) == label[:, None], -1, beliefs)
        rivals = np.argsort(-others, axis=1, kind="stable")[:, :2]
        rival_chances = np.take_along_axis(others, rivals, 1)
        judged.rivals[rows] = np.where(rival_chances < 0, -1, self.leaders[rivals])
        judged.rival_chances[rows] = np.where(rival_chances < 0, np.nan, rival_chances)

        beliefs[index, declared] = 0
        rival = beliefs.argmax(axis=1)
        accused = (judged.wrong[rows] > c.UNSURE_FROM) & (novel < judged.wrong[rows] / 2)
        second_label = np.sort(model.noise, axis=1)[:, -2] / np.diag(model.noise)
        likelihoods = chances / sizes
        judged.obstacle[rows] = np.select(
            [
                self.seen[rows] < c.LEAST_OBSERVED,
                accused & (second_label[rival] > c.CONTESTED_ODDS),
                accused & (likelihoods[index, rival] < c.LEAST_RATIO * likelihoods[index, declared]),
            ],
            [result.FEW_DATES, result.CONTESTED, result.WEAK],
            result.NO_REASON,
        )
        held = rows[judged.obstacle[rows] != result.NO_REASON]
        judged.wrong[held] = np.minimum(judged.wrong[held], c.UNDECIDED_SCORE)
        counts = np.zeros((self.parcels.n_classes, len(sizes)))
        beliefs[self.parcels.trusted[rows]] = 0
        np.add.at(counts, code, beliefs)
        return counts


def _modelled_classes(
    profiles: np.ndarray, labels: np.ndarray, witnesses: np.ndarray, bands: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The classes that the classifiers learn, and each class's place among them, or -1 if it is too small.

    Beyond ``MODELLED_CLASSES``, a class takes the place of the one whose median profile is nearest.
    """
    enough = np.flatnonzero(witnesses >= c.FEWEST_TO_MODEL)
    codes = np.sort(enough[np.argsort(-witnesses[enough], kind="stable")[: c.MODELLED_CLASSES]])
    place = np.full(len(witnesses), -1)
    if len(codes) < len(enough):
        medians = pd.DataFrame(profiles).groupby(labels).median().to_numpy(float)
        medians = (medians - medians.mean(axis=0)) / feature_scale(medians, bands)
        place[enough] = squared_distances(medians[enough], medians[codes]).argmin(axis=1)
    place[codes] = np.arange(len(codes))
    return codes, place


def _training_sample(labels: np.ndarray, rejected: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random sample of about ``TRAINING_PARCELS``, with enough of every modelled class."""
    sizes = np.bincount(labels + 1, ~rejected)[labels + 1].clip(1)
    share = np.maximum(c.TRAINING_PARCELS / len(labels), c.TRAINING_PER_CLASS / sizes)
    return np.flatnonzero((rng.random(len(labels)) < share) & (labels >= 0))
