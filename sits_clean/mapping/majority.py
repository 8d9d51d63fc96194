"""The majority filter."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from rasterio.windows import Window

from sits_clean.imagery.grid import strips
from sits_clean.runtime.compiled import kernel


@kernel
def _majority(padded: np.ndarray, size: int, counts: np.ndarray, out: np.ndarray) -> None:
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            centre = best = padded[row + size // 2, column + size // 2]
            if centre:
                around = padded[row : row + size, column : column + size]
                for code in around.flat:
                    counts[code] += code != 0
                for code in around.flat:
                    tied = counts[code] == counts[best] and best != centre and code < best
                    if counts[code] > counts[best] or tied:
                        best = code
                for code in around.flat:
                    counts[code] = 0
            out[row, column] = best


def majority_strips(raster: Any, size: int) -> Iterator[tuple[Window, np.ndarray]]:
    """An open class map with each pixel given the commonest class of the ``size`` × ``size`` around it.

    In a tie the pixel keeps its class if that is among the tied, and else takes the lowest code. Unmapped pixels
    neither vote nor change. Each strip is read with its neighbours' margin, so there are no seams.
    """
    reach = size // 2
    for window in strips(raster):
        (top, bottom), _ = window.toranges()
        first, last = max(0, top - reach), min(raster.height, bottom + reach)
        codes = raster.read(1, window=Window(0, first, raster.width, last - first))
        padded = np.pad(codes, ((reach - top + first, reach - last + bottom), (reach, reach)))
        out = np.empty((window.height, window.width), codes.dtype)
        _majority(padded, size, np.zeros(int(codes.max()) + 1, np.int32), out)
        yield window, out
