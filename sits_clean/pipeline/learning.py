"""A run's cleaning and its accuracy check, which treat the analyst's decisions alike."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sits_clean.accuracy.holdout import HeldOutAccuracy, held_out_accuracy
from sits_clean.model.training import fit_trees
from sits_clean.review.decisions import REMOVE
from sits_clean.runtime.progress import Progress
from sits_clean.samples.cleaning import clean_samples
from sits_clean.samples.table import table_info, training_arrays, with_info
from sits_clean.settings.stages import Recipe


def clean(samples: pd.DataFrame, decisions: np.ndarray, recipe: Recipe, threads: int) -> pd.DataFrame:
    """The samples with the cleaner's conclusions. ``decisions`` gives the decision on each sample's parcel."""
    wanted = samples.assign(keep=decisions != REMOVE)
    options: dict[str, Any] = recipe.cleaner_options() | {"seed": recipe.seed, "n_jobs": threads}
    return clean_samples(wanted, recipe.method, trusted=decisions != "", details=True, **options).drop(
        columns="src_keep"
    )


def write_cleaned(cleaned: pd.DataFrame, path: Path) -> None:
    """Save what cleaning added to the samples."""
    info = table_info(cleaned)
    table = pd.DataFrame(cleaned.drop(columns=list(info.schema.names)))
    table.attrs = {"noise": info.noise}
    table.to_parquet(path)


def read_cleaned(samples: pd.DataFrame, path: Path) -> pd.DataFrame:
    table, info = pd.read_parquet(path), table_info(samples)
    noise = table.attrs.pop("noise")
    return with_info(table.join(samples[list(info.schema.names)]), replace(info, noise=noise))


def measure_accuracy(
    samples: pd.DataFrame, decisions: np.ndarray, recipe: Recipe, threads: int, progress: Progress
) -> HeldOutAccuracy | None:
    """Held-out accuracy against the labels as declared: decisions act on the training side only.

    None where fewer than two classes were declared.
    """
    labels = samples.get("original_label", samples["label"])
    if labels.nunique() < 2:
        return None
    declared = training_arrays(samples.assign(label=labels))
    classes = pd.Index(declared.classes)

    def clean_fold(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        table, decided = samples.iloc[declared.rows[rows]], decisions[declared.rows[rows]]
        keep, labels = decided != REMOVE, table["label"]
        if recipe.method != "none" and labels[keep].nunique() > 1:
            cleaned = clean(table, decided, recipe, threads)
            keep, labels = cleaned["keep"].to_numpy(), cleaned["label"]
        positions = classes.get_indexer(labels)
        return keep & (positions >= 0), positions

    def fit(x: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Any:
        return fit_trees(recipe.classifier, x, labels, weights, len(classes), recipe.seed, threads)

    return held_out_accuracy(declared, clean_fold, fit, recipe.seed, progress)
