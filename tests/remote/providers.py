"""Simulated scenes with known NDVI, as files and STAC items in the shape that each provider gives them."""

import json
from datetime import timedelta

import numpy as np
import rasterio
import shapely
from farmland import TRANSFORM, write_raster
from rasterio.transform import Affine
from rasterio.warp import transform_bounds

TILED = {"tiled": True, "blockxsize": 256, "blockysize": 256, "compress": "deflate"}


def reflectance(ndvi):
    """Red and near infrared, with red as dark under a canopy as it really is."""
    return 0.2 * (1 - ndvi), 0.2 * (1 + ndvi)


def _asset(root, url, name, values, transform=TRANSFORM, crs="EPSG:32631", **fields):
    options = {"driver": "JP2OpenJPEG", "reversible": "YES", "quality": 100} if name.endswith(".jp2") else TILED
    write_raster(root / name, values, transform=transform, crs=crs, **options)
    kind = "image/jp2" if name.endswith(".jp2") else "image/tiff; application=geotiff; profile=cloud-optimized"
    return {"href": f"{url}/{name}", "type": kind, "roles": ["data"], **fields}


def item(name, collection, day, path, assets, **properties):
    """An item that covers the raster at ``path``."""
    with rasterio.open(path) as raster:
        box = transform_bounds(raster.crs, "EPSG:4326", *raster.bounds)
    return {
        "type": "Feature",
        "stac_version": "1.0.0",
        "id": name,
        "collection": collection,
        "geometry": shapely.geometry.mapping(shapely.box(*box)),
        "bbox": box,
        "properties": {"datetime": f"{day:%Y-%m-%d}T10:50:31.024Z", "eo:cloud_cover": 5} | properties,
        "links": [],
        "assets": assets,
    }


def _sentinel2(root, url, names, ndvi, cloud, added, fields, **place):
    """The assets red, near infrared and SCL, under the keys and file names in ``names``."""
    bands = [np.round(band * 10_000 + added).astype("uint16") for band in reflectance(ndvi)]
    assets = {
        key: _asset(root, url, name, values, **place, **fields)
        for (key, name), values in zip(names.items(), bands, strict=False)
    }
    (key, name), coarse = list(names.items())[2], place.get("transform", TRANSFORM) * Affine.scale(2)
    scl = np.where(cloud[::2, ::2], 9, 4).astype("uint8")
    return assets | {key: _asset(root, url, name, scl, **place | {"transform": coarse})}


def _earth_search(root, url, name, collection, day, ndvi, cloud, added, properties, **place):
    names = {"red": f"{name}/B04.tif", "nir": f"{name}/B08.tif", "scl": f"{name}/SCL.tif"}
    stated = {"raster:bands": [{"nodata": 0, "data_type": "uint16", "scale": 0.0001, "offset": -0.1}]}
    assets = _sentinel2(root, url, names, ndvi, cloud, added, stated, **place)
    # None of these exists, so reading one fails.
    assets |= {
        "red-jp2": {"href": f"{url}/tiles/B04.jp2", "type": "image/jp2", "roles": ["data"]},
        "nir08": {"href": f"{url}/{name}/B8A.tif", "type": assets["red"]["type"], "roles": ["data"]},
        "visual": {"href": f"{url}/{name}/TCI.tif", "type": assets["red"]["type"], "roles": ["visual"]},
        "thumbnail": {"href": f"{url}/{name}/thumbnail.jpg", "type": "image/jpeg", "roles": ["thumbnail"]},
    }
    return item(name, collection, day, root / names["red"], assets, **{"s2:processing_baseline": "05.10"} | properties)


def earth_search(root, url, day, ndvi, cloud, flag=True, added=0, tile="31TEJ", copy=0, baseline="05.10", **place):
    """The bands state an offset, although it has been subtracted."""
    properties = {"earthsearch:boa_offset_applied": flag, "s2:processing_baseline": baseline}
    name = f"S2A_{tile}_{day:%Y%m%d}_{copy}_L2A"
    return _earth_search(root, url, name, "sentinel-2-l2a", day, ndvi, cloud, added, properties, **place)


def earth_search_c1(root, url, day, ndvi, cloud):
    name = f"S2A_T31TEJ_{day:%Y%m%d}T105031_L2A"
    return _earth_search(root, url, name, "sentinel-2-c1-l2a", day, ndvi, cloud, 1000, {})


def _safe(day, baseline, suffix):
    name = f"S2A_MSIL2A_{day:%Y%m%d}T105031_N{baseline.replace('.', '')}_R051_T31TEJ_{day:%Y%m%d}T170000"
    stem = f"{name}.SAFE/GRANULE/L2A_T31TEJ_A047109/IMG_DATA/R{{1}}m/T31TEJ_{day:%Y%m%d}T105031_{{0}}_{{1}}m.{suffix}"
    return name, [stem.format(*band) for band in (("B04", 10), ("B08", 10), ("SCL", 20), ("B04", 20))]


def planetary_computer(root, url, day, ndvi, cloud):
    """No scale and no offset are stated, and the archive mixes baselines."""
    baseline = "05.10" if day.month % 2 else "03.00"
    name, files = _safe(day, baseline, "tif")
    names = dict(zip(("B04", "B08", "SCL"), files, strict=False))
    assets = _sentinel2(root, url, names, ndvi, cloud, 1000 * (baseline > "04"), {})
    name = name.replace(f"_N{baseline.replace('.', '')}", "")
    return item(name, "sentinel-2-l2a", day, root / files[0], assets, **{"s2:processing_baseline": baseline})


def copernicus(root, url, day, ndvi, cloud):
    """STAC 1.1, JPEG 2000, and each band at several resolutions."""
    name, files = _safe(day, "05.10", "jp2")
    names = dict(zip(("B04_10m", "B08_10m", "SCL_20m"), files, strict=False))
    assets = _sentinel2(root, url, names, ndvi, cloud, 1000, {"nodata": 0, "raster:scale": 1e-4, "raster:offset": -0.1})
    assets["B04_20m"] = {"href": f"{url}/{files[3]}", "type": "image/jp2", "roles": ["data"]}
    found = item(name, "sentinel-2-l2a", day, root / files[0], assets, **{"processing:version": "05.10"})
    return found | {"stac_version": "1.1.0"}


def landsat(root, url, day, ndvi, cloud):
    name = f"LC09_L2SP_198030_{day:%Y%m%d}_{day + timedelta(9):%Y%m%d}_02_T1"
    red, nir = (np.round((band + 0.2) / 2.75e-5).astype("uint16") for band in reflectance(ndvi))
    stated = {"raster:bands": [{"nodata": 0, "scale": 2.75e-5, "offset": -0.2}]}
    assets = {
        "red": _asset(root, url, f"{name}/{name}_SR_B4.TIF", red, **stated),
        "nir08": _asset(root, url, f"{name}/{name}_SR_B5.TIF", nir, **stated),
        "qa_pixel": _asset(root, url, f"{name}/{name}_QA_PIXEL.TIF", np.where(cloud, 22280, 21824).astype("uint16")),
    }
    return item(f"LC09_L2SP_198030_{day:%Y%m%d}_02_T1", "landsat-c2-l2", day, root / name / f"{name}_SR_B4.TIF", assets)


def hls(root, url, day, ndvi, cloud):
    """Landsat and Sentinel-2 in turn; B05 is near infrared in the first alone. Nothing is stated."""
    sensor, infrared = ("L30", "B05") if day.month % 2 else ("S30", "B8A")
    name = f"HLS.{sensor}.T31TEJ.{day:%Y%j}T105031.v2.0"
    red, nir = (np.round(band * 10_000).astype("int16") for band in reflectance(ndvi))
    layers = {"B04": red, "B05": red, infrared: nir, "Fmask": np.where(cloud, 66, 64).astype("uint8")}
    assets = {key: _asset(root, url, f"{name}/{name}.{key}.tif", values) for key, values in layers.items()}
    assets = {key: {"href": asset["href"], "roles": ["data"]} for key, asset in assets.items()}
    return item(name, f"HLS{sensor}_2.0", day, root / name / f"{name}.B04.tif", assets)


def own_ndvi(root, url, day, ndvi, cloud):
    """No known product: only the item knows the date, the scale and the nodata value."""
    name = f"scene-{day.toordinal() % 997}"
    values = np.where(cloud, 7, np.round((ndvi + 1) * 10_000)).astype("uint16")
    stated = {"raster:bands": [{"nodata": 7, "scale": 1e-4, "offset": -1}]}
    assets = {"ndvi": _asset(root, url, f"{name}/a.tif", values, **stated)}
    return item(name, "own", day, root / name / "a.tif", assets)


def own_stack(root, url, day, ndvi, cloud):
    """No known product: one file of bands that the item names, and a mask."""
    name = f"scene-{day.toordinal() % 997}"
    values = np.round((np.stack(reflectance(ndvi)[::-1]) + 0.05) * 20_000).astype("uint16")
    bands = [{"eo:common_name": band, "raster:scale": 5e-5, "raster:offset": -0.05} for band in ("nir", "red")]
    assets = {
        "data": _asset(root, url, f"{name}/a.tif", values, bands=bands),
        "cloud": _asset(root, url, f"{name}/b.tif", cloud.astype("uint8")),
    }
    return item(name, "own", day, root / name / "a.tif", assets) | {"stac_version": "1.1.0"}


def save(path, document):
    """A document, or a list of items as an item collection."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        json.dumps({"type": "FeatureCollection", "features": document} if isinstance(document, list) else document)
    )
    return path
