"""Sample tables: reading and writing them, and the arrays that learners take from them."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd

from sits_clean.cleaning.parcels import number_groups
from sits_clean.errors import InputError, listed
from sits_clean.features.gaps import profiles
from sits_clean.features.schema import dated_columns
from sits_clean.formats.columns import match_column, require_column
from sits_clean.formats.delimited import as_flags, as_numbers
from sits_clean.formats.labels import label_key, sorted_classes, tidy_labels
from sits_clean.samples.columns import feature_columns

GROUP_COLUMNS = ("parcel_id", "parcel", "originfid")
FILL_VALUES = (-99999, -32768, -10000, -9999, 20000, 32767, 65535)


@dataclass(frozen=True)
class TrainingArrays:
    """The rows of a table that have a label and a profile."""

    x: np.ndarray  # float32, finite
    labels: np.ndarray  # positions in `classes`
    groups: np.ndarray  # parcels, numbered as they first appear, so that their names do not matter
    weights: np.ndarray
    rows: np.ndarray  # positions in the table
    classes: list
    features: list[str]


def label_column(samples: pd.DataFrame) -> str:
    return require_column(samples.columns, samples.attrs.get("label", "label"), "The table", "label")


def is_kept(samples: pd.DataFrame) -> np.ndarray:
    """Which rows a ``keep`` column, if there is one, does not turn down."""
    keep = match_column(samples.columns, "keep")
    return as_flags(samples[keep], "The table").fillna(True).to_numpy(bool) if keep else np.ones(len(samples), bool)


def _fill_gaps(x: np.ndarray, features: list[str]) -> np.ndarray:
    """Interpolate blanks in place, band by band; returns which rows have enough values for that."""
    x[np.isin(x, FILL_VALUES) | np.isinf(x)] = np.nan
    gappy = np.flatnonzero(np.isnan(x).any(axis=1))
    usable = np.ones(len(x), bool)
    dated = dated_columns(features)
    if len(dated) == len(features):
        steps = [(band, day.toordinal()) for band, day in dated.values()]
    else:
        steps = [("", at) for at in range(len(features))]
    for _, band in groupby(range(len(steps)), key=lambda at: steps[at][0]):
        columns = list(band)
        days = np.array([steps[at][1] for at in columns], float)
        cells = (gappy, slice(columns[0], columns[-1] + 1))
        x[cells], observed = profiles(np.ascontiguousarray(x[cells].T), days - days[0])
        usable[gappy] &= observed
    return usable


def _weights(samples: pd.DataFrame) -> np.ndarray:
    column = match_column(samples.columns, "weight")
    if column is None:
        return np.ones(len(samples))
    # Weights pass through float32, as in a written table, so that a table and its file train alike.
    weights = as_numbers(samples[column])[0].to_numpy(np.float32).astype(np.float64)
    wrong = ~(np.isfinite(weights) & (weights >= 0))
    if wrong.any():
        raise InputError(
            f"Column '{column}' holds '{samples[column].iloc[wrong.argmax()]}' in data row "
            f"{wrong.argmax() + 1}. A weight is a number, 0 or more: correct it or drop the column."
        )
    return weights


def _groups(parcels: pd.Series) -> np.ndarray:
    position, names = pd.factorize(parcels)
    return number_groups(np.array([*(label_key(name) or None for name in names), None], object)[position])


def training_arrays(samples: pd.DataFrame) -> TrainingArrays:
    """Features with their gaps filled, labels, parcels and weights. A row without a parcel is its own."""
    label = label_column(samples)
    group = samples.attrs.get("group") or match_column(samples.columns, *GROUP_COLUMNS)
    features = samples.attrs.get("features", [])
    if not features or not set(features) <= set(samples.columns):
        features = feature_columns(samples.drop(columns=[name for name in (label, group) if name]))
    labels = tidy_labels(samples[label])
    x = np.array(samples[features].to_numpy(np.float32, na_value=np.nan), order="C")
    rows = np.flatnonzero(_fill_gaps(x, features) & labels.notna().to_numpy())
    classes = sorted_classes(labels.iloc[rows])
    if len(classes) < 2:
        raise InputError(
            f"The usable samples have {'only one class, ' + listed(classes) if classes else 'no class'}, in "
            f"column '{label}'. At least two are needed: check `label`, or add samples of another class."
        )
    return TrainingArrays(
        x=x[rows],
        labels=pd.Index(classes).get_indexer(labels.iloc[rows]),
        groups=_groups(samples[group].iloc[rows]) if group else np.arange(len(rows)),
        weights=_weights(samples.iloc[rows]),
        rows=rows,
        classes=classes,
        features=list(features),
    )
