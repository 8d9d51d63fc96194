"""Deciding what the values of a mask mean, where neither a product nor the user says."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from sits_clean.formats.names import has_word
from sits_clean.imagery.calibration.evidence import Evidence
from sits_clean.imagery.diagnostics import Diagnostics
from sits_clean.imagery.images import Layer, Mask
from sits_clean.imagery.mask_rules import MaskRule, parse_rule
from sits_clean.imagery.reading.reader import hidden_pixels, read_day

_REMEDY = "Give `mask_rule`, such as nonzero, zero, scl, 'drop 3,8-10', 'keep 4,5', 'bits 1,3' or none."


def settle_rules(evidence: Evidence, diagnostics: Diagnostics) -> None:
    """Give one rule to all masks of a kind, from their name and values."""
    kinds: dict[tuple[MaskRule | None, bool], list[tuple[Mask, np.ndarray]]] = defaultdict(list)
    for image, stored in evidence.items():
        for mask in image.masks:
            if not mask.certain:
                values, outside = stored.stored(mask.layer)
                kinds[mask.rule, _marks_clear(mask.layer)].append((mask, np.unique(values[~outside])))
    for (named, marks_clear), found in kinds.items():
        values, first = np.unique(np.concatenate([distinct for _, distinct in found])), found[0][0].layer
        if rule := _rule_for(values[np.isfinite(values)], named, marks_clear, first.nodata):
            diagnostics.note(f"Masks read with the rule '{rule.name}'; `mask_rule` changes it.")
        else:
            shown = ", ".join(f"{value:g}" for value in values[:12]) + "…" * (values.size > 12)
            diagnostics.problem(f"{{}}: the masks hold {shown}; which of these are cloud? {_REMEDY}", first)
        for mask, _ in found:
            mask.rule = rule


def _marks_clear(layer: Layer) -> bool:
    """Whether a mask is named for what it keeps."""
    own = f"{layer.description} {layer.source.file.stem}"
    words = "valid|clear|good|usable|datamask"
    by_name = has_word(own, "cloud_free") or (has_word(own, words) and not has_word(own, "cloud|clouds"))
    return by_name or "".join(layer.source.file.folders[:1]).lower() in words.split("|")


def _rule_for(values: np.ndarray, named: MaskRule | None, marks_clear: bool, nodata: float | None) -> MaskRule | None:
    flags = set(values.tolist()) - {0, 255, nodata}
    if named and (values != values.round()).any():  # flags that were scaled along with the bands
        return None
    # Several layouts share each of these names, and their ranges tell them apart.
    if named and named.name == "fmask" and max(flags, default=0) == 5:
        return parse_rule("keep 1,5")  # python-fmask and Digital Earth Australia: land and water
    if named and named.name == "fmask" and max(flags, default=0) > 4:
        return parse_rule("hls")
    if named and named.name == "reliability" and max(flags, default=0) > 3:
        return parse_rule("viirs")
    # A mask made from a classified layer often keeps its name.
    if named and not (flags == {1} and named.name in ("scl", "qa60", "qa_pixel", "pixel_qa", "fmask")):
        return named
    if marks_clear:
        return parse_rule("keep 1" if flags else "zero") if flags <= {1} else None
    if flags == {1} and 0 not in values:  # clouds drawn on an empty background
        return parse_rule("drop 1")
    return parse_rule("nonzero") if not flags or (0 in values and (len(flags) == 1 or flags <= {1, 2, 3})) else None


def check_polarity(evidence: Evidence, diagnostics: Diagnostics) -> None:
    """Refuse unexplained masks that hide the vegetation and leave the clouds: 1 must have meant clear."""
    inverted = []
    for image, stored in evidence.items():
        if guessed := [mask for mask in image.masks if not mask.certain]:
            ndvi, hides = read_day([replace(image, masks=[], extras=[])], stored)[0], hidden_pixels(image, stored)
            kept, hidden = (ndvi[np.isfinite(ndvi) & part] for part in (~hides, hides))
            if min(kept.size, hidden.size) >= 30:
                wrong = np.median(kept) < min(0.25, np.median(hidden) - 0.1)
                inverted.append(guessed[0].layer if wrong else None)
    culprits = [layer for layer in inverted if layer]
    if len(culprits) >= max(2, 0.6 * len(inverted)):
        diagnostics.problem(
            "{}: the pixels left clear look like cloud and the hidden ones do not. "
            'If 0 means cloud, give `mask_rule="zero"`; if it means clear, `mask_rule="nonzero"`.',
            *culprits,
        )
