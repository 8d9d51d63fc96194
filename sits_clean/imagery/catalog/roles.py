"""What a layer of no known product holds, going by its names."""

import re
from collections import defaultdict

import numpy as np

from sits_clean.features.schema import OTHER_INDICES
from sits_clean.formats.names import has_word, tokens
from sits_clean.imagery.calibration.evidence import small_windows
from sits_clean.imagery.grid import overlap
from sits_clean.imagery.images import Layer, Source

NAMED_MASKS = {
    "scl": "scl",
    "qa_pixel": "qa_pixel",
    "pixel_qa": "pixel_qa",
    "cfmask": "fmask",
    "reliability|summaryqa": "reliability",
    "qa60": "qa60",
    "clm|nua": "nonzero",
}
_MASK_WORDS = (
    "mask|masks|msk|cloud|clouds|cloudmask|cloudmasks|cmask|fmask|cld|shadow|shadows|qa|valid|clear|datamask"
    "|masque|masques|nuage|nuages"
)
_OTHERS = (
    "blue|green|swir|swir1|swir2|mir|rededge|tci|rgb|aot|wvp|quality|zenith|azimuth|day_of_the_year"
    "|dem|lulc|landcover|quicklook|thumbnail"
)
_BAND = re.compile(r"(?<![a-z])(?:b|band_?)(\d\d?)a?(?![a-z0-9])|(?<![a-z])doy$", re.IGNORECASE)


def names_of(layer: Layer) -> list[str]:
    """What a layer is called, the most telling name first."""
    return [layer.description, layer.source.file.stem, *layer.source.file.folders]


def likeness(layer: Layer, other: Layer) -> tuple[float, int]:
    """How surely two layers of one date belong together: by area, and then by the words of their paths."""
    first, second = (tokens(f"{one.source.file.path} {one.description}") for one in (layer, other))
    return round(min(overlap(layer.source.grid, other.source.grid)), 1), len(first & second)


def index_name(*names: str) -> str:
    """The index that the first telling name states; NDVI if none does."""
    return next(
        (index for name in names for index in ("ndvi", *OTHER_INDICES.split("|")) if has_word(name, index)), "ndvi"
    )


def role_of(layer: Layer) -> str:
    """``ndvi``, ``red``, ``nir``, ``mask``, another ``index``, some ``other`` band, or ``unnamed``."""
    names = names_of(layer)
    # NDVI often inherits the description of a band that it was computed from.
    if layer.source.count == 1 and has_word(names[1], "ndvi"):
        names[0] = ""
    for level, name in enumerate(names):
        # A folder is named for a project or a place as often as for what it holds: only a bare word counts.
        bare = name if level < 2 or re.fullmatch(r"[\W\d_]*[a-z]+[\W\d_]*", name, re.IGNORECASE) else ""
        says_ndvi = has_word(name, "ndvi")
        if has_word(bare, "|".join(NAMED_MASKS)) and not says_ndvi:
            return "mask"
        mask_word = has_word(name, "|".join([_MASK_WORDS, *NAMED_MASKS]))
        if mask_word and _holds_flags(layer, strictly=level > 1 or has_word(name, "ndvi|free")):
            return "mask"
        if says_ndvi and (level < 2 or bare):
            return "ndvi"
        colours = [colour for colour in ("red", "nir") if has_word(bare, colour)]
        if len(colours) == 1 and not has_word(bare, "red_edge"):
            return colours[0]
        if has_word(bare, OTHER_INDICES):
            return "index"
        number = _BAND.search(bare)
        # "Band 3" as the description of band 3 says nothing.
        if has_word(bare, f"{_OTHERS}|red_edge") or (number and (level or number[1] != str(layer.band))):
            return "other"
    return "unnamed"


def _holds_flags(layer: Layer, strictly: bool) -> bool:
    """Whether values bear out a name like ``cloud``, which ``cloud_free_ndvi`` has too."""
    source = layer.source
    values = source.read([layer.band], next(small_windows(source).scattered()))[0]
    distinct = np.unique(values[(values == values) & (values != layer.nodata)])
    if layer.dtype in ("uint8", "int8"):
        return not strictly or distinct.size <= 12
    # All zeros in a wider type may be the fill of an image.
    flags = np.isin(distinct, (*range(12), 255)).all()
    return bool(flags and (distinct.any() or (distinct.size and not strictly)))


def select(layers: list[Layer], band: str) -> list[Layer]:
    """The layers that a user's name for a band stands for: a number, a description or a word in the path."""
    files: dict[Source, list[Layer]] = defaultdict(list)
    for layer in layers:
        files[layer.source].append(layer)
    number = band.isascii() and band.isdigit() and len(band) < 6
    word = f"b{band}|band{band}" if number else band
    by_folder, found = [], []
    for source, members in files.items():
        if number and source.count > 1:
            found += [layer for layer in members if layer.band == int(band)]
        elif described := [layer for layer in members if has_word(layer.description, word)]:
            found += [layer for layer in described if not has_word(layer.description, f"{band}_edge")]
        elif has_word(source.file.stem, word):
            found += members
        elif any(has_word(folder, word) for folder in source.file.folders):
            by_folder += members
    return found or by_folder
