"""Pairing masks with images, and deciding what their values mean."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from sits_clean.formats.names import has_word, tokens
from sits_clean.imagery.findings import Findings
from sits_clean.imagery.images import Image, Mask, When
from sits_clean.imagery.probe import Sample, clear_pixels
from sits_clean.imagery.products import recognise
from sits_clean.imagery.rules import MaskRule, parse_rule
from sits_clean.imagery.sources import Layer
from sits_clean.imagery.warp import overlap

NAMED_LAYERS = {
    "scl": "scl",
    "qa_pixel": "qa_pixel",
    "pixel_qa": "pixel_qa",
    "cfmask": "fmask",
    "reliability|summaryqa": "reliability",
    "qa60": "qa60",
    "clm|nua": "nonzero",
}
_REMEDY = "Give `mask_rule`, such as nonzero, zero, scl, 'drop 3,8-10', 'keep 4,5' or 'bits 1,3'."


def names_of(layer: Layer) -> list[str]:
    """What a layer is called, the most telling name first."""
    return [layer.description, layer.source.file.stem, *layer.source.file.folders]


def named_mask(layer: Layer) -> Mask:
    """A mask with the rule that its name implies, if any."""
    scene = recognise(layer.source.file.path)
    known = (scene.product.masks if scene else {}) | NAMED_LAYERS
    rules = (rule for name in names_of(layer)[:3] for words, rule in known.items() if has_word(name, words))
    rule = next(rules, None)
    return Mask(layer, parse_rule(rule) if rule else None)


def likeness(layer: Layer, other: Layer) -> tuple[float, int]:
    """How surely two layers of one date belong together: by area, and then by the words of their paths."""
    first, second = (tokens(f"{one.source.file.path} {one.description}") for one in (layer, other))
    return round(min(overlap(layer.source.grid, other.source.grid)), 1), len(first & second)


def attach_masks(images: Sequence[Image], masks: Sequence[tuple[When | None, Mask]]) -> None:
    """Give each mask to the images of its date that it matches best; one without a date goes to all.

    Two acquisitions or overlapping tiles of one day so keep their own masks. An image left without takes
    those that cover it, as a mosaic does.
    """
    by_date: dict[When | None, list[Mask]] = defaultdict(list)
    for when, mask in masks:
        by_date[when].append(mask)
    days: dict[When, list[Image]] = defaultdict(list)
    for image in images:
        days[image.when].append(image)
    for when, day in days.items():
        for mask in by_date[when]:
            near = [image for image in day if overlap(image.grid, mask.layer.source.grid)[0] > 0]
            scores = [likeness(image.layer, mask.layer) for image in near]
            for image, score in zip(near, scores, strict=True):
                if score == max(scores):
                    image.masks.append(mask)
        for image in day:
            if not image.masks:
                image.masks += [m for m in by_date[when] if overlap(image.grid, m.layer.source.grid)[0] > 0.9]
            image.masks += by_date[None]


def settle_rules(samples: dict[Image, Sample], findings: Findings) -> None:
    """Choose the rule of masks that neither a product nor the user explains, from their values."""
    kinds: dict[tuple[MaskRule | None, bool], list[tuple[Mask, np.ndarray]]] = defaultdict(list)
    for image, sample in samples.items():
        for mask in image.masks:
            if not mask.certain:
                kinds[mask.rule, _marks_clear(mask.layer)].append((mask, sample[mask.layer]))
    for (named, marks_clear), found in kinds.items():
        values = np.unique(np.concatenate([np.unique(stored) for _, stored in found]))
        rule = _rule_for(values[np.isfinite(values)], named, marks_clear, found[0][0].layer.nodata)
        if rule is None:
            shown = ", ".join(f"{value:g}" for value in values[:12]) + "…" * (values.size > 12)
            findings.problem(f"{{}}: the masks hold {shown}; which of these are cloud? {_REMEDY}", found[0][0].layer)
        for mask, _ in found:
            mask.rule = rule


def _marks_clear(layer: Layer) -> bool:
    """Whether a mask is named for what it keeps."""
    own = f"{layer.description} {layer.source.file.stem}"
    words = "valid|clear|good|usable|datamask"
    by_name = has_word(own, "cloud_free") or (has_word(own, words) and not has_word(own, "cloud|clouds"))
    return by_name or layer.source.file.folders[0].lower() in words.split("|")


def _rule_for(values: np.ndarray, named: MaskRule | None, marks_clear: bool, nodata: float | None) -> MaskRule | None:
    flags = set(values.tolist()) - {0, 255, nodata}
    # A mask made from a classified layer often keeps its name.
    if named and not (flags == {1} and named.name in ("scl", "qa60", "qa_pixel", "pixel_qa")):
        return named
    if marks_clear:
        return parse_rule("keep 1" if flags else "zero") if flags <= {1} else None
    if flags == {1} and 0 not in values:  # clouds drawn on an empty background
        return parse_rule("drop 1")
    return parse_rule("nonzero") if len(flags) <= 1 or (flags <= {1, 2, 3} and 0 in values) else None


def check_polarity(samples: dict[Image, Sample], findings: Findings) -> None:
    """Refuse unexplained masks that hide the vegetation and leave the clouds: 1 must have meant clear."""
    inverted = []
    for image, sample in samples.items():
        band, guessed = image.bands[0], [mask for mask in image.masks if not mask.certain]
        if guessed and len(image.bands) == 1:
            stored = sample[band.layer]
            ndvi = np.where(np.isin(stored, band.missing), np.nan, stored) * band.scale + band.offset
            clear, real = clear_pixels(image, sample), np.abs(ndvi) < 0.9999
            kept, hidden = ndvi[real & clear], ndvi[real & ~clear]
            if min(kept.size, hidden.size) >= 30:
                wrong = np.median(kept) < min(0.25, np.median(hidden) - 0.1)
                inverted.append(guessed[0].layer if wrong else None)
    culprits = [layer for layer in inverted if layer]
    if len(culprits) >= max(2, 0.6 * len(inverted)):
        findings.problem(
            "{}: the pixels left clear look like cloud and the hidden ones do not. "
            'If 0 means cloud, give `mask_rule="zero"`; if it means clear, `mask_rule="nonzero"`.',
            *culprits,
        )
