"""Label cleaning as a scikit-learn estimator."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from sits_clean.cleaning.cleaner import Cleaner
from sits_clean.cleaning.parcels import number_groups
from sits_clean.errors import InputError, listed
from sits_clean.features.gaps import profiles

ROWS_PER_FILL = 20_000


class LabelCleaner(BaseEstimator):
    """Find the samples whose label is wrong.

    Parameters
    ----------
    method
        One of ``sits_clean.settings.choices.METHODS``. ``vote`` needs no other setting.
    remove
        For the other methods, a count (int) or a share (float) of rows; by default their own stopping rule.
    step
        Rows removed between refits by ``binary``, ``nb-edges`` and ``max-ancestor``.
    n_neighbors
        The k of ``knn``, ``lof``, ``enn`` and ``allknn``.
    relabel
        With ``vote``, correct the parcels whose true class is clear instead of removing them.
    random_state, n_jobs
        The seed, and the threads (by default every core). The result does not depend on the threads.

    Attributes
    ----------
    keep_, score_, suggested_, labels_
        Per row: whether to train on it; how suspect it is (for ``vote``, the probability that its label is
        wrong); its likeliest class; its label, corrected where ``relabel`` applied.
    parcel_score_, verdict_, reason_
        Per row, about the row's parcel. The verdict is ``kept``, ``unsure`` (which stays in), ``removed`` or
        ``relabelled``. A parcel that stays can still lose rows.
    sample_indices_
        The positions of the kept rows.
    classes_, unjudged_classes_
        The sorted labels, and those with too few parcels to judge, which are kept.
    noise_rates_, noise_matrix_
        ``noise_matrix_[i, j]`` is the share of the parcels labelled ``classes_[i]`` that are truly
        ``classes_[j]``, and ``noise_rates_[i]`` the share that are wrong. What a row lacks to reach 1 is in no
        class. The other methods estimate neither: they give the shares of rows removed, by suggested class.
    """

    def __init__(
        self,
        method: str = "vote",
        *,
        remove: int | float | None = None,
        step: int | None = None,
        n_neighbors: int | None = None,
        relabel: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.remove = remove
        self.step = step
        self.n_neighbors = n_neighbors
        self.relabel = relabel
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None, trusted: Any = None) -> LabelCleaner:
        """Judge the labels ``y`` of the profiles ``X``, in which NaN is a missing value.

        ``groups`` names each row's parcel; a row without one is a parcel of its own. Rows of one group never
        vouch for each other, and each label within a group is judged apart. A parcel with a ``trusted``
        row counts as certain and is kept whole.
        """
        cleaner = Cleaner(self.method, self.remove, self.step, self.n_neighbors, self.relabel, self.n_jobs)
        try:
            x = validate_data(self, X, dtype=np.float32, order="C", ensure_all_finite="allow-nan")
        except ValueError as error:
            raise InputError(f"X must be a table of numbers, one row per sample. {error}") from error
        labels, self.classes_ = _label_codes(y, len(x))
        trusted = np.zeros(len(x), bool) if trusted is None else _per_row("trusted", trusted, len(x))
        trusted = pd.Series(trusted).eq(True).to_numpy(bool, na_value=False)
        random = check_random_state(self.random_state)
        groups = np.arange(len(x)) if groups is None else number_groups(_per_row("groups", groups, len(x)))
        found = cleaner.judge(_fill_gaps(x), labels, groups, trusted, random)

        self.keep_, self.score_, self.parcel_score_ = found.keep, found.score, found.parcel_score
        self.sample_indices_ = np.flatnonzero(self.keep_)
        self.suggested_, self.labels_ = self.classes_[found.suggested], self.classes_[found.label]
        self.verdict_, self.reason_ = found.verdict, found.reason
        self.noise_matrix_, self.noise_rates_ = found.noise_matrix, found.noise_rates
        self.unjudged_classes_ = self.classes_[found.unjudged]
        return self

    def fit_resample(self, X: Any, y: Any, groups: Any = None, trusted: Any = None) -> tuple[Any, Any]:
        """Fit, and return the kept rows of ``X`` and their labels. Pandas objects keep their index."""
        kept = self.fit(X, y, groups, trusted).sample_indices_
        rows = X.iloc[kept] if isinstance(X, pd.DataFrame) else np.asarray(X)[kept]
        if isinstance(y, pd.Series):
            return rows, pd.Series(self.labels_[kept], y.index[kept], y.dtype, y.name)
        return rows, self.labels_[kept]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags


def _per_row(name: str, values: Any, rows: int) -> np.ndarray:
    column = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if column.shape not in ((rows,), (rows, 1)):
        raise InputError(f"{name} has shape {column.shape}, but X has {rows} rows. Give one value per row.")
    return column.ravel()


def _label_codes(y: Any, rows: int) -> tuple[np.ndarray, np.ndarray]:
    if y is None:
        raise InputError("LabelCleaner requires y to be passed, but the target y is None. Give the labels.")
    codes, classes = pd.factorize(pd.Series(_per_row("y", y, rows)).infer_objects().to_numpy(), sort=True)
    if (codes < 0).any():
        raise InputError(f"y has no label in rows {listed(np.flatnonzero(codes < 0))}. Leave them out.")
    return codes, classes


def _fill_gaps(x: np.ndarray) -> np.ndarray:
    """Interpolate each row's gaps between neighbouring columns.

    What is interpolated is the standardised departure from the column's mean, so a gap follows the season's
    usual shape and columns may have different units.
    """
    gappy = np.flatnonzero(np.isnan(x).any(axis=1))
    if not len(gappy):
        return x
    table = pd.DataFrame(x, copy=False)
    centre, spread = table.mean().fillna(0).to_numpy(), table.std().fillna(0).to_numpy() + 1e-30
    filled = x.copy()
    for rows in np.array_split(gappy, 1 + len(gappy) // ROWS_PER_FILL):
        line = profiles(((x[rows] - centre) / spread).T, np.arange(x.shape[1]), fewest=1)[0]
        filled[rows] = np.where(np.isnan(x[rows]), centre + spread * line, x[rows])
    return filled
