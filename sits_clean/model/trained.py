"""A trained model."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from sits_clean.features.legend import Legend, MapClass
from sits_clean.features.schema import Schema
from sits_clean.model.envelope import Envelope
from sits_clean.trees.flat import FlatTrees


@dataclass(frozen=True)
class Model:
    """Trees, and what is needed to apply them. Class ``k`` of the trees is class ``k`` of the legend."""

    trees: FlatTrees
    trained_classes: Legend
    schema: Schema
    envelope: Envelope
    classifier: str
    notes: tuple[str, ...] = ()  # how training understood its table; not saved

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
