"""Breiman's outlier score from a forest's proximities: eq. 1 and 2 of Pelletier et al. (2017)."""

from typing import Any

import numpy as np
import pandas as pd

from sits_clean.cleaning.pelletier.pair_sums import Ancestry, binary_sums, path_sums
from sits_clean.cleaning.pelletier.ranking import class_rows, scale_by_class
from sits_clean.errors import InputError, listed
from sits_clean.settings.choices import PROXIMITIES
from sits_clean.trees.flat import FlatTrees
from sits_clean.trees.walk import leaves

EXACT_ROWS = 10_000
MIN_PARTNERS = 256
SMALLEST_SUM = 1e-12  # a row that is close to nothing ranks first, with a finite score


def outlier_scores(
    forest: Any, X: Any, y: Any, groups: Any = None, proximity: str = "binary", *, n_jobs: int | None = None
) -> np.ndarray:
    """How far each row lies from the others of its class, in the eyes of a fitted forest; higher is worse.

    A row's partners are the rows with its label in other ``groups`` (parcels). Its raw score is their number
    over Σⱼ P(i, j)² (eq. 1), then centred on its class's median and divided by the class's median absolute
    deviation (eq. 2). A row without partners scores 0.

    Parameters
    ----------
    forest
        A fitted scikit-learn forest, or a ``FlatTrees``.
    X, y
        The profiles and their labels.
    groups
        Each row's parcel. A row without one is a parcel of its own.
    proximity
        ``"binary"`` is always exact. ``"nb-edges"`` and ``"max-ancestor"`` are exact for classes of up to 10,000
        rows, and use a fixed random set of 1,000 partners in larger ones.
    n_jobs
        The number of threads; by default every core.

    Examples
    --------
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> table = sits_clean.synthetic_table(5, parcels_per_class=30, pixels_per_parcel=1)
    >>> X, y = table.iloc[:, 2:], table["label"].mask(table.index == 0, table["label"].iloc[-1])
    >>> scores = outlier_scores(RandomForestClassifier(random_state=0).fit(X, y), X, y)
    >>> bool(scores[0] > 10)
    True
    """
    n_rows = np.shape(X)[0]
    labels = _codes(y, "y", n_rows)
    if (labels < 0).any():
        raise InputError(f"y has no label in rows {listed(np.flatnonzero(labels < 0))}. Leave them out.")
    parcels = np.full(n_rows, -1) if groups is None else _codes(groups, "groups", n_rows)
    parcels = np.where(parcels < 0, n_rows + np.arange(n_rows), parcels)
    return np.nan_to_num(proximity_scores(forest, X, labels, parcels, proximity, n_jobs=n_jobs))


def _codes(values: Any, name: str, n_rows: int) -> np.ndarray:
    codes = pd.factorize(np.asarray(values, object).ravel())[0]
    if len(codes) != n_rows:
        raise InputError(f"{name} has {len(codes)} values for {n_rows} rows of X. Give one value per row.")
    return codes


def proximity_scores(
    forest: Any,
    x: Any,
    labels: np.ndarray,
    groups: np.ndarray,
    proximity: str,
    *,
    exact_rows: int = EXACT_ROWS,
    n_jobs: int | None = None,
) -> np.ndarray:
    """``outlier_scores`` for integer codes, with NaN for rows that have no partner.

    For the path proximities, a class of over ``exact_rows`` rows has a tenth of that many partners, or 256.
    """
    if proximity not in PROXIMITIES:
        raise InputError(f"Unknown proximity {proximity!r}. Choose one of: {listed(PROXIMITIES)}.")
    reached, left, right = _descend(forest, x)
    ancestry = None if proximity == "binary" else Ancestry.trace(left, right)
    raw = np.empty(len(labels))
    for rows in class_rows(labels):
        parcel = np.unique(groups[rows], return_inverse=True)[1]
        partners = np.arange(len(rows))
        if ancestry is None:
            sums = binary_sums(reached[:, rows], parcel, n_jobs)
        else:
            affordable = len(rows) if len(rows) <= exact_rows else max(MIN_PARTNERS, exact_rows // 10)
            partners = np.random.default_rng(0).permutation(partners)[:affordable]
            sums = path_sums(ancestry, reached[:, rows], parcel, partners, proximity == "nb-edges", n_jobs)
        eligible = len(partners) - np.bincount(parcel[partners], minlength=len(rows))[parcel]
        raw[rows] = np.where(eligible > 0, eligible / np.maximum(sums, SMALLEST_SUM), np.nan)
    return scale_by_class(raw, labels)


def _descend(forest: Any, x: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's leaves, ``(trees, rows)``, and each node's two children, numbered across the forest."""
    if isinstance(forest, FlatTrees):
        return leaves(forest, np.asarray(x)), forest.left, forest.left + 1
    if not (hasattr(forest, "apply") and isinstance(getattr(forest, "estimators_", None), list)):
        raise InputError(
            f"This {type(forest).__name__} is not a fitted forest. Pass one such as RandomForestClassifier().fit(X, y)."
        )
    # The forest's own walk checks the column names and knows where each node sends missing values.
    trees = [member.tree_ for member in forest.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    left = np.concatenate([tree.children_left + root for tree, root in zip(trees, roots, strict=True)])
    right = np.concatenate([tree.children_right + root for tree, root in zip(trees, roots, strict=True)])
    return np.add(forest.apply(x), roots, dtype=np.int32).T, left, right
