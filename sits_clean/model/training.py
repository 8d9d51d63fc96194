"""Training a model on a sample table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sits_clean.features.alignment import align
from sits_clean.features.gaps import bridged_gap
from sits_clean.features.legend import MAX_CODE, Legend, make_legend
from sits_clean.features.schema import elapsed_days
from sits_clean.formats.columns import match_column
from sits_clean.formats.delimited import as_numbers
from sits_clean.formats.labels import are_codes, class_codes, label_key, tidy_labels
from sits_clean.model.envelope import fit_envelope
from sits_clean.model.predictors import Estimator, Examples, fit_predictor
from sits_clean.model.trained import Model
from sits_clean.runtime.memory import release_memory
from sits_clean.samples.table import (
    TrainingArrays,
    is_kept,
    stored_profiles,
    table_info,
    training_arrays,
    understood,
    with_info,
)
from sits_clean.settings.base import validated
from sits_clean.settings.choices import SMOOTHINGS
from sits_clean.settings.stages import SmoothingSettings


def _codes(samples: pd.DataFrame, label: str) -> dict:
    """The table's own ``code`` column if it pairs off with the labels, otherwise fresh codes."""
    labels = tidy_labels(samples[label])
    if "code" in samples and not are_codes(labels):
        pairs = pd.DataFrame({"label": labels, "code": as_numbers(samples["code"])[0]})
        pairs = pairs[labels.notna()].drop_duplicates()
        if pairs["label"].is_unique and pairs["code"].is_unique and pairs["code"].isin(range(1, MAX_CODE + 1)).all():
            return dict(zip(pairs["label"], map(int, pairs["code"]), strict=True))
    return class_codes(labels)


def legend_of(samples: pd.DataFrame, classes: list, colors: Mapping[str, str] | None = None) -> Legend:
    """The legend for some of a table's classes."""
    info = table_info(samples)
    codes = {label_key(label): code for label, code in _codes(samples, info.label).items()}
    return make_legend({label: codes[label_key(label)] for label in classes}, colors or info.colors)


def examples_of(arrays: TrainingArrays) -> Examples:
    x, dates = arrays.schema.physical(arrays.x), len(arrays.schema.time())
    return Examples(x, arrays.labels, arrays.weights, arrays.groups, len(arrays.classes), dates, arrays.classes)


def _as_one_table(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The kept rows of several tables, brought to the days of the year of the one with the most dates."""
    infos = [table_info(table) for table in tables]
    main = max(infos, key=lambda info: len(info.schema.time()))
    parts = []
    for number, (table, info) in enumerate(zip(tables, infos, strict=True), 1):
        rows = table[is_kept(table)]
        x, _, usable, schema = stored_profiles(rows, info.schema)
        x, period = schema.physical(x), None
        if schema.names != main.schema.names or schema.dated:
            alignment = align(main.schema, schema, source=f"Table {number}")
            x, period = alignment.profiles(x.T)[0], alignment.period
        roles = {"label": info.label, "parcel_id": info.group} | {
            name: match_column(rows.columns, name) for name in ("weight", "code")
        }
        part = pd.DataFrame(x, rows.index, main.schema.names).assign(
            **{role: rows[name] for role, name in roles.items() if name}
        )
        parts.append(
            part.assign(weight=part.get("weight", 1), season=rows.get("season", period and period[0].year))[usable]
        )
    table = pd.concat(parts, ignore_index=True)
    table = table if table["season"].nunique() > 1 else table.drop(columns="season")
    return with_info(table, replace(main, label="label", group="parcel_id"))


def train_model(
    samples: pd.DataFrame | Sequence[pd.DataFrame],
    classifier: str | Estimator = "forest",
    *,
    smoothing: str | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    colors: Mapping[str, str] | None = None,
) -> Model:
    """Fit a classifier on a sample table.

    Parameters
    ----------
    samples
        The table, or several, which may be of different years. Their ``keep`` and ``weight`` columns apply.
    classifier
        ``forest``, ``tree``, ``bagging``, ``boosting``, ``decorate``, ``subspace``, or an estimator in the manner of
        scikit-learn, of which a copy is fitted.
    smoothing
        How the model's maps are smoothed: ``edge-aware``, the default, or ``none``.
    seed, n_jobs
        The seed, and the threads (by default every core). The result does not depend on the threads.
    colors
        The colours of some classes, such as ``{"wheat": "#e8d591"}``.

    Examples
    --------
    >>> train_model(samples).legend["label"].tolist()
    ['Corn', 'Silage corn', 'Sorghum', 'Soy', 'Sunflower']
    """
    smoothing = validated(SmoothingSettings, {"smoothing": smoothing}).smoothing or SMOOTHINGS[0]
    tables = [understood(table) for table in ([samples] if isinstance(samples, pd.DataFrame) else samples)]
    table = tables[0] if len(tables) == 1 else _as_one_table(tables)
    info, arrays = table_info(table), training_arrays(table[is_kept(table)])
    schema, examples = arrays.schema, examples_of(arrays)
    scaled = f"The table holds the index as stored values, which were multiplied by {schema.scale or 1:g}."
    seasons = as_numbers(table["season"])[0].dropna() if "season" in table and schema.dated else ()
    envelope = fit_envelope(examples.x, arrays.labels, arrays.groups, schema.band_numbers, seed)
    release_memory()
    return Model(
        predictor=fit_predictor(classifier, examples, seed, n_jobs),
        trained_classes=legend_of(table, arrays.classes, colors),
        schema=replace(schema, scale=schema.scale and 1.0, offset=0.0),
        envelope=envelope,
        classifier=classifier if isinstance(classifier, str) else type(classifier).__name__,
        smoothing=smoothing,
        imagery=info.imagery,
        seasons=tuple(np.unique(seasons).astype(int).tolist()),
        longest_gap=bridged_gap(arrays.observed[:, : examples.dates], elapsed_days(schema.time())),
        notes=() if examples.x is arrays.x else (scaled,),
    )
