"""Understanding the imagery before any long work: its images, grid, calibration and dates."""

import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from itertools import compress, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sits_clean.errors import InputError
from sits_clean.formats.crs import raster_crs
from sits_clean.imagery.area import Area, raster_grid, read_aoi
from sits_clean.imagery.calibration.evidence import Evidence
from sits_clean.imagery.calibration.scales import calibrate
from sits_clean.imagery.catalog.files import Paths, catalogues_at, find_files, locations
from sits_clean.imagery.catalog.listing import list_images
from sits_clean.imagery.cube import Provenance, RemoteInputs
from sits_clean.imagery.diagnostics import Diagnostics
from sits_clean.imagery.grid import Grid, overlap, shift
from sits_clean.imagery.images import VALIDITY, File, Image, When, any_remote, by_day
from sits_clean.imagery.reading.chunks import choose_chunks
from sits_clean.imagery.reading.reader import Block, read_day
from sits_clean.imagery.remote.http import concurrently
from sits_clean.imagery.remote.rasters import RemoteSource
from sits_clean.imagery.target import target_grid
from sits_clean.settings.imagery import ImagerySettings
from sits_clean.settings.locations import public

if TYPE_CHECKING:
    from sits_clean.imagery.remote.items import Item

# A GeoPackage holds 1,998 columns, and the table of samples needs some for other things.
MAX_FEATURES = 1950
# Days between images that `step` refuses to bridge, and that it reports, unless the series is about that sparse.
LONGEST_GAP, LONG_GAP = 120, 60
GLANCED_IMAGES = 3


@dataclass
class Survey:
    """The imagery as far as it could be understood. ``days`` are the images of each date that has a clear pixel."""

    settings: ImagerySettings = field(default_factory=ImagerySettings)
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    images: list[Image] = field(default_factory=list)
    bands: list[str] = field(default_factory=list)
    grid: Grid | None = None
    days: dict[When, list[Image]] = field(default_factory=dict)
    catalogues: list[str] = field(default_factory=list)
    items: list["Item"] = field(default_factory=list)
    area: Area | None = None

    @property
    def time(self) -> np.ndarray:
        """The dates of ``days``, or their numbers."""
        return np.array(list(self.days), "datetime64[D]" if isinstance(self.images[0].when, date) else np.int64)

    @property
    def regular_time(self) -> np.ndarray | None:
        """The dates that the setting ``step`` asks for."""
        if not self.settings.step:
            return None
        days = list(self.days or by_day(self.images))
        first, last = np.array([self.settings.start or days[0], self.settings.end or days[-1]], "datetime64[D]")
        return np.arange(first, last + np.timedelta64(1, "D"), np.timedelta64(self.settings.step, "D"))

    @property
    def features(self) -> int:
        """The values of each pixel that are in memory at once."""
        regular = self.regular_time
        return len(self.bands) * max(len(self.days or by_day(self.images)), 0 if regular is None else len(regular))

    def check_size(self) -> None:
        regular = self.regular_time
        dates = len(by_day(self.images) if regular is None else regular)
        if dates * len(self.bands) > MAX_FEATURES:
            raise InputError(
                f"{dates:,} dates of {len(self.bands)} band{'s' * (len(self.bands) > 1)} are over the limit of "
                f"{MAX_FEATURES:,} features. Give `start` and `end`, a longer `step`, or fewer `extra_bands`."
            )

    def settle(self, glance: bool = False) -> None:
        """Calibrate the images, and find the dates on which they show something.

        A ``glance`` reads only a few of the remote images whose encoding is stated, and takes the others on trust.
        """
        unread = [image for image in self.images if glance and any_remote([image]) and _is_stated(image)]
        del unread[:: max(-(-len(unread) // GLANCED_IMAGES), 1)]
        evidence = calibrate(self.images, self.grid, self.settings, self.diagnostics, unread)
        days = by_day(self.images)
        for when in (when for when, images in days.items() if len(images) > 1 and isinstance(when, date)):
            self.diagnostics.note("Images of the same day are merged: {}.", when)
        if self.diagnostics.problems or self.grid is None:
            return
        with self.diagnostics.collecting():
            read = {when: images for when, images in days.items() if set(unread).isdisjoint(images)}
            empty = _empty_days(read, self.grid, self.features, evidence) if read else []
            self.days = {when: images for when, images in days.items() if when not in empty}
            if not self.days:
                raise _all_missing(self.images)
            if empty:
                self.diagnostics.note(
                    f"{len(empty)} of {len(days)} dates have no clear pixel and are dropped: {{}}.", *empty
                )

    def provenance(self, with_files: bool = False) -> Provenance:
        sources = dict.fromkeys(layer.source for image in self.images for layer in image.layers)
        files = [path for source in sources if not source.remote for path in source.files or [source.file.disk]]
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
            remote=self._remote_inputs() if with_files else None,
        )

    def _remote_inputs(self) -> RemoteInputs | None:
        sources = dict.fromkeys(layer.source for image in self.images for layer in image.layers)
        keys = defaultdict(set)
        for asset in filter(None, (source.file.asset for source in sources)):
            keys[asset.item].add(asset.key)
        items = [item.record(keys[item.id]) for item in self.items if item.id in keys]
        versions = {source.file.path: source.version for source in sources if isinstance(source, RemoteSource)}
        return RemoteInputs(catalogues=self.catalogues, items=items, versions=versions) if items or versions else None


def _is_stated(image: Image) -> bool:
    return all(band.basis != "unknown" for band in image.bands) and all(mask.certain for mask in image.masks)


def _find(result: Survey, rasters: Paths, default_area: Callable[[], Area] | None) -> list[File]:
    """The files that the rasters stand for, the assets of STAC items among them."""
    settings, diagnostics = result.settings, result.diagnostics
    documents = {given: catalogues_at(given, bool(settings.collection)) for given in locations(rasters)}
    result.catalogues = [public(given) for given, found in documents.items() if found]
    files = find_files([given for given, found in documents.items() if not found], diagnostics)
    if not result.catalogues:
        if settings.collection or settings.max_cloud is not None:
            raise InputError("`collection` and `max_cloud` select STAC items, and no STAC was given. Remove them.")
        return files
    from sits_clean.imagery.remote.stac import find_items  # only catalogues need pystac

    grid = raster_grid(settings.grid) if settings.grid else None
    if settings.aoi:
        crs = grid.crs if grid else raster_crs(settings.crs) if settings.crs else None
        result.area = read_aoi(settings.aoi, crs, degrees=True)
    elif default_area and not grid:
        result.area = default_area()
        diagnostics.note("The area is the bounds of the parcels; `aoi` changes it.")
    area = result.area or (Area.of_box(grid.bounds, grid.crs) if grid else None)
    result.items, notes = find_items([path for found in documents.values() for path in found], settings, area)
    for note in notes:
        diagnostics.note(note)
    return files + [file for item in result.items for file in item.files()]


def survey(
    rasters: Paths, settings: ImagerySettings, default_area: Callable[[], Area] | None = None, glance: bool = False
) -> Survey:
    """Read headers and small samples. Bad input is recorded in the diagnostics, not raised."""
    result = Survey(settings)
    with result.diagnostics.collecting():
        files = _find(result, rasters, default_area)
        images, result.bands, result.settings = list_images(files, settings, result.diagnostics)
        result.images = sorted(images, key=lambda image: image.when)
        if images and not isinstance(images[0].when, date) and (settings.start or settings.end or settings.step):
            raise InputError("`start`, `end` and `step` need dates, and these images have none. Give `dates`.")
        if images:
            result.check_size()
            with result.diagnostics.collecting():
                _put_on_grid(result)
            if result.grid or not any_remote(images):  # without a grid, whole scenes would be fetched
                result.settle(glance)
        if result.days and settings.step:
            _check_gaps(result)
    return result


def _check_gaps(result: Survey) -> None:
    """Regular dates in a long gap would look like observations to every later stage."""
    time, regular, diagnostics = result.time, result.regular_time, result.diagnostics
    assert regular is not None
    diagnostics.note(f"Resampled from {len(time)} dates to {len(regular)}, every {result.settings.step} days.")
    gaps = np.diff(time).astype(int)
    usual = np.quantile(gaps, 0.5, method="lower") if gaps.size > 1 else 0
    # Before the first image and after the last, values are held and not interpolated, so a day there counts twice.
    periods = [(regular[0], time[0], 2), *((*pair, 1) for pair in pairwise(time)), (time[-1], regular[-1], 2)]
    for first, last, weight in periods:
        days = weight * (last - first).astype(int)
        if days > max(LONGEST_GAP, 4 * usual):
            diagnostics.problem(
                "No clear image lies between {}, so `step` would invent that period. Add images, or keep `start` "
                "and `end` to a period that has them.",
                f"{first} and {last}",
            )
        elif days > max(LONG_GAP, 3 * usual):
            diagnostics.note("No clear image lies between {}; the values there are filled in.", f"{first} and {last}")


def _put_on_grid(result: Survey) -> None:
    area = result.area or (read_aoi(result.settings.aoi, None) if result.settings.aoi else None)
    grid = result.grid = target_grid([image.grid for image in result.images], result.settings, area)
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


def _empty_days(days: dict[When, list[Image]], grid: Grid, features: int, evidence: Evidence) -> list[When]:
    """The dates on which no pixel of the grid has a value. Each is read only until one turns up."""

    def seen(image: Image) -> bool:
        return overlap(image.grid, grid)[0] > 0.999 and np.isfinite(read_day([image], evidence[image])[0]).sum() >= 50

    def blank(block: Block, when: When) -> bool:
        return bool(np.isnan(read_day(days[when], block.for_thread(days[when]) if remote else block)[0]).all())

    remote = any_remote(image for images in days.values() for image in images)
    empty = [when for when, images in days.items() if not any(map(seen, images))]
    layers = [layer for images in days.values() for image in images for layer in image.layers]
    for window in choose_chunks(grid, layers, features).scattered():
        if not empty:
            break
        block = Block(grid, window, [image for when in empty for image in days[when]])
        empty = list(compress(empty, concurrently(partial(blank, block), empty, remote)))
    return empty


def _all_missing(images: list[Image]) -> InputError:
    masks = [mask for image in images for mask in image.masks]
    remedy = "Add clearer dates, or check `mask_rule` and `nodata`."
    if not all(mask.certain for mask in masks):
        remedy = 'If 0 in the masks means cloud, give `mask_rule="zero"`.'
    return InputError(f"Every pixel of every date is {'masked or ' * bool(masks)}missing. {remedy}")
