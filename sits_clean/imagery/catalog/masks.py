"""Pairing masks with images."""

from collections import defaultdict

from sits_clean.formats.names import has_word
from sits_clean.imagery.catalog.roles import NAMED_MASKS, likeness, names_of, role_of
from sits_clean.imagery.catalog.scenes import product_rule, scene_of
from sits_clean.imagery.catalog.series import Timeline
from sits_clean.imagery.diagnostics import Diagnostics
from sits_clean.imagery.grid import overlap
from sits_clean.imagery.images import Image, Layer, Mask, When, by_day
from sits_clean.imagery.mask_rules import parse_rule


def named_mask(layer: Layer) -> Mask:
    """A mask with the rule that its name implies, if any."""
    rules = (rule for name in names_of(layer)[:3] for words, rule in NAMED_MASKS.items() if has_word(name, words))
    rule = product_rule(layer) or next(rules, None)
    return Mask(layer, parse_rule(rule) if rule else None)


def only_masks(layers: list[Layer]) -> list[Layer]:
    """The layers of the masks' paths, less the imagery and a product's other layers in the same folder."""
    if any(map(product_rule, layers)):
        layers = [layer for layer in layers if product_rule(layer) or not scene_of(layer)]
    if all(layer.dtype in ("uint8", "int8") for layer in layers):
        return layers
    roles = {layer: role_of(layer) for layer in layers}
    if "mask" in roles.values() and "ndvi" in roles.values():
        return [layer for layer in layers if roles[layer] == "mask"]
    return layers


def attach_masks(images: list[Image], given: list[Layer], found: list[Layer], timeline: Timeline) -> None:
    """Give each mask to the images of its date that it matches best; one given without a date goes to all.

    Two acquisitions or overlapping tiles of one day so keep their own masks. An image left without takes
    those that cover it, as a mosaic does.
    """
    dated = list(timeline.align(given, "masks").items())
    if any(when for _, when in dated):
        dated = [(layer, when) for layer, when in dated if when or layer.source.file.named]
    # A lone undated mask that was merely lying there could be anything, such as the outline of a study area.
    dated += [(layer, when) for layer, when in timeline.align(found, "masks").items() if when]
    masks: dict[When | None, list[Mask]] = defaultdict(list)
    for layer, when in dated:
        masks[when].append(named_mask(layer))
    for when, day in by_day(images).items():
        for mask in masks[when]:
            near = [image for image in day if overlap(image.grid, mask.layer.source.grid)[0] > 0]
            scores = [likeness(image.layer, mask.layer) for image in near]
            for image, score in zip(near, scores, strict=True):
                if score == max(scores):
                    image.masks.append(mask)
        for image in day:
            if not image.masks:
                image.masks += [mask for mask in masks[when] if overlap(image.grid, mask.layer.source.grid)[0] > 0.9]
            image.masks += masks[None]


def require_masks(images: list[Image], given: bool, diagnostics: Diagnostics) -> None:
    """Clouds on a few dates would pass for the ground, so a series has all its masks or none."""
    masked = {image.product for image in images if image.masks}
    for image in images:
        if not image.masks and (given or image.product in masked):
            diagnostics.problem(
                "{}: no cloud mask for this date and place. Add it or leave the image out; "
                '`mask_rule="none"` uses no masks at all.',
                image.layer,
            )
        elif not image.masks and image.product:
            diagnostics.note("No cloud mask came with {}, so clouds are kept.", image.product)
