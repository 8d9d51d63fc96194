"""Images from the files of known products."""

import re
from collections import defaultdict
from pathlib import Path

from sits_clean.formats.dates import find_stamps
from sits_clean.formats.names import has_word
from sits_clean.imagery.catalog.files import read_metadata
from sits_clean.imagery.catalog.products import COMMON_NAMES, Product, Scene, recognise, scene_in
from sits_clean.imagery.catalog.roles import STATISTICS
from sits_clean.imagery.diagnostics import Diagnostics
from sits_clean.imagery.grid import overlap
from sits_clean.imagery.images import Band, File, Image, Layer, Mask
from sits_clean.imagery.mask_rules import parse_rule
from sits_clean.settings.imagery import ImagerySettings


def _words(product: Product, band: str) -> str:
    """The words for a band given by its common name, its number or the provider's name."""
    if band.isascii() and band.isdigit():
        stacks = [f"{word.partition('#')[0]}#{band}" for word in product.bands.get("red", "").split("|") if "#" in word]
        return "|".join([*stacks, _words(product, f"b{band}"), f"band{band}"])
    return product.bands.get(COMMON_NAMES.get(band.lower(), band.lower())) or f"{band}_10m|{band}_20m|fre_{band}|{band}"


def _needed(product: Product, settings: ImagerySettings) -> list[str]:
    return [_words(product, band) for band in (settings.red or "red", settings.nir or "nir", *settings.extra_bands)]


def _bare(*words: str) -> str:
    """Words without their band numbers."""
    return re.sub(r"#\d+", "", "|".join(words))


def _by_scene(files: list[File]) -> dict[Scene, list[File]]:
    scenes: dict[Scene, list[File]] = defaultdict(list)
    for file in files:
        if scene := scene_in(file):
            scenes[scene].append(file)
    return {scene.given_bands(file.stem for file in members): members for scene, members in scenes.items()}


def _first_present(words: str, files: list[File]) -> str:
    return next((word for word in _bare(words).split("|") if any(has_word(file.stem, word) for file in files)), "")


def _own_masks(product: Product, names: list[str]) -> str:
    """The words for masks that someone else has put beside a product's files. Vague ones count if it has none."""
    provided = _bare(*product.masks, *product.fallback)
    words = ["cloud_mask", "fmask", *["cloud", "clouds", "mask"] * (not has_word(" ".join(names), provided))]
    return "|".join(word for word in words if not has_word(word, provided))


def worth_opening(files: list[File], settings: ImagerySettings) -> list[File]:
    """The files less the scenes outside the period and the many bands of a product that nothing needs."""
    scenes = _by_scene(files)
    unused: set[File] = set()
    for scene, members in scenes.items():
        product = scene.product
        others = product.bands.values() if settings.all_bands else [product.bands.get("ndvi", "")]
        wanted = [*_needed(product, settings), *others, *product.masks, *product.fallback]
        if members[0].asset:  # an item lists whole bands, so the best name for each is enough
            wanted = [_first_present(words, members) for words in wanted]
        bands = _bare(*wanted[: len(wanted) - len(product.masks) - len(product.fallback)])
        if any(has_word(file.stem, bands) for file in members):
            words = _bare(*wanted) * (len(scenes) == 1 or settings.includes(scene.day))
            words += f"|ndvi|{_own_masks(product, [file.stem for file in members])}" * bool(words)
            unused.update(file for file in members if not has_word(file.stem, words))
    return [file for file in files if file not in unused]


def product_bands(files: list[File], layers: list[Layer], settings: ImagerySettings) -> list[list[str]]:
    """For each scene that has any, the common names of its spectral bands."""
    names = {scene: [file.stem for file in members] for scene, members in _by_scene(files).items()}
    for scene, members in _layers_by_scene(layers).items():
        names.setdefault(scene, []).extend(layer.description for layer in members)
    found = (
        [
            band
            for band, words in scene.product.bands.items()
            if band != "ndvi" and has_word(" ".join(texts), _bare(words))
        ]
        for scene, texts in names.items()
        if settings.includes(scene.day)
        and has_word(" ".join(texts), _bare(scene.product.bands.get("ndvi", ""), _needed(scene.product, settings)[0]))
    )
    return list(filter(None, found))


def scene_of(layer: Layer) -> Scene | None:
    """The scene of a layer. A date in its description goes before the file's."""
    scene = scene_in(layer.source.file)
    days = [stamp.readings.get("") for stamp in find_stamps(layer.description) if stamp.full]
    return scene if not days else recognise(layer.description) or (scene if scene and days == [scene.day] else None)


def product_rule(layer: Layer) -> str | None:
    """The rule of a layer that is one of a product's masks."""
    scene = scene_of(layer)
    masks = scene.product.masks | scene.product.fallback if scene else {}
    return next((rule for words, rule in masks.items() if _select([layer], words)), None)


def _layers_by_scene(layers: list[Layer]) -> dict[Scene, list[Layer]]:
    scenes: dict[Scene, list[Layer]] = defaultdict(list)
    for layer in layers:
        if scene := scene_of(layer):
            scenes[scene].append(layer)
    return {
        scene.given_bands(f"{layer.source.file.stem} {layer.description}" for layer in members): members
        for scene, members in scenes.items()
    }


def scene_images(
    layers: list[Layer], settings: ImagerySettings, diagnostics: Diagnostics
) -> tuple[list[Image], list[Layer]]:
    """The images of known products, and the layers that belong to none."""
    # Sentinel-2's Level 1 mask has no scene in its name. It belongs to the bands in the folder beside its own.
    level_1_masks = [layer for layer in layers if "/QI_DATA/MSK_CLASSI" in layer.source.file.path]
    images, claimed, levels = [], set(level_1_masks), {}
    for scene, members in _layers_by_scene(layers).items():
        product = scene.product
        red, nir, *extras = _needed(product, settings)
        plain = [one for one in members if not has_word(one.description or one.source.file.stem, STATISTICS)]
        ndvi = [] if settings.red or settings.nir else _select(plain, product.bands.get("ndvi", ""))
        anchors = ndvi or _select(members, red)
        if anchors or _select(members, nir) or not plain:
            names = {one: f"{one.source.file.stem} {one.description}" for one in members}
            added = _own_masks(product, list(names.values()))
            claimed.update(one for one in members if one.source.count > 1 or not has_word(names[one], added))
            if anchors and not ndvi and (ready_made := _select(plain, "ndvi")):
                diagnostics.note("Skipped, as NDVI is computed from the bands: {}.", *ready_made)
        if not settings.includes(scene.day):
            continue
        if not anchors and (lone := _select(members, nir)):
            diagnostics.problem("{}: the red band of this scene is missing. Add it, or leave the scene out.", lone[0])
        # Clips and export tiles of one scene are images of their own; a second copy is not.
        for anchor in {layer.source.grid: layer for layer in reversed(anchors)}.values():
            wanted = ({} if ndvi else {"near-infrared": nir}) | dict(zip(settings.extra_bands, extras, strict=True))
            found = {name: _beside(anchor, members, words) for name, words in wanted.items()}
            for name in (name for name, layer in found.items() if layer is None):
                diagnostics.problem(f"{{}}: the {name} band of this scene is missing. Add it, or leave it out.", anchor)
            if all(found.values()):
                encoding, metadata = _encoding(scene, anchor.source.file)
                bands = [Band(layer, *encoding, product.fill) for layer in (anchor, *found.values()) if layer]
                own = [_index_band(anchor, product)] if ndvi else bands[:2]
                masks = _masks(anchor, members, product.masks) or _masks(anchor, members, product.fallback)
                granule = anchor.source.file.path.partition("/IMG_DATA/")[0] + "/"
                classes = [one for one in level_1_masks if one.source.file.path.startswith(granule)]
                masks = masks or [Mask(one, parse_rule("nonzero"), certain=True) for one in classes]
                images.append(Image(scene.day, own, bands[len(own) :], masks, product.name, metadata))
                levels[product.top_of_atmosphere] = anchor
    if len(levels) > 1:
        diagnostics.problem(
            f"{levels[True]} is measured at the top of the atmosphere and {levels[False]} at the surface, so their "
            "NDVI differs for the same ground. Keep to one level."
        )
    elif True in levels:
        diagnostics.note("Level 1 is measured at the top of the atmosphere, where NDVI is lower than at the surface.")
    return images, [layer for layer in layers if layer not in claimed]


def _masks(anchor: Layer, layers: list[Layer], rules: dict[str, str]) -> list[Mask]:
    found = [(_beside(anchor, layers, words), rule) for words, rule in rules.items()]
    return [Mask(layer, parse_rule(rule), certain=True) for layer, rule in found if layer]


def _index_band(layer: Layer, product: Product) -> Band:
    """A provider's NDVI. In another data type than the provider's, someone else has made or converted it."""
    dtype, scale, offset = product.index
    fill = tuple(value for value in product.fill if value not in (0, -1000))  # those two are fill in reflectance only
    return Band(layer, scale, offset, "product", fill) if layer.dtype == dtype else Band(layer, missing=fill)


def _encoding(scene: Scene, file: File) -> tuple[tuple[float, float, str], tuple[Path, ...]]:
    """The scale, offset and basis of a scene's reflectance, and the metadata file that states them."""
    product = scene.product
    found = read_metadata(file, product.metadata.format(scene=scene.name)) if product.metadata else None
    if found and not found[1].get("PRODUCT_START_TIME", str(scene.day)).startswith(str(scene.day)):
        found = None
    stated, read = (found[1], found[:1]) if found else ({}, ())
    divisor = float(stated.get("REFLECTANCE_QUANTIFICATION_VALUE") or stated.get("BOA_QUANTIFICATION_VALUE") or 0)
    scale = 1 / divisor if divisor > 0 else product.scale
    if product.offset is not None:
        return (scale, product.offset, "metadata" if divisor > 0 else "product"), read
    if added := stated.get("BOA_ADD_OFFSET"):
        return (scale, float(added) * scale, "metadata"), read
    if baseline := stated.get("PROCESSING_BASELINE", "").replace(".", "") or scene.baseline:
        return (scale, -0.1 if int(baseline) >= 400 else 0.0, "processing baseline"), read
    return (scale, 0.0, "unknown"), read


def _select(layers: list[Layer], words: str) -> list[Layer]:
    """The layers that answer to the first word that any does; unpacked files before those in archives."""
    for option in words.split("|"):
        word, _, number = option.partition("#")
        found = [
            layer
            for layer in layers
            if (has_word(layer.description, word) and not number)
            or (
                has_word(layer.source.file.stem, word)
                and (str(layer.band) == number if number else layer.source.count == 1)
            )
        ]
        if found:
            return sorted(found, key=lambda layer: bool(layer.source.file.member))
    return []


def _beside(anchor: Layer, layers: list[Layer], words: str) -> Layer | None:
    """The layer of that name that covers the same ground as ``anchor``."""
    shares = {layer: overlap(anchor.source.grid, layer.source.grid) for layer in layers}
    found = _select([layer for layer in layers if shares[layer][0] > 0.5], words)
    return max(found, key=lambda layer: round(min(shares[layer]), 2), default=None)
