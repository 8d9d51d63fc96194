"""Training a model on a sample table."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from sits_clean.errors import InputError, listed
from sits_clean.features.legend import MAX_CODE, make_legend
from sits_clean.formats.delimited import as_numbers
from sits_clean.formats.labels import are_codes, class_codes, label_key, tidy_labels
from sits_clean.model.envelope import fit_envelope
from sits_clean.model.trained import Model
from sits_clean.samples.table import is_kept, table_info, training_arrays, understood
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


def _codes(samples: pd.DataFrame, label: str) -> dict:
    """The table's own ``code`` column if it pairs off with the labels, otherwise fresh codes."""
    labels = tidy_labels(samples[label])
    if "code" in samples and not are_codes(labels):
        pairs = pd.DataFrame({"label": labels, "code": as_numbers(samples["code"])[0]})
        pairs = pairs[labels.notna()].drop_duplicates()
        if pairs["label"].is_unique and pairs["code"].is_unique and pairs["code"].isin(range(1, MAX_CODE + 1)).all():
            return dict(zip(pairs["label"], map(int, pairs["code"]), strict=True))
    return class_codes(labels)


def train_model(
    samples: pd.DataFrame,
    classifier: str = "forest",
    *,
    seed: int = 0,
    n_jobs: int | None = None,
    colors: Mapping[str, str] | None = None,
) -> Model:
    """Fit a classifier on a sample table.

    Parameters
    ----------
    samples
        The table. Its ``keep`` and ``weight`` columns apply, if it has them.
    classifier
        ``forest``, ``tree``, ``bagging``, ``boosting``, ``decorate`` or ``subspace``.
    seed, n_jobs
        The seed, and the threads (by default every core). The result does not depend on the threads.
    colors
        The colours of some classes, such as ``{"wheat": "#e8d591"}``.

    Examples
    --------
    >>> train_model(samples).legend["label"].tolist()
    ['Corn', 'Silage corn', 'Sorghum', 'Soy', 'Sunflower']
    """
    samples = understood(samples)
    info, arrays = table_info(samples), training_arrays(samples[is_kept(samples)])
    schema, x = arrays.schema, arrays.schema.physical(arrays.x)
    scaled = f"The table holds the index as stored values, which were multiplied by {schema.scale or 1:g}."
    codes = {label_key(label): code for label, code in _codes(samples, info.label).items()}
    legend = make_legend({label: codes[label_key(label)] for label in arrays.classes}, colors or info.colors)
    return Model(
        trees=fit_trees(classifier, x, arrays.labels, arrays.weights, len(legend), seed, n_jobs),
        trained_classes=legend,
        schema=replace(schema, scale=schema.scale and 1.0, offset=0.0),
        envelope=fit_envelope(x, arrays.labels, arrays.groups, schema.band_numbers, seed),
        classifier=classifier,
        notes=() if x is arrays.x else (scaled,),
    )
