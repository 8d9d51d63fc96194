"""What a layer of no known product holds, going by its names."""

import re
from collections import Counter, defaultdict

import numpy as np

from sits_clean.features.schema import OTHER_INDICES
from sits_clean.formats.dates import MONTHS
from sits_clean.formats.names import has_word, tokens
from sits_clean.imagery.calibration.evidence import small_windows
from sits_clean.imagery.grid import overlap
from sits_clean.imagery.images import File, Layer
from sits_clean.imagery.remote.http import concurrently

NAMED_MASKS = {
    "scl": "scl",
    "qa_pixel": "qa_pixel",
    "pixel_qa": "pixel_qa",
    "cfmask|fmask": "fmask",
    "reliability|summaryqa": "reliability",
    "qa60": "qa60",
    "vi_quality|detailedqa": "vi_quality",
    "qai": "qai",
    "qflag2": "keep 1",
    "clm|nua": "nonzero",
}
_MASK_WORDS = (
    "mask|masks|msk|cloud|clouds|cloudmask|cloudmasks|cmask|cld|shadow|shadows|qa|valid|clear|datamask"
    "|masque|masques|nuage|nuages"
)
_OTHERS = (
    "blue|green|swir|swir1|swir2|mir|rededge|tci|rgb|aot|wvp|quality|zenith|azimuth|day_of_the_year"
    "|dem|lulc|landcover|quicklook|thumbnail|bqa|elevation|slope|albedo|ppi|vv|vh"
    "|moisture|lst|temperature|precipitation|precip|rainfall"
)
# Layers that say something about NDVI, and often have it in their names.
STATISTICS = "std|stdev|stddev|sd|var|variance|count|nobs|anomaly|diff|error|unc|uncertainty|qflag|timegrid"
PROBABILITIES = "cldprb|snwprb|prob|probability"
SUMMARIES = "max|maximum|min|minimum|mean|avg|median|sum|amplitude|annual|yearly"
_COLOUR = re.compile(
    r"(?<![a-z])(?:blue|green|(?:red.?edge|swir)(?:[1-4]|16|22| [1-4])?|red|nir(?:08)?|mir)(?![a-z\d])", re.IGNORECASE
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
    # Some services add a second band of flags that says where the first has values.
    if (layer.band, layer.source.count, layer.description) == (2, 2, "") and _holds_flags(layer, strictly=True):
        return "mask"
    # NDVI often inherits the description of a band that it was computed from.
    if layer.source.count == 1 and has_word(names[1], "ndvi"):
        names[0] = ""
    for level, name in enumerate(names):
        # A folder is named for a project or a place as often as for what it holds: only a bare word counts.
        bare = name if level < 2 or re.fullmatch(r"[\W\d_]*[a-z]+[\W\d_]*", name, re.IGNORECASE) else ""
        says_ndvi = has_word(name, "ndvi")
        if has_word(bare, "|".join(NAMED_MASKS)) and not says_ndvi:
            return "mask"
        if has_word(bare, "radsat|aerosol|st_qa"):
            return "other"
        if (
            level < 2
            and not says_ndvi
            and has_word(name, "qa|qc|quality")
            and _distinct(layer, "iu").size in range(1, 200)
        ):
            return "mask"
        mask_word = has_word(name, "|".join([_MASK_WORDS, *NAMED_MASKS]))
        if mask_word and _holds_flags(layer, strictly=level > 1 or has_word(name, "ndvi|free")):
            return "mask"
        if says_ndvi and (level < 2 or bare):
            return "ndvi"
        colours = ["nir"] if has_word(bare, "near_infra_red") else [c for c in ("red", "nir") if has_word(bare, c)]
        if len(colours) == 1 and not has_word(bare, "red_edge"):
            return colours[0]
        if has_word(bare, OTHER_INDICES):
            return "index"
        number = _BAND.search(bare)
        # "B3" as the whole description of band 3 says nothing.
        counts = not level and re.fullmatch(rf"(?:b|band_?){layer.band}", bare, re.IGNORECASE)
        if has_word(bare, f"{_OTHERS}|red_edge") or (number and not counts):
            return "other"
    return "unnamed"


def roles_of(layers: list[Layer], remote: bool = False) -> dict[Layer, str]:
    """Each layer's role. Where a file's bands have names and one is NDVI, the file's name says nothing of the rest."""
    roles = dict(zip(layers, concurrently(role_of, layers, remote), strict=True))
    labelled = {layer.source for layer in layers if re.search(r"(?i)(?<![a-z])ndvi[\W\d_]*$", layer.description)}
    for layer in layers:
        own_name = any(word.isalpha() and word not in MONTHS for word in tokens(layer.description))
        if roles[layer] == "ndvi" and layer.source in labelled and own_name and not has_word(layer.description, "ndvi"):
            roles[layer] = "other"
    return roles


def _distinct(layer: Layer, kinds: str = "iuf") -> np.ndarray:
    """The different values in a small window; none if the data type is not of these kinds."""
    values = layer.source.read([layer.band], next(small_windows(layer.source).scattered()))[0]
    return np.unique(values[(values == values) & (values != layer.nodata) & (values.dtype.kind in kinds)])


def _holds_flags(layer: Layer, strictly: bool) -> bool:
    """Whether values bear out a name like ``cloud``, which ``cloud_free_ndvi`` has too."""
    distinct = _distinct(layer)
    if layer.dtype in ("uint8", "int8"):
        return not strictly or distinct.size <= 12
    # All zeros in a wider type may be the fill of an image.
    flags = np.isin(distinct, (*range(12), 255)).all()
    return bool(flags and (distinct.any() or (distinct.size and not strictly)))


def spectral_bands(roles: dict[Layer, str]) -> list[str]:
    """The names of the spectral bands and other indices that are as numerous as any, less those made for the air."""
    counts: Counter[str] = Counter()
    beside_ndvi = "ndvi" in roles.values()  # without it, another index may be the series itself
    spectral = {layer.source for layer, role in roles.items() if role in ("red", "nir", "other", "index")}
    for layer in (layer for layer, role in roles.items() if layer.source in spectral and role not in ("ndvi", "mask")):
        if roles[layer] == "index":
            counts.update([index_name(*names_of(layer))] if beside_ndvi else [])
        elif match := next(filter(None, (_COLOUR.search(n) or _BAND.search(n) for n in names_of(layer)[:3])), None):
            counts[match[0]] += 1
    # Sentinel-2 measures aerosols, water vapour and cirrus in bands 1, 9 and 10.
    unfit = "doy|b9|b10" + "|b1" * any(has_word(name, "b8a|b12") for name in counts)
    return [name for name, count in counts.items() if count == max(counts.values()) and not has_word(name, unfit)]


def select(layers: list[Layer], band: str) -> list[Layer]:
    """The layers that a user's name for a band stands for: a number, a description or a word in the path."""
    files: dict[File, list[Layer]] = defaultdict(list)
    for layer in layers:
        files[layer.source.file].append(layer)
    number = band.isascii() and band.isdigit() and len(band) < 6
    word = f"b{band}|band{band}" if number else band
    by_folder, found = [], []
    for file, members in files.items():
        if number and members[0].source.count > 1:
            found += [layer for layer in members if layer.band == int(band)]
        elif exact := [layer for layer in members if layer.description.lower() == band.lower()]:
            found += exact
        elif described := [layer for layer in members if has_word(layer.description, word)]:
            found += [layer for layer in described if not has_word(layer.description, f"{band}_edge")]
        elif number and len(members) > 1:  # the variables Band1, Band2… of a NetCDF file
            found += members[int(band) - 1 : int(band)]
        elif has_word(file.stem, word):
            found += members
        elif any(has_word(folder, word) for folder in file.folders):
            by_folder += members
    return found or by_folder
