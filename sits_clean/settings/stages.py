"""The settings of each stage, and the recipe that holds them all."""

import re
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ByteSize, Field, field_serializer, model_validator

from sits_clean.errors import listed
from sits_clean.settings.base import Settings, as_list, as_words, one_of
from sits_clean.settings.choices import CLASSIFIERS, DETECTORS, METHODS, PROXIMITIES, SMOOTHINGS
from sits_clean.settings.imagery import ImagerySettings
from sits_clean.settings.locations import Location
from sits_clean.settings.parcels import ParcelSettings


def _count_or_share(value: Any) -> int | float | None:
    """'200' is a count; '0.2' and '20%' are shares."""
    if value is None:
        return None
    text = str(value).strip().replace(",", ".")
    amount = int(text) if text.isdigit() else float(text.rstrip("% ")) / (100 if text.endswith("%") else 1)
    if isinstance(amount, float) and not 0 <= amount < 1:
        raise ValueError("give a whole number of samples, or a share below 1 such as 0.2 or 20%")
    return amount


def _day_of_the_year(value: Any) -> str | None:
    if value is None:
        return None
    try:
        # 2001 has no 29 February, which could not begin every season.
        return datetime.strptime("2001-" + re.sub("[/.]", "-", str(value).strip()), "%Y-%m-%d").strftime("%m-%d")
    except ValueError:
        raise ValueError("write the month and then the day, such as 09-01") from None


class CommonSettings(Settings):
    seed: int = Field(0, ge=0, lt=2**32, description="The seed of every random choice.")
    jobs: int | None = Field(None, ge=1, le=1024, description="Threads. Default: every core.")
    overwrite: bool = Field(False, description="Replace earlier results, once the new ones exist.")


class BlockSettings(Settings):
    memory: ByteSize | None = Field(None, description="Memory to stay within, such as 2GB.")
    scheduler: str | None = Field(None, description="The address of a Dask scheduler to run block tasks on.")


class SamplingSettings(Settings):
    samples_per_class: int | None = Field(
        None,
        ge=1,
        le=10**9,
        description="The most samples of a class. Default: 5000, or 3 a parcel if that is more.",
    )
    season: Annotated[str | None, BeforeValidator(_day_of_the_year)] = Field(
        None, description="A season's first day, for labels of several years. Default: that of the labels, or 01-01."
    )


class ImageryMemory(Settings):
    """How the training imagery was read, so that other files can be read alike."""

    extra_bands: list[str] = Field(default=[])
    red: str | None = None
    nir: str | None = None
    mask_rule: str | None = None
    masked: bool = False

    @classmethod
    def of(cls, settings: ImagerySettings | None, masked: bool) -> "ImageryMemory":
        return cls(**(settings.model_dump(include=set(cls.model_fields)) if settings else {}), masked=masked)


class CleaningSettings(Settings):
    method: Annotated[str, one_of(METHODS)] = Field("vote", description=f"{', '.join(METHODS)}.")
    relabel: bool = Field(False, description="Correct confident cases instead of removing them (vote).")
    remove: Annotated[int | float | None, BeforeValidator(_count_or_share)] = Field(
        None,
        description="A count or share of samples to remove, in place of the method's own rule (not vote).",
    )
    removal_step: int | None = Field(None, ge=1, description="The paper's n: samples removed between refits.")
    neighbors: int | None = Field(None, ge=1, description="The k of knn, lof, enn and allknn.")

    @model_validator(mode="after")
    def _suit_the_method(self) -> "CleaningSettings":
        users = {
            "relabel": ("vote",),
            "remove": (*PROXIMITIES, *DETECTORS),
            "removal_step": PROXIMITIES,
            "neighbors": ("knn", "lof", "enn", "allknn"),
        }
        for name, methods in users.items():
            if getattr(self, name) and self.method not in methods:
                raise ValueError(f"{name} is for {listed(methods)}, not for {self.method}; change one of the two")
        return self

    def cleaner_options(self) -> dict[str, Any]:
        return {
            "relabel": self.relabel,
            "remove": self.remove,
            "step": self.removal_step,
            "n_neighbors": self.neighbors,
        }


class SmoothingSettings(Settings):
    smoothing: Annotated[str, one_of(SMOOTHINGS)] | None = Field(
        None, description="edge-aware or none. Default: what the model stores, which is edge-aware for a new one."
    )


class ModelSettings(SmoothingSettings):
    classifier: Annotated[str, one_of(CLASSIFIERS)] = Field("forest", description=f"{', '.join(CLASSIFIERS)}.")


class MapSettings(SmoothingSettings):
    map_within: Path | None = Field(None, description="Polygons outside which nothing is mapped.")
    probabilities: bool = Field(False, description="Also write each class's probability.")
    majority: int | None = Field(None, description="Apply a majority filter of this size: 3, 5, ...")

    @model_validator(mode="after")
    def _odd_window(self) -> "MapSettings":
        if self.majority is not None and self.majority not in range(3, 26, 2):
            raise ValueError(f"majority = {self.majority} is no window size; give an odd number from 3 to 25")
        return self


class RunSettings(Settings):
    review: Path | None = Field(None, description="A review file whose decisions bind.")
    accuracy: bool = Field(True, description="Measure accuracy on held-out parcels.")
    validation: Path | None = Field(None, description="Trusted polygons or points to score the map against.")
    validation_label: str | None = Field(None, description="Their class column, if it is not `label`.")
    parcel_classes: bool = Field(False, description="Add the class that the imagery gives each parcel, and its share.")
    formats: Annotated[list[Literal["shapefile", "geoparquet"]], BeforeValidator(as_words)] = Field(
        [], description="Further formats for the training vectors: shapefile, geoparquet."
    )
    report: bool = Field(True, description="Write report.html.")


class Recipe(  # pydantic lists the last base's fields first
    BlockSettings, CommonSettings, RunSettings, MapSettings, ModelSettings, CleaningSettings, SamplingSettings,
    ImagerySettings, ParcelSettings,
):  # fmt: skip
    """Everything that `sits-clean run` takes."""

    rasters: Annotated[list[Location], BeforeValidator(as_list), Field(min_length=1)]
    parcels: Annotated[list[Path], BeforeValidator(as_list)] = Field(
        min_length=1,
        description="Labelled polygons or points, or an old land-cover raster. Repeat it for several files.",
    )
    out: Path = Field(description="The folder for the results.")

    @field_serializer("parcels", when_used="json")
    def _one_file_as_text(self, paths: list[Path]) -> str | list[str]:
        return str(paths[0]) if len(paths) == 1 else list(map(str, paths))


class DesignSettings(Settings):
    margin: float = Field(
        0.05, ge=0.001, lt=0.5, description="The wanted 95% margin of the overall accuracy. Default: 0.05."
    )
    expected_accuracy: float = Field(0.8, gt=0, lt=1, description="A guess at the map's accuracy. Default: 0.8.")
    min_points: int = Field(20, ge=2, le=10**5, description="The fewest points in a mapped class.")


class StudyRecipe(CommonSettings):
    """One of the papers' experiments, as `sits-clean study` runs it."""

    study: Annotated[str, one_of(("detection", "iterations", "ensembles"))]
    out: Path
    table: Path | None = None
    label: str | None = None
    group: str | None = None
    repeats: int = 3
    n_classes: int | None = None
    methods: Annotated[list[str], BeforeValidator(as_words)] = Field([])
    systematic: bool = False
    by_pixel: bool = False
