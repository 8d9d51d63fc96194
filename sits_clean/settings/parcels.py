"""What a user can say about the parcels."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from sits_clean.settings.base import Settings, as_list, one_of


def _names(value: Any) -> list:
    return [] if value is None else as_list(value)


def _columns(value: Any) -> list[str]:
    return [name.strip() for item in _names(value) for name in str(item).split(",")]


class ParcelSettings(Settings):
    label: str | None = Field(None, description="The column that holds each parcel's class.")
    id: str | None = Field(None, description="The column that names parcels. By default ids derive from shapes.")
    layer: Annotated[list[str], BeforeValidator(_names)] = Field(
        [], description="A layer or sheet of the parcel file, or a pattern such as *. May be repeated."
    )
    where: str | None = Field(None, description="An SQL condition that selects parcels, such as year = 2016.")
    classes: Path | None = Field(None, description="A table that names, groups, colours or leaves out codes.")
    parcels_crs: Annotated[str | None, BeforeValidator(lambda crs: crs and str(crs))] = Field(
        None, description="The parcels' CRS, if the file's is missing or wrong."
    )
    encoding: str | None = Field(None, description="The encoding of a Shapefile or table, such as cp1251.")
    period: Annotated[list[str], BeforeValidator(_columns)] = Field(
        [],
        max_length=2,
        description="When labels hold: a column of years, two of dates such as from,to, or none. Default: by name.",
    )
    group_distance: float | None = Field(
        None,
        ge=0,
        description="Points of a class within so many metres are one parcel. Default: 100, or 1.5 pixels.",
    )
    piece_area: float | None = Field(
        None,
        ge=0,
        description="Judge larger polygons in pieces of about so many hectares; 0 splits nothing. "
        "By default only an old map's regions and dissolved classes are cut.",
    )
    engine: Annotated[str, one_of(("pyogrio", "fiona"))] = Field("pyogrio", description="pyogrio or fiona.")
