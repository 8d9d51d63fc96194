"""The products that are read with no settings, one row each."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache

from sits_clean.formats.dates import find_stamps
from sits_clean.formats.names import has_word
from sits_clean.imagery.images import File


@dataclass(frozen=True, eq=False)
class Product:
    """How a provider names and encodes its files.

    ``pattern`` finds the acquisition ``date`` in a path or band description; its other groups tell scenes
    apart. ``bands`` and the keys of ``masks`` are words in a file name or band description, the preferred one
    first; ``word#2`` is the second band of such a file. The first mask is the cloud mask. An ``offset`` of
    None varies by scene. ``metadata`` names a file whose scale and offset go before these.
    ``fallback`` masks apply where none of ``masks`` is present. ``index`` is the data type, scale and offset of the
    provider's own NDVI.
    """

    name: str
    pattern: str
    bands: dict[str, str]
    masks: dict[str, str]
    scale: float
    offset: float | None
    fill: tuple[float, ...]
    metadata: str | None = None
    fallback: dict[str, str] = field(default_factory=dict)
    index: tuple[str, float, float] = ("int16", 1e-4, 0)
    top_of_atmosphere: bool = False


def _bands(template: str, **numbers: object) -> dict[str, str]:
    return {band: template.format(number) for band, number in numbers.items()}


COMMON_NAMES = {"swir16": "swir1", "swir22": "swir2"}  # where STAC's differ
_TM = {"blue": 1, "green": 2, "red": 3, "nir": 4, "swir1": 5, "swir2": 7}
_OLI = {"blue": 2, "green": 3, "red": 4, "nir": 5, "swir1": 6, "swir2": 7}
_MSI = {"blue": 2, "green": 3, "red": 4, "nir": 8, "swir1": 11, "swir2": 12}
_MSI |= {"rededge1": 5, "rededge2": 6, "rededge3": 7}
_SPOT = {"green": 1, "red": 2, "nir": 3, "swir1": 4}


def _landsat(name: str, satellites: str, numbers: dict[str, int]) -> list[Product]:
    """Collection 2 first: Earth Engine's short identifiers do not name their collection."""
    mission = f"L[CETO]0?[{satellites}]"
    ndvi = {"ndvi": "sr_ndvi"}
    return [
        Product(
            f"{name} Collection 2",
            rf"(?P<scene>{mission}_(?:L2S[PR]_|CU_|AK_|HI_)?\d{{6}})_(?P<date>\d{{8}})(?!_\d{{8}}_C?01)",
            _bands("sr_b{}", **numbers) | ndvi,
            {"qa_pixel": "qa_pixel"},
            2.75e-5,
            -0.2,
            (0, 65535),
        ),
        Product(
            f"{name} ESPA",
            rf"(?P<scene>{mission}(?:_L1.._)?\d{{6}})_?(?P<date>\d{{8}}(?=_\d{{8}}_01)|\d{{7}}(?=[A-Z]{{3}}))",
            _bands("sr_band{}", **numbers) | ndvi,
            {"pixel_qa": "pixel_qa", "cfmask|fmask": "fmask"},
            1e-4,
            0,
            (-9999, 20000),
        ),
    ]


def _theia(name: str, satellite: str, numbers: dict[str, int], muscate_bands: dict[str, str]) -> list[Product]:
    """Both layouts. Reflectance corrected for slope (PENTE, FRE) is preferred."""
    # This layout stacks the bands it has, so TM's band 7 is the sixth.
    places = numbers | ({"swir2": 6} if numbers is _TM else {})
    saturated = f"bits {numbers['red'] - 1},{numbers['nir'] - 1}"
    return [
        Product(
            f"Theia {name}",
            rf"(?P<scene>{satellite}_[A-Z0-9]+)_(?:XS?|J)_(?P<date>\d{{8}})_N2A",
            _bands("corr_pente#{0}|corr_env#{0}", **places),
            {"nua": "nonzero", "div": "bits 0,2", "sat": saturated},
            1e-3,
            0,
            (-10000,),
        ),
        _muscate(name, satellite, muscate_bands),
    ]


def _muscate(name: str, satellite: str, bands: dict[str, str]) -> Product:
    return Product(
        f"Theia {name} (MUSCATE)",
        rf"(?P<scene>{satellite}[-A-Z0-9]*_(?P<date>\d{{8}})-\d{{6}}-\d{{3}}_L2A_[^_/]+_[A-Z]_V[-\d]+)",
        bands,
        {"clm_r1|clm_xs|clm": "nonzero", "edg_r1|edg_xs|edg": "nonzero", "mg2_r1|mg2_xs|mg2": "bits 2"},
        1e-4,
        0,
        (-10000,),
        "{scene}_MTD_ALL.xml",
    )


def _sentinel2(pattern: str) -> Product:
    bands = {band: f"b{n}_10m|b{n}_20m|b{n}|{band}" for band, n in _MSI.items()}
    bands["nir"] += "|b8a_20m|b8a"
    bands["nir08"] = "b8a_20m|b8a|nir08"
    return Product(
        "Sentinel-2", pattern, bands, {"scl_20m|scl": "scl"}, 1e-4, None, (0, 65535), "MTD_MSIL2A.xml", {"qa60": "qa60"}
    )


def _hls(name: str, numbers: dict) -> Product:
    pattern = rf"HLS(?:-VI)?\.{name}\.(?P<scene>T\w{{5}}\.(?P<date>\d{{7}})(?:T\d{{6}})?)"
    return Product(f"HLS {name}", pattern, _bands("b{}", **numbers), {"fmask": "hls"}, 1e-4, 0, (-9999, 12000))


def _force(name: str, sensor: str, **places: int) -> Product:
    pattern = rf"(?P<date>\d{{8}})_LEVEL2_(?P<scene>{sensor})_"
    return Product(f"FORCE {name}", pattern, _bands("boa#{}", **places), {"qai": "qai"}, 1e-4, 0, (-9999,))


def _composites(name: str, products: str, reliability: str, fill: tuple[float, ...]) -> Product:
    return Product(
        f"{name} vegetation indices",
        rf"(?P<scene>{products})[^/]*?(?:\.A|doy|_)(?P<date>\d{{7,8}})(?:0{{6}})?(?!\d)",
        {"ndvi": "ndvi", "red": "red_reflectance", "nir": "nir_reflectance", "blue": "blue_reflectance"}
        | {"swir2": "mir_reflectance"},
        {"reliability|summaryqa": reliability},
        1e-4,
        0,
        fill,
        fallback={"vi_quality|detailedqa": "vi_quality"},
    )


_HLS_L30, _HLS_S30 = _hls("L30", _OLI), _hls("S30", _MSI | {"nir": "8a|b8"})
# In a product's own name, the tile follows the orbit and the date after it is that of processing.
_ESA_FILE = r"(?<!_R\d{3}_)(?P<scene>T\d\d[A-Z]{3}_(?P<date>\d{8})T\d{6})"
_PLANET = "analyticms_sr_8b#{0}|analyticms_8b_sr#{0}|analyticms_sr#{1}"
_FRE = "fre_b{0}|sre_b{0}"
SENTINEL2_LEVEL_1 = replace(
    _sentinel2(rf"MSIL1C_\d{{8}}T\d{{6}}_N(?P<baseline>\d{{4}}).*/{_ESA_FILE}"),
    name="Sentinel-2 Level 1",
    top_of_atmosphere=True,
)
SENTINEL2_LEVEL_2 = _sentinel2(r"(?P<scene>S2[A-D]_T?\d\d?[A-Z]{3}_(?P<date>\d{8})(?:_\d+|T\d{6})_L2A)")
PRODUCTS = [
    Product(
        "Landsat 8-9 Level 1",
        r"(?P<scene>L[CO]0[89]_L1.._\d{6})_(?P<date>\d{8})_\d{8}_0[12]_(?:T[12]|RT)_(?=B\d|BQA|QA_)",
        _bands("b{}", **_OLI),
        {"qa_pixel": "qa_pixel", "bqa": "bits 0,4,8,10,12"},
        2e-5,
        -0.1,
        (0, 65535),
        top_of_atmosphere=True,
    ),
    *_landsat("Landsat 4-7", "457", _TM),
    *_landsat("Landsat 8-9", "89", _OLI),
    *_theia(
        "SPOT 4-5",
        "SPOT[45]",
        _SPOT,
        _bands(f"fre_xs{{0}}|sre_xs{{0}}|{_FRE}", **_SPOT) | {"swir1": "fre_swir|sre_swir|fre_b4"},
    ),
    *_theia("Landsat 5-7", "LANDSAT[57]", _TM, _bands(_FRE, **_TM)),
    *_theia("Landsat 8", "LANDSAT[89]", _OLI, _bands(_FRE, **_OLI)),
    _muscate("Sentinel-2", "SENTINEL2", _bands(_FRE, **_MSI, nir08="8a")),
    SENTINEL2_LEVEL_1,
    # ESA's files, in or out of their folder; Earth Search folders; Earth Engine band names.
    _sentinel2(rf"(?:MSIL2A_\d{{8}}T\d{{6}}_N(?P<baseline>\d{{4}}).*/)?{_ESA_FILE}"),
    SENTINEL2_LEVEL_2,
    _sentinel2(r"(?P<scene>(?P<date>\d{8})T\d{6}_\d{8}T\d{6}_T\d\d[A-Z]{3})"),
    _sentinel2(r"(?P<scene>MSIL2A_(?P<date>\d{8})T\d{6}(?:_N(?P<baseline>\d{4}))?_R\d{3}_T\d\d[A-Z]{3})"),
    # A second band, if there is one, only marks where the first is 0.
    Product(
        "Sentinel-2 (Copernicus Browser)",
        r"(?P<date>\d{4}-\d\d-\d\d)-00.00_\d{4}-\d\d-\d\d-23.59_(?P<scene>Sentinel-2_L2A)",
        _bands("b{}#1", **_MSI),
        {},
        1 / 65535,
        0,
        (0,),
    ),
    _HLS_L30,
    _HLS_S30,
    # As AppEEARS names them.
    *(
        replace(product, pattern=rf"(?P<scene>HLS{product.name[-3:]})\.\d{{3}}_\w+?_doy(?P<date>\d{{7}})")
        for product in (_HLS_L30, _HLS_S30)
    ),
    _force(
        "Sentinel-2", "SEN2[A-D]", blue=1, green=2, red=3, rededge1=4, rededge2=5, rededge3=6, nir=8, swir1=9, swir2=10
    ),
    _force("Landsat", r"LND0\d", blue=1, green=2, red=3, nir=4, swir1=5, swir2=6),
    Product(
        "PlanetScope",
        r"(?P<scene>(?P<date>\d{8})_\d{6}(?:_\d\d?)?_[0-9a-f]{4})_3B_",
        {
            band: _PLANET.format(*at)
            for band, at in {"blue": (2, 1), "green": (4, 2), "red": (6, 3), "nir": (8, 4)}.items()
        }
        | _bands(_PLANET.rpartition("|")[0], green1=3, yellow=5, rededge1=7),
        {"udm2#1": "keep 1"},
        1e-4,
        0,
        (0,),
    ),
    _composites("MODIS", "M[OY]D13(?:Q1|A[123])", "reliability", (-3000, -1000)),
    _composites("VIIRS", "V(?:NP|J1)13A[123]", "viirs", (-15000, -13000, -1000)),
    Product(
        "Copernicus Global Land",
        r"(?P<scene>c_gls_NDVI)[-\w]*?_(?P<date>\d{8})\d{4}_",
        {"ndvi": "ndvi"},
        {},
        1,
        0,
        (251, 252, 253, 254, 255),
        index=("uint8", 0.004, -0.08),
    ),
]


@dataclass(frozen=True)
class Scene:
    """One acquisition of a product."""

    product: Product
    day: date
    name: str
    baseline: str | None

    def given_bands(self, names: Iterable[str]) -> "Scene":
        """Earth Engine names HLS images as ESA names its files, so only the bands tell the two apart."""
        text = " ".join(names)
        esa = has_word(text, "b4_10m|b8_10m|scl") or "b04" in text.lower()  # Earth Engine writes B4
        if self.product.name == "Sentinel-2" and has_word(text, "fmask") and not esa:
            return replace(self, product=_HLS_S30 if has_word(text, "b8|b8a") else _HLS_L30)
        return self


def scene_in(file: File) -> Scene | None:
    """The scene that a file belongs to, if it is of a known product."""
    return file.asset.scene if file.asset else recognise(file.path)


@lru_cache(maxsize=4096)
def recognise(text: str) -> Scene | None:
    """The scene that a path or band description belongs to, if it is named like a known product."""
    folder, _, name = text.rpartition("/")
    dated = any(stamp.full for stamp in find_stamps(name))
    # A file called just B04.tif goes by its folder's name.
    path = text if dated else f"{folder}_{name}"
    for product in PRODUCTS:
        match = re.search(f"{product.pattern}[^/]*$", path, re.IGNORECASE | re.ASCII)
        stamps = find_stamps(match["date"]) if match else []
        if match and stamps and "" in stamps[0].readings:
            return Scene(product, stamps[0].readings[""], match["scene"], match.groupdict().get("baseline"))
    return None
