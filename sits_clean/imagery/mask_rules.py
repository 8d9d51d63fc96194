"""Which values of a mask hide a pixel."""

import re
from dataclasses import dataclass

import numpy as np

from sits_clean.errors import InputError

NAMED_RULES = {
    "nonzero": "keep 0",
    "zero": "drop 0",
    # No data, defective, shadow, cloud, cirrus, snow.
    "scl": "keep 2,4-7",
    # Fill, dilated cloud, cirrus, cloud, shadow, snow. The "clear" bit is set under shadows too.
    "qa_pixel": "bits 0-5",
    # Collection 1: fill, shadow, snow, cloud.
    "pixel_qa": "bits 0,3-5",
    # Cloud, near cloud, shadow, snow; the fill value, 255, has them all.
    "hls": "bits 1-4",
    # The stand-alone Fmask program: clear land and water.
    "fmask": "keep 0,1",
    # MODIS: good and marginal.
    "reliability": "keep 0,1",
    # VIIRS: excellent to marginal.
    "viirs": "keep 0-3",
    # MODIS and VIIRS: cloudy or not produced; snow.
    "vi_quality": "bits 1,14",
    # FORCE: no data, cloud, shadow, snow.
    "qai": "bits 0-4",
    # Opaque cloud and cirrus.
    "qa60": "bits 10,11",
}
_NUMBER = r"-?[0-9]{1,10}(?:\.[0-9]{1,10})?"


@dataclass(frozen=True)
class MaskRule:
    """Hide the values in ``ranges``, or all others if ``keep``, or those with one of ``bits`` set."""

    name: str
    ranges: tuple[tuple[float, float], ...] = ()
    keep: bool = False
    bits: int = 0

    def hides(self, values: np.ndarray) -> np.ndarray:
        """Whether each value hides its pixel."""
        if self.bits:
            if values.dtype.kind == "f":
                values = np.where(np.abs(values) < 2**31, values, -1).astype(np.int32)
            unsigned = values.view(f"u{values.itemsize}")
            return unsigned & (self.bits & np.iinfo(unsigned.dtype).max) != 0
        found = np.zeros(values.shape, np.bool_)
        for low, high in self.ranges:
            found |= values == low if low == high else (values >= low) & (values <= high)
        return ~found if self.keep else found


def parse_rule(text: str) -> MaskRule:
    """A rule from its name, or from ``drop``, ``keep`` or ``bits`` and a list such as ``3,8-10``."""
    name = " ".join(text.lower().split())
    match = re.fullmatch(r"(drop|keep|bits?)[ :=]*(.{1,200})", NAMED_RULES.get(name, name))
    items = re.split("[,; ]+", re.sub(r"(?<=\d) ?- ?(?=\d)", "-", match[2]).strip(",; ")) if match else []
    spans = [re.fullmatch(f"({_NUMBER})(?:-({_NUMBER}))?", item) for item in items]
    # Whole numbers stay integers, so that NumPy compares a byte mask as bytes.
    ends = [[float(n) if "." in n else int(n) for n in (span[1], span[2] or span[1])] for span in spans if span]
    if match and len(ends) == len(items) and all(low <= high for low, high in ends):
        if not match[1].startswith("bit"):
            return MaskRule(name, tuple((low, high) for low, high in ends), keep=match[1] == "keep")
        if all(end in range(32) for span in ends for end in span):
            bits = {bit for low, high in ends for bit in range(int(low), int(high) + 1)}
            return MaskRule(name, bits=sum(1 << bit for bit in bits))
    raise InputError(
        f"The mask rule {text[:60]!r} is not understood. Write 'drop 3,8-10', 'keep 4,5' or 'bits 1,3', "
        f"or one of: {', '.join(NAMED_RULES)}, none."
    )
