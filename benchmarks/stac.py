"""Time imagery from a STAC API beside odc-stac, with 50 ms added to each request.

    python benchmarks/stac.py [--size PIXELS] [--dates N] [--repeats N] [--work FOLDER]

A simulated scene is served on the loopback address as Sentinel-2 in the manner of Earth Search, and listed by
`rustac serve`. Each command is a fresh process with an empty cache, timed from start to exit; its best time counts.
Exits with 1 if a target is missed, or if the two cubes differ. Needs the extras `test` and `bench`.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
DELAY, THREADS = 0.05, 32
METRES = 20  # the pixel size of a simulated scene
COLLECTION, START, END = "sentinel-2-l2a", "2000-01-01", "2030-12-31"
# The area does not begin at a tile's corner, and the files reach beyond it.
BEFORE, AFTER = 256, 768
FORESTS = {"onedal": "oneDAL's forest", "sklearn": "scikit-learn's forest"}


def odc_ndvi(url, scene):
    """Masked NDVI and its days, by odc-stac with its settings for the cloud and a pool of threads."""
    import geopandas as gpd
    import odc.stac
    import pystac_client

    parcels = gpd.read_file(scene / "peers.gpkg")
    search = pystac_client.Client.open(url).search(
        collections=[COLLECTION], bbox=parcels.to_crs(4326).total_bounds, datetime=f"{START}/{END}", limit=100
    )
    odc.stac.configure_rio(cloud_defaults=True)
    left, bottom, right, top = parcels.total_bounds
    area = {"x": (left, right), "y": (bottom, top), "crs": parcels.crs.to_string(), "resolution": METRES}
    data = odc.stac.load(search.item_collection(), ["red", "nir", "scl"], groupby="solar_day", pool=THREADS, **area)
    clear = np.isin(np.arange(256), (2, 4, 5, 6, 7))
    ndvi = np.empty(data["red"].shape, np.float32)
    for out, red, nir, scl in zip(ndvi, *(data[band].to_numpy() for band in ("red", "nir", "scl")), strict=True):
        np.divide(np.subtract(nir, red, dtype=np.float32), np.add(nir, red, dtype=np.float32), out=out)
        out[~clear[scl]] = np.nan
    return ndvi, data


def peer_job(url, scene, out, library):
    """The peer script, with odc-stac's cube in place of its files."""
    from concurrent.futures import ThreadPoolExecutor

    import peer_script
    from rasterio.windows import Window

    class Loaded(peer_script.Scene):
        def __init__(self):
            self.folder, self.pool = scene, ThreadPoolExecutor(peer_script.THREADS)
            self.ndvi, data = odc_ndvi(url, scene)
            self.days = data["time"].to_numpy().astype("datetime64[D]").astype(np.float32)
            (height, width), box, rows = self.ndvi.shape[1:], data.odc.geobox, peer_script.ROWS
            self.grid = {"crs": str(box.crs), "transform": box.transform, "width": width, "height": height}
            self.windows = [Window(0, top, width, min(rows, height - top)) for top in range(0, height, rows)]

        def profiles(self, window, pixels=slice(None)):
            values = self.ndvi[:, *window.toslices()].reshape(len(self.days), -1)[:, pixels]
            x = np.empty(values.shape[::-1], np.float32)

            def fill(part):
                filled = values[:, part].copy()
                peer_script.fill_gaps(filled, np.isnan(filled), self.days)
                x[part] = np.nan_to_num(filled.T)

            list(self.pool.map(fill, [slice(start, start + 65536) for start in range(0, len(x), 65536)]))
            return x

    loaded = Loaded()
    peer_script.classify(loaded, peer_script.train(loaded, library), out / "landcover.tif")


def task(name, url, scene, out):
    """What one timed process does. Those that load a cube leave a sample of it, to be compared."""
    scene, out = Path(scene), Path(out)
    if name == "sits-clean":
        from sits_clean import open_cube

        ndvi = open_cube(url, collection=COLLECTION, start=START, end=END, aoi=scene / "peers.gpkg").to_numpy()
    elif name == "odc-stac":
        ndvi = odc_ndvi(url, scene)[0]
    else:
        return peer_job(url, scene, out, name)
    return np.save(out / f"{name}.npy", ndvi[:, ::7, ::7])


def publish(scene, folder, url):
    """The scene's NDVI as bands in Cloud Optimized GeoTIFFs, and an item for each date."""
    import rasterio
    from rasterio.transform import Affine
    from remote.providers import item

    items, rng = [], np.random.default_rng(0)
    for image, mask in zip(*(sorted(scene.glob(f"{name}/*.tif")) for name in ("ndvi", "clouds")), strict=True):
        day = datetime.strptime(image.stem[-8:], "%Y%m%d")
        name = f"S2A_31TCJ_{day:%Y%m%d}_0_L2A"
        files = {"red": f"{name}/B04.tif", "nir": f"{name}/B08.tif", "scl": f"{name}/SCL.tif"}
        if not (folder / files["scl"]).exists():
            (folder / name).mkdir(parents=True, exist_ok=True)
            with rasterio.open(image) as values, rasterio.open(mask) as clouds:
                ndvi, cloud = (np.pad(one.read(1), (BEFORE, AFTER), "wrap") for one in (values, clouds))
                crs, corner = values.crs, values.transform * Affine.translation(-BEFORE, -BEFORE)
            ndvi, brightness = (ndvi * 1e-4).clip(-0.9, 0.95), rng.normal(2000, 50, ndvi.shape)
            bands = [(brightness * (1 + sign * ndvi)).astype("uint16") for sign in (-1, 1)]
            for file, band in zip(
                files.values(), [*bands, np.where(cloud[::2, ::2], 9, 4).astype("uint8")], strict=True
            ):
                place = {"crs": crs, "transform": corner * Affine.scale(len(ndvi) // len(band))}
                layout = {"blocksize": 1024 if band.itemsize == 2 else 512, "compress": "deflate", "predictor": 2}
                size = {"width": band.shape[1], "height": len(band), "count": 1, "dtype": band.dtype, "nodata": 0}
                with rasterio.open(
                    folder / file, "w", "COG", level=1, overviews="none", **place, **layout, **size
                ) as cog:
                    cog.write(band, 1)
        assets = {}
        for key, file in files.items():
            with rasterio.open(folder / file) as cog:
                assets[key] = {
                    "href": f"{url}/{file}",
                    "type": "image/tiff; application=geotiff; profile=cloud-optimized",
                    "roles": ["data"],
                    "proj:shape": cog.shape,
                    "proj:transform": cog.transform[:6],
                    "raster:bands": [{"nodata": 0, "data_type": cog.dtypes[0]}],
                }
                properties = {"proj:epsg": cog.crs.to_epsg(), "earthsearch:boa_offset_applied": True}
        extensions = [f"https://stac-extensions.github.io/{one}/v1.1.0/schema.json" for one in ("projection", "raster")]
        found = item(name, COLLECTION, day, folder / files["red"], assets, **properties)
        items.append(found | {"stac_extensions": extensions})
    return items


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=2048)
    parser.add_argument("--dates", type=int, default=23)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "sits-clean-benchmarks")
    options = parser.parse_args()
    sys.path.append(str(HERE.parent / "tests"))
    from remote.servers import FileServer, stac_api
    from scenes import simulated

    scene = simulated(options.work, options.size, options.dates)
    with tempfile.TemporaryDirectory(dir=options.work) as scratch, FileServer(scene / "served", DELAY) as server:
        out = Path(scratch)
        environment = os.environ | {"SITS_CLEAN_CACHE": str(out / "cache")}

        def measure(title, command, cached=False):
            runs = []
            for _ in range(options.repeats):
                if not cached:
                    shutil.rmtree(out / "cache", ignore_errors=True)
                server.log.clear()
                started = time.perf_counter()
                done = subprocess.run([sys.executable, *map(str, command)], capture_output=True, env=environment)
                if done.returncode:
                    sys.exit(done.stderr.decode()[-2000:])
                runs.append((time.perf_counter() - started, len(server.log), sum(one.sent for one in server.log) / 1e6))
            print("| {} | {:.1f} | {} | {:.1f} |".format(title, *min(runs)), flush=True)
            return min(runs)[0]

        with stac_api(publish(scene, server.folder, server.url), out, server.url) as api:
            server.answer = lambda request: request.send_file() if ".tif" in request.name else request.forward(api)
            tasks = {
                name: [__file__, "task", name, server.url, scene, out] for name in ("odc-stac", "sits-clean", *FORESTS)
            }
            run = ["-m", "sits_clean", "run", server.url, "--collection", COLLECTION, "--start", START, "--end", END]
            run += ["--parcels", scene / "parcels.shp", "--label", "CROP", "--out", out / "results", "--overwrite"]
            print(f"{options.size}² pixels, {options.dates} dates, simulated\n")
            print("| Task | Seconds | Requests | MB |\n|---|---|---|---|")
            cube = measure("Cube: odc-stac", tasks["odc-stac"]) / measure("Cube: sits-clean", tasks["sits-clean"])
            library = "onedal" if find_spec("sklearnex") else "sklearn"
            peer = measure(f"Whole job: odc-stac and {FORESTS[library]}", tasks[library])
            job = peer / measure("Whole job: sits-clean", run)
            measure("Whole job again, from the cache", run, cached=True)
        ours, theirs = (np.load(out / f"{name}.npy") for name in ("sits-clean", "odc-stac"))
    same = ours.shape == theirs.shape and np.allclose(ours, theirs, atol=1e-5, equal_nan=True)
    print(f"\nThe cubes are {'equal' if same else 'DIFFERENT'}.")
    for name, ratio, target in (("The cube", cube, 1), ("The whole job", job, 2)):
        print(f"{name} is {ratio:.2f} times as fast (target {target}): {'met' if ratio >= target else 'MISSED'}.")
    sys.exit(not (same and cube >= 1 and job >= 2))


if __name__ == "__main__":
    task(*sys.argv[2:]) if sys.argv[1:2] == ["task"] else main()
