"""Parcels of a cover that is in no class."""

import numpy as np
from scipy.special import expit

from sits_clean.cleaning.vote.jury import squared_distances

FAR = 2.4  # class radii, at least
TAIL = 2.7
NEAR = 0.5  # of the whole table's radius; where classes are tighter, a filled gap would make a stranger
NEIGHBOURS = 10
MODE_SHARE = 0.12  # of a class's parcels, which make a mode; never fewer than 3 nor more than 6
WELL_KNOWN = 8  # parcels


class Territories:
    """Where each class lies: a median and a radius, which a minority of foreign parcels cannot move.

    A parcel far from every class is a stranger, unless it lies among other far parcels that agree on a
    label. Those are a second mode of that class, such as a crop sown in spring as well as in winter.
    """

    def __init__(self, points: np.ndarray, classes: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> None:
        """From the parcels' positions, believed classes, declared labels and groups."""
        # A class with few parcels has shown few of its forms, so an unfamiliar one proves little.
        self.familiarity = 1 - 1 / (1 + (np.bincount(classes, minlength=labels.max() + 1) / WELL_KNOWN) ** 4)
        present, classes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
        self.centres = np.array([np.median(points[classes == c], axis=0) for c in range(len(present))])
        spread = ((points - self.centres[classes]) ** 2).sum(axis=1)
        radii = np.array([np.median(spread[classes == c]) for c in range(len(present))])
        # A few parcels say little about a radius, so it leans on that of all classes.
        self.squared_radii = (sizes * radii + 5 * np.median(spread)) / (sizes + 5) + 1e-6
        # Classes that vary in few ways have long tails: this is about 4.5 standard deviations in any dimension.
        remoteness = self.remoteness(points)
        self.far = max(FAR, np.quantile(remoteness, 0.85) ** TAIL)
        self.outskirts = self.far / 1.5
        outlying = remoteness > self.outskirts
        self.points, self.labels, self.groups = points[outlying], labels[outlying], groups[outlying]
        self.quorum = np.clip(MODE_SHARE * np.bincount(labels) - 1, 2, NEIGHBOURS / 2)

    def remoteness(self, points: np.ndarray) -> np.ndarray:
        """The distance to the nearest class, in its radii."""
        return np.sqrt((squared_distances(points, self.centres) / self.squared_radii).min(axis=1))

    def strangeness(self, points: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """The probability that each parcel belongs to no class."""
        remoteness = self.remoteness(points)
        chance = expit(10 * np.log(remoteness / self.far + 1e-9)) * (remoteness > self.outskirts)
        chance *= squared_distances(points, self.centres).min(axis=1) > NEAR**2
        far = np.flatnonzero(chance)
        if len(self.points):
            for rows in np.array_split(far, 1 + len(far) // 500):
                chance[rows] *= ~self._in_a_mode(points[rows], groups[rows])
        return chance * self.familiarity[labels]

    def _in_a_mode(self, points: np.ndarray, groups: np.ndarray) -> np.ndarray:
        distances = squared_distances(points, self.points)
        distances[groups[:, None] == self.groups] = np.inf
        nearest = np.argpartition(distances, min(NEIGHBOURS, len(self.points)) - 1)[:, :NEIGHBOURS]
        # A neighbour counts if it is clearly nearer than any class.
        reach = 0.6 * squared_distances(points, self.centres).min(axis=1, keepdims=True)
        row, rank = np.nonzero(np.take_along_axis(distances, nearest, 1) < reach)
        tally = np.zeros((len(points), len(self.quorum)))
        np.add.at(tally, (row, self.labels[nearest[row, rank]]), 1)
        return ((tally >= self.quorum) & (2 * tally >= tally.sum(axis=1, keepdims=True))).any(axis=1)
