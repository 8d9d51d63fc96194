"""Folders of simulated products, built to their providers' specifications."""

from datetime import date

import numpy as np
import pytest
from imagery.rasters import PLACE, write
from rasterio.transform import Affine

DAY = date(2013, 4, 14)
RNG = np.random.default_rng(0)
RED, NIR = RNG.integers(20, 120, (12, 24)) / 1000, RNG.integers(200, 500, (12, 24)) / 1000
OTHER = np.full(RED.shape, 0.25)
NDVI = (NIR - RED) / (NIR + RED)


def coded(reflectance, scale, offset=0, dtype="int16"):
    return np.round((reflectance - offset) / scale).astype(dtype)


def flags(clear, hidden, dtype="uint8"):
    """A mask whose first six pairs of columns are clear in the ways given, and whose others are not."""
    row = np.concatenate([np.resize(clear, 6), np.resize(hidden, 6)]).repeat(2)
    return np.tile(row, (12, 1)).astype(dtype)


EXPECTED = np.where(flags([0], [1]), np.nan, NDVI)


def pixels(size):
    return Affine(size, 0, PLACE.c, 0, -size, PLACE.f)


def bands(folder, name, red, nir, others, scale, offset=0, dtype="int16", **options):
    for band, values in {red: RED, nir: NIR, **dict.fromkeys(others, OTHER)}.items():
        write(folder / name.format(band), coded(values, scale, offset, dtype), **options)


def landsat(folder, mission="LC08", red=4):
    stem = f"{mission}_L2SP_199030_20130414_20200912_02_T1"
    bands(folder, stem + "_SR_B{}.TIF", red, red + 1, [red - 1, red + 2], 2.75e-5, -0.2, "uint16", nodata=0)
    write(folder / f"{stem}_ST_B10.TIF", coded(OTHER, 1e-4))
    qa = flags([21824, 21952], [1, 21826, 54596, 22280, 23888, 30048], "uint16")
    write(folder / f"{stem}_QA_PIXEL.TIF", qa)


def landsat_by_folder(folder):
    landsat(folder := folder / "LC08_L2SP_199030_20130414_20200912_02_T1")
    for path in list(folder.iterdir()):
        path.rename(folder / path.name.removeprefix(f"{folder.name}_"))


def espa(folder, ready_made):
    stem = "LC08_L1TP_199030_20130414_20170505_01_T1"
    if ready_made:
        write(folder / f"{stem}_sr_ndvi.tif", coded(NDVI, 1e-4))
        write(folder / f"{stem}_sr_evi.tif", coded(OTHER, 1e-4))
    else:
        bands(folder, stem + "_sr_band{}.tif", 4, 5, [3], 1e-4)
    write(folder / f"{stem}_pixel_qa.tif", flags([322, 324], [1, 328, 336, 352, 480], "uint16"))


def theia(folder, sensor="SPOT4_HRVIR1", order=(OTHER, RED, NIR, OTHER), day="20130414", size=10):
    stem, site = f"{sensor}_XS_{day}_N2A", "CSudmipy-OD0000B0000"
    folder, red = folder / f"{stem}_{site}", next(n for n, band in enumerate(order) if band is RED)
    layers = {
        f"{stem}_ORTHO_SURF_CORR_PENTE_{site}.TIF": coded(np.stack(order), 1e-3),
        f"{stem}_ORTHO_SURF_CORR_ENV_{site}.TIF": coded(np.stack(order[::-1]), 1e-3),
        f"{stem}_AOT_{site}.TIF": coded(OTHER, 1e-3),
        f"MASK/{stem}_{site}_NUA.TIF": flags([0], [3, 16, 65, 0, 0, 0]),
        f"MASK/{stem}_{site}_DIV.TIF": flags([0, 2], [0, 0, 0, 1, 4, 0]),
        f"MASK/{stem}_{site}_SAT.TIF": flags([0, 1], [0, 0, 0, 0, 0, 1 << red]),
    }
    for name, values in layers.items():
        write(folder / name, values, transform=pixels(size))


def muscate(folder, sensor, red, nir, resolution, quantification):
    stem = f"{sensor}_20130414-103559-594_L2A_T31TCJ_D_V1-8"
    bands(folder / stem, stem + "_FRE_{}.tif", red, nir, ["B8A", "B11"], 1 / quantification)
    bands(folder / stem, stem + "_SRE_{}.tif", nir, red, [], 1 / quantification)
    write(folder / stem / "MASKS" / f"{stem}_CLM_{resolution}.tif", flags([0], [3, 33, 128, 0, 0, 0]))
    write(folder / stem / "MASKS" / f"{stem}_EDG_{resolution}.tif", flags([0], [0, 0, 0, 1, 1, 0]))
    write(folder / stem / "MASKS" / f"{stem}_MG2_{resolution}.tif", flags([0, 1], [0, 0, 0, 0, 0, 4]))
    tag = "REFLECTANCE_QUANTIFICATION_VALUE"
    (folder / stem / f"{stem}_MTD_ALL.xml").write_text(f"<{tag}>{quantification}</{tag}>")


SCL = flags([2, 4, 5, 6, 7], [0, 1, 3, 8, 9, 10])


def safe(folder, baseline="0500", offset=-0.1, metadata=False, day="20130414"):
    root = folder / (f"S2B_MSIL2A_{day}T105619_N{baseline}_R094_T31TCJ_20230414T082126.SAFE" if baseline else day)
    granule, stem = root / "GRANULE" / f"L2A_T31TCJ_A026649_{day}T110212", f"T31TCJ_{day}T105619"
    bands(granule / "IMG_DATA/R10m", stem + "_{}_10m.jp2", "B04", "B08", ["TCI"], 1e-4, offset, "uint16")
    for band, values in {"B04": coded(OTHER, 1e-4), "B11": coded(OTHER, 1e-4, offset), "SCL": SCL}.items():
        write(granule / f"IMG_DATA/R20m/{stem}_{band}_20m.jp2", values[::2, ::2], transform=pixels(20))
    write(granule / "QI_DATA/MSK_DETFOO_B04.jp2", flags([1], [2]))
    if metadata:
        text = f'<BOA_ADD_OFFSET band_id="3">{offset * 10_000:.0f}</BOA_ADD_OFFSET>'
        (root / "MTD_MSIL2A.xml").write_text(text)


def earth_search(folder, offset):
    folder = folder / "S2B_31TCJ_20130414_0_L2A"
    bands(folder, "{}.tif", "B04", "B08", ["B03"], 1e-4, offset, "uint16")
    write(folder / "SCL.tif", SCL)


def earth_engine(folder):
    names = [f"20130414T105619_20130414T110212_T31TCJ_{band}" for band in ("B3", "B4", "B8", "SCL")]
    write(folder / "export.tif", np.stack([*coded(np.stack([OTHER, RED, NIR]), 1e-4), SCL]), descriptions=names)


def hls(folder, kind, nir, others):
    stem = f"HLS.{kind}.T31TCJ.2013104T105619.v2.0"
    bands(folder, stem + ".{}.tif", "B04", nir, others, 1e-4, nodata=-9999)
    write(folder / f"{stem}.Fmask.tif", flags([64, 96, 128], [66, 68, 72, 80, 255]))


RELIABILITY = flags([0, 1], [2, 3, -1], "int8")


def appeears(folder, stamp):
    layers = {"NDVI": coded(NDVI, 1e-4), "EVI": coded(OTHER, 1e-4), "pixel_reliability": RELIABILITY}
    for layer, values in (layers | {"VI_Quality": flags([2112], [2113], "uint16")}).items():
        write(folder / f"MOD13Q1.061__250m_16_days_{layer}_{stamp}_aid0001.tif", values)


def modis_hdf(folder):
    hdf = pytest.importorskip("pyhdf.SD")
    file = hdf.SD(str(folder / "MOD13Q1.A2013104.h18v04.061.2021229081500.hdf"), hdf.SDC.WRITE | hdf.SDC.CREATE)
    corners = "UpperLeftPointMtrs=(0.000000,5559752.598333)\nLowerRightMtrs=(5559.752598,5556972.722034)"
    file.attr("StructMetadata.0").set(hdf.SDC.CHAR, f"{corners}\nProjection=GCTP_SNSOID")
    layers = {"NDVI": coded(NDVI, 1e-4), "EVI": coded(OTHER, 1e-4), "pixel reliability": RELIABILITY}
    for name, values in layers.items():
        layer = file.create(f"250m 16 days {name}", getattr(hdf.SDC, values.dtype.name.upper()), values.shape)
        layer[:] = values
        layer.endaccess()
    file.end()


def export(folder, image_id, dtype, **layers):
    names = [f"{image_id}_{name}" for name in layers]
    write(folder / "export.tif", np.stack(list(layers.values())).astype(dtype), descriptions=names)


def landsat_named(folder, stem, band, scale, offset):
    bands(folder, f"{stem}_{band}{{}}.TIF", 4, 5, [3, 8], scale, offset, "uint16")
    write(folder / f"{stem}_QA_PIXEL.TIF", flags([21824], [22280], "uint16"))
    write(folder / f"{stem}_QA_RADSAT.TIF", flags([0], [0], "uint16"))


def espa_with_fmask(folder):
    bands(folder, "LC81990302013104LGN01_sr_band{}.tif", 4, 5, [3], 1e-4)
    write(folder / "LC81990302013104LGN01_fmask.tif", flags([0, 1], [2, 3, 4, 255]))


def level_1c(folder):
    granule = folder / "S2B_MSIL1C_20130414T105619_N0509_R094_T31TCJ_20230414T082126.SAFE/GRANULE/L1C_T31TCJ_A026649"
    bands(granule / "IMG_DATA", "T31TCJ_20130414T105619_{}.jp2", "B04", "B08", ["B02"], 1e-4, -0.1, "uint16")
    write(granule / "QI_DATA/MSK_CLASSI_B00.jp2", np.stack([flags([0], np.roll([1, 0, 0], n)) for n in range(3)]))


def force(folder, sensor, order):
    write(folder / f"X0069_Y0043/20130414_LEVEL2_{sensor}_BOA.tif", coded(np.stack(order), 1e-4))
    write(folder / f"X0069_Y0043/20130414_LEVEL2_{sensor}_QAI.tif", flags([0, 32, 64], [1, 2, 4, 8, 16], "int16"))


def planet(folder, kind, order):
    write(folder / f"20130414_101500_12_24a5_3B_{kind}_clip.tif", coded(np.stack(order), 1e-4, dtype="uint16"))
    udm2 = [flags([1], [0]), *[flags([0], [1])] * 5, flags([90], [70]), flags([0], [0])]
    write(folder / "20130414_101500_12_24a5_3B_udm2_clip.tif", np.stack(udm2))


def browser(folder):
    for band, values in (("B04", RED), ("B08", NIR)):
        layers = np.stack([values, np.ones_like(values)]) * flags([1], [0])
        name = f"2013-04-14-00_00_2013-04-14-23_59_Sentinel-2_L2A_{band}_(Raw).tiff"
        write(folder / name, coded(layers, 1 / 65535, dtype="uint16"))


def ndvi_with(folder, name, mask, values):
    write(folder / name.format("NDVI"), coded(NDVI, 1e-4))
    write(folder / name.format(mask), values)


EARTH_ENGINE = "20130414T105619_20130414T110212_T31TCJ"
PRODUCTS = {
    "landsat ard": lambda folder: landsat_named(folder, "LC08_CU_003008_20130414_20210501_02", "SR_B", 2.75e-5, -0.2),
    "landsat level 1": lambda folder: landsat_named(
        folder, "LC08_L1TP_199030_20130414_20200912_02_T1", "B", 2e-5, -0.1
    ),
    "espa with fmask": espa_with_fmask,
    "sentinel-2 level 1": level_1c,
    "earth engine qa60": lambda folder: export(
        folder,
        EARTH_ENGINE,
        "uint16",
        B4=coded(RED, 1e-4),
        B8=coded(NIR, 1e-4),
        QA60=flags([0], [1024, 2048], "uint16"),
    ),
    "earth engine hls l30": lambda folder: export(
        folder, "T31TCJ_20130414T105619", "float32", B4=RED, B5=NIR, Fmask=flags([64], [66])
    ),
    "earth engine hls s30": lambda folder: export(
        folder, "T31TCJ_20130414T105619", "float32", B4=RED, B5=OTHER, B8A=NIR, Fmask=flags([64], [66])
    ),
    "force landsat": lambda folder: force(folder, "LND08", [OTHER, OTHER, RED, NIR, OTHER, OTHER]),
    "force sentinel-2": lambda folder: force(folder, "SEN2A", [OTHER, OTHER, RED, *[OTHER] * 4, NIR, OTHER, OTHER]),
    "planet": lambda folder: planet(folder, "AnalyticMS_SR", [OTHER, OTHER, RED, NIR]),
    "planet 8 bands": lambda folder: planet(folder, "AnalyticMS_SR_8b", [*[OTHER] * 5, RED, OTHER, NIR]),
    "copernicus browser": browser,
    "hr-vpp": lambda folder: ndvi_with(
        folder, "VI_20130414T105619_S2A_T31TCJ-010m_V101_{}.tif", "QFLAG2", flags([1], [4, 8, 64], "uint16")
    ),
    "modis vi quality": lambda folder: ndvi_with(
        folder,
        "MOD13Q1.061__250m_16_days_{}_doy2013104_aid0001.tif",
        "VI_Quality",
        flags([2112, 2113], [2114, 2115], "uint16"),
    ),
    "viirs": lambda folder: ndvi_with(
        folder,
        "VNP13A1.002__500_m_16_days_{}_doy2013104_aid0001.tif",
        "pixel_reliability",
        flags([0, 2, 3], [4, 9, -4], "int8"),
    ),
    "landsat 4": lambda folder: landsat(folder, "LT04", 3),
    "landsat 7": lambda folder: landsat(folder, "LE07", 3),
    "landsat 9": lambda folder: landsat(folder, "LC09"),
    "landsat by folder": landsat_by_folder,
    "espa ndvi": lambda folder: espa(folder, True),
    "espa bands": lambda folder: espa(folder, False),
    "take5 spot 4": theia,
    "take5 spot 5": lambda folder: theia(folder, "SPOT5_HRG2"),
    "theia landsat 8": lambda folder: theia(folder, "LANDSAT8_OLITIRS", (*[OTHER] * 3, RED, NIR, OTHER, OTHER)),
    "muscate spot": lambda folder: muscate(folder, "SPOT4-HRVIR1-XS", "XS2", "XS3", "XS", 1000),
    "muscate landsat": lambda folder: muscate(folder, "LANDSAT8-OLITIRS-XS", "B4", "B5", "XS", 1000),
    "muscate sentinel-2": lambda folder: muscate(folder, "SENTINEL2B", "B4", "B8", "R1", 10_000),
    "reprocessed sentinel-2": safe,
    "early sentinel-2": lambda folder: safe(folder, "0214", 0),
    "sentinel-2 renamed": lambda folder: safe(folder, None, metadata=True),
    "sentinel-2 bands alone": lambda folder: safe(folder, None),
    "earth search": lambda folder: earth_search(folder, 0),
    "earth search with offset": lambda folder: earth_search(folder, -0.1),
    "earth engine": earth_engine,
    "hls landsat": lambda folder: hls(folder, "L30", "B05", ["B06"]),
    "hls sentinel": lambda folder: hls(folder, "S30", "B8A", ["B05", "B08"]),
    "appeears": lambda folder: appeears(folder, "doy2013104"),
    "appeears long": lambda folder: appeears(folder, "doy2013104000000"),
    "appeears iso": lambda folder: appeears(folder, "20130414T000000"),
    "modis hdf": modis_hdf,
}
