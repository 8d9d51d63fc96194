"""Writing the map and its companions as Cloud Optimized GeoTIFFs."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
import xarray as xr

from sits_clean import __version__
from sits_clean.export.record import MapCounts
from sits_clean.export.styles import write_raster_styles
from sits_clean.features.legend import LEGEND_TAG, MAX_CODE, Legend
from sits_clean.imagery.blocks import BlockRunner
from sits_clean.imagery.cube import describe
from sits_clean.imagery.grid import Grid
from sits_clean.imagery.reading.handles import small_cache
from sits_clean.mapping.alignment import align
from sits_clean.mapping.classification import BlockClassifier
from sits_clean.mapping.majority import majority_strips
from sits_clean.model.trained import Model
from sits_clean.parcels.footprints import Footprints
from sits_clean.runtime.threads import in_threads


@contextmanager
def _draft(path: Path, grid: Grid, layer: str, classes: Legend, dtype: type) -> Iterator[Any]:
    """An uncompressed GeoTIFF that takes blocks in any order; the COG driver can only copy a whole file."""
    is_map = layer == "landcover"
    with rasterio.open(
        path,
        "w+",
        **{"driver": "GTiff", "tiled": True, "sparse_ok": True, "interleave": "band", "bigtiff": "if_safer"},
        **{"crs": grid.crs, "transform": grid.transform, "width": grid.width, "height": grid.height},
        count=len(classes) if layer == "probabilities" else 1,
        dtype=dtype if is_map else np.float32,
        nodata=0 if is_map else np.nan,
    ) as raster:
        raster.update_tags(TIFFTAG_SOFTWARE=f"sits-clean {__version__}")
        raster.descriptions = [str(entry.label) for entry in classes] if layer == "probabilities" else [layer]
        if is_map:
            raster.update_tags(**{LEGEND_TAG: json.dumps([entry._asdict() for entry in classes])})
            colors = {entry.code: (*bytes.fromhex(entry.color[1:]), 255) for entry in classes}
            raster.write_colormap(1, {0: (0, 0, 0, 0), **colors})
        yield raster


def _finish(draft: Any, path: Path, mapped: int) -> np.ndarray:
    """Copy a draft to its final form, and count the pixels of each code if it is the class map.

    GDAL does not always report a block that a full disk refused, and such a block reads as nodata. So the file is
    read back, and must hold the ``mapped`` pixels in every band.
    """
    is_map = draft.nodata == 0
    resampling = "nearest" if is_map else "average"  # averaged class codes would be other classes
    options = {"compress": "deflate", "level": 1, "overview_resampling": resampling, "bigtiff": "if_safer"}
    found, counts = 0, np.zeros(MAX_CODE + 1, np.int64)
    with small_cache(COG_TMP_COMPRESSION="NONE"):
        try:
            rasterio.shutil.copy(draft, path, driver="COG", **options)
        except Exception as error:  # rasterio has no public class for the errors that GDAL raises here
            raise OSError(f"{path.name} could not be written: {error}") from None
        with rasterio.open(path) as raster:
            for _, window in raster.block_windows():
                values = raster.read(window=window).ravel()
                found += int(np.count_nonzero(values if is_map else np.isfinite(values)))
                if is_map:
                    counts += np.bincount(values, minlength=len(counts))
    if found != mapped * draft.count:
        raise OSError(f"{path.name} could not be written in full")
    return counts


def write_layers(
    cube: xr.DataArray,
    model: Model,
    paths: dict[str, Path],
    runner: BlockRunner,
    within: Footprints | None = None,
    majority: int | None = None,
) -> MapCounts:
    """Classify a cube into the ``paths`` of ``landcover`` and any of ``confidence``, ``probabilities``.

    ``within`` is the ``Footprints`` to which the map is limited. Returns the map's counts of pixels.
    """
    info = describe(cube)
    grid, classes = info.grid, model.classes
    work = BlockClassifier(model, align(info, model.schema), "confidence" in paths, "probabilities" in paths)
    mapped = unlike = 0
    try:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=paths["landcover"].parent)))
            drafts = {
                name: stack.enter_context(_draft(folder / name, grid, name, classes, work.dtype)) for name in paths
            }
            for window, layers in runner.run("Mapping", cube, work, within.in_block if within else lambda _: ()):
                for name, values in layers.items():
                    drafts[name].write(values.reshape(-1, *values.shape[-2:]), window=window)
                mapped += int(np.count_nonzero(layers["landcover"]))
                unlike += int(np.count_nonzero(layers.get("confidence", 1) == 0))
            if majority:
                smoothed = stack.enter_context(_draft(folder / "majority", grid, "landcover", classes, work.dtype))
                for window, codes in majority_strips(drafts["landcover"], majority):
                    smoothed.write(codes, 1, window=window)
                drafts["landcover"] = smoothed
            runner.progress("Compressing", 0, 1)
            counts = in_threads(lambda name: _finish(drafts[name], paths[name], mapped), paths, runner.n_jobs)
            pixels = dict(zip(paths, counts, strict=True))["landcover"]
            runner.progress("Compressing", 1, 1)
    except rasterio.errors.RasterioError as error:
        raise OSError(f"the map could not be written: {error.__cause__ or error}") from None
    write_raster_styles(paths, classes)
    return {
        "notes": [*info.notes, *work.alignment.notes],
        "mapped_pixels": mapped,
        "unmapped_pixels": int(pixels[0]),
        "pixels": {str(entry.label): int(pixels[entry.code]) for entry in classes},
        "unlike_training_share": round(unlike / max(mapped, 1), 6) if "confidence" in paths else None,
    }
