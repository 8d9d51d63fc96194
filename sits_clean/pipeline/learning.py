"""A run's cleaning, training and accuracy check. The first and the last treat the analyst's decisions alike."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sits_clean.accuracy.holdout import (
    MOST_SAMPLES,
    HeldOutAccuracy,
    chances_to_take_part,
    held_out_accuracy,
    shared_places,
)
from sits_clean.model.predictors import TreePredictor, fit_predictor
from sits_clean.model.storage import load_model, save_model
from sits_clean.model.trained import Model
from sits_clean.model.training import examples_of, train_model
from sits_clean.pipeline.inputs import Inputs
from sits_clean.review.decisions import REMOVE
from sits_clean.runtime.memory import release_memory
from sits_clean.runtime.progress import Progress
from sits_clean.runtime.workspace import Workspace
from sits_clean.samples.cleaning import clean_samples
from sits_clean.samples.table import table_info, training_arrays, with_info
from sits_clean.settings.stages import Recipe


def clean(samples: pd.DataFrame, decisions: np.ndarray, recipe: Recipe, threads: int) -> pd.DataFrame:
    """The samples with the cleaner's conclusions. ``decisions`` gives the decision on each sample's parcel."""
    rejected = decisions == REMOVE
    options: dict[str, Any] = recipe.cleaner_options() | {"seed": recipe.seed, "n_jobs": threads}
    trusted = (decisions != "") & ~rejected
    return clean_samples(samples, recipe.method, trusted=trusted, rejected=rejected, details=True, **options)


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


def train(samples: pd.DataFrame, recipe: Recipe, inputs: Inputs, work: Workspace) -> Model:
    """Fit the model, and put its file among the results if it can be saved."""
    fit = partial(
        train_model, samples, inputs.classifier, smoothing=recipe.smoothing, seed=recipe.seed, n_jobs=inputs.threads
    )
    model = work.stage("model.npz", fit, save_model, load_model) if isinstance(inputs.classifier, str) else fit()
    if isinstance(model.predictor, TreePredictor):
        save_model(model, work.staged / "model.npz")
    return model


def measure_accuracy(
    samples: pd.DataFrame, decisions: np.ndarray, recipe: Recipe, inputs: Inputs, progress: Progress
) -> HeldOutAccuracy | None:
    """Held-out accuracy against the labels as declared: decisions act on the training side only.

    None where it cannot be measured.
    """
    places = shared_places(samples, inputs.parcels, abs(inputs.info.grid.transform.a))
    if len(samples) > MOST_SAMPLES:
        chances = chances_to_take_part(samples["label"])
        rows = np.random.default_rng(recipe.seed).random(places.max() + 1)[places] < chances
        samples = samples[rows].assign(weight=(samples["weight"] / chances)[rows])
        decisions, places = decisions[rows], places[rows]
    labels, threads = samples.get("original_label", samples["label"]), inputs.threads
    if labels.nunique() < 2:
        return None
    declared = training_arrays(samples.assign(label=labels))
    release_memory()
    classes = pd.Index(declared.classes)

    def clean_fold(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        table, decided = samples.iloc[declared.rows[rows]], decisions[declared.rows[rows]]
        keep, labels = decided != REMOVE, table["label"]
        if recipe.method != "none" and labels[keep].nunique() > 1:
            cleaned = clean(table, decided, recipe, threads)
            keep, labels = cleaned["keep"].to_numpy(), cleaned["label"]
        positions = classes.get_indexer(labels)
        return keep & (positions >= 0), positions

    examples = replace(examples_of(declared), groups=pd.factorize(places[declared.rows])[0])
    pixels = samples["sample_id"].to_numpy()[declared.rows]
    fit = partial(fit_predictor, inputs.classifier, seed=recipe.seed, n_jobs=threads)
    return held_out_accuracy(examples, declared.classes, pixels, clean_fold, fit, recipe.seed, progress)
