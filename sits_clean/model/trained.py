"""A trained model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sits_clean.errors import InputError
from sits_clean.features.alignment import Alignment, align
from sits_clean.features.legend import Legend, MapClass
from sits_clean.features.schema import Schema
from sits_clean.model.envelope import Envelope
from sits_clean.model.predictors import Predictor, TreePredictor
from sits_clean.samples.table import profile_schema, stored_profiles
from sits_clean.settings.base import validated
from sits_clean.settings.stages import ImageryMemory, SmoothingSettings
from sits_clean.trees.flat import FlatTrees


@dataclass(frozen=True)
class Model:
    """A classifier, and all that is needed to apply it. Its class ``k`` is class ``k`` of the legend."""

    predictor: Predictor
    trained_classes: Legend
    schema: Schema
    envelope: Envelope
    classifier: str
    smoothing: str
    imagery: ImageryMemory
    seasons: tuple[int, ...] = ()  # the years that it learnt from, if the series was divided into seasons
    nearest_dates: bool = False  # models of format 1 take the nearest image for a date, and do not interpolate
    longest_gap: float | None = None  # the days without an observation beyond which a pixel is not mapped
    notes: tuple[str, ...] = ()  # how training understood its table; not saved

    @property
    def tree_predictor(self) -> TreePredictor:
        if not isinstance(self.predictor, TreePredictor):
            raise InputError(
                f"A {self.classifier} can only be stored as a pickle, which runs code when it is opened, so it cannot "
                "be saved as a model file. Keep the training table and fit it again, or use a built-in classifier, "
                "RandomForestClassifier or ExtraTreesClassifier."
            )
        return self.predictor

    @property
    def trees(self) -> FlatTrees:
        return self.tree_predictor.trees

    @property
    def features(self) -> list[str]:
        """The names of the columns that the model was trained on."""
        return list(self.schema.names)

    @cached_property
    def legend(self) -> pd.DataFrame:
        """The ``code``, ``label`` and ``color`` of each class. Changes to this table reach the model's maps."""
        return pd.DataFrame(self.trained_classes)

    @property
    def classes(self) -> Legend:
        return tuple(MapClass(**row) for row in self.legend.to_dict("records"))

    def smoothed(self, smoothing: str | None) -> "Model":
        """The model with another choice of smoothing, if one is given."""
        chosen = validated(SmoothingSettings, {"smoothing": smoothing}).smoothing
        return replace(self, smoothing=chosen, trained_classes=self.classes) if chosen else self

    def aligned_with(
        self, offered: Schema, empty: Sequence[str] = (), years: int | None = None, source: str = "The imagery"
    ) -> Alignment:
        """How the model's features follow from a series; see ``align``."""
        if self.schema.scale is None or offered.scale is None:
            raise InputError(
                f"{'The model was trained on' if offered.scale else source + ' holds'} values of an unknown scale, "
                "not NDVI from -1 to 1. Give a table in those units, such as `sits-clean sample` writes."
            )
        needed = slice(None)
        if self.nearest_dates:
            # They could have dates beyond the first and last image, on which every profile stands still.
            moves = np.flatnonzero(np.diff(self.envelope.prototypes[:, : len(self.schema.time())]).any(axis=0))
            needed = slice(moves[0], moves[-1] + 2) if len(moves) else needed
            # They called any index NDVI.
            offered = replace(
                offered, bands=tuple("ndvi" if band == offered.bands[0] else band for band in offered.bands)
            )
        alignment = align(
            self.schema, offered, empty=empty, years=years, nearest=self.nearest_dates, needed=needed, source=source
        )
        return replace(alignment, longest_gap=self.longest_gap)

    def predict_proba(self, samples: pd.DataFrame) -> pd.DataFrame:
        """Each class's probability for each row of a sample table; NaN for a row with too few values."""
        if set(self.schema.names) <= set(samples.columns):
            x, _, usable, schema = stored_profiles(samples, self.schema)
            x = schema.physical(x) if self.schema.scale else x
        else:
            x, _, usable, schema = stored_profiles(samples, profile_schema(samples))
            x = self.aligned_with(schema, source="The table").profiles(schema.physical(x).T)[0]
        votes, shares = self.predictor.votes(x[usable]), np.full((len(x), len(self.legend)), np.nan)
        shares[usable] = votes / votes.sum(axis=1, keepdims=True)
        return pd.DataFrame(shares, samples.index, self.legend["label"].to_numpy())

    def predict(self, samples: pd.DataFrame) -> pd.Series:
        """The likeliest class of each row of a sample table; missing for a row with too few values."""
        shares = self.predict_proba(samples).to_numpy()
        best = np.where(np.isnan(shares[:, 0]), -1, shares.argmax(axis=1))
        return pd.Series(
            pd.array(self.legend["label"].tolist()).take(best, allow_fill=True), samples.index, name="predicted"
        )
