"""Writing the map and its companions as Cloud Optimized GeoTIFFs."""

import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
import xarray as xr
from rasterio.enums import Resampling
from rasterio.windows import Window, subdivide

from sits_clean import __version__
from sits_clean.accuracy.class_map import PERIOD_TAG, ClassMap
from sits_clean.export.record import MapCounts
from sits_clean.export.styles import write_raster_styles
from sits_clean.features.alignment import Alignment
from sits_clean.features.legend import LEGEND_TAG, Legend
from sits_clean.imagery.blocks import Arrays, BlockRunner
from sits_clean.imagery.cube import describe
from sits_clean.imagery.grid import Grid
from sits_clean.imagery.reading.handles import empty_cache, small_cache
from sits_clean.mapping.classification import BlockClassifier
from sits_clean.mapping.majority import majority_strips
from sits_clean.mapping.smoothing import MARGIN, PLANES, TILE
from sits_clean.model.trained import Model
from sits_clean.parcels.footprints import Footprints
from sits_clean.runtime.memory import release_memory
from sits_clean.runtime.threads import in_threads, thread_count


@contextmanager
def _draft(path: Path, grid: Grid, layer: str, classes: Legend, dtype: np.dtype, tags: dict[str, str]) -> Iterator[Any]:
    """An uncompressed GeoTIFF that takes blocks in any order; the COG driver can only copy a whole file."""
    is_map, bands = layer == "landcover", {"probabilities": len(classes), "planes": PLANES}.get(layer, 1)
    kind, nodata = {"landcover": (dtype, 0), "planes": (np.uint16, None)}.get(layer, (np.float32, np.nan))
    with rasterio.open(
        path,
        "w+",
        **{"driver": "GTiff", "tiled": True, "sparse_ok": True, "interleave": "band", "bigtiff": "if_safer"},
        **{"crs": grid.crs, "transform": grid.transform, "width": grid.width, "height": grid.height},
        count=bands,
        dtype=kind,
        nodata=nodata,
    ) as raster:
        raster.update_tags(TIFFTAG_SOFTWARE=f"sits-clean {__version__}", **tags)
        raster.descriptions = [str(entry.label) for entry in classes] if layer == "probabilities" else [layer] * bands
        if is_map:
            raster.update_tags(**{LEGEND_TAG: json.dumps([entry._asdict() for entry in classes])})
            colors = {entry.code: (*bytes.fromhex(entry.color[1:]), 255) for entry in classes}
            raster.write_colormap(1, {0: (0, 0, 0, 0), **colors})
        yield raster


def _finish(draft: Any, path: Path, mapped: int, threads: int) -> None:
    """Copy a draft to its final form.

    GDAL does not always report a block that a full disk refused, and such a block reads as nodata. So the file is
    read back, and must hold the ``mapped`` pixels in every band.
    """
    is_map = draft.nodata == 0
    resampling = Resampling.nearest if is_map else Resampling.average  # averaged class codes would be other classes
    side = 512 if draft.count == 1 else 256
    options = {"compress": "deflate", "level": 1, "bigtiff": "if_safer", "blocksize": side}
    # The driver would make the overviews with all bands interleaved, which takes many times as long.
    factors = [2 ** (level + 1) for level in range(24) if max(draft.shape) > side * 2**level]
    with small_cache(COG_TMP_COMPRESSION="NONE"):
        try:
            draft.build_overviews(factors, resampling)
            rasterio.shutil.copy(draft, path, driver="COG", num_threads=threads, **options)
        except Exception as error:  # rasterio has no public class for the errors that GDAL raises here
            raise OSError(f"{path.name} could not be written: {error}") from None
        with rasterio.open(path) as raster:
            blocks = (raster.read(window=window) for _, window in raster.block_windows())
            found = sum(np.count_nonzero(values if is_map else np.isfinite(values)) for values in blocks)
    if found != mapped * draft.count:
        raise OSError(f"{path.name} could not be written in full")


def _tile_with_margin(planes: Any, tile: Window) -> np.ndarray:
    """Beyond the grid, the planes are those of unmapped pixels."""
    wanted = Window(tile.col_off - MARGIN, tile.row_off - MARGIN, TILE + 2 * MARGIN, TILE + 2 * MARGIN)
    inside = wanted.intersection(Window(0, 0, planes.width, planes.height))
    values = np.zeros((PLANES, wanted.height, wanted.width), np.uint16)
    top, left = inside.row_off - wanted.row_off, inside.col_off - wanted.col_off
    values[:, top : top + inside.height, left : left + inside.width] = planes.read(window=inside)
    return values


def _smoothed(
    blocks: Iterator[tuple[Window, Arrays]],
    planes: Any,
    work: BlockClassifier,
    runner: BlockRunner,
    counts: Counter[str],
) -> Iterator[tuple[Window, Arrays]]:
    """Collect all blocks in the file ``planes``, then yield the layers of each tile."""
    for window, block in blocks:
        planes.write(block["planes"], window=window)
        counts["mapped"] += int(np.count_nonzero(block["planes"][0]))
    tiles = subdivide(Window(0, 0, planes.width, planes.height), TILE, TILE)
    tasks = ((_tile_with_margin(planes, tile), tile) for tile in tiles)
    for done, layers in enumerate(in_threads(lambda task: work.smooth(*task), tasks, runner.n_jobs)):
        runner.progress("Smoothing", done + 1, len(tiles))
        yield tiles[done], layers


def write_layers(
    cube: xr.DataArray,
    work: BlockClassifier,
    paths: dict[str, Path],
    runner: BlockRunner,
    within: Footprints | None = None,
    majority: int | None = None,
    stage: str = "Mapping",
) -> MapCounts:
    """Classify a cube into the ``paths`` of ``landcover`` and any of ``confidence``, ``probabilities``.

    ``within`` holds the polygons to which the map is limited.
    """
    info, classes, period = describe(cube), work.model.classes, work.alignment.period
    tags = {PERIOD_TAG: f"{period[0]}/{period[1]}"} if period else {}
    counts: Counter[str] = Counter()
    try:
        with small_cache(), ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=paths["landcover"].parent)))

            def draft(layer: str, name: str) -> Any:
                return stack.enter_context(_draft(folder / name, info.grid, layer, classes, work.codes.dtype, tags))

            drafts = {layer: draft(layer, layer) for layer in paths}
            # After a failure, the runner must give up its GDAL settings before this function gives up its own.
            running = runner.run(stage, cube, work, within.in_block if within else lambda _: ())
            blocks: Iterator[tuple[Window, Arrays]] = stack.enter_context(closing(running))
            if work.smooths:
                blocks = _smoothed(blocks, draft("planes", "planes"), work, runner, counts)
            for window, layers in blocks:
                for name, values in layers.items():
                    drafts[name].write(values.reshape(-1, *values.shape[-2:]), window=window)
                counts["mapped"] += 0 if work.smooths else int(np.count_nonzero(layers["landcover"]))
                counts["unlike"] += int(np.count_nonzero(layers.get("confidence", 1) == 0))
            if majority:
                filtered = draft("landcover", "majority")
                for window, codes in majority_strips(drafts["landcover"], majority):
                    filtered.write(codes, 1, window=window)
                drafts["landcover"] = filtered
            runner.progress("Compressing", 0, 1)
            empty_cache()
            release_memory()
            finish = partial(_finish, mapped=counts["mapped"], threads=thread_count(runner.n_jobs))
            list(in_threads(lambda name: finish(drafts[name], paths[name]), paths, runner.n_jobs))
            pixels, hectares = ClassMap(drafts["landcover"]).extents()
            runner.progress("Compressing", 1, 1)
    except rasterio.errors.RasterioError as error:
        raise OSError(f"the map could not be written: {error.__cause__ or error}") from None
    write_raster_styles(paths, classes)
    return {
        "notes": [*info.notes, *work.alignment.notes],
        "mapped_pixels": counts["mapped"],
        "unmapped_pixels": info.grid.width * info.grid.height - counts["mapped"],
        "pixels": {str(entry.label): pixels[entry.code] for entry in classes},
        "hectares": {str(entry.label): round(hectares.get(entry.code, 0), 2) for entry in classes},
        "unlike_training_share": round(counts["unlike"] / max(counts["mapped"], 1), 6) if work.confidence else None,
        "seasons": {},
    }


def write_seasons(
    seasons: dict[int | None, tuple[xr.DataArray, Alignment]],
    model: Model,
    paths: dict[str, Path],
    runner: BlockRunner,
    within: Footprints | None,
    majority: int | None,
) -> MapCounts:
    """Map the latest season into ``paths`` and, if there are several, each one into files named after its year."""
    hectares = {}
    for year, (cube, alignment) in seasons.items():
        work = BlockClassifier(model, alignment, "confidence" in paths, "probabilities" in paths)
        own = {layer: path.with_stem(f"{path.stem}_{year}") if year else path for layer, path in paths.items()}
        counts = write_layers(cube, work, own, runner, within, majority, f"Mapping {year or ''}".strip())
        hectares[str(year)] = counts["hectares"]
    if own != paths:
        for layer, path in paths.items():
            shutil.copyfile(own[layer], path)
        write_raster_styles(paths, model.classes)
        counts["seasons"] = hectares
    return counts
