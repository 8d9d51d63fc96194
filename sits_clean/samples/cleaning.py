"""Running a label cleaner on a sample table."""

from typing import Any

import numpy as np
import pandas as pd

from sits_clean.cleaning.cleaner import Cleaner
from sits_clean.formats.columns import match_column, without_clashes
from sits_clean.formats.labels import tidy_labels
from sits_clean.samples.table import is_kept, label_column, training_arrays

ROW_COLUMNS = ["keep", "score", "suggested"]


def judge_samples(
    samples: pd.DataFrame, cleaner: Cleaner, seed: int, wanted: np.ndarray, trusted: np.ndarray
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The cleaner's findings for each row of the table, and its estimates of the noise.

    A row that is not ``wanted``, or has no label or profile, takes no part and is not kept.
    """
    arrays = training_arrays(samples[wanted])
    rows, classes = np.flatnonzero(wanted)[arrays.rows], pd.array(arrays.classes)
    found = cleaner.judge(arrays.x, arrays.labels, arrays.groups, trusted[rows], np.random.RandomState(seed))
    named = {name: classes[getattr(found, name)] for name in ("suggested", "label")}
    findings = pd.DataFrame(
        {name: getattr(found, name) for name in ("keep", "score", "parcel_score", "verdict", "reason")} | named,
        index=rows,
    ).reindex(range(len(samples)))
    findings["keep"] = findings["keep"].eq(True)
    noise = {
        "method": cleaner.method,
        "classes": arrays.classes,
        "noise_rates": dict(zip(map(str, arrays.classes), found.noise_rates.round(4).tolist(), strict=True)),
        "noise_matrix": found.noise_matrix.round(4).tolist(),
        "unjudged_classes": classes[found.unjudged].tolist(),
    }
    return findings.set_axis(samples.index), noise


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


def with_findings(samples: pd.DataFrame, findings: pd.DataFrame, relabel: bool) -> pd.DataFrame:
    table = with_labels(samples, findings["label"], label_column(samples)) if relabel else samples
    table = without_clashes(table, ROW_COLUMNS)
    return table.assign(**findings[ROW_COLUMNS])


def clean_samples(samples: pd.DataFrame, method: str = "vote", *, seed: int = 0, **options: Any) -> pd.DataFrame:
    """All rows of a sample table, plus ``keep``, ``score`` (higher is worse) and the ``suggested`` class.

    ``options`` are those of :class:`LabelCleaner`. With ``relabel``, the label that a row came with stays in
    ``original_label``.
    """
    cleaner = Cleaner(method, **options)
    table = samples.reset_index(drop=True)
    # Without a score beside it, a `keep` column is the analyst's own and not an earlier cleaning's.
    wanted = np.ones(len(table), bool) if match_column(table.columns, "score") else is_kept(table)
    findings = judge_samples(table, cleaner, seed, wanted, np.zeros(len(table), bool))[0]
    return with_findings(table, findings, cleaner.relabel).set_axis(samples.index)
