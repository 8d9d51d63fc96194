"""The classes of a map: code, label and colour."""

import colorsys
import re
import zlib
from collections.abc import Iterator, Mapping
from itertools import chain, count
from typing import NamedTuple

from sits_clean.formats.labels import label_key

LEGEND_TAG = "SITS_CLEAN_LEGEND"  # of a GeoTIFF, which holds its legend there as JSON
MAX_CODE = 65_535


class MapClass(NamedTuple):
    """A class's value in the map, its label, and its colour as ``#rrggbb``."""

    code: int
    label: int | str
    color: str


Legend = tuple[MapClass, ...]

# Colours that readers of a map expect, by words in the label.
CUSTOMARY = {
    r"water|eau|lake|river": "#2b6fd6",
    r"forest|for[eê]t|wood(land)?": "#14602f",
    r"grass(land)?|pasture|meadow|prairies?": "#a5d96a",
    r"urban|artificial|built|b[aâ]ti": "#d42a2a",
    r"wheat|bl[eé]": "#e8d591",
    r"maize|corn|ma[iï]s": "#f2a115",
    r"sunflower|tournesol": "#fbe723",
    r"soy|soybeans?|soja": "#3fa33f",
    r"sorghum|sorgho": "#b5542b",
    r"cotton|coton": "#f08fc0",
}
PALETTE = (
    *("#8c6d31", "#7b3fa0", "#1fb5ad", "#f08fc0", "#3fa33f", "#9fd4f5"),
    *("#8a1538", "#9a9a2b", "#c3a9e8", "#34488f", "#ee6a50", "#8794a0"),
)


def _candidates(key: str) -> Iterator[str]:
    """Colours for a label, best first. They follow from the label, so other classes seldom change them."""
    customary = (color for words, color in CUSTOMARY.items() if re.search(rf"\b({words})\b", key))
    start = zlib.crc32(key.encode()) % len(PALETTE)
    # Irrational steps in hue, saturation and value never come back to the same place.
    shades = (
        colorsys.hsv_to_rgb(0.618034 * n % 1, 0.35 + 0.6 * (0.754878 * n % 1), 0.5 + 0.5 * (0.569840 * n % 1))
        for n in count(zlib.crc32(key.encode()) % 4096)
    )
    further = ("#" + bytes(int(255 * part) for part in shade).hex() for shade in shades)
    return chain(customary, PALETTE[start:], PALETTE[:start], further)


def make_legend(codes: Mapping, colors: Mapping[str, str] | None = None) -> Legend:
    """The classes in the order of ``codes``, a mapping from label to code. Colours not given are distinct."""
    given = {label_key(label): color for label, color in (colors or {}).items()}
    used, chosen = set(given.values()), []
    for key in map(label_key, codes):
        chosen.append(given.get(key) or next(color for color in _candidates(key) if color not in used))
        used.add(chosen[-1])
    return tuple(map(MapClass, codes.values(), codes, chosen))
