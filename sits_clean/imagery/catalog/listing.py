"""The list of images that paths and settings stand for."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from sits_clean.errors import InputError
from sits_clean.formats.crs import raster_crs
from sits_clean.formats.names import feature_word, has_word
from sits_clean.imagery.catalog.files import find_files, is_zarr
from sits_clean.imagery.catalog.masks import attach_masks, only_masks, require_masks
from sits_clean.imagery.catalog.roles import PROBABILITIES, index_name, names_of, roles_of, spectral_bands
from sits_clean.imagery.catalog.scenes import product_bands, scene_images, worth_opening
from sits_clean.imagery.catalog.series import Timeline, series_images
from sits_clean.imagery.catalog.stated import apply_stated, as_asset
from sits_clean.imagery.diagnostics import Diagnostics
from sits_clean.imagery.grid import Grid
from sits_clean.imagery.images import VALIDITY, File, Image, Layer, Mask
from sits_clean.imagery.mask_rules import parse_rule
from sits_clean.imagery.reading.arrays import zarr_layers
from sits_clean.imagery.reading.hdf4 import hdf4_layers
from sits_clean.imagery.reading.rasters import raster_layers
from sits_clean.imagery.remote.http import concurrently
from sits_clean.imagery.remote.rasters import remote_layers
from sits_clean.settings.imagery import ImagerySettings


class Listing(NamedTuple):
    """Images, the names of the cube's bands, and the settings with the bands that ``all`` stands for."""

    images: list[Image]
    bands: list[str]
    settings: ImagerySettings


def list_images(files: list[File], settings: ImagerySettings, diagnostics: Diagnostics) -> Listing:
    """The images in some files, with their masks."""
    given = only_masks(_layers(find_files(settings.masks, diagnostics), diagnostics))
    mask_files = {layer.source.file.path for layer in given}
    layers = _layers(worth_opening([file for file in files if file.path not in mask_files], settings), diagnostics)
    placed = _georeferenced(layers + given, set(given), settings, diagnostics)
    layers, given = ([layer for layer in group if layer in placed] for group in (layers, given))

    if settings.all_bands:
        settings = settings.model_copy(update={"extra_bands": _spare_bands(files, layers, settings)})
        diagnostics.note(f"Bands used beside NDVI: {', '.join(settings.extra_bands) or 'none were found'}.")
    scenes, rest = scene_images(layers, settings, diagnostics)
    roles = roles_of(rest, any(file.link for file in files))
    series, timeline = series_images(roles, len(rest) < len(layers), settings, diagnostics)
    images = scenes + series
    apply_stated(images)
    if not images and not diagnostics.problems:
        raise _nothing_found(files, roles, settings)
    if scenes and settings.dates and not timeline.from_list:
        diagnostics.note("The list of dates is not used: the products carry their own.")

    # Masks that the user gives replace those found in other files beside the series.
    stacks = {image.layer.source for image in series}
    found = [layer for layer, role in roles.items() if role == "mask" and (not given or layer.source in stacks)]
    # A probability needs a threshold, so it gives way to a mask of flags.
    found = [layer for layer in found if not has_word(" ".join(names_of(layer)[:2]), PROBABILITIES)] or found
    if not series:
        timeline = Timeline({image.layer: image.when for image in scenes}, settings.date_pattern)
    if images:
        _mask(images, given, found, timeline, settings.mask_rule, diagnostics)
    other_index = series and roles[series[0].layer] == "index" and len(series[0].bands) == 1
    index = index_name(*names_of(series[0].layer)) if other_index else "ndvi"
    if images and not settings.extra_bands:
        spare = _spare_bands(files, layers, settings, roles)
        if len(spare) > 2 * (len(images[0].bands) - 1):
            diagnostics.note('The bands {} lie unused; `extra_bands="all"` adds them as features.', *spare)
    return Listing(images, [index, *map(feature_word, settings.extra_bands)], settings)


def _spare_bands(
    files: list[File], layers: list[Layer], settings: ImagerySettings, roles: dict[Layer, str] | None = None
) -> list[str]:
    """The bands that could be features beside the index, because all images have them."""
    if scenes := product_bands(files, layers, settings):
        return [band for band in scenes[0] if all(band in others for others in scenes)]
    roles = roles_of(layers) if roles is None else roles
    numbered = (settings.red or "").isdigit() and [layer.source.count for layer in layers if roles[layer] != "mask"]
    return spectral_bands(roles) or [str(number) for number in range(1, min(numbered or [0]) + 1)]


def _mask(
    images: list[Image],
    given: list[Layer],
    found: list[Layer],
    timeline: Timeline,
    rule: str | None,
    diagnostics: Diagnostics,
) -> None:
    """Give the images their masks, under the user's ``rule`` if there is one."""
    if (rule or "").strip().lower() == "none":
        for image in images:
            image.masks.clear()
    else:
        with diagnostics.collecting():
            attach_masks(images, given, found, timeline)
            require_masks(images, bool(given), diagnostics)
        # A rule is about the separate masks, or else about a product's cloud mask.
        ruled = [[mask for mask in image.masks if not mask.certain] or image.masks[:1] for image in images]
        if rule and parse_rule(rule) and not any(ruled) and not diagnostics.problems:
            raise InputError("`mask_rule` applies to nothing, since no mask was found. Give `masks`, or remove it.")
        for mask in (mask for masks in ruled for mask in masks):
            if rule:
                mask.rule, mask.certain = parse_rule(rule), True
    for image in images:
        for source in dict.fromkeys(band.layer.source for band in image.bands if band.layer.source.has_validity):
            image.masks.append(Mask(Layer(source, VALIDITY, "uint8"), parse_rule("zero"), certain=True))


def _layers(files: list[File], diagnostics: Diagnostics) -> list[Layer]:
    def opened(file: File) -> list[Layer]:
        if file.link:  # if one is out of reach, waiting for all the others would take long
            return as_asset(remote_layers(file), file)
        with diagnostics.collecting():
            is_hdf4 = file.name.lower().endswith(".hdf")
            read = zarr_layers if is_zarr(file.disk) else hdf4_layers if is_hdf4 else raster_layers
            return as_asset(read(replace(file, asset=None)), file)
        return []

    fetched = concurrently(opened, [file for file in files if file.link])
    return [layer for file in files for layer in (next(fetched) if file.link else opened(file))]


def _georeferenced(
    layers: list[Layer], masks: set[Layer], settings: ImagerySettings, diagnostics: Diagnostics
) -> set[Layer]:
    """The layers whose place is known. A mask saved without its place takes that of images of its size."""
    shared: dict[Grid, Grid] = {}
    by_size: dict[tuple[int, int], set[Grid]] = defaultdict(set)
    for layer in sorted(layers, key=lambda layer: layer in masks):
        source, grid = layer.source, layer.source.grid
        placed = not (grid.transform.is_identity or grid.transform.is_degenerate)
        if layer in masks and not (placed and grid.crs) and len(by_size[grid.width, grid.height]) == 1:
            (grid,) = by_size[grid.width, grid.height]
        elif (
            not placed and len(layers) > source.count and not (source.file.named or re.search(r"\d", source.file.stem))
        ):
            diagnostics.note("Skipped, as not georeferenced: {}.", source.file.name)
            continue
        elif not placed:
            diagnostics.problem(
                "{}: not georeferenced. Export it with its position and CRS, or leave it out. If it had them, a "
                "sidecar file or the file's end has been lost.",
                source.file.path,
            )
            continue
        elif not grid.crs and settings.crs:
            diagnostics.note("Taken to be in the CRS given, having none: {}.", source.file.name)
            grid = replace(grid, crs=raster_crs(settings.crs))
        elif not grid.crs:
            diagnostics.problem("{}: no CRS. Give it with `crs`, or assign it: gdal_edit -a_srs.", source.file.path)
            continue
        # Files on one grid share the object, and with it each block's lookup.
        source.grid = shared.setdefault(grid, grid)
        by_size[grid.width, grid.height].add(source.grid)
    return {layer for layer in layers if layer.source.grid in shared}


def _nothing_found(files: list[File], roles: dict[Layer, str], settings: ImagerySettings) -> InputError:
    if files and (settings.start or settings.end):
        period = f"{settings.start or 'the beginning'} and {settings.end or 'the end'}"
        return InputError(f"No image lies between {period}. Change `start` and `end`.")
    what = "only masks" if "mask" in roles.values() else "no imagery"
    return InputError(f"The rasters given hold {what}. Point at the NDVI files or the products' folder.")
