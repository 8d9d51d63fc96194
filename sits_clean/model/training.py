"""Training a model on a sample table."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from sits_clean.errors import InputError, listed
from sits_clean.features.legend import make_legend
from sits_clean.features.scaling import infer_scale, weigh
from sits_clean.features.schema import feature_bands
from sits_clean.formats.delimited import as_numbers
from sits_clean.formats.labels import are_codes, class_codes, label_key, tidy_labels
from sits_clean.model.envelope import fit_envelope
from sits_clean.model.trained import MAX_CODE, Model
from sits_clean.samples.table import is_kept, label_column, training_arrays
from sits_clean.settings.choices import CLASSIFIERS
from sits_clean.trees.flat import FlatTrees
from sits_clean.trees.forest import grow_compact_forest


def fit_trees(
    classifier: str,
    x: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    seed: int,
    n_jobs: int | None,
) -> FlatTrees:
    """Fit one of ``CLASSIFIERS`` on labels in ``0..n_classes - 1``, of which some may be absent."""
    if classifier not in CLASSIFIERS:
        raise InputError(f"There is no classifier '{classifier}'. Choose from {listed(CLASSIFIERS)}.")
    if not weights.any():
        raise InputError("No sample with a weight above 0 is left to train on. Check 'keep' and 'weight'.")
    if classifier == "forest":
        return grow_compact_forest(x, labels, weights, n_classes, seed=seed, n_jobs=n_jobs)

    from sits_clean.trees.c45 import C45Classifier
    from sits_clean.trees.ensembles import BaggedC45, BoostedC45, DecorateC45, SubspaceC45

    ensembles = {
        "bagging": BaggedC45,
        "boosting": BoostedC45,
        "decorate": DecorateC45,
        "subspace": SubspaceC45,
    }
    estimator = C45Classifier() if classifier == "tree" else ensembles[classifier](random_state=seed, n_jobs=n_jobs)
    # C4.5 reads weights as counts of rows when it prunes.
    estimator.fit(x, labels, sample_weight=weights / weights.mean())
    vote_class = estimator.classes_[estimator.trees_.vote_class].astype(np.int32)
    return replace(estimator.trees_, vote_class=vote_class, n_classes=n_classes)


def _codes(samples: pd.DataFrame) -> dict:
    """The table's own ``code`` column if it pairs off with the labels, otherwise fresh codes."""
    labels = tidy_labels(samples[label_column(samples)])
    if "code" in samples and not are_codes(labels):
        pairs = pd.DataFrame({"label": labels, "code": as_numbers(samples["code"])[0]})
        pairs = pairs[labels.notna()].drop_duplicates()
        if pairs["label"].is_unique and pairs["code"].is_unique and pairs["code"].isin(range(1, MAX_CODE + 1)).all():
            return dict(zip(pairs["label"], map(int, pairs["code"]), strict=True))
    return class_codes(labels)


def _in_cube_units(x: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Stored integers, as other programs extract them, scaled the way that their images would be."""
    evidence = [found for column in x[:: 1 + len(x) // 5000].T if (found := weigh(column))]
    scale, offset, basis = (evidence and infer_scale(evidence)) or (1, 0, "")
    if scale == 1:
        return x, ()
    note = f"The model takes NDVI from -1 to 1; the table's scale was {basis}: value × {scale:g} + {offset:g}."
    return (x * np.float64(scale) + offset).astype(np.float32), (note,)


def train_model(
    samples: pd.DataFrame,
    classifier: str = "forest",
    *,
    seed: int = 0,
    n_jobs: int | None = None,
    colors: Mapping[str, str] | None = None,
) -> Model:
    """Fit a classifier on a sample table, applying its ``keep`` and ``weight`` columns if it has them."""
    arrays = training_arrays(samples[is_kept(samples)])
    bands = pd.factorize(np.array(feature_bands(arrays.features)))[0]
    x, notes = (arrays.x, ()) if bands.any() else _in_cube_units(arrays.x)
    codes = {label_key(label): code for label, code in _codes(samples).items()}
    legend = make_legend(
        {label: codes[label_key(label)] for label in arrays.classes}, colors or samples.attrs.get("colors")
    )
    return Model(
        trees=fit_trees(classifier, x, arrays.labels, arrays.weights, len(legend), seed, n_jobs),
        legend_rows=legend.to_dict("records"),
        features=arrays.features,
        envelope=fit_envelope(x, arrays.labels, arrays.groups, bands, seed),
        classifier=classifier,
        notes=notes,
    )
