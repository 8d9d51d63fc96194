"""Accuracy and wrong labels removed, turn by turn of the loop: Fig. 3 of Pelletier et al. (2017)."""

from collections.abc import Iterator, Sequence
from math import ceil

import numpy as np
import pandas as pd

from sits_clean.cleaning.pelletier.removal import rank_kept, remove_iteratively
from sits_clean.runtime.progress import Progress
from sits_clean.settings.choices import PROXIMITIES
from sits_clean.studies.trials import Design, Samples, mean_and_spread
from sits_clean.trees.flat import FlatTrees
from sits_clean.trees.forest import grow_forest
from sits_clean.trees.walk import class_votes

LEVELS = (0.2, 0.4)
STEP = 10
PAPER_ROWS = 2500
OVERRUN = 1.5  # turns taken, over the fewest that could remove every wrong label
MEASURES = ["removed", "wrong_removed", "accuracy", "largest_class_loss"]
# Single points beside the curves.
CORRECTED, REMOVED, STOPPED = "all-corrected", "all-removed", "{} stopped"


def iteration_study(
    design: Design,
    *,
    levels: Sequence[float] = LEVELS,
    repeats: int,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """The ``MEASURES`` per ``repeat``, ``noise`` level, ``method`` and ``iteration``.

    Each turn removes 10 rows, or proportionally more from over 2,500. Three kinds of method have one row
    and no iteration: ``all-corrected``, ``all-removed`` (a perfect filter) and, for each proximity, where its
    default run ``stopped``. ``largest_class_loss`` is the largest share of its rows that a class has lost.
    """
    rows, n_rows, curves = [], 0, 0
    for repeat, rng in enumerate(np.random.default_rng(seed).spawn(repeats)):
        clean, test = design.split(rng)
        # The first split sets the pace, so that an iteration means the same in every repeat.
        n_rows = n_rows or len(clean.x)
        step = max(STEP, round(STEP * n_rows / PAPER_ROWS))
        for level in levels:
            noisy, state = design.corrupt(clean, level, rng), int(rng.integers(2**31))
            trial = _Trial(noisy, clean.labels, test, state, n_jobs)
            everything = np.ones(len(clean.x), bool)
            found: list[tuple] = [
                (CORRECTED, None, *_Trial(clean, clean.labels, test, state, n_jobs).measure(everything)),
                (REMOVED, None, *trial.measure(noisy.labels == clean.labels)),
            ]
            for proximity in PROXIMITIES:
                curve = trial.curve(proximity, step, ceil(OVERRUN * level * n_rows / step - 1e-9))
                found += [(proximity, turn, *measures) for turn, measures in enumerate(curve)]
                found.append((STOPPED.format(proximity), None, *trial.measure(trial.default_keep(proximity))))
                curves += 1
                if progress:
                    progress("Removing outliers", curves, repeats * len(levels) * len(PROXIMITIES))
            rows += [(repeat, level, step, *row) for row in found]
    columns = ["repeat", "noise", "step", "method", "iteration", *MEASURES]
    return pd.DataFrame(rows, columns=columns).astype({"iteration": "Int64"})


class _Trial:
    """One noisy training set and the clean test set that judges it."""

    def __init__(self, train: Samples, truth: np.ndarray, test: Samples, seed: int, n_jobs: int | None) -> None:
        self.arrays = (train.x, train.labels, train.groups)
        self.wrong, self.test, self.seed, self.n_jobs = train.labels != truth, test, seed, n_jobs

    def measure(self, keep: np.ndarray, forest: FlatTrees | None = None) -> tuple[int, int, float, float]:
        x, labels, _ = self.arrays
        if forest is None:
            forest = grow_forest(x[keep], labels[keep], int(labels.max()) + 1, seed=self.seed, n_jobs=self.n_jobs)
        accuracy = np.mean(class_votes(forest, self.test.x, self.n_jobs).argmax(axis=1) == self.test.labels)
        loss = np.bincount(labels, ~keep) / np.maximum(np.bincount(labels), 1)
        return int(np.sum(~keep)), int(self.wrong[~keep].sum()), float(accuracy), float(loss.max())

    def curve(self, proximity: str, step: int, turns: int) -> Iterator[tuple[int, int, float, float]]:
        keep = np.ones(len(self.wrong), bool)
        for _ in range(turns + 1):
            turn = rank_kept(*self.arrays, keep, proximity, self.seed, self.n_jobs)
            yield self.measure(keep, turn.forest)
            keep[turn.order[:step]] = False

    def default_keep(self, proximity: str) -> np.ndarray:
        return remove_iteratively(*self.arrays, proximity=proximity, seed=self.seed, n_jobs=self.n_jobs).keep


def summarise_iterations(runs: pd.DataFrame) -> pd.DataFrame:
    """The mean and spread of each measure over the repeats."""
    return mean_and_spread(runs, ["noise", "step", "method", "iteration"], MEASURES)


def iteration_digest(summary: pd.DataFrame) -> pd.DataFrame:
    """The start, each curve's best and last points, and the single points."""
    curves = summary.dropna(subset="iteration")
    grouped = curves.groupby(["noise", "method"], sort=False)
    points = [
        curves.groupby("noise").head(1).assign(method="uncleaned"),
        curves.loc[grouped["accuracy"].idxmax()].assign(method=lambda rows: rows["method"] + " best"),
        grouped.tail(1).assign(method=lambda rows: rows["method"] + " last"),
        summary[summary["iteration"].isna()],
    ]
    return pd.concat(points).sort_values("noise", kind="stable")[["noise", "method", *MEASURES]]
