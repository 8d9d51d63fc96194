"""Understanding the imagery: from paths and settings to dated, scaled, masked images and one grid."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sits_clean.errors import InputError
from sits_clean.formats.crs import raster_crs
from sits_clean.formats.dates import compile_pattern
from sits_clean.formats.names import feature_word, has_word
from sits_clean.imagery.files import File, Paths, find_files
from sits_clean.imagery.findings import Findings
from sits_clean.imagery.grid import Grid
from sits_clean.imagery.images import Image, Mask, When
from sits_clean.imagery.masks import attach_masks, check_polarity, named_mask, settle_rules
from sits_clean.imagery.probe import probe
from sits_clean.imagery.roles import role_of
from sits_clean.imagery.rules import parse_rule
from sits_clean.imagery.scales import settle_scales
from sits_clean.imagery.scenes import scene_images, scene_of, worth_opening
from sits_clean.imagery.series import Timeline, series_images
from sits_clean.imagery.sources import VALIDITY, Layer, read_layers
from sits_clean.imagery.target import target_grid
from sits_clean.imagery.warp import overlap, shift
from sits_clean.settings.imagery import ImagerySettings

MAX_DATES = 3000


@dataclass
class Survey:
    """The images in order of date, as far as they could be understood."""

    findings: Findings = field(default_factory=Findings)
    settings: ImagerySettings = field(default_factory=ImagerySettings)
    images: list[Image] = field(default_factory=list)
    grid: Grid | None = None
    metadata: list[Path] = field(default_factory=list)

    @property
    def days(self) -> dict[When, list[Image]]:
        """The images of each date."""
        days = defaultdict(list)
        for image in self.images:
            days[image.when].append(image)
        return dict(days)


def survey(rasters: Paths, settings: dict[str, Any]) -> Survey:
    """Read headers and small samples. Bad input is recorded in the findings, not raised."""
    result = Survey()
    findings = result.findings
    with findings.collecting():
        result.settings = _validated(settings)
        result.images = sorted(_images(rasters, result.settings, findings), key=lambda image: image.when)
    if not result.images:
        return result
    with findings.collecting():
        _check_dates(result)
    with findings.collecting():
        _put_on_grid(result)
    samples = probe(result.images, result.grid, findings)
    settle_rules(samples, findings)
    result.metadata = settle_scales(samples, result.settings, findings)
    check_polarity(samples, findings)
    for mask in (mask for image in result.images for mask in image.masks):
        if mask.rule and mask.layer.band != VALIDITY and not mask.certain:
            findings.note(f"Masks read with the rule '{mask.rule.name}'; `mask_rule` changes it.")
    return result


def _validated(given: dict[str, Any]) -> ImagerySettings:
    try:
        settings = ImagerySettings(**given)
    except ValidationError as error:
        faults = (f"{fault['loc'][0]}: {fault['msg'].removeprefix('Value error, ')}" for fault in error.errors())
        raise InputError(f"Imagery settings: {'; '.join(faults)}") from None
    if settings.start and settings.end and settings.start > settings.end:
        raise InputError(f"The start, {settings.start}, is after the end, {settings.end}. Swap them.")
    names = ["ndvi", *map(feature_word, settings.extra_bands)]
    if len(set(names)) < len(names):
        raise InputError(f"The bands {', '.join(names)} repeat a name. List each extra band once, without NDVI.")
    if settings.date_pattern:
        compile_pattern(settings.date_pattern)
    return settings


def _layers(files: list[File], findings: Findings) -> list[Layer]:
    layers: list[Layer] = []
    for file in files:
        with findings.collecting():
            layers += read_layers(file)
    return layers


def _georeferenced(layers: list[Layer], masks: set[Layer], settings: ImagerySettings, findings: Findings) -> set[Layer]:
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
            findings.note("Skipped, as not georeferenced: {}.", source.file.name)
            continue
        elif not placed:
            findings.problem(
                "{}: not georeferenced. Export it with its position and CRS, or leave it out.",
                source.file.path,
            )
            continue
        elif not grid.crs and settings.crs:
            findings.note("Taken to be in the CRS given, having none: {}.", source.file.name)
            grid = replace(grid, crs=raster_crs(settings.crs))
        elif not grid.crs:
            findings.problem("{}: no CRS. Give it with `crs`, or assign it: gdal_edit -a_srs.", source.file.path)
            continue
        # Files on one grid share the object, and with it each block's lookup.
        source.grid = shared.setdefault(grid, grid)
        by_size[grid.width, grid.height].add(source.grid)
    return {layer for layer in layers if layer.source.grid in shared}


def _images(rasters: Paths, settings: ImagerySettings, findings: Findings) -> list[Image]:
    unmasked = (settings.mask_rule or "").strip().lower() == "none"
    rule = parse_rule(settings.mask_rule) if settings.mask_rule and not unmasked else None
    files = find_files(rasters, findings)
    given = _given_masks(_layers(find_files(settings.masks, findings), findings))
    mask_files = {layer.source.file.path for layer in given}
    layers = _layers(worth_opening([file for file in files if file.path not in mask_files], settings), findings)
    placed = _georeferenced(layers + given, set(given), settings, findings)
    layers, given = ([layer for layer in group if layer in placed] for group in (layers, given))

    scenes, rest = scene_images(layers, settings, findings)
    roles = {layer: role_of(layer) for layer in rest}
    series, timeline = series_images(roles, len(rest) < len(layers), settings, findings)
    images = scenes + series
    if not images and not findings.problems:
        raise _nothing_found(files, roles, settings)
    if scenes and settings.dates and not timeline.from_list:
        findings.note("The list of dates is not used: the products carry their own.")

    # Masks that the user gives replace those found in other files beside the series.
    stacks = {image.layer.source for image in series}
    found = [layer for layer, role in roles.items() if role == "mask" and (not given or layer.source in stacks)]
    if not series:
        timeline = Timeline({image.layer: image.when for image in scenes}, settings.date_pattern)
    if unmasked:
        for image in images:
            image.masks.clear()
    elif images:
        with findings.collecting():
            _add_masks(images, given, found, timeline)
            _check_masks(images, bool(given), findings)
    for mask in (mask for image in images for mask in _ruled_by_user(image) if rule):
        mask.rule, mask.certain = rule, True
    for image in images:
        for source in dict.fromkeys(band.layer.source for band in image.bands if band.layer.source.has_validity):
            image.masks.append(Mask(Layer(source, VALIDITY, "uint8"), parse_rule("zero"), certain=True))
    return images


def _given_masks(layers: list[Layer]) -> list[Layer]:
    """The layers of the masks' paths, less the imagery and a product's other layers in the same folder."""
    kept = []
    for layer in layers:
        scene, name = scene_of(layer), f"{layer.source.file.stem} {layer.description}"
        kept.append(has_word(name, "|".join(scene.product.masks)) if scene else None)
    layers = [layer for layer, keep in zip(layers, kept, strict=True) if keep is not False or not any(kept)]
    if all(layer.dtype in ("uint8", "int8") for layer in layers):
        return layers
    roles = {layer: role_of(layer) for layer in layers}
    if "mask" in roles.values() and "ndvi" in roles.values():
        return [layer for layer in layers if roles[layer] == "mask"]
    return layers


def _add_masks(images: list[Image], given: list[Layer], found: list[Layer], timeline: Timeline) -> None:
    dated = list(timeline.align(given, "masks").items())
    if any(when for _, when in dated):
        dated = [(layer, when) for layer, when in dated if when or layer.source.file.named]
    # A lone undated mask that was merely lying there could be anything, such as the outline of a study area.
    dated += [(layer, when) for layer, when in timeline.align(found, "masks").items() if when]
    attach_masks(images, [(when, named_mask(layer)) for layer, when in dated])


def _ruled_by_user(image: Image) -> list[Mask]:
    """The masks that a rule in the settings is about: the separate ones, or else a product's cloud mask."""
    return [mask for mask in image.masks if not mask.certain] or image.masks[:1]


def _check_masks(images: list[Image], given: bool, findings: Findings) -> None:
    """Clouds on a few dates would pass for the ground, so a series has all its masks or none."""
    masked = {image.scene and image.scene.product for image in images if image.masks}
    for image in images:
        if image.masks:
            continue
        if given or (image.scene and image.scene.product) in masked:
            findings.problem(
                "{}: no cloud mask for this date and place. Add it or leave the image out; "
                '`mask_rule="none"` uses no masks at all.',
                image.layer,
            )
        elif image.scene:
            findings.note("No cloud mask came with {}, so clouds are kept.", image.scene.product.name)


def _nothing_found(files: list[File], roles: dict[Layer, str], settings: ImagerySettings) -> InputError:
    if files and (settings.start or settings.end):
        period = f"{settings.start or 'the beginning'} and {settings.end or 'the end'}"
        return InputError(f"No image lies between {period}. Change `start` and `end`.")
    what = "only masks" if "mask" in roles.values() else "no imagery"
    return InputError(f"The rasters given hold {what}. Point at the NDVI files or the products' folder.")


def _check_dates(result: Survey) -> None:
    settings, days = result.settings, result.days
    if not isinstance(result.images[0].when, date) and (settings.start or settings.end or settings.step):
        raise InputError("`start`, `end` and `step` need dates, and these images have none. Give them with `dates`.")
    first, last = settings.start or min(days), settings.end or max(days)
    if settings.step and isinstance(first, date) and isinstance(last, date):
        if (steps := (last - first).days // settings.step + 1) > MAX_DATES:
            raise InputError(f"{steps:,} steps are over the limit of {MAX_DATES:,} dates. Give a longer `step`.")
    elif len(days) > MAX_DATES:
        raise InputError(
            f"{len(days):,} dates are over the limit of {MAX_DATES:,}. Narrow them with `start` and `end`."
        )


def _put_on_grid(result: Survey) -> None:
    grid = result.grid = target_grid([image.grid for image in result.images], result.settings)
    note = result.findings.note
    grids = {image.grid for image in result.images}
    near = {own for own in grids if overlap(own, grid)[0] > 0 and overlap(grid, own)[0] > 0}
    if not near:
        raise InputError("No image overlaps the grid or area asked for. Check `grid` and `aoi`.")
    for image in result.images:
        if image.grid not in near:
            note("Skipped, as outside the area: {}.", image.layer)
        elif not shift(image.grid, grid):
            note(
                f"Warped onto the grid of {grid.transform.a:.6g}-unit pixels: {{}}.",
                image.layer.source.file.name,
            )
    result.images = [image for image in result.images if image.grid in near]
    for when, images in result.days.items():
        if len(images) > 1 and isinstance(when, date):
            note("Images of the same day are merged: {}.", when)
