"""Cubes made elsewhere, brought to the form that every stage reads by the same rules as files."""

import uuid
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import xarray as xr

from sits_clean.errors import InputError, listed
from sits_clean.formats.names import feature_word
from sits_clean.imagery.catalog.masks import named_mask
from sits_clean.imagery.catalog.roles import index_name, role_of
from sits_clean.imagery.cube import FROM_FILES, Provenance, labelled_cube, provenance_of
from sits_clean.imagery.images import Band, File, Image, Layer
from sits_clean.imagery.reading.arrays import ArraySource, array_layers, variables
from sits_clean.imagery.reading.chunks import USUAL_VALUES
from sits_clean.imagery.reading.reader import Stored, read_series
from sits_clean.imagery.survey import Survey

_FROM_ARRAYS = "read-arrays"


def as_cube(array: xr.DataArray | xr.Dataset) -> xr.DataArray:
    """``array`` as a lazy float32 cube like those of :func:`~sits_clean.open_cube`.

    Dimensions are renamed and ordered. Scale, fill values, masks, same-day images and empty dates are treated as
    for files, and other bands are kept beside the index. A cube that has been through this is only rechunked.
    """
    if not isinstance(array, xr.DataArray | xr.Dataset):
        raise InputError(f"A cube is an xarray DataArray, not a {type(array).__name__}. Open files with open_cube.")
    earlier = provenance_of(array)
    if earlier and isinstance(array, xr.DataArray) and _is_ready(array):
        return _chunked(array.transpose(..., "time", "y", "x").astype(np.float32, copy=False))
    arrays = variables(array)
    time = max((one["time"].to_numpy() for one in arrays.values()), key=len, default=np.empty(0))
    first = _chunked(next(iter(arrays.values())), len(arrays) * len(time)) if arrays else array
    # A variable without a time axis, such as elevation, is no band of the series.
    arrays = {
        name: one.chunk({**first.chunksizes, "time": -1}) for name, one in arrays.items() if len(one) == len(time)
    }
    stacks = {name: array_layers(File(Path("The cube")), name, one) for name, one in arrays.items()}
    index, extras, masks = _sorted_by_role(stacks)
    days: list = (time.astype("M8[D]") if time.dtype.kind == "M" else time).tolist()
    images = [
        Image(when, [Band(stacks[index][at])], [Band(stacks[name][at]) for name in extras])
        for at, when in enumerate(days)
    ]
    for at, image in enumerate(images):
        image.masks = [named_mask(stacks[name][at]) for name in masks]
    bands = [earlier.index if earlier and not extras else index_name(index), *map(feature_word, extras)]
    survey = Survey(images=images, bands=bands, grid=images[0].grid)
    survey.check_size()
    survey.settle()
    survey.diagnostics.raise_problems()
    for source in (layers[0].source for layers in stacks.values()):
        assert isinstance(source, ArraySource)
        source.array = None  # tasks get their values from Dask, and must not carry the whole array
    leading = (len(bands), len(survey.days)) if extras else (len(survey.days),)
    data = da.map_blocks(
        partial(_read_block, list(survey.days.values()), list(stacks.values())),
        *(one.data for one in arrays.values()),
        name=f"{_FROM_ARRAYS}-{uuid.uuid4().hex}",
        chunks=(*((size,) for size in leading), first.chunksizes["y"], first.chunksizes["x"]),
        new_axis=[0] if extras else None,
        meta=np.empty((0,) * (len(leading) + 2), np.float32),
    )
    provenance = (earlier or Provenance()).followed_by(survey.provenance())
    return labelled_cube(data, bands, survey.time, images[0].grid, provenance)


def _sorted_by_role(stacks: dict[str, list[Layer]]) -> tuple[str, list[str], list[str]]:
    """The names of the index, the other bands and the masks."""
    roles = {name: role_of(layers[0]) for name, layers in stacks.items()}
    masks = [name for name in roles if roles[name] == "mask"]
    bands = [name for name in roles if name not in masks]
    named = [[name for name in bands if roles[name] == role] for role in ("ndvi", "index")]
    chosen = [name for name in bands if feature_word(name) == "ndvi"] or named[0] or named[1] or bands
    if len(chosen) != 1:
        raise InputError(
            f"The cube has the bands {listed(stacks)}. Pass NDVI: (nir - red) / (nir + red), of masked reflectance "
            "with its offset applied."
        )
    return chosen[0], [name for name in bands if name != chosen[0]], masks


def _read_block(series: list[list[Image]], stacks: list[list[Layer]], *blocks: np.ndarray) -> np.ndarray:
    nowhere = np.zeros(blocks[0].shape[1:], np.bool_)
    pairs = (pair for layers, block in zip(stacks, blocks, strict=True) for pair in zip(layers, block, strict=True))
    values = read_series(series, Stored({layer: (plane, nowhere) for layer, plane in pairs}))
    return values if len(values) > 1 else values[0]


def _is_ready(cube: xr.DataArray) -> bool:
    """Whether one of this program's cubes is still in order, and has not been scaled for storage since."""
    if cube.chunks and cube.data.name.startswith((FROM_FILES, _FROM_ARRAYS)):
        untouched = True
    elif {"time", "y", "x"} <= set(cube.dims) and cube.dtype.kind == "f" and cube.size:
        index = cube.isel(band=0) if "band" in cube.dims else cube
        middle = {axis: slice(cube.sizes[axis] // 2, cube.sizes[axis] // 2 + 64) for axis in "yx"}
        untouched = not (np.abs(index.isel(middle).to_numpy()) > 1.5).any()
    else:
        return False
    time, y, x = (cube[axis].to_numpy() for axis in ("time", "y", "x"))
    return untouched and all((axis[1:] > axis[:-1]).all() for axis in (time, y[::-1], x))


def _chunked(cube: xr.DataArray, features: int | None = None) -> xr.DataArray:
    """Whole profiles in each chunk, and chunks of a bounded size."""
    features = features or cube.size // (cube.sizes["y"] * cube.sizes["x"])
    chunks, whole = cube.chunks, dict.fromkeys(cube.dims[:-2], -1)
    if chunks and max(chunks[-2]) * max(chunks[-1]) * features <= 8 * USUAL_VALUES:
        return cube if all(len(sizes) == 1 for sizes in chunks[:-2]) else cube.chunk(whole)
    side = min(1 << (max(USUAL_VALUES // features, 1).bit_length() - 1) // 2, 512)
    return cube.chunk(whole | {"y": side, "x": side})
