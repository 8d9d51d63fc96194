"""How well each method finds wrong labels, from 5% to 95% noise: Fig. 2 of Pelletier et al. (2017)."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from sits_clean.cleaning.estimator import LabelCleaner
from sits_clean.cleaning.pelletier.detectors import EDITORS, editing_scores, within_class_scores
from sits_clean.cleaning.pelletier.neighbours import find_neighbours
from sits_clean.cleaning.pelletier.proximity import outlier_scores
from sits_clean.errors import InputError, listed
from sits_clean.runtime.progress import Progress
from sits_clean.settings.choices import DETECTORS, PROXIMITIES
from sits_clean.studies.trials import Design, Samples, mean_and_spread
from sits_clean.trees.forest import grow_forest

METHODS = (*PROXIMITIES, *DETECTORS, "vote")
LEVELS = tuple(percent / 100 for percent in range(5, 100, 5))
KS = (1, 3, 5, 10, 20, 50, 100, 200)
METRICS = ["roc_auc", "average_precision", "f1"]


def detection_study(
    design: Design,
    *,
    methods: Sequence[str] = METHODS,
    levels: Sequence[float] = LEVELS,
    repeats: int,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """One scoring pass per ``repeat``, ``noise`` level, ``method`` and ``k``, with its ``METRICS``.

    The data and the noise depend on the seed alone, so runs with different ``methods`` compare.
    """
    if unknown := [method for method in methods if method not in METHODS]:
        raise InputError(f"The study has no method {listed(unknown)}. Choose from {listed(METHODS, 9)}.")
    rows = []
    for repeat, rng in enumerate(np.random.default_rng(seed).spawn(repeats)):
        clean = design.training(rng)
        for done, level in enumerate(levels, repeat * len(levels) + 1):
            noisy, state = design.corrupt(clean, level, rng), int(rng.integers(2**31))
            wrong = noisy.labels != clean.labels
            for method, k, score in _scores(noisy, methods, state, n_jobs) if wrong.any() else []:
                rows.append((repeat, level, method, k, *detection_metrics(wrong, score, method in EDITORS)))
            if progress:
                progress("Scoring noise levels", done, repeats * len(levels))
    if not rows:
        raise InputError("No class has two rows, so no label can be made wrong. Check the label column.")
    return pd.DataFrame(rows, columns=["repeat", "noise", "method", "k", *METRICS]).astype({"k": "Int64"})


def _scores(
    samples: Samples, methods: Sequence[str], seed: int, n_jobs: int | None
) -> Iterator[tuple[str, int | None, np.ndarray]]:
    x, labels, groups = samples.x, samples.labels, samples.groups
    forest = near = None
    for method in dict.fromkeys(methods):
        if method in PROXIMITIES:
            forest = forest or grow_forest(x, labels, int(labels.max()) + 1, seed=seed, n_jobs=n_jobs)
            yield method, None, outlier_scores(forest, x, labels, groups, method, n_jobs=n_jobs)
        elif method == "vote":
            yield method, None, LabelCleaner(random_state=seed, n_jobs=n_jobs).fit(x, labels, groups).score_
        elif method in EDITORS:
            near = near or find_neighbours(x, groups, max(KS), seed, n_jobs)
            for k, score in zip(KS, editing_scores(method, near, labels, KS), strict=True):
                yield method, k, score
        else:
            scores = np.nan_to_num(within_class_scores(method, x, labels, groups, KS, seed, n_jobs))
            for size, score in zip([None] if method == "iforest" else KS, scores, strict=False):
                yield method, size, score


def detection_metrics(wrong: np.ndarray, score: np.ndarray, flags_only: bool) -> tuple[float, float, float]:
    """ROC-AUC, average precision and F1, with the ranking cut at the true number of wrong labels.

    With ``flags_only``, a score above 0 flags a row and there is only an F1.
    """
    if flags_only:
        return np.nan, np.nan, f1_score(wrong, score > 0)
    top = np.argsort(-score, kind="stable")[: wrong.sum()]
    return roc_auc_score(wrong, score), average_precision_score(wrong, score), wrong[top].mean()


def summarise_detection(runs: pd.DataFrame) -> pd.DataFrame:
    """Per metric, noise level and method: the mean ``value`` at the best ``k``, and its spread."""
    long = runs.melt(["noise", "method", "k"], METRICS, "metric").dropna(subset="value")
    means = mean_and_spread(long, ["metric", "noise", "method", "k"], ["value"])
    best = means.groupby(["metric", "noise", "method"], sort=False)["value"].idxmax()
    return means.loc[best].reset_index(drop=True)


def detection_digest(summary: pd.DataFrame) -> pd.DataFrame:
    """The metrics at the two noise levels that the paper goes on to study."""
    shown = summary[summary["noise"].isin([0.2, 0.4])]
    table = shown.pivot_table("value", ["noise", "method"], "metric", sort=False)
    return table.rename_axis(columns=None).reset_index()
