"""How much slower is reading a cube than merely decoding, and warping, its files?

    python benchmarks/layouts.py FOLDER [--size 2048] [--rows ROWS] [--dates 23] [--layouts striped,tiled]

One simulated scene with cloud masks is written to FOLDER in each layout, unless it is there. The floor
is rasterio reading every file once, through GDAL's nearest-neighbour warp where the layout needs one. Against
it stands opening the cube and reading each block, as the commands do and through xarray. All run on one thread, each in
a process of its own, and are timed in CPU seconds, the best of a few passes. The target is a ratio of at most 2.
"""

import argparse
import multiprocessing
import resource
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import rasterio
from rasterio.transform import Affine
from rasterio.vrt import WarpedVRT
from rasterio.warp import transform
from rasterio.windows import Window

from sits_clean.imagery.blocks import BlockRunner
from sits_clean.imagery.opening import open_cube

TILES = {"tiled": True, "blockxsize": 512, "blockysize": 512}
# Creation options of the images and of their masks, and whether they are in the next UTM zone.
LAYOUTS = {
    "striped": ({}, {}, False),
    "tiled": (TILES, TILES, False),
    "tiled-with-striped-masks": (TILES, {}, False),
    "stack-by-pixel": ({"interleave": "pixel"}, {"interleave": "pixel"}, False),
    "stack-by-band": ({"interleave": "band", **TILES}, {"interleave": "band", **TILES}, False),
    "warped-tiled": (TILES, TILES, True),
    "warped-striped": ({}, {}, True),
}
CORNER = (650_000, 4_900_000)


def simulate(day: int, top: int, rows: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Some rows of NDVI × 10,000 over noisy fields, and of a mask with a fifth of cloud."""
    rng = np.random.default_rng([day, top])

    def patches(side: int) -> np.ndarray:
        coarse = rng.random((rows // side + 1, width // side + 1), np.float32)
        return coarse.repeat(side, 0).repeat(side, 1)[:rows, :width]

    ndvi = 1500 + 7000 * patches(24) + 300 * rng.random((rows, width), np.float32)
    return ndvi.astype(np.int16), (patches(100) < 0.2).astype(np.uint8)


def write_scene(folder: Path, layout: str, width: int, height: int, dates: int) -> None:
    """Write ``ndvi/``, ``masks/`` and, last, ``grid.tif``."""
    *options, warped = LAYOUTS[layout]
    days = [date(2021, 1, 1) + timedelta(5 * index) for index in range(dates)]
    place = {"crs": "EPSG:32631", "transform": Affine(10, 0, CORNER[0], 0, -10, CORNER[1])}
    target = {
        "driver": "GTiff",
        "width": width,
        "height": height,
        "compress": "deflate",
        "zlevel": 1,
        **place,
    }
    own = dict(target, bigtiff="if_safer")
    if warped:
        middle = [CORNER[0] + 5 * width], [CORNER[1] - 5 * height]
        (x,), (y,) = transform("EPSG:32631", "EPSG:32632", *middle)
        own |= {"crs": "EPSG:32632", "transform": Affine(10, 0, x - 5 * width, 0, -10, y + 5 * height)}
    for group in [days] if layout.startswith("stack") else [[day] for day in days]:
        with ExitStack() as stack:
            files = []
            for kind, dtype, extra in zip(("ndvi", "masks"), ("int16", "uint8"), options, strict=True):
                path = folder / kind / f"{kind}_{'stack' if len(group) > 1 else group[0]}.tif"
                path.parent.mkdir(parents=True, exist_ok=True)
                files.append(
                    stack.enter_context(rasterio.open(path, "w", count=len(group), dtype=dtype, **own, **extra))
                )
                files[-1].descriptions = [str(day) for day in group]
            for top in range(0, height, 512):
                rows = min(512, height - top)
                planes = zip(*(simulate(day.toordinal(), top, rows, width) for day in group), strict=True)
                for file, values in zip(files, planes, strict=True):
                    file.write(np.stack(values), window=Window(0, top, width, rows))
    with rasterio.open(folder / "grid.tif", "w", count=1, dtype="uint8", sparse_ok=True, **target):
        pass


def decode(folder: Path) -> Iterator[np.ndarray]:
    """Every value of every file, on the target grid."""
    with rasterio.open(folder / "grid.tif") as grid:
        target = {"crs": grid.crs, "transform": grid.transform, "width": grid.width, "height": grid.height}
    for path in sorted(folder.glob("*/*.tif")):
        with rasterio.open(path) as file, ExitStack() as stack:
            source = file if file.crs == target["crs"] else stack.enter_context(WarpedVRT(file, **target))
            for top in range(0, source.height, 512):
                yield source.read(window=Window(0, top, source.width, min(512, source.height - top)))


def read_cube(folder: Path) -> Iterator[np.ndarray]:
    """Every chunk of the masked cube."""
    cube = open_cube(folder / "ndvi", masks=folder / "masks", grid=folder / "grid.tif")
    return (chunk.compute(scheduler="synchronous") for chunk in cube.data.to_delayed().ravel())


def read_as_commands_do(folder: Path) -> Iterator[np.ndarray]:
    """The same through the block runner, which limits GDAL's cache."""
    cube = open_cube(folder / "ndvi", masks=folder / "masks", grid=folder / "grid.tif")
    for _, block in BlockRunner(1).run("Reading", cube, lambda values, *_: {"values": values}, lambda _: ()):
        yield block["values"]


def measure(work: Callable[[Path], Iterator[np.ndarray]], folder: Path, passes: int) -> tuple[float, float]:
    """CPU seconds, and the peak memory of the process in MB. Kernels are loaded before the clock starts."""
    next(work(folder))
    seconds = []
    for _ in range(passes):
        start = time.process_time()
        for _block in work(folder):
            pass
        seconds.append(time.process_time() - start)
    return min(seconds), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def alone(work: Callable, *arguments: object) -> tuple[float, float]:
    """Run in a fresh process, whose peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=2048)
    parser.add_argument("--rows", type=int, help="fewer rows than columns, for a slice of a wide tile")
    parser.add_argument("--dates", type=int, default=23)
    parser.add_argument("--passes", type=int, default=2)
    parser.add_argument("--layouts", default=",".join(LAYOUTS))
    args = parser.parse_args()
    rows = args.rows or args.size
    print(f"{args.size} × {rows} pixels, {args.dates} dates, simulated\n")
    print("| Layout | Floor (s) | Ratio, commands | Ratio, xarray | Peak (MB) |\n" + "|---" * 5 + "|")
    for layout in args.layouts.split(","):
        folder = args.folder / f"{layout}-{args.size}x{rows}x{args.dates}"
        if not (folder / "grid.tif").exists():
            alone(write_scene, folder, layout, args.size, rows, args.dates)
        (floor, _), (commands, peak), (cube, _) = (
            alone(measure, work, folder, args.passes) for work in (decode, read_as_commands_do, read_cube)
        )
        print(f"| {layout} | {floor:.2f} | {commands / floor:.2f} | {cube / floor:.2f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
