"""Running a label cleaner on a sample table."""

from dataclasses import replace
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sits_clean.cleaning.cleaner import Cleaner
from sits_clean.cleaning.parcels import are_true
from sits_clean.formats.columns import without_clashes
from sits_clean.formats.labels import tidy_labels
from sits_clean.parcels.classes import read_class_table
from sits_clean.samples.table import coordinates, is_kept, table_info, training_arrays, understood, with_info

ROW_COLUMNS = ["keep", "score", "suggested"]
DETAIL_COLUMNS = ["parcel_score", "verdict", "reason", "suggested_probability", "runner_up", "runner_up_probability"]


class NoiseEstimates(TypedDict):
    """What the cleaner found out about each class."""

    method: str
    classes: list
    noise_rates: dict[str, float]
    noise_matrix: list[list[float]]
    unjudged_classes: list
    lookalike_classes: list[list]


def with_labels(table: pd.DataFrame, labels: pd.Series, column: str = "label") -> pd.DataFrame:
    """The table with ``labels`` where they are given, codes to match, and the old ones in ``original_label``."""
    old = tidy_labels(table[column])
    table = table.copy()
    if "original_label" not in table:
        table.insert(table.columns.get_loc(column) + 1, "original_label", old)
    table[column] = old.mask(labels.notna(), labels)
    if "code" in table and column != "code":
        codes = table["code"].groupby(old).first()
        changed = table[column].ne(old).fillna(True) & labels.notna()
        table.loc[changed, "code"] = codes.reindex(table.loc[changed, column]).to_numpy()
    return table


def with_classes(samples: pd.DataFrame, path: str | Path | None) -> pd.DataFrame:
    """The table with the labels and colours of a class table, if one is given."""
    table = understood(samples)
    if path is None:
        return table
    info = table_info(table)
    labels = tidy_labels(table[info.label])
    classes = read_class_table(Path(path), labels, info.label)
    renamed = classes.apply(labels)
    if not renamed.astype("string").equals(labels.astype("string")):
        table = table.assign(source_label=table.get("source_label", table[info.label]), **{info.label: renamed})
    return with_info(table, replace(info, colors=classes.colors))


def _declared(samples: pd.DataFrame, classes: list) -> np.ndarray | None:
    """Each row's class before it was corrected, as a position in ``classes``, or -1."""
    return (
        pd.Index(classes).get_indexer(tidy_labels(samples["original_label"])) if "original_label" in samples else None
    )


def clean_samples(
    samples: pd.DataFrame,
    method: str = "vote",
    *,
    classes: str | Path | None = None,
    seed: int = 0,
    relabel: bool = False,
    remove: float | None = None,
    step: int | None = None,
    n_neighbors: int | None = None,
    n_jobs: int | None = None,
    trusted: ArrayLike | None = None,
    rejected: ArrayLike | None = None,
    details: bool = False,
) -> pd.DataFrame:
    """Find the wrong labels in a sample table.

    Parameters
    ----------
    samples
        The table. Rows whose ``keep`` is false, and rows without a label or a profile, take no part and are not kept.
    method, seed, relabel, remove, step, n_neighbors, n_jobs
        As for :class:`LabelCleaner`. With ``relabel``, the label that a row came with stays in ``original_label``.
    classes
        A class table that renames, groups or leaves out the labels first. The table's own stay in ``source_label``.
    trusted, rejected
        For each row, whether its label is known to be right, or known to be wrong. A blank means no.
    details
        Whether to add what was concluded about each row's parcel: ``parcel_score``, ``verdict``, ``reason``,
        ``suggested_probability``, ``runner_up`` and ``runner_up_probability``.

    Returns
    -------
    pandas.DataFrame
        All rows, with ``keep``, ``score`` (higher is worse) and the ``suggested`` class.

    Examples
    --------
    >>> table = sits_clean.synthetic_table(2, parcels_per_class=20)
    >>> table.loc[0:9, "label"] = table["label"].iloc[-1]
    >>> bool(clean_samples(table)["keep"][:10].any())
    False
    """
    cleaner = Cleaner(method, remove, step, n_neighbors, relabel, n_jobs)
    table = with_classes(samples, classes).reset_index(drop=True)
    info, wanted = table_info(table), is_kept(table)
    arrays = training_arrays(table[wanted])
    rows, labels = np.flatnonzero(wanted)[arrays.rows], pd.array(arrays.classes)
    right, wrong = are_true(trusted, len(table)), are_true(rejected, len(table))
    described = table.drop(columns=list(info.schema.names)).iloc[rows]
    found = cleaner.judge(
        arrays.x,
        arrays.labels,
        arrays.groups,
        right[rows],
        np.random.RandomState(seed),
        coordinates=coordinates(described),
        declared=_declared(described, arrays.classes),
        observed=arrays.observed,
        bands=arrays.schema.band_numbers,
        rejected=wrong[rows],
    )

    names = ROW_COLUMNS + DETAIL_COLUMNS * details
    named = {name: labels.take(getattr(found, name), allow_fill=True) for name in ("suggested", "runner_up", "label")}
    added = pd.DataFrame({name: getattr(found, name) for name in names} | named, rows).reindex(table.index)
    added["keep"] = added["keep"].eq(True)
    if relabel:
        table = with_labels(table, added["label"], info.label)
    noise = NoiseEstimates(
        method=method,
        classes=arrays.classes,
        noise_rates=dict(zip(map(str, arrays.classes), found.noise_rates.round(4).tolist(), strict=True)),
        noise_matrix=found.noise_matrix.round(4).tolist(),
        unjudged_classes=labels[found.unjudged].tolist(),
        lookalike_classes=[labels[members].tolist() for members in found.lookalikes],
    )
    table = pd.concat([without_clashes(table, names), added[names]], axis=1)
    return with_info(table.set_axis(samples.index), replace(info, noise=noise))
