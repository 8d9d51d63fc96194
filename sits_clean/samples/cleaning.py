"""Running a label cleaner on a sample table."""

from dataclasses import replace
from typing import TypedDict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sits_clean.cleaning.cleaner import Cleaner
from sits_clean.formats.columns import without_clashes
from sits_clean.formats.labels import tidy_labels
from sits_clean.samples.table import is_kept, table_info, training_arrays, understood, with_info

ROW_COLUMNS = ["keep", "score", "suggested"]
DETAIL_COLUMNS = ["parcel_score", "verdict", "reason"]


class NoiseEstimates(TypedDict):
    """What the cleaner found out about each class."""

    method: str
    classes: list
    noise_rates: dict[str, float]
    noise_matrix: list[list[float]]
    unjudged_classes: list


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


def clean_samples(
    samples: pd.DataFrame,
    method: str = "vote",
    *,
    seed: int = 0,
    relabel: bool = False,
    remove: float | None = None,
    step: int | None = None,
    n_neighbors: int | None = None,
    n_jobs: int | None = None,
    trusted: ArrayLike | None = None,
    details: bool = False,
) -> pd.DataFrame:
    """Find the wrong labels in a sample table.

    Parameters
    ----------
    samples
        The table. Rows whose ``keep`` is false, and rows without a label or a profile, take no part and are not kept.
    method, seed, relabel, remove, step, n_neighbors, n_jobs
        As for :class:`LabelCleaner`. With ``relabel``, the label that a row came with stays in ``original_label``.
    trusted
        For each row, whether its label is certain.
    details
        Whether to add what was concluded about each row's parcel: ``parcel_score``, ``verdict`` and ``reason``.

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
    table = understood(samples).reset_index(drop=True)
    info, wanted = table_info(table), is_kept(table)
    arrays = training_arrays(table[wanted])
    rows, classes = np.flatnonzero(wanted)[arrays.rows], pd.array(arrays.classes)
    certain = np.zeros(len(table), bool) if trusted is None else np.asarray(trusted, bool)
    found = cleaner.judge(
        arrays.x,
        arrays.labels,
        arrays.groups,
        certain[rows],
        np.random.RandomState(seed),
        observed=arrays.observed,
        bands=arrays.schema.band_numbers,
    )

    names = ROW_COLUMNS + DETAIL_COLUMNS * details
    named = {name: classes[getattr(found, name)] for name in ("suggested", "label")}
    added = pd.DataFrame({name: getattr(found, name) for name in names} | named, rows).reindex(table.index)
    added["keep"] = added["keep"].eq(True)
    if relabel:
        table = with_labels(table, added["label"], info.label)
    noise = NoiseEstimates(
        method=method,
        classes=arrays.classes,
        noise_rates=dict(zip(map(str, arrays.classes), found.noise_rates.round(4).tolist(), strict=True)),
        noise_matrix=found.noise_matrix.round(4).tolist(),
        unjudged_classes=classes[found.unjudged].tolist(),
    )
    table = pd.concat([without_clashes(table, names), added[names]], axis=1)
    return with_info(table.set_axis(samples.index), replace(info, noise=noise))
