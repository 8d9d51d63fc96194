"""Products built to their providers' specifications, and the real ones where they are at hand."""

import shutil
from datetime import date

import numpy as np
import pytest
import rasterio
from imagery.rasters import PLACE, assert_cube, days_of, write
from rasterio.transform import Affine

from sits_clean.errors import InputError
from sits_clean.imagery.grid import grid_of
from sits_clean.imagery.inventory import inspect_rasters
from sits_clean.imagery.opening import open_cube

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


@pytest.mark.parametrize("product", PRODUCTS)
def test_a_folder_as_downloaded_gives_masked_ndvi(tmp_path, product):
    PRODUCTS[product](tmp_path)
    assert_cube(open_cube(tmp_path), [EXPECTED], [DAY], atol=2e-4)


@pytest.mark.parametrize(("product", "kind"), [("landsat 9", "tar"), ("sentinel-2 renamed", "zip")])
def test_products_in_their_archives_even_beside_the_unpacked_copy(tmp_path, product, kind):
    PRODUCTS[product](tmp_path / "unpacked")
    archive = shutil.make_archive(str(tmp_path / "product"), kind, tmp_path / "unpacked")
    assert_cube(open_cube(archive), [EXPECTED], [DAY], atol=2e-4)
    assert_cube(open_cube(tmp_path), [EXPECTED], [DAY], atol=2e-4)
    assert inspect_rasters(archive).table["scale_from"].tolist() in (["product"], ["metadata"])


def test_a_products_mask_may_also_be_named_as_a_mask(tmp_path):
    PRODUCTS["planet"](tmp_path)
    cube = open_cube(tmp_path, masks=tmp_path / "*udm2*")
    assert_cube(cube, [EXPECTED], [DAY], atol=2e-4)
    assert not any("Skipped" in note for note in cube.attrs["notes"])


def test_global_land_flags_and_uncertainty_are_not_ndvi(tmp_path):
    name = "c_gls_NDVI300-{}_201304140000_GLOBE_OLCI_V2.0.1.tiff"
    write(tmp_path / name.format("NDVI"), coded(NDVI, 0.004, -0.08, "uint8") * flags([1], [0]) + flags([0], [252, 254]))
    for other in ("NDVI_unc", "QFLAG", "NOBS"):
        write(tmp_path / name.format(other), flags([3], [40]))
    assert_cube(open_cube(tmp_path), [EXPECTED], [DAY], atol=0.0021)


def test_the_two_levels_are_not_mixed(tmp_path):
    level_1c(tmp_path)
    safe(tmp_path)
    with pytest.raises(InputError, match="top of the atmosphere"):
        open_cube(tmp_path)


def test_all_bands_of_a_product(tmp_path):
    safe(tmp_path)
    assert any("red, nir, swir1 lie unused" in note for note in open_cube(tmp_path).attrs["notes"])
    cube = open_cube(tmp_path, extra_bands="all")
    assert cube["band"].to_numpy().tolist() == ["ndvi", "red", "nir", "swir1"]
    expected = [[np.where(np.isnan(EXPECTED), np.nan, band)] for band in (NDVI, RED, NIR, OTHER)]
    assert_cube(cube, expected, [DAY], atol=1e-6)


def test_real_flanders_as_netcdf_and_as_geotiff(shared):
    folder = shared / "scenes/flanders-2019"
    original = open_cube(folder / "original", extra_bands="all")
    converted = open_cube([folder / "ndvi", folder / "scl", folder / "bands"], extra_bands="all")
    assert (original.sizes["band"], grid_of(original), days_of(original)) == (
        11,
        grid_of(converted),
        days_of(converted),
    )
    np.testing.assert_allclose(original.sel(band="ndvi"), converted.sel(band="ndvi"), atol=1e-4)
    np.testing.assert_allclose(original.sel(band="b11") * 10_000, converted.sel(band="b11"), atol=0.01)


def test_baselines_mix_and_extra_bands_take_their_offsets(tmp_path):
    safe(tmp_path, "0301", 0, day="20220110")
    safe(tmp_path, "0400", -0.1, day="20220209")
    cube = open_cube(tmp_path, extra_bands=["swir1", "B08"])
    expected = [[np.where(np.isnan(EXPECTED), np.nan, band)] * 2 for band in (NDVI, OTHER, NIR)]
    assert_cube(cube, expected, [date(2022, 1, 10), date(2022, 2, 9)], atol=1e-6)


def test_an_offset_that_was_already_removed_is_not_removed_again(tmp_path):
    safe(tmp_path, "0500", 0)
    with pytest.raises(InputError, match=r"applied already\. Give `offset=0`"):
        open_cube(tmp_path)
    assert_cube(open_cube(tmp_path, offset=0), [EXPECTED], [DAY], atol=1e-6)


def test_an_offset_that_cannot_be_known_is_asked_for(tmp_path):
    for band, values in (("B04", 3000 + coded(RED, 1e-4)), ("B08", 3500 + coded(RED, 1e-4))):
        write(tmp_path / f"T31TCJ_20200414T105619_{band}_10m.tif", values)
    inventory = inspect_rasters(tmp_path)
    assert "offset cannot be known" in inventory.problems[0]
    assert np.isnan(inventory.table["offset"][0])


@pytest.mark.parametrize(("lost", "message"), [("SR_B5", "near-infrared"), ("SR_B4", "red band"), ("QA_PIXEL", "mask")])
def test_an_incomplete_scene_is_named(tmp_path, lost, message):
    landsat(tmp_path, "LC08")
    landsat(tmp_path, "LC09")
    next(tmp_path.glob(f"LC09*{lost}.TIF")).unlink()
    with pytest.raises(InputError, match=f"LC09.*{message}"):
        open_cube(tmp_path)


def test_spot_4_and_landsat_8_make_one_series_on_the_spot_grid(tmp_path):
    for day in ("20130216", "20130318", "20130606"):
        theia(tmp_path / "spot4", day=day, size=20)
    for day in ("20130414", "20130719", "20130804"):
        theia(tmp_path / "landsat8", "LANDSAT8_OLITIRS", (*[OTHER] * 3, RED, NIR, OTHER, OTHER), day, size=30)
    cube = open_cube([tmp_path / "spot4", tmp_path / "landsat8"])
    coarse = EXPECTED[np.ix_((np.arange(12) * 20 + 10) // 30, (np.arange(24) * 20 + 10) // 30)]
    assert grid_of(cube).transform == pixels(20)
    assert [day.month for day in days_of(cube)] == [2, 3, 4, 6, 7, 8]
    assert_cube(cube, [EXPECTED, EXPECTED, coarse, EXPECTED, coarse, coarse], days_of(cube), atol=1e-6)


def read(path):
    with rasterio.open(path) as file:
        return file.read().astype(float)


@pytest.mark.parametrize("scene", ["008059", "098084", "090084_1998", "090084_2021"])
def test_real_landsat(shared, scene):
    files = list(shared.glob(f"products/landsat-c2/*/*{scene}*.TIF"))
    layers = {path.stem.rpartition("_")[2]: read(path) for path in files}
    red, nir = (layers[band] for band in (("B4", "B5") if "LC08" in files[0].name else ("B3", "B4")))
    bad = (layers["PIXEL"].astype(int) & 63 > 0) | (red == 0) | (nir == 0)
    red, nir = red * 2.75e-5 - 0.2, nir * 2.75e-5 - 0.2
    expected = np.where(bad | (red < 0) | (nir <= 0), np.nan, (nir - red) / (nir + red))
    np.testing.assert_allclose(open_cube(files).to_numpy(), expected, atol=1e-6)


def test_real_theia(shared):
    stacks = np.stack([read(path) for path in sorted(shared.glob("products/theia-landsat8/*/*/*.TIF"))])
    expected = (stacks[:, 4] - stacks[:, 3]) / (stacks[:, 4] + stacks[:, 3])
    assert_cube(open_cube(shared / "products/theia-landsat8"), expected, [date(2016, 3, 30), date(2016, 4, 15)], 1e-6)


def test_real_ndvi_with_coarser_scl(shared):
    folder = shared / "products/s2-ndvi-scl"
    paths = sorted(folder.glob("NDVI/*.tif"), key=lambda path: path.name[6:])
    ndvi = np.concatenate([read(path) for path in paths])
    scl = np.concatenate([read(str(path).replace("NDVI", "SCL")) for path in paths])
    # The 20 m SCL starts one 10 m row further north.
    scl = scl.repeat(2, axis=1).repeat(2, axis=2)[:, 1:8, :25]
    expected = np.where(np.isin(scl, [0, 1, 3, 8, 9, 10, 11]) | (ndvi == -32768), np.nan, ndvi / 10_000)
    seen = ~np.isnan(expected).all(axis=(1, 2))
    assert_cube(open_cube(folder), expected[seen], [date.fromisoformat(p.name[6:14]) for p in np.array(paths)[seen]])
    assert open_cube(folder / "NDVI").sizes["time"] == 60


def test_real_slovenia(shared):
    folder, clear = shared / "scenes/slovenia-s2", {}
    for path in sorted(folder.glob("ndvi/*.tif")):
        cloud = read(folder / "cloud" / path.name.replace("NDVI", "CLM"))[0]
        if not cloud.all():
            clear[date.fromisoformat(path.name[5:13])] = np.where(cloud, np.nan, read(path)[0])
    assert_cube(open_cube(folder / "ndvi", masks=folder / "cloud"), list(clear.values()), list(clear))


def test_real_stacks_and_composites(shared):
    fergana = read(path := shared / "scenes/fergana-30m/ndvi.tif")
    assert_cube(open_cube(path), np.where(fergana == -10_000, np.nan, fergana / 10_000), days=None)

    folder = shared / "scenes/matogrosso-modis"
    days = [date.fromisoformat(line) for line in (folder / "timeline").read_text().split()]
    assert_cube(open_cube(folder, dates=folder / "timeline"), read(folder / "ndvi.tif"), days)
    red, nir = read(folder / "red.tif"), read(folder / "nir.tif")
    assert_cube(
        open_cube(folder, dates=folder / "timeline", red="red", nir="nir"),
        (nir - red) / (nir + red),
        days,
        1e-6,
    )

    paths = sorted(shared.glob("scenes/bahia-cbers/ndvi/*.tif"))[:4]
    days = [date.fromisoformat(path.name.split("_")[5]) for path in paths]
    assert_cube(open_cube(paths), np.concatenate([read(path) for path in paths]) / 10_000, days)
