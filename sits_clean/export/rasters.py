"""Writing the map and its companions as Cloud Optimized GeoTIFFs."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
import xarray as xr
from rasterio._err import CPLE_BaseError

from sits_clean import __version__
from sits_clean.errors import InputError
from sits_clean.export.styles import write_raster_styles
from sits_clean.features.legend import LEGEND_TAG
from sits_clean.imagery.blocks import BlockRunner
from sits_clean.imagery.cube import describe
from sits_clean.imagery.foreign import as_cube
from sits_clean.imagery.grid import Grid
from sits_clean.imagery.handles import small_cache
from sits_clean.mapping.alignment import align
from sits_clean.mapping.classification import BlockClassifier
from sits_clean.mapping.majority import majority_strips
from sits_clean.model.trained import MAX_CODE, Classes, Model
from sits_clean.parcels.reading import read_area
from sits_clean.runtime.staging import refuse_inputs, staged_folder
from sits_clean.runtime.threads import in_threads
from sits_clean.settings.base import validated
from sits_clean.settings.stages import MapSettings


@contextmanager
def _draft(path: Path, grid: Grid, layer: str, classes: Classes, dtype: type) -> Iterator[Any]:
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
        raster.descriptions = [str(entry["label"]) for entry in classes] if layer == "probabilities" else [layer]
        if is_map:
            raster.update_tags(**{LEGEND_TAG: json.dumps(classes)})
            colors = {entry["code"]: (*bytes.fromhex(entry["color"][1:]), 255) for entry in classes}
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
        rasterio.shutil.copy(draft, path, driver="COG", **options)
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
    within: Any = None,
    majority: int | None = None,
) -> dict[str, Any]:
    """Classify a cube into the ``paths`` of ``landcover`` and any of ``confidence``, ``probabilities``.

    ``within`` is the ``Footprints`` to which the map is limited. Returns the map's counts of pixels.
    """
    info = describe(cube)
    grid, classes = info.grid, model.classes
    work = BlockClassifier(model, align(info, model), "confidence" in paths, "probabilities" in paths)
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
    except (CPLE_BaseError, rasterio.errors.RasterioError) as error:
        raise OSError(f"the map could not be written: {error.__cause__ or error}") from None
    write_raster_styles(paths, classes)
    return {
        "mapped_pixels": mapped,
        "unmapped_pixels": int(pixels[0]),
        "pixels": {str(entry["label"]): int(pixels[entry["code"]]) for entry in classes},
        "unlike_training_share": round(unlike / max(mapped, 1), 6) if "confidence" in paths else None,
    }


def map_files(path: Path, confidence: bool, probabilities: bool) -> dict[str, str]:
    """The file name of each layer of the map at ``path``."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise InputError(f"{path}: the map is a GeoTIFF. Give `out` a name that ends in .tif.")
    extras = {"confidence": confidence, "probabilities": probabilities}
    return {"landcover": path.name} | {layer: f"{path.stem}_{layer}.tif" for layer in extras if extras[layer]}


def stale_companions(path: Path, written: Iterable[str]) -> list[str]:
    """The confidence and probabilities of an earlier map at ``path`` that the ``written`` files do not replace."""
    stale = []
    for name in set(map_files(path, True, True).values()) - set(written):
        with suppress(rasterio.errors.RasterioIOError), rasterio.open(path.with_name(name)) as raster:
            if raster.tags().get("TIFFTAG_SOFTWARE", "").startswith("sits-clean") and path.exists():
                stale += [name, Path(name).with_suffix(".qml").name]
    return stale


def write_map_files(
    cube: xr.DataArray,
    model: Model,
    path: Path,
    runner: BlockRunner,
    *,
    confidence: bool,
    probabilities: bool,
    majority: int | None,
    map_within: Any,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write the map at ``path`` with its style and companions; returns its counts of pixels and the notes."""
    validated(MapSettings, {"majority": majority})
    names = map_files(path, confidence, probabilities)
    info = describe(cube)
    notes = [*info.notes, *align(info, model).notes]
    refuse_inputs([path.with_name(name) for name in names.values()], info.files)
    within = None
    if map_within is not None:
        within = read_area(map_within, info.grid)
    stale = stale_companions(path, names.values())
    with staged_folder(path.parent, [*names.values(), path.with_suffix(".qml").name], overwrite) as folder:
        paths = {layer: folder / name for layer, name in names.items()}
        counts = write_layers(cube, model, paths, runner, within, majority)
    for name in stale:
        path.with_name(name).unlink(missing_ok=True)
    return counts | {"notes": notes}


def write_map(
    cube: xr.DataArray,
    model: Model,
    path: str | Path,
    *,
    confidence: bool = False,
    probabilities: bool = False,
    majority: int | None = None,
    map_within: Any = None,
    overwrite: bool = False,
    runner: BlockRunner | None = None,
) -> dict[str, Any]:
    """Classify a cube into a GeoTIFF with its QGIS style, block by block; returns its counts of pixels.

    On request, ``NAME_confidence.tif`` and ``NAME_probabilities.tif`` are written beside it. ``map_within`` is a
    vector file or GeoDataFrame of the polygons to map.
    """
    return write_map_files(
        as_cube(cube),
        model,
        Path(path),
        runner or BlockRunner(),
        confidence=confidence,
        probabilities=probabilities,
        majority=majority,
        map_within=map_within,
        overwrite=overwrite,
    )
