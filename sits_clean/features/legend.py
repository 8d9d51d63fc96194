"""The classes of a map: code, label and colour."""

import colorsys
import re
import zlib
from collections.abc import Iterator, Mapping
from itertools import count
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


# The colours that readers of a map expect, by words in the label. The first row that matches counts.
CUSTOMARY = {
    r"wetlands?|marsh|swamp|bog|zones? humides?|rice|paddy|riz|arroz": "#62b8b0",
    r"water(s|body|bodies)?|eaux?|lakes?|rivers?|sea|ponds?|wasser|agua|água": "#2b6fd6",
    r"snow|ice|glaciers?|neige": "#eaf3f8",
    r"orchards?|vergers?|fruits?|olives?|almonds?|plantations?": "#7d8f2e",
    r"vine(yard)?s?|vignes?|grapes?": "#7a3b69",
    r"forests?|for[eê]ts?|wood(s|land)?|trees?|conifer(s|ous)?|broadlea(f|ved)|wald|bosque|floresta": "#14602f",
    r"shrubs?(land)?|scrub|heath(land)?|landes?|savann?a|cerrado": "#9c9a4b",
    r"grass(land)?|pastures?|meadows?|prairies?|alfalfa|luzerne|gr[uü]nland|wiese|pastagem": "#a5d96a",
    r"roads?|routes?": "#55565a",
    r"urban|artificial|built|buildings?|settlements?|developed|b[aâ]ti": "#c4281b",
    r"bare|barren|sand|rocks?|desert|soil": "#cdb79a",
    r"wheat|bl[eé]|weizen|trigo": "#e8d591",
    r"barley|orge|gerste|cebada": "#c7a55b",
    r"maize|corn|ma[iïí][sz]|milho": "#f2a115",
    r"sunflowers?|tournesol|girasol": "#fbe723",
    r"rape(seed)?|canola|colza|raps": "#cfdc28",
    r"soy|soy(a|beans?)|soja": "#3fa33f",
    r"sorghum|sorgho": "#b5542b",
    r"cotton|coton|algod[aãoó]+n?": "#e9b3c4",
    r"fallow|jach[eè]res?|brache": "#a98f6d",
    r"crops?|cropland|cultivated|arable|agricultur(e|al)": "#e3b95a",
}
# For other classes. None is the blue of water, or the magenta and cyan that mark doubtful parcels.
PALETTE = ("#8c6d31", "#7b5aa6", "#2f8f83", "#d9a0a0", "#6a9f58", "#8a1538", "#b8b23a", "#c3a9e8", "#ee8a60", "#8794a0")


def _hex(rgb: tuple[float, ...]) -> str:
    return "#" + bytes(int(255 * min(max(part, 0), 1)) for part in rgb).hex()


def _candidates(key: str) -> Iterator[str]:
    """Colours for a label, best first. They follow from the label, so other classes seldom change them."""
    words = re.sub(r"[\W_\d]+", " ", key)
    if usual := next((color for names, color in CUSTOMARY.items() if re.search(rf"\b({names})\b", words)), None):
        yield usual
        # A second kind of forest is another green.
        hue, light, saturation = colorsys.rgb_to_hls(*(part / 255 for part in bytes.fromhex(usual[1:])))
        for step in (0.2, 0.4, 0.6, 0.3, 0.5):
            yield _hex(colorsys.hls_to_rgb(hue - step / 15, 0.15 + (light - 0.15 + step) % 0.7, saturation))
    start = zlib.crc32(key.encode())
    yield from PALETTE[start % len(PALETTE) :] + PALETTE[: start % len(PALETTE)]
    # Irrational steps in hue, saturation and value never come back to the same place.
    for n in count(start % 4096):
        hue = 0.618034 * n % 1
        if not (0.47 < hue < 0.56 or 0.78 < hue < 0.92):  # cyan and magenta mark the doubtful parcels
            yield _hex(colorsys.hsv_to_rgb(hue, 0.3 + 0.4 * (0.754878 * n % 1), 0.5 + 0.4 * (0.569840 * n % 1)))


def make_legend(codes: Mapping, colors: Mapping[str, str] | None = None) -> Legend:
    """The classes in the order of ``codes``, a mapping from label to code. Colours not given are distinct."""
    given = {label_key(label): color for label, color in (colors or {}).items()}
    used, chosen = set(given.values()), []
    for key in map(label_key, codes):
        chosen.append(given.get(key) or next(color for color in _candidates(key) if color not in used))
        used.add(chosen[-1])
    return tuple(map(MapClass, codes.values(), codes, chosen))
