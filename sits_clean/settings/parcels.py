"""What a user can say about the parcels."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from sits_clean.settings.base import Settings, one_of


class ParcelSettings(Settings):
    label: str | None = Field(None, description="The column that holds each parcel's class.")
    id: str | None = Field(None, description="The column that names parcels. By default ids derive from shapes.")
    layer: str | None = Field(None, description="The layer of the parcel file.")
    where: str | None = Field(None, description="An SQL condition that selects parcels, such as year = 2016.")
    classes: Path | None = Field(None, description="A table that names, groups, colours or leaves out codes.")
    parcels_crs: Annotated[str | None, BeforeValidator(lambda crs: crs and str(crs))] = Field(
        None, description="The parcels' CRS, if the file's is missing or wrong."
    )
    group_distance: float | None = Field(
        None,
        ge=0,
        description="Points of a class within so many metres are one parcel. Default: 100, or 1.5 pixels.",
    )
    engine: Annotated[str, one_of(("pyogrio", "fiona"))] = Field("pyogrio", description="pyogrio or fiona.")
