"""Label cleaning as a scikit-learn estimator."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from sits_clean.cleaning.cleaner import Cleaner
from sits_clean.cleaning.parcels import are_true, number_groups
from sits_clean.errors import InputError, listed
from sits_clean.features.profiles import table_profiles
from sits_clean.features.schema import Schema

# Importing imbalanced-learn teaches scikit-learn to route metadata to `fit_resample`, but only for the classes that
# are defined afterwards.
with suppress(ImportError):
    import imblearn.base  # noqa: F401

ROUTED = {"groups": True, "trusted": True, "coordinates": True}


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
    suggested_probability_, runner_up_, runner_up_probability_
        Per row, about the row's parcel, with ``vote``: the probability of the class suggested for it, the likeliest
        class after that one, and its probability. They are NaN and None where the method gives none.
    predicted_
        Per row, the parcel's likeliest class from its profile alone, by models that never saw it; or None.
    lookalike_classes_
        The sets of classes that the profiles cannot tell apart. Each set is judged as one class.
    sample_indices_
        The positions of the kept rows.
    classes_, unjudged_classes_
        The sorted labels, and those with too few parcels to judge, which are kept.
    noise_rates_, noise_matrix_
        ``noise_matrix_[i, j]`` is the share of the parcels labelled ``classes_[i]`` that are truly
        ``classes_[j]``, and ``noise_rates_[i]`` the share that are wrong. What a row lacks to reach 1 is in no
        class. The other methods estimate neither: they give the shares of rows removed, by suggested class.

    Examples
    --------
    >>> table = sits_clean.synthetic_table(5, parcels_per_class=30, pixels_per_parcel=4)
    >>> labels = table["label"].mask(table["parcel"] == table["parcel"][0], "Sunflower")
    >>> cleaner = LabelCleaner(random_state=0).fit(table.iloc[:, 2:], labels, groups=table["parcel"])
    >>> cleaner.verdict_[0], cleaner.suggested_[0]
    ('removed', 'Corn')
    """

    __metadata_request__fit = __metadata_request__fit_resample = ROUTED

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

    def fit(self, X: Any, y: Any, groups: Any = None, trusted: Any = None, coordinates: Any = None) -> LabelCleaner:
        """Judge the labels ``y`` of the profiles ``X``, in which NaN is a missing value.

        ``groups`` names each row's parcel; a row without one is a parcel of its own. Rows of one group never
        vouch for each other, and each label within a group is judged apart. A parcel with a ``trusted``
        row counts as certain and is kept whole. ``coordinates`` gives each row's x and y in metres, so that
        like neighbours on the ground do not vouch for each other either.
        """
        cleaner = Cleaner(self.method, self.remove, self.step, self.n_neighbors, self.relabel, self.n_jobs)
        try:
            x = validate_data(self, X, dtype=np.float32, order="C", ensure_all_finite="allow-nan")
        except ValueError as error:
            raise InputError(f"X must be a table of numbers, one row per sample. {error}") from error
        labels, self.classes_ = _label_codes(y, len(x))
        trusted = are_true(None if trusted is None else _per_row("trusted", trusted, len(x)), len(x))
        random = check_random_state(self.random_state)
        groups = np.arange(len(x)) if groups is None else number_groups(_per_row("groups", groups, len(x)))
        if coordinates is not None:
            coordinates = np.asarray(coordinates, float)
            if coordinates.shape != (len(x), 2):
                raise InputError(f"coordinates has shape {coordinates.shape}. Give x and y for each of {len(x)} rows.")
        x, observed, bands = _gap_free(x, getattr(self, "feature_names_in_", None))
        found = cleaner.judge(
            x, labels, groups, trusted, random, observed=observed, coordinates=coordinates, bands=bands
        )

        self.keep_, self.score_, self.parcel_score_ = found.keep, found.score, found.parcel_score
        self.sample_indices_ = np.flatnonzero(self.keep_)
        self.suggested_, self.labels_ = self.classes_[found.suggested], self.classes_[found.label]
        self.verdict_, self.reason_ = found.verdict, found.reason
        self.noise_matrix_, self.noise_rates_ = found.noise_matrix, found.noise_rates
        self.unjudged_classes_ = self.classes_[found.unjudged]
        self.lookalike_classes_ = [self.classes_[codes].tolist() for codes in found.lookalikes]
        or_none = np.append(self.classes_.astype(object), np.array([None]))
        self.runner_up_, self.predicted_ = or_none[found.runner_up], or_none[found.predicted]
        self.suggested_probability_ = found.suggested_probability
        self.runner_up_probability_ = found.runner_up_probability
        return self

    def fit_resample(
        self, X: Any, y: Any, groups: Any = None, trusted: Any = None, coordinates: Any = None
    ) -> tuple[Any, Any]:
        """Fit, and return the kept rows of ``X`` and their labels. Pandas objects keep their index."""
        kept = self.fit(X, y, groups, trusted, coordinates).sample_indices_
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


def _gap_free(values: np.ndarray, names: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The profiles as the commands would fill them, which of their values were observed, and each column's band."""
    schema = Schema.of_columns([f"x{column}" for column in range(values.shape[1])] if names is None else list(names))
    if schema.dated:
        order = np.lexsort((np.array(schema.steps, "datetime64[D]"), schema.band_numbers))
        values, schema = values[:, order], Schema.of_columns(list(names[order]))
    x, observed, usable = table_profiles(values, schema)
    # A row with too few values to interpolate stays in the table, as the usual profile and without evidence.
    x[~usable], observed[~usable] = x[usable].mean(axis=0) if usable.any() else 0, False
    return x, observed, schema.band_numbers
