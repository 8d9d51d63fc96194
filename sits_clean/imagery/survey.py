"""Understanding the imagery before any long work: its images, grid, calibration and dates."""

import os
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import numpy as np

from sits_clean.errors import InputError
from sits_clean.formats.names import feature_word
from sits_clean.imagery.calibration.evidence import Evidence
from sits_clean.imagery.calibration.scales import calibrate
from sits_clean.imagery.catalog.files import Paths
from sits_clean.imagery.catalog.listing import list_images
from sits_clean.imagery.cube import Provenance
from sits_clean.imagery.diagnostics import Diagnostics
from sits_clean.imagery.grid import Grid, overlap, shift
from sits_clean.imagery.images import VALIDITY, Image, When, by_day
from sits_clean.imagery.reading.chunks import choose_chunks
from sits_clean.imagery.reading.reader import Block, read_day
from sits_clean.imagery.target import target_grid
from sits_clean.settings.imagery import ImagerySettings

MAX_DATES = 3000


@dataclass
class Survey:
    """The imagery as far as it could be understood. ``days`` are the images of each date that has a clear pixel."""

    settings: ImagerySettings = field(default_factory=ImagerySettings)
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    images: list[Image] = field(default_factory=list)
    bands: list[str] = field(default_factory=list)
    grid: Grid | None = None
    days: dict[When, list[Image]] = field(default_factory=dict)

    @property
    def time(self) -> np.ndarray:
        """The dates of ``days``, or their numbers."""
        return np.array(list(self.days), "datetime64[D]" if isinstance(self.images[0].when, date) else np.int64)

    def settle(self) -> None:
        """Calibrate the images, and find the dates on which they show something."""
        evidence = calibrate(self.images, self.grid, self.settings, self.diagnostics)
        days = by_day(self.images)
        for when in (when for when, images in days.items() if len(images) > 1 and isinstance(when, date)):
            self.diagnostics.note("Images of the same day are merged: {}.", when)
        if self.diagnostics.problems or self.grid is None:
            return
        with self.diagnostics.collecting():
            empty = _empty_days(days, self.grid, evidence)
            self.days = {when: images for when, images in days.items() if when not in empty}
            if not self.days:
                raise _all_missing(self.images)
            if empty:
                self.diagnostics.note(
                    f"{len(empty)} of {len(days)} dates have no clear pixel and are dropped: {{}}.", *empty
                )

    def provenance(self, with_files: bool = False) -> Provenance:
        files = [layer.source.file.disk for image in self.images for layer in image.layers]
        files += [path for image in self.images for path in image.metadata]
        others = self.settings.dates, self.settings.grid, self.settings.aoi
        files += [Path(path).absolute() for path in others if path and os.path.isfile(path)]  # noqa: PTH113
        return Provenance(
            index=self.bands[0],
            notes=self.diagnostics.notes,
            files=list(dict.fromkeys(map(str, files))) if with_files else [],
            dropped_dates=[str(when) for when in by_day(self.images) if when not in self.days],
            settings=self.settings if with_files else None,
            masked=any(mask.layer.band != VALIDITY for image in self.images for mask in image.masks),
        )


def survey(rasters: Paths, settings: ImagerySettings) -> Survey:
    """Read headers and small samples. Bad input is recorded in the diagnostics, not raised."""
    result = Survey(settings)
    with result.diagnostics.collecting():
        images, index = list_images(rasters, settings, result.diagnostics)
        result.images = sorted(images, key=lambda image: image.when)
        result.bands = [index, *map(feature_word, settings.extra_bands)]
    if result.images:
        for step in (_check_dates, _put_on_grid):
            with result.diagnostics.collecting():
                step(result)
        result.settle()
    return result


def _check_dates(result: Survey) -> None:
    settings, days = result.settings, by_day(result.images)
    if not isinstance(result.images[0].when, date) and (settings.start or settings.end or settings.step):
        raise InputError("`start`, `end` and `step` need dates, and these images have none. Give them with `dates`.")
    first, last = settings.start or min(days), settings.end or max(days)
    if settings.step and isinstance(first, date) and isinstance(last, date):
        if (steps := (last - first).days // settings.step + 1) > MAX_DATES:
            raise InputError(f"{steps:,} steps are over the limit of {MAX_DATES:,} dates. Give a longer `step`.")
    elif len(days) > MAX_DATES:
        raise InputError(f"{len(days):,} dates are over the limit of {MAX_DATES:,}. Give `start` and `end`.")


def _put_on_grid(result: Survey) -> None:
    grid = result.grid = target_grid([image.grid for image in result.images], result.settings)
    grids = {image.grid for image in result.images}
    near = {own for own in grids if overlap(own, grid)[0] > 0 and overlap(grid, own)[0] > 0}
    if not near:
        raise InputError("No image overlaps the grid or area asked for. Check `grid` and `aoi`.")
    for image in result.images:
        if image.grid not in near:
            result.diagnostics.note("Skipped, as outside the area: {}.", image.layer)
        elif not shift(image.grid, grid):
            name = image.layer.source.file.name
            result.diagnostics.note(f"Warped onto the grid of {grid.transform.a:.6g}-unit pixels: {{}}.", name)
    result.images = [image for image in result.images if image.grid in near]


def _empty_days(days: dict[When, list[Image]], grid: Grid, evidence: Evidence) -> list[When]:
    """The dates on which no pixel of the grid has a value. Each is read only until one turns up."""

    def seen(image: Image) -> bool:
        return overlap(image.grid, grid)[0] > 0.999 and np.isfinite(read_day([image], evidence[image])[0]).sum() >= 50

    empty = [when for when, images in days.items() if not any(map(seen, images))]
    layers = [layer for images in days.values() for image in images for layer in image.layers]
    for window in choose_chunks(grid, layers, len(days)).scattered():
        if not empty:
            break
        block = Block(grid, window, [image for when in empty for image in days[when]])
        empty = [when for when in empty if np.isnan(read_day(days[when], block)[0]).all()]
    return empty


def _all_missing(images: list[Image]) -> InputError:
    masks = [mask for image in images for mask in image.masks]
    remedy = "Add clearer dates, or check `mask_rule` and `nodata`."
    if not all(mask.certain for mask in masks):
        remedy = 'If 0 in the masks means cloud, give `mask_rule="zero"`.'
    return InputError(f"Every pixel of every date is {'masked or ' * bool(masks)}missing. {remedy}")
