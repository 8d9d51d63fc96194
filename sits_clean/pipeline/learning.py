"""A run's cleaning and its accuracy check, which treat the analyst's decisions alike."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sits_clean.accuracy.holdout import held_out_accuracy
from sits_clean.cleaning.cleaner import Cleaner
from sits_clean.model.training import fit_trees
from sits_clean.review.decisions import REMOVE
from sits_clean.runtime.progress import Progress
from sits_clean.samples.cleaning import judge_samples
from sits_clean.samples.table import training_arrays
from sits_clean.settings.stages import Recipe

Judgement = tuple[pd.DataFrame, dict[str, Any]]


def judge(samples: pd.DataFrame, decisions: np.ndarray, recipe: Recipe, threads: int) -> Judgement:
    """The findings on each sample and the noise estimates. ``decisions`` gives each sample's parcel's."""
    cleaner = Cleaner(recipe.method, n_jobs=threads, **recipe.cleaner_options())
    findings, noise = judge_samples(samples, cleaner, recipe.seed, decisions != REMOVE, decisions != "")
    return findings.assign(verdict=findings["verdict"].fillna("removed")), noise


def write_judgement(judgement: Judgement, path: Path) -> None:
    findings = judgement[0].copy(deep=False)
    findings.attrs = {"noise": json.dumps(judgement[1])}
    findings.to_parquet(path)


def read_judgement(path: Path) -> Judgement:
    findings = pd.read_parquet(path)
    return findings, json.loads(findings.attrs.pop("noise"))


def measure_accuracy(
    samples: pd.DataFrame, decisions: np.ndarray, recipe: Recipe, threads: int, progress: Progress
) -> dict[str, Any] | None:
    """Held-out accuracy against the labels as declared: decisions act on the training side only.

    None where fewer than two classes were declared.
    """
    labels = samples.get("original_label", samples["label"])
    if labels.nunique() < 2:
        return None
    declared = training_arrays(samples.assign(label=labels))
    classes = pd.Index(declared.classes)

    def clean(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        table, decided = samples.iloc[declared.rows[rows]], decisions[declared.rows[rows]]
        keep, labels = decided != REMOVE, table["label"]
        if recipe.method != "none" and labels[keep].nunique() > 1:
            findings = judge(table, decided, recipe, threads)[0]
            keep, labels = findings["keep"].to_numpy(), findings["label"]
        positions = classes.get_indexer(labels)
        return keep & (positions >= 0), positions

    def fit(x: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Any:
        return fit_trees(recipe.classifier, x, labels, weights, len(classes), recipe.seed, threads)

    return held_out_accuracy(declared, clean, fit, recipe.seed, progress)
