"""The list of images that paths and settings stand for."""

import re
from collections import defaultdict
from dataclasses import replace

from sits_clean.errors import InputError
from sits_clean.formats.crs import raster_crs
from sits_clean.imagery.catalog.files import Paths, find_files
from sits_clean.imagery.catalog.masks import attach_masks, only_masks, require_masks
from sits_clean.imagery.catalog.roles import index_name, names_of, role_of
from sits_clean.imagery.catalog.scenes import scene_images, worth_opening
from sits_clean.imagery.catalog.series import Timeline, series_images
from sits_clean.imagery.diagnostics import Diagnostics
from sits_clean.imagery.grid import Grid
from sits_clean.imagery.images import VALIDITY, File, Image, Layer, Mask
from sits_clean.imagery.mask_rules import parse_rule
from sits_clean.imagery.reading.hdf4 import hdf4_layers
from sits_clean.imagery.reading.rasters import raster_layers
from sits_clean.settings.imagery import ImagerySettings


def list_images(rasters: Paths, settings: ImagerySettings, diagnostics: Diagnostics) -> tuple[list[Image], str]:
    """The images with their masks, and the name of their index."""
    unmasked = (settings.mask_rule or "").strip().lower() == "none"
    rule = parse_rule(settings.mask_rule) if settings.mask_rule and not unmasked else None
    files = find_files(rasters, diagnostics)
    given = only_masks(_layers(find_files(settings.masks, diagnostics), diagnostics))
    mask_files = {layer.source.file.path for layer in given}
    layers = _layers(worth_opening([file for file in files if file.path not in mask_files], settings), diagnostics)
    placed = _georeferenced(layers + given, set(given), settings, diagnostics)
    layers, given = ([layer for layer in group if layer in placed] for group in (layers, given))

    scenes, rest = scene_images(layers, settings, diagnostics)
    roles = {layer: role_of(layer) for layer in rest}
    series, timeline = series_images(roles, len(rest) < len(layers), settings, diagnostics)
    images = scenes + series
    if not images and not diagnostics.problems:
        raise _nothing_found(files, roles, settings)
    if scenes and settings.dates and not timeline.from_list:
        diagnostics.note("The list of dates is not used: the products carry their own.")

    # Masks that the user gives replace those found in other files beside the series.
    stacks = {image.layer.source for image in series}
    found = [layer for layer, role in roles.items() if role == "mask" and (not given or layer.source in stacks)]
    if not series:
        timeline = Timeline({image.layer: image.when for image in scenes}, settings.date_pattern)
    if images and not unmasked:
        with diagnostics.collecting():
            attach_masks(images, given, found, timeline)
            require_masks(images, bool(given), diagnostics)
    separate = {mask for image in images for mask in image.masks if not mask.certain}
    for image in images:
        if unmasked:
            image.masks.clear()
        elif rule:
            # A rule is about the separate masks, or else about a product's cloud mask.
            for mask in separate.intersection(image.masks) or image.masks[:1]:
                mask.rule, mask.certain = rule, True
        for source in dict.fromkeys(band.layer.source for band in image.bands if band.layer.source.has_validity):
            image.masks.append(Mask(Layer(source, VALIDITY, "uint8"), parse_rule("zero"), certain=True))
    other_index = series and roles[series[0].layer] == "index" and len(series[0].bands) == 1
    return images, index_name(*names_of(series[0].layer)) if other_index else "ndvi"


def _layers(files: list[File], diagnostics: Diagnostics) -> list[Layer]:
    layers: list[Layer] = []
    for file in files:
        with diagnostics.collecting():
            layers += hdf4_layers(file) if file.name.lower().endswith(".hdf") else raster_layers(file)
    return layers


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
                "{}: not georeferenced. Export it with its position and CRS, or leave it out.",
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
