"""A trained model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sits_clean.model.envelope import Envelope
from sits_clean.trees.flat import FlatTrees

if TYPE_CHECKING:
    import pandas as pd

MAX_CODE = 65_535
Classes = list[dict[str, Any]]  # each class's code, label and color


@dataclass(frozen=True)
class Model:
    """Trees, and what is needed to apply them. Class ``k`` of the trees is row ``k`` of the legend."""

    trees: FlatTrees
    legend_rows: Classes
    features: list[str]
    envelope: Envelope
    classifier: str
    notes: tuple[str, ...] = ()  # what training assumed; not saved

    @cached_property
    def legend(self) -> pd.DataFrame:
        import pandas as pd  # mapping with a saved model does without it, and starts sooner

        return pd.DataFrame(self.legend_rows)

    @property
    def classes(self) -> Classes:
        """The rows of the legend, with any changes that were made to it."""
        return self.legend.to_dict("records") if "legend" in vars(self) else self.legend_rows
