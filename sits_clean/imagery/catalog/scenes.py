"""Images from the files of known products."""

from collections import defaultdict
from pathlib import Path

from sits_clean.formats.dates import find_stamps
from sits_clean.formats.names import has_word
from sits_clean.imagery.catalog.files import read_metadata
from sits_clean.imagery.catalog.products import Product, Scene, recognise
from sits_clean.imagery.diagnostics import Diagnostics
from sits_clean.imagery.grid import overlap
from sits_clean.imagery.images import Band, File, Image, Layer, Mask
from sits_clean.imagery.mask_rules import parse_rule
from sits_clean.settings.imagery import ImagerySettings


def _words(product: Product, band: str) -> str:
    """The words for a band given by its common name, its number or the provider's name."""
    if band.isascii() and band.isdigit():
        return f"corr_pente#{band}|corr_env#{band}|" + _words(product, f"b{band}") + f"|band{band}"
    return product.bands.get(band.lower()) or f"{band}_10m|{band}_20m|fre_{band}|{band}"


def _needed(product: Product, settings: ImagerySettings) -> list[str]:
    return [_words(product, band) for band in (settings.red or "red", settings.nir or "nir", *settings.extra_bands)]


def worth_opening(files: list[File], settings: ImagerySettings) -> list[File]:
    """The files less the scenes outside the period and the many bands of a product that nothing needs."""
    scenes: dict[Scene | None, list[File]] = defaultdict(list)
    for file in files:
        scenes[recognise(file.path)].append(file)
    kept = set(scenes.pop(None, []))
    for scene, members in scenes.items():
        assert scene is not None
        bands = "|".join([*_needed(scene.product, settings), scene.product.bands.get("ndvi", "")])
        bands = "|".join(word.partition("#")[0] for word in bands.split("|"))
        if not any(has_word(file.stem, bands) for file in members):
            kept.update(members)
        elif len(scenes) == 1 or settings.includes(scene.day):
            kept.update(file for file in members if has_word(file.stem, "|".join([bands, *scene.product.masks])))
    return [file for file in files if file in kept]


def scene_of(layer: Layer) -> Scene | None:
    """The scene of a layer. A date in its description goes before the file's."""
    described = any(stamp.full for stamp in find_stamps(layer.description))
    return recognise(layer.description if described else layer.source.file.path)


def scene_images(
    layers: list[Layer], settings: ImagerySettings, diagnostics: Diagnostics
) -> tuple[list[Image], list[Layer]]:
    """The images of known products, and the layers that belong to none."""
    scenes: dict[Scene | None, list[Layer]] = defaultdict(list)
    for layer in layers:
        scenes[scene_of(layer)].append(layer)
    images, claimed = [], set()
    for scene, members in scenes.items():
        if scene is None:
            continue
        red, nir, *extras = _needed(scene.product, settings)
        ndvi = [] if settings.red or settings.nir else _select(members, scene.product.bands.get("ndvi", ""))
        anchors = ndvi or _select(members, red)
        if anchors or _select(members, nir):
            claimed.update(members)
        if not settings.includes(scene.day):
            continue
        if not anchors and (lone := _select(members, nir)):
            diagnostics.problem("{}: the red band of this scene is missing. Add it, or leave the scene out.", lone[0])
        # Clips and export tiles of one scene are images of their own; a second copy is not.
        for anchor in {layer.source.grid: layer for layer in reversed(anchors)}.values():
            wanted = dict(zip(settings.extra_bands, extras, strict=True))
            wanted = wanted if ndvi else {"near-infrared": nir} | wanted
            found = {name: _beside(anchor, members, words) for name, words in wanted.items()}
            for name in (name for name, layer in found.items() if layer is None):
                diagnostics.problem(
                    f"{{}}: the {name} band of this scene is missing. Add it, or leave the scene out.", anchor
                )
            if all(found.values()):
                encoding, metadata = _encoding(scene, anchor.source.file)
                bands = [Band(layer, *encoding, scene.product.fill) for layer in (anchor, *found.values()) if layer]
                if ndvi:
                    # The index that a provider ships is int16. In another type, someone else has made it.
                    fill = tuple(value for value in scene.product.fill if value not in (0, -1000))
                    bands[0] = Band(anchor, 1e-4, 0, "product" if anchor.dtype == "int16" else "unknown", fill)
                masks = [
                    Mask(mask, parse_rule(rule), certain=True)
                    for words, rule in scene.product.masks.items()
                    if (mask := _beside(anchor, members, words))
                ]
                own = 1 if ndvi else 2
                images.append(Image(scene.day, bands[:own], bands[own:], masks, scene.product.name, metadata))
    return images, [layer for layer in layers if layer not in claimed]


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
