"""Which part of a file to read: its layer, its rows and its area."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Protocol

import pandas as pd
import pyproj

from sits_clean.errors import InputError, listed
from sits_clean.formats.columns import folded, match_column
from sits_clean.formats.crs import parse_crs


class Area(Protocol):
    """A rectangle on the ground, such as the imagery's grid."""

    @property
    def bounds(self) -> Any: ...
    @property
    def crs(self) -> Any: ...


@dataclass(frozen=True)
class Layer:
    """A table in a file, before it is read. ``text`` says that its cells have no types."""

    source: str
    name: str
    columns: Iterable[str]
    shapes: bool
    read: Callable[[], pd.DataFrame]
    text: bool = False


@dataclass(frozen=True)
class Selection:
    """What a caller wants of a file, and what it knows about it."""

    layers: Sequence[str] = ()  # names or patterns
    column: str | None = None  # layers that have this column go before the others
    where: str | None = None
    area: Area | None = None
    crs: Any = None  # replaces the one that the file states
    engine: str = "pyogrio"
    text: tuple[str | None, ...] = ()  # further columns that hold codes, not fractions; "*" stands for all
    encoding: str | None = None
    shapes: bool = False  # layers with shapes go before the others
    most_rows: int | None = None

    def among(self, layers: list[Layer], source: object) -> list[Layer]:
        """The layers to read: one from each file, unless several are named."""
        if not layers:
            raise InputError(f"{source} holds no table and no shapes. Check that it is the right file.")
        suitable = [layer for layer in layers if layer.shapes and self.shapes] or layers
        suitable = [layer for layer in suitable if self.column and match_column(layer.columns, self.column)] or suitable
        if not self.layers:
            samples = [layer for layer in suitable if folded(layer.name) == "samples" and not self.shapes]
            if len({layer.source for layer in samples or suitable}) < len(samples or suitable):
                others = ', or all with `layer="*"`' if self.shapes else ""
                raise several_layers(source, [layer.name for layer in suitable], others)
            return samples or suitable
        chosen: list[Layer] = []
        for pattern in self.layers:
            found = [layer for layer in layers if match_column([layer.name], pattern)]
            found = found or [layer for layer in suitable if fnmatchcase(folded(layer.name), folded(pattern))]
            if not found:
                names = listed(layer.name for layer in layers)
                raise InputError(f"{source} has no layer '{pattern}'. Give `layer` one of {names}.")
            chosen += [layer for layer in found if not any(layer is other for other in chosen)]
        return chosen


def several_layers(source: object, names: Iterable[str], others: str) -> InputError:
    return InputError(f"{source} has several layers: {listed(names)}. Choose one with `layer`{others}.")


EVERYTHING = Selection()


def known_crs(source: object, recorded: Any, given: Any) -> pyproj.CRS:
    crs = parse_crs(given or recorded) if given or recorded else None
    if crs is None or crs.is_engineering or crs.name.lower().startswith("undefined"):
        raise InputError(
            f"{source} has no CRS, so it cannot be placed on the imagery. Restore its .prj file, "
            "or state the CRS with `parcels_crs`, for example EPSG:2154."
        )
    return crs


def bounds_in(area: Area, crs: Any) -> tuple[float, float, float, float]:
    """A box in ``crs`` that holds the whole area."""
    transformer = pyproj.Transformer.from_crs(area.crs.to_wkt(), crs, always_xy=True)
    left, bottom, right, top = area.bounds
    west, south, east, north = transformer.transform_bounds(left, bottom, right, top, densify_pts=101)
    return (west, south, east, north) if west <= east else (-180, south, 180, north)
