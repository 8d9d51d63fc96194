"""What do Sentinel-2 products in JPEG 2000 cost, beside decoding them once?

    python benchmarks/products.py FOLDER [--size 2048] [--dates 12]

A simulated scene is written to FOLDER as Level 2A products, unless it is there. The floor is rasterio decoding red,
near infrared and the scene classification once. Against it stand inspecting the products, and opening them and reading
every block twice, as sampling and mapping do in a run. Times are CPU seconds, without Python's start-up.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import rasterio
from rasterio.transform import Affine

from sits_clean import BlockRunner, open_cube
from sits_clean.imagery.blocks import decoded_once
from sits_clean.imagery.inventory import inspect_rasters


def write_products(folder: Path, size: int = 2048, dates: int = 12) -> None:
    """Noisy fields under a fifth of cloud, lossless and in ESA's tiles: 1024 pixels at 10 m and 640 at 20 m."""
    for index in range(dates):
        rng = np.random.default_rng(index)

        def patches(side: int, rng: np.random.Generator = rng) -> np.ndarray:
            return rng.random((size // side + 1,) * 2, np.float32).repeat(side, 0).repeat(side, 1)[:size, :size]

        green, cloud = patches(24), patches(100) < 0.2
        red, nir = (
            np.where(cloud, 7000, mean) + 1000 + 60 * rng.standard_normal((size, size), np.float32)
            for mean in (1500 - 1200 * green, 2200 + 2300 * green)
        )
        classes = np.where(cloud, 9, np.where(green > 0.4, 4, 5))[::2, ::2]
        stamp = f"{date(2023, 3, 1) + timedelta(20 * index):%Y%m%d}T105031"
        images = folder / f"S2A_MSIL2A_{stamp}_N0509_R051_T31TCJ_{stamp}.SAFE/GRANULE/L2A_T31TCJ/IMG_DATA"
        for band, values, metres in (("B04", red, 10), ("B08", nir, 10), ("SCL", classes, 20)):
            path = images / f"R{metres}m/T31TCJ_{stamp}_{band}_{metres}m.jp2"
            path.parent.mkdir(parents=True, exist_ok=True)
            dtype, tile = ("uint16", 1024) if metres == 10 else ("uint8", 640)
            place = "EPSG:32631", Affine(metres, 0, 300_000, 0, -metres, 4_900_000)
            options = {"reversible": "YES", "quality": 100, "blockxsize": tile, "blockysize": tile, "resolutions": 5}
            with rasterio.open(path, "w", "JP2OpenJPEG", *values.shape, 1, *place, dtype, **options) as file:
                file.write(values.astype(dtype), 1)


def decode(folder: Path) -> None:
    for path in sorted(folder.rglob("*.jp2")):
        with rasterio.open(path) as file:
            file.read()


def read_twice(folder: Path) -> None:
    """Blocks are kept on disk, as for a whole tile, however small the scene is."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        cube = decoded_once(open_cube(folder), Path(scratch), in_memory=False)
        for stage in ("Sampling", "Mapping"):
            for _ in BlockRunner(1).run(stage, cube, lambda *_: {}, lambda _: ()):
                pass


def cpu_seconds(work: Callable[[Path], object], folder: Path) -> float:
    start = time.process_time()
    work(folder)
    return time.process_time() - start


def measure_products(folder: Path, size: int = 2048, dates: int = 12) -> dict[str, float]:
    """The CPU seconds of decoding once, of inspecting, and of the reading in a run."""
    scene = folder / f"sentinel2-{size}x{dates}"
    if len(list(scene.rglob("*.jp2"))) < 3 * dates:
        write_products(scene, size, dates)
    if problems := inspect_rasters(scene).problems:  # this also loads the kernels before the clock starts
        raise SystemExit(problems[0])
    works = {"decode": decode, "inspect": inspect_rasters, "read twice": read_twice}
    return {name: cpu_seconds(work, scene) for name, work in works.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=2048)
    parser.add_argument("--dates", type=int, default=12)
    args = parser.parse_args()
    seconds = measure_products(args.folder, args.size, args.dates)
    print(f"{args.size} × {args.size} pixels, {args.dates} products, simulated\n")
    print("| Work | CPU (s) | Ratio to decoding |\n|---|---|---|")
    for name, value in seconds.items():
        print(f"| {name} | {value:.2f} | {value / seconds['decode']:.2f} |")


if __name__ == "__main__":
    main()
