"""The sample table, which knows what its columns hold, and the arrays that learners take from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sits_clean.cleaning.parcels import number_groups
from sits_clean.errors import InputError, listed
from sits_clean.features.profiles import table_profiles
from sits_clean.features.scaling import table_scale
from sits_clean.features.schema import Schema
from sits_clean.formats.columns import match_column, require_column
from sits_clean.formats.delimited import as_flags, as_numbers, require_numbers
from sits_clean.formats.labels import label_key, sorted_classes, tidy_labels
from sits_clean.formats.vectors import EAST, NORTH
from sits_clean.samples.columns import feature_columns
from sits_clean.settings.stages import ImageryMemory

GROUP_COLUMNS = ("parcel_id", "parcel", "originfid")
METRES_PER_DEGREE = 111_000


@dataclass(frozen=True)
class TableInfo:
    """What a sample table's columns hold, and what the stages that made it found out."""

    schema: Schema
    label: str = "label"
    group: str | None = "parcel_id"
    crs: str | None = None  # of the columns x and y
    colors: Mapping[str, str] = field(default_factory=dict)  # by label
    unsampled: Mapping[str, str] = field(default_factory=dict)  # why a parcel gave no sample, by its id
    pixels: pd.Series = field(default_factory=pd.Series, compare=False)  # each parcel's clear pixels, by its id
    imagery: ImageryMemory = field(default_factory=ImageryMemory)
    missing_share: Sequence[float] = ()  # by date
    noise: Any = None  # the cleaner's `NoiseEstimates`
    other_features: frozenset[str] = frozenset()  # of the tables that were concatenated with this one


class SampleTable(pd.DataFrame):
    """A DataFrame that keeps its ``TableInfo`` through selections, merges and concatenations."""

    _metadata = ["_info"]  # noqa: RUF012 (pandas' name for attributes that results inherit)
    _info: TableInfo | None = None

    @property
    def _constructor(self) -> type[SampleTable]:
        return SampleTable

    def __finalize__(self, other: Any, method: str | None = None, **kwargs: Any) -> SampleTable:
        # A merge or a concatenation hands over its inputs in place of a table.
        inputs = [*getattr(other, "objs", ()), getattr(other, "left", None)] if method in ("merge", "concat") else []
        super().__finalize__(other, method, **kwargs)
        if infos := [table._info for table in inputs if isinstance(table, SampleTable) and table._info]:
            names = frozenset(name for info in infos for name in (*info.schema.names, *info.other_features))
            self._info = replace(infos[0], other_features=names - set(infos[0].schema.names))
        return self


def with_info(table: pd.DataFrame, info: TableInfo) -> SampleTable:
    samples = SampleTable(table)
    samples._info = info
    return samples


def table_info(table: pd.DataFrame) -> TableInfo:
    """What a table knows about itself, less any columns that it has lost. A plain DataFrame is understood now."""
    info = table._info if isinstance(table, SampleTable) else None
    if info is None or info.label not in table or table.columns.intersection(info.schema.names).empty:
        return table_info(as_samples(table))
    schema = info.schema.select([name in table for name in info.schema.names])
    return replace(
        info, schema=schema, group=info.group if info.group in table else match_column(table.columns, *GROUP_COLUMNS)
    )


def profile_schema(table: pd.DataFrame) -> Schema:
    """The schema of a table that need not have labels."""
    known = isinstance(table, SampleTable) and table._info is not None and table._info.label in table
    return table_info(table if known else pd.DataFrame(table).assign(label=0)).schema


def as_samples(
    table: pd.DataFrame,
    label: str | None = None,
    group: str | None = None,
    features: str | Sequence[str] = (),
    source: object = "The table",
) -> SampleTable:
    """Settle which columns hold the label, the parcel and the profile, and turn the profile into numbers."""
    if table.empty:
        raise InputError(f"{source} has no rows. Give a table of samples.")
    label = require_column(table.columns, label or "label", source, "label")
    group = (
        require_column(table.columns, group, source, "group") if group else match_column(table.columns, *GROUP_COLUMNS)
    )
    patterns = [
        part.strip() for item in ([features] if isinstance(features, str) else features) for part in item.split(",")
    ]
    names = feature_columns(table.drop(columns=[name for name in (label, group) if name]), patterns)
    if texts := list(table[names].select_dtypes(exclude=[np.float32, np.float64])):
        table = pd.concat([table.drop(columns=texts), require_numbers(table[texts], source)], axis=1)[table.columns]
    names = [names[at] for at in np.argsort(Schema.of_columns(names).band_numbers, kind="stable")]
    return with_info(table, TableInfo(Schema.of_columns(names), label, group))


@dataclass(frozen=True)
class TrainingArrays:
    """The rows of a table that have a label and a profile."""

    x: np.ndarray  # float32 and finite, as stored
    observed: np.ndarray  # False where a value of `x` is interpolated
    labels: np.ndarray  # positions in `classes`
    groups: np.ndarray  # parcels, numbered as they first appear, so that their names do not matter
    weights: np.ndarray
    rows: np.ndarray  # positions in the table
    classes: list
    schema: Schema


def is_kept(samples: pd.DataFrame) -> np.ndarray:
    """Which rows a ``keep`` column, if there is one, does not turn down."""
    keep = match_column(samples.columns, "keep")
    return as_flags(samples[keep], "The table").fillna(True).to_numpy(bool) if keep else np.ones(len(samples), bool)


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
    texts = pd.Series(map(str, names.tolist()), dtype="string")
    keys = texts.str.lower().to_numpy(object)
    # Most ids are plain numbers, or words with a digit, whose key is their lower case.
    for at in np.flatnonzero(~texts.str.fullmatch("[A-Za-z]+[0-9][A-Za-z0-9_-]*|[1-9][0-9]*")):
        keys[at] = label_key(names[at]) or None
    return number_groups(np.append(keys, [None])[position])


def observed_marks(observed: np.ndarray) -> pd.api.extensions.ExtensionArray:
    """A (row, date) mask as a text for each row, with ``o`` for an observed date and ``x`` for an interpolated one."""
    marks = np.ascontiguousarray(np.where(observed, np.uint8(ord("o")), np.uint8(ord("x"))))
    return pd.array(pa.array(marks.view(f"S{marks.shape[1]}").ravel()).cast(pa.string()), "string")


def observed_dates(samples: pd.DataFrame, dates: int) -> np.ndarray:
    """The mask in the column ``observed``. All true where there is none, or where it is about other dates."""
    if "observed" in samples and len(samples):
        with suppress(pa.ArrowInvalid):  # texts of another length
            texts = pa.table({"texts": samples["observed"].astype("string").fillna("")})["texts"]
            joined = texts.cast(pa.binary(dates)).combine_chunks()
            marks = np.frombuffer(joined.buffers()[1], np.uint8, len(joined) * dates, joined.offset * dates)
            if np.count_nonzero(seen := marks == ord("o")) + np.count_nonzero(marks == ord("x")) == marks.size:
                return seen.reshape(-1, dates)
    return np.ones((len(samples), dates), bool)


def coordinates(samples: pd.DataFrame) -> np.ndarray | None:
    """Each row's place in metres, from columns such as x and y or longitude and latitude, if all rows have one."""
    names = [name for axis in (EAST, NORTH) if (name := match_column(samples.columns, *axis))]
    xy = np.column_stack([as_numbers(samples[name])[0] for name in names]) if len(names) == 2 else None
    if xy is None or not np.isfinite(xy).all():
        return None
    if (np.abs(xy) <= (360, 90)).all():
        return xy * METRES_PER_DEGREE * (np.cos(np.radians(xy[:, 1].mean())), 1)
    return xy


def stored_profiles(samples: pd.DataFrame, schema: Schema) -> tuple[np.ndarray, np.ndarray, np.ndarray, Schema]:
    """``table_profiles`` of a table, and the schema with the scale that its values show.

    The scale is taken from the values each time, because a caller may have rescaled them.
    """
    x, observed, usable = table_profiles(samples[list(schema.names)].to_numpy(np.float32, na_value=np.nan), schema)
    if len(schema) == len(schema.columns) * (dates := len(schema.time())):
        observed.reshape(len(x), len(schema.columns), dates)[:] &= observed_dates(samples, dates)[:, None]
    some = np.flatnonzero(usable)[:: 1 + len(x) // 5000]
    scale, offset = table_scale(x[np.ix_(some, schema.columns[schema.bands[0]])]) or (None, 0.0)
    return x, observed, usable, replace(schema, scale=scale, offset=offset)


def training_arrays(samples: pd.DataFrame) -> TrainingArrays:
    """Features with their gaps filled, labels, parcels and weights. A row without a parcel is its own."""
    info = table_info(samples)
    labels = tidy_labels(samples[info.label])
    x, observed, usable, schema = stored_profiles(samples, info.schema)
    others = samples[samples.columns.intersection(list(info.other_features))][~usable].dropna(axis=1, how="all")
    if len(others.columns):
        raise InputError(
            f"The table joins samples of different dates, such as {schema.names[0]} and {others.columns[0]}. "
            "Clean each table by itself, and give train_model a list of them."
        )
    rows = np.flatnonzero(usable & labels.notna().to_numpy())
    classes = sorted_classes(labels.iloc[rows])
    if len(classes) < 2:
        raise InputError(
            f"The usable samples have {'only one class, ' + listed(classes) if classes else 'no class'}, in "
            f"column '{info.label}'. At least two are needed: check `label`, or add samples of another class."
        )
    every = slice(None) if len(rows) == len(x) else rows  # spares a copy
    return TrainingArrays(
        x=x[every],
        observed=observed[every],
        labels=pd.Index(classes).get_indexer(labels.iloc[rows]),
        groups=_groups(samples[info.group].iloc[rows]) if info.group else np.arange(len(rows)),
        weights=_weights(samples.iloc[every]),
        rows=rows,
        classes=classes,
        schema=schema,
    )


def understood(table: pd.DataFrame) -> SampleTable:
    """The table that a stage was given, with its ``TableInfo``."""
    samples = table if isinstance(table, SampleTable) else as_samples(table)
    return with_info(samples, table_info(samples))
