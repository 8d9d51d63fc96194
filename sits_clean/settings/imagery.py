"""What a user can say about the imagery. Everything is optional."""

from datetime import date
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from sits_clean.formats.dates import compile_pattern, parse_date
from sits_clean.formats.names import feature_word
from sits_clean.settings.base import Settings
from sits_clean.settings.locations import Location


class ImagerySettings(Settings):
    """The settings of :func:`~sits_clean.open_cube`."""

    model_config = Settings.model_config | {"ser_json_inf_nan": "strings"}  # `nodata` may be NaN

    collection: list[str] = Field(default=[], description="A STAC collection to take items from. May be repeated.")
    max_cloud: float | None = Field(
        default=None, ge=0, le=100, description="Leave out STAC items with more cloud than this, in percent."
    )
    masks: list[Location] = Field(default=[], description="Cloud masks, paired by date: files, folders, globs or URLs.")
    dates: Path | None = Field(default=None, description="A list of dates, one for each band or file.")
    date_pattern: str | None = Field(
        default=None, description="How dates are written in names and in the list of dates, such as %d-%m-%Y."
    )
    red: str | None = Field(
        default=None, description="The red band: its number, its description or a word in the file name."
    )
    nir: str | None = Field(default=None, description="The near-infrared band, named like the red band.")
    extra_bands: list[str] = Field(default=[], description="Bands to use as features beside NDVI, or 'all'.")
    scale: float | None = Field(default=None, gt=0, description="Physical value = stored × scale + offset.")
    offset: float | None = Field(default=None, description="Added after the scale, in physical units.")
    nodata: float | None = Field(
        default=None, allow_inf_nan=True, description="A stored value that means missing, beside the file's own."
    )
    mask_rule: str | None = Field(
        default=None,
        description="Which mask values hide a pixel: nonzero, zero, 'drop 3,8-10', 'keep 4,5', 'bits 1,3', "
        "or a layer name such as scl.",
    )
    start: date | None = Field(default=None, description="The first day to use.")
    end: date | None = Field(default=None, description="The last day to use.")
    aoi: str | None = Field(
        default=None, description="Area of interest: a vector or raster file, or xmin,ymin,xmax,ymax in the grid's CRS."
    )
    grid: Path | None = Field(default=None, description="A raster whose grid the imagery is warped onto.")
    crs: str | None = Field(default=None, description="The CRS to work in, such as EPSG:2154.")
    resolution: float | None = Field(default=None, gt=0, description="Pixel size, in the units of the CRS.")
    step: int | None = Field(
        default=None, ge=1, le=366, description="Resample to one date every so many days, counted from the start."
    )

    @property
    def all_bands(self) -> bool:
        return [band.lower() for band in self.extra_bands] == ["all"]

    def includes(self, day: date) -> bool:
        """Whether a day lies in the period asked for."""
        return (self.start or day) <= day <= (self.end or day)

    @field_validator("masks", mode="before")
    @classmethod
    def _paths(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | Path) else value or []

    @field_validator("extra_bands", "collection", mode="before")
    @classmethod
    def _names(cls, value: Any) -> Any:
        items = value if isinstance(value, list | tuple) else [] if value is None else [value]
        return [band.strip() for item in items for band in str(item).split(",") if band.strip()]

    @field_validator("max_cloud", mode="before")
    @classmethod
    def _percent(cls, value: Any) -> Any:
        return value.rstrip("% ").replace(",", ".") if isinstance(value, str) else value

    @field_validator("red", "nir", "crs", "aoi", mode="before")
    @classmethod
    def _text(cls, value: Any) -> Any:
        """Recipes and scripts give band numbers, EPSG codes, CRS objects, paths and boxes as they are."""
        if isinstance(value, list | tuple):
            return ",".join(map(str, value))
        return None if value is None else str(value)

    @field_validator("start", "end", mode="before")
    @classmethod
    def _day(cls, value: Any) -> Any:
        return None if value is None else parse_date(str(value))

    @model_validator(mode="after")
    def _imagery_settings_agree(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ValueError(f"The start, {self.start}, is after the end, {self.end}. Swap them.")
        if self.grid and (self.crs or self.resolution):
            raise ValueError("`grid` already fixes the CRS and resolution. Remove `crs` and `resolution`, or `grid`.")
        names = ["ndvi", *map(feature_word, self.extra_bands)]
        if len(set(names)) < len(names):
            raise ValueError(f"The bands {', '.join(names)} repeat a name. List each extra band once, without NDVI.")
        if self.date_pattern:
            compile_pattern(self.date_pattern)
        return self
