"""A cube in the form that the stages work on: its axes, and a way to read each block.

The commands need neither xarray nor Dask for this, and loading those takes as long as mapping a small scene.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sits_clean.imagery.chunks import Chunks
from sits_clean.imagery.grid import Grid

# Gives a block's float32 values, (time, y, x) or (band, time, y, x), in any thread or process.
ReadBlock = Callable[[], np.ndarray]


def elapsed_days(time: np.ndarray) -> np.ndarray:
    """Days since the first date; 0, 1, 2… for an undated series."""
    if time.dtype.kind != "M":
        return np.arange(time.size, dtype=np.float64)
    return (time - time[0]) / np.timedelta64(1, "D")


@dataclass(frozen=True)
class CubeBlocks:
    grid: Grid
    time: np.ndarray  # dates, or the numbers of undated images
    bands: list[str]
    chunks: Chunks
    reader: Callable[[int, int], ReadBlock]  # takes a block's row and column
    notes: list[str]
    files: list[str]
    dropped_dates: list[str]

    @property
    def features(self) -> list[str]:
        """A name for each column of the profiles: ``ndvi_20150711``, or ``ndvi_01`` when undated."""
        if self.time.dtype.kind == "M":
            stamps = [day.replace("-", "") for day in np.datetime_as_string(self.time, unit="D")]
        else:
            stamps = [f"{number:02d}" for number in self.time]
        return [f"{band}_{stamp}" for band in self.bands for stamp in stamps]
