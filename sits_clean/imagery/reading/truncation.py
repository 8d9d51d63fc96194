"""Noticing that a file is cut short when it is opened. Some formats would give zeros for what is lost."""

import os
from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window


def is_truncated(dataset: DatasetReader, path: Path | None) -> bool:
    """Whether the file at ``path`` ends too soon. In an archive there is no path, and the archive has its own check."""
    if path is None:
        return False
    size = path.stat().st_size
    if dataset.driver == "GTiff":
        rows, columns = dataset.block_shapes[0]
        last = f"{(dataset.width - 1) // columns}_{(dataset.height - 1) // rows}"
        items = (dataset.get_tag_item(f"BLOCK_{item}_{last}", "TIFF", dataset.count) for item in ("OFFSET", "SIZE"))
        return sum(int(item or 0) for item in items) > size
    if dataset.driver == "JP2OpenJPEG":
        return _jpeg2000_is_cut(path, size)
    if dataset.driver == "netCDF":
        return _netcdf_is_cut(path)
    header = dataset.tags(ns="ENVI")
    packed = header.get("file_compression", "0") != "0" or (
        dataset.count and "NBITS" in dataset.tags(1, "IMAGE_STRUCTURE")
    )
    if dataset.driver in ("ENVI", "EHdr") and not packed:
        values = dataset.width * dataset.height * dataset.count
        return int(header.get("header_offset", 0)) + values * np.dtype(dataset.dtypes[0]).itemsize > size
    # Other formats raise an error at the lost end, which may be the first row or the last.
    for row in (0, dataset.height - 1) if dataset.count else ():
        dataset.read(dataset.count, window=Window(dataset.width - 1, row, 1, 1))
    return False


def _jpeg2000_is_cut(path: Path, size: int) -> bool:
    """The file is a row of boxes that state their lengths. One that runs to the end closes with the marker FFD9."""
    with path.open("rb") as stream:
        position = 0
        while position < size:
            stream.seek(position)
            header = stream.read(16)
            length = int.from_bytes(header[8:] if header[:4] == b"\0\0\0\1" else header[:4])
            if length == 0 or header.startswith(b"\xff\x4f"):
                stream.seek(-2, os.SEEK_END)
                return stream.read() != b"\xff\xd9"
            position += length
    return position > size


def _netcdf_is_cut(path: Path) -> bool:
    """NetCDF 4 checks its own length. For the classic format, SciPy maps each variable onto the file."""
    with path.open("rb") as stream:
        if stream.read(4) not in (b"CDF\1", b"CDF\2"):
            return False
        from scipy.io import netcdf_file

        stream.seek(0)
        try:
            netcdf_file(stream, mmap=True).close()
        except (ValueError, TypeError, IndexError):
            return True
    return False
