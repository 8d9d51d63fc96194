"""Class labels as people type them."""

import re
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd

from sits_clean.errors import InputError
from sits_clean.formats.columns import folded

INTEGER = re.compile(r"[+-]?\d{1,18}([.,]0*)?", re.ASCII)
# What databases and spreadsheets write for an empty cell. "NA" and "None" can be real crop codes.
BLANKS = {"", "nan", "null", "<null>", "n/a", "#n/a"}


def as_text(value: object) -> str:
    """A cell as one line of text; 12.0 is "12", since a gap turns a column of integers into floats."""
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return " ".join(re.sub("[\x00-\x1f\x7f\ufffe\uffff]", " ", unicodedata.normalize("NFC", str(value))).split())


def label_key(value: object) -> str:
    """What two spellings of one label share: "Blé " and "BLÉ", or "01" and 1. Empty for no label."""
    text = folded(as_text(value)).replace("’", "'").rstrip(".")
    if INTEGER.fullmatch(text):
        return str(int(re.split("[.,]", text)[0]))
    return "" if text in BLANKS else text


def tidy_labels(labels: pd.Series) -> pd.Series:
    """One spelling per class, its most common: integers if all are, otherwise text. Missing if unlabelled."""
    try:
        position, values = pd.factorize(labels)
    except TypeError:
        raise InputError(f"Column '{labels.name}' holds lists. Give `label` a column with one class a row.") from None
    if labels.dtype in ("float32", "Float32"):  # widened, the code 1.1 would be 1.100000023841858
        values = values.to_numpy(np.float32).astype(str).astype(float)
    keys = [label_key(value) for value in values]
    if all(INTEGER.fullmatch(key) for key in keys if key):
        tidy = pd.array([int(key) if key else None for key in keys], "Int64")
    else:
        uses: Counter[tuple[str, str]] = Counter()
        for key, value, count in zip(keys, values, np.bincount(position + 1)[1:], strict=True):
            uses[key, as_text(value)] += count
        ranked = sorted(uses, key=lambda pair: (-uses[pair], pair[1]))
        spelling = dict(reversed(ranked))
        tidy = pd.array([spelling[key] if key else None for key in keys], "string")
    return pd.Series(tidy.take(position, allow_fill=True), labels.index)


def sorted_classes(labels: pd.Series) -> list:
    """The distinct labels as plain integers or strings, in the order of the legend."""
    return sorted(labels.dropna().unique().tolist(), key=lambda c: folded(c) if isinstance(c, str) else c)


def are_codes(labels: pd.Series) -> bool:
    """Whether tidy labels can serve as the map's values."""
    return bool(pd.api.types.is_integer_dtype(labels) and labels.between(1, 255).all())


def class_codes(labels: pd.Series) -> dict:
    """Each class's value in the map: its label if all are integers in 1-255, otherwise 1, 2, ..."""
    own = are_codes(labels)
    return {label: label if own else code for code, label in enumerate(sorted_classes(labels), 1)}
