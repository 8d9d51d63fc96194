"""The script that a careful analyst would write with rasterio, NumPy and scikit-learn or oneDAL.

    python benchmarks/peer_script.py {sklearn,onedal} {run,classify} SCENE OUT

It reads in threads, masks clouds, interpolates gaps, samples 5,000 pixels a class, fits 100 trees and writes a
Cloud Optimized GeoTIFF, block by block. It cleans no labels and measures no accuracy.
"""

import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.windows import Window

ROWS, SAMPLES_PER_CLASS, THREADS = 512, 5000, len(os.sched_getaffinity(0))


def read(path, window):
    with rasterio.open(path) as raster:
        return raster.read(1, window=window, masked=False), raster.nodata


def fill_gaps(values, missing, days):
    """Linear interpolation over real days, computed only at the missing cells of a (dates, pixels) array."""
    dates = len(days)
    before, after = np.empty((2, *values.shape), np.int16)
    last, following = np.full(values.shape[1], -1, np.int16), np.full(values.shape[1], dates, np.int16)
    for t in range(dates):
        last[~missing[t]], following[~missing[-1 - t]] = t, dates - 1 - t
        before[t], after[-1 - t] = last, following
    t, pixel = np.nonzero(missing)
    b, a = before[t, pixel], after[t, pixel]
    b, a = np.where(b < 0, a, b).clip(0, dates - 1), np.where(a == dates, b, a).clip(0, dates - 1)
    share = (days[t] - days[b]) / np.maximum(days[a] - days[b], 1)
    values[t, pixel] = values[b, pixel] + share * (values[a, pixel] - values[b, pixel])


class Scene:
    def __init__(self, folder):
        self.folder, self.pool = folder, ThreadPoolExecutor(THREADS)
        self.images, self.masks = (sorted(folder.glob(f"{name}/*.tif")) for name in ("ndvi", "clouds"))
        self.days = np.float32([datetime.strptime(path.stem[-8:], "%Y%m%d").toordinal() for path in self.images])
        with rasterio.open(self.images[0]) as raster:
            self.grid = {name: raster.profile[name] for name in ("crs", "transform", "width", "height")}
        width, height = self.grid["width"], self.grid["height"]
        self.windows = [Window(0, top, width, min(ROWS, height - top)) for top in range(0, height, ROWS)]

    def decode(self, window):
        return list(self.pool.map(lambda path: read(path, window), self.images + self.masks))

    def profiles(self, window, pixels=slice(None)):
        layers = self.decode(window)
        stored = np.stack([values.ravel()[pixels] for values, _ in layers[: len(self.images)]])
        missing = stored == layers[0][1]
        for gaps, (mask, _) in zip(missing, layers[len(self.images) :], strict=False):
            gaps |= mask.ravel()[pixels] != 0
        x = np.empty(stored.shape[::-1], np.float32)

        def fill(part):
            values = stored[:, part] * np.float32(1e-4)
            if missing[:, part].any():
                fill_gaps(values, missing[:, part], self.days)
            x[part] = values.T

        list(self.pool.map(fill, [slice(start, start + 65536) for start in range(0, len(x), 65536)]))
        return x


def train(scene, library):
    import geopandas as gpd
    from rasterio.features import rasterize

    if library == "onedal":
        from sklearnex.ensemble import RandomForestClassifier
    else:
        from sklearn.ensemble import RandomForestClassifier

    parcels, grid, rng = gpd.read_file(scene.folder / "peers.gpkg"), scene.grid, np.random.default_rng(0)
    shapes = zip(parcels.geometry, parcels["code"], strict=True)
    labels = rasterize(shapes, (grid["height"], grid["width"]), transform=grid["transform"], dtype="uint8").ravel()
    pools = [np.flatnonzero(labels == code) for code in parcels["code"].unique()]
    chosen = np.sort(np.concatenate([rng.choice(p, min(len(p), SAMPLES_PER_CLASS), replace=False) for p in pools]))
    block, pixel = np.divmod(chosen, ROWS * grid["width"])
    x = np.vstack([scene.profiles(window, pixel[block == at]) for at, window in enumerate(scene.windows)])
    return RandomForestClassifier(100, n_jobs=THREADS, random_state=0).fit(x, labels[chosen])


def classify(scene, forest, path):
    with rasterio.open("/vsimem/map.tif", "w+", "GTiff", count=1, dtype="uint8", nodata=0, **scene.grid) as draft:
        for window in scene.windows:
            codes = forest.predict(scene.profiles(window))
            draft.write(codes.astype("uint8").reshape(window.height, -1), 1, window=window)
        rasterio.shutil.copy(draft, path, driver="COG", compress="deflate", level=1, overview_resampling="nearest")


def main(library, task, folder, out):
    scene, out = Scene(Path(folder)), Path(out)
    if task == "run":
        forest = train(scene, library)
        (out / "model").write_bytes(pickle.dumps(forest))
    else:
        forest = pickle.loads((out / "model").read_bytes())
    classify(scene, forest, out / "landcover.tif")


if __name__ == "__main__":
    main(*sys.argv[1:])
