"""Novelty detection: parcels of a cover that is in no class."""

import numpy as np

from sits_clean.cleaning.vote import constants as c
from sits_clean.cleaning.vote.features import parts, squared_distances


class NoveltyDetector:
    """Each class as a median and a radius, which a minority of foreign parcels cannot move.

    A parcel far from every class is novel, unless it lies among other far parcels that agree on a label. Those are
    a second mode of that class, such as a crop that is sown in spring as well as in winter.
    """

    def __init__(self, points: np.ndarray, classes: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> None:
        """From the training parcels' principal components, believed classes, labels and groups."""
        present, classes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
        self.centres = np.array([np.median(points[classes == k], axis=0) for k in range(len(present))])
        squares = ((points - self.centres[classes]) ** 2).sum(axis=1)
        own = np.array([np.median(squares[classes == k]) for k in range(len(present))])
        # A few parcels say little about a radius, so it leans on that of all classes.
        self.squared_radii = (sizes * own + c.MODE_PARCELS * np.median(squares)) / (sizes + c.MODE_PARCELS) + 1e-6
        self.points, self.members, self.groups = points, np.eye(labels.max() + 1, dtype=np.float32)[labels], groups

    def _remoteness(self, points: np.ndarray) -> np.ndarray:
        """The distance to the nearest class, in its radii."""
        return np.sqrt((squared_distances(points, self.centres) / self.squared_radii).min(axis=1))

    def probabilities(self, points: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """The probability that each parcel is in no class: a steep step that passes one half at the limit."""
        odds = (self._remoteness(points) / c.NOVEL_RADII) ** 10
        gap = squared_distances(points, self.centres).min(axis=1)
        odds[(gap < c.NOVEL_DISTANCE**2) | (odds < 0.01)] = 0
        for rows in parts(np.flatnonzero(odds), len(self.points)):
            near = squared_distances(points[rows], self.points) < c.MODE_REACH * gap[rows, None]
            witnesses = (near & (groups[rows, None] != self.groups)) @ self.members
            odds[rows] *= witnesses.max(axis=1) < c.MODE_PARCELS
        return odds / (1 + odds)
