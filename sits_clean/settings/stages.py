"""The settings of each stage, and the recipe that holds them all."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ByteSize, Field, model_validator

from sits_clean.errors import listed
from sits_clean.settings.base import Settings, as_list, as_words, one_of
from sits_clean.settings.choices import CLASSIFIERS, DETECTORS, METHODS, PROXIMITIES
from sits_clean.settings.imagery import ImagerySettings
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


class ModelSettings(Settings):
    classifier: Annotated[str, one_of(CLASSIFIERS)] = Field("forest", description=f"{', '.join(CLASSIFIERS)}.")


class MapSettings(Settings):
    map_within: Path | None = Field(None, description="Polygons outside which nothing is mapped.")
    probabilities: bool = Field(False, description="Also write each class's probability.")
    majority: int | None = Field(None, description="Smooth the map with a majority filter of this size: 3, 5, ...")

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
    parcel_classes: bool = Field(False, description="Add each parcel's mapped class and its share.")
    formats: Annotated[list[Literal["shapefile", "geoparquet"]], BeforeValidator(as_words)] = Field(
        [], description="Further formats for the training vectors: shapefile, geoparquet."
    )
    report: bool = Field(True, description="Write report.html.")


class Recipe(  # pydantic lists the last base's fields first
    BlockSettings, CommonSettings, RunSettings, MapSettings, ModelSettings, CleaningSettings, SamplingSettings,
    ImagerySettings, ParcelSettings,
):  # fmt: skip
    """Everything that `sits-clean run` takes."""

    rasters: Annotated[list[Path], BeforeValidator(as_list), Field(min_length=1)]
    parcels: Path = Field(description="Labelled polygons or points, or an old land-cover raster.")
    out: Path = Field(description="The folder for the results.")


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
