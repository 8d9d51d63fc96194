"""From outlier scores to the rows that go."""

from dataclasses import dataclass

import numpy as np

from sits_clean.errors import InputError


@dataclass(frozen=True)
class Filtered:
    """A detector's findings per row. A higher ``score`` is worse; a kept row's ``suggested`` is its label."""

    keep: np.ndarray
    score: np.ndarray
    suggested: np.ndarray


def class_rows(labels: np.ndarray) -> list[np.ndarray]:
    """The rows of each class that is present."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def scale_by_class(raw: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Eq. 2: deviations from the class's median, in median absolute deviations. NaN stays NaN.

    If over half of a class ties, the mean absolute deviation stands in; if all of it does, it scores 0.
    """
    scaled = np.full(len(raw), np.nan)
    for members in class_rows(labels):
        rows = members[~np.isnan(raw[members])]
        if len(rows):
            median = np.median(raw[rows])
            deviation = raw[rows] - median
            deviation[np.abs(deviation) < 1e-12 * abs(median)] = 0  # ties, but for rounding
            scaled[rows] = deviation / (np.median(np.abs(deviation)) or np.abs(deviation).mean() or 1)
    return scaled


def removal_count(remove: float, n_rows: int) -> int:
    """The rows that ``remove`` stands for: a share if it is below 1, otherwise a count."""
    if not 0 <= remove < n_rows or (remove > 1 and remove % 1):
        raise InputError(
            f"Cannot remove {remove:g} of {n_rows} samples. "
            f"Give a share below 1, such as 0.2, or a whole number below {n_rows}."
        )
    return round(remove * n_rows) if remove < 1 else int(remove)


def worst_first(score: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The rows that may go, by falling score: all but those that score NaN and the best of each class."""
    order = np.argsort(-score, kind="stable")
    order = order[~np.isnan(score[order])]
    from_end = np.unique(labels[order[::-1]], return_index=True)[1]
    return np.delete(order, len(order) - 1 - from_end)
