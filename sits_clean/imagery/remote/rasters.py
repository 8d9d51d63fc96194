"""Remote rasters as sources. Their stored values are fetched in whole cells, and each cell only once."""

import hashlib
import json
import threading
import uuid
import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, fields
from functools import partial
from itertools import islice, product
from typing import Any

import numpy as np
from rasterio.crs import CRS
from rasterio.enums import Interleaving
from rasterio.io import DatasetReader
from rasterio.transform import Affine
from rasterio.windows import Window, union

from sits_clean import __version__
from sits_clean.imagery.grid import Grid
from sits_clean.imagery.images import VALIDITY, File, Layer, Source
from sits_clean.imagery.reading.chunks import regular_chunks
from sits_clean.imagery.reading.rasters import dataset_layers, read_bands
from sits_clean.imagery.remote import cache
from sits_clean.imagery.remote.datasets import Datasets, version_of
from sits_clean.imagery.remote.links import unsigned

CELL_SIDE = 256  # smaller blocks are fetched and kept together
_LOCK = threading.Lock()
_FETCHING: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()


@dataclass(eq=False, kw_only=True)
class RemoteSource(Source):
    """A raster on a server. ``density`` is its bytes there for each pixel of a band."""

    datasets: Datasets
    version: str  # names this state of the file in the cache
    density: float
    interleaved: bool

    def cells(self, window: Window) -> Iterator[Window]:
        """The rectangles of whole stored blocks that a window touches."""
        rows, columns = self.block
        width = min(columns * max(CELL_SIDE // columns, 1), self.grid.width)
        height = rows * max(CELL_SIDE**2 // (rows * max(width, CELL_SIDE)), 1)
        (top, bottom), (left, right) = window.toranges()
        for row, col in product(range(top - top % height, bottom, height), range(left - left % width, right, width)):
            yield Window(col, row, min(width, self.grid.width - col), min(height, self.grid.height - row))

    def entry(self, band: int, cell: Window) -> str:
        return f"{self.version}-{band}-{cell.row_off}-{cell.col_off}"

    def read(self, bands: list[int], window: Window) -> list[np.ndarray]:
        cells = list(self.cells(window))
        with ExitStack() as held:
            # A thread that needs a cell which another is fetching waits for it. All take their locks in one order.
            for cell in cells:
                with _LOCK:
                    lock = _FETCHING.setdefault(self.entry(0, cell), threading.RLock())
                held.enter_context(lock)
            found: dict[tuple[int, Window], Any] = {
                (band, cell): cache.load(self.entry(band, cell), np.load) for band, cell in product(bands, cells)
            }
            missing = [cell for cell in cells if any(found[band, cell] is None for band in bands)]
            for part in [union(*missing)] if _is_rectangle(missing) else missing:
                found |= self._fetch(bands, part)
        if cells == [window]:
            return [found[band, window] for band in bands]
        planes = [np.empty((window.height, window.width), found[band, cells[0]].dtype) for band in bands]
        for (band, plane), cell in product(zip(bands, planes, strict=True), cells):
            shared = cell.intersection(window)
            plane[_within(shared, window)] = found[band, cell][_within(shared, cell)]
        return planes

    def _fetch(self, bands: list[int], window: Window) -> dict[tuple[int, Window], np.ndarray]:
        if self.interleaved:  # the other bands come in the same bytes
            bands = [*range(1, self.count + 1), *[VALIDITY] * self.has_validity]
        planes = self.datasets.use(lambda dataset: read_bands(dataset, bands, window))
        found = {}
        for (band, plane), cell in product(zip(bands, planes, strict=True), self.cells(window)):
            values = found[band, cell] = np.ascontiguousarray(plane[_within(cell, window)])
            cache.store(self.entry(band, cell), values.nbytes + 128, partial(np.save, arr=values))
        return found


def _is_rectangle(cells: list[Window]) -> bool:
    return 0 < len(cells) == len({cell.row_off for cell in cells}) * len({cell.col_off for cell in cells}) and (
        sum(cell.width * cell.height for cell in cells) == union(*cells).width * union(*cells).height
    )


def _within(part: Window, whole: Window) -> tuple[slice, slice]:
    return Window(part.col_off - whole.col_off, part.row_off - whole.row_off, part.width, part.height).toslices()


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps([__version__, *parts]).encode()).hexdigest()[:32]


def _header(file: File, dataset: DatasetReader) -> dict[str, Any]:
    """All that is needed of a file's header, as JSON."""
    layers = dataset_layers(file, dataset, ())
    source, (rows, columns) = layers[0].source, layers[0].source.block
    interleaved = dataset.count > 1 and dataset.interleaving == Interleaving.pixel
    blocks = list(islice(regular_chunks(source.grid, rows, columns).scattered(), 500))
    tags = (f"BLOCK_SIZE_{block.col_off // columns}_{block.row_off // rows}" for block in blocks)
    sizes = [int(dataset.get_tag_item(tag, "TIFF", 1) or 0) for tag in tags] if dataset.driver == "GTiff" else []
    pixels = sum(block.width * block.height for block in blocks) * (dataset.count if interleaved else 1)
    return {
        "crs": source.grid.crs.to_wkt(),
        "grid": [source.grid.transform[:6], source.grid.width, source.grid.height],
        "block": source.block,
        "sizes": sizes if dataset.compression else [],
        "source": {name: getattr(source, name) for name in ("count", "driver", "has_validity", "picture")}
        | {
            "interleaved": interleaved,
            # Without loss, JPEG 2000 about halves an image.
            "density": sum(sizes) / pixels if sizes else np.dtype(layers[0].dtype).itemsize / 2,
        },
        "layers": [{field.name: getattr(layer, field.name) for field in fields(Layer)[1:]} for layer in layers],
    }


def remote_layers(file: File) -> list[Layer]:
    """The bands of a remote file. If its server says that it has not changed, not even its header is fetched again."""
    link = file.link
    assert link is not None
    stamp = version_of(link)
    datasets, name = Datasets(link, stamp), _digest(unsigned(link.url), stamp)
    header = cache.load(name, json.load) if stamp else None
    if header is None:
        text = json.dumps(datasets.use(partial(_header, file))).encode()
        header = json.loads(text)
        if stamp:
            cache.store(name, len(text), lambda stream: stream.write(text))
    if not stamp:
        # The sizes of compressed blocks change with their pixels, and an item says when it was changed. Of any
        # other file, nothing shows that what an earlier run has fetched still holds.
        name = _digest(name, header, link.revision) if header["sizes"] or link.revision else uuid.uuid4().hex
    transform, width, height = header["grid"]
    grid = Grid(CRS.from_wkt(header["crs"]) if header["crs"] else CRS(), Affine(*transform), width, height)
    source = RemoteSource(file, grid, tuple(header["block"]), datasets=datasets, version=name, **header["source"])
    return [
        Layer(source, **row | {"valid": tuple(row["valid"]), "flags": tuple(row["flags"])}) for row in header["layers"]
    ]
