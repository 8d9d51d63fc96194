"""How every file was understood, before any long work."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from sits_clean.errors import InputError
from sits_clean.features.schema import Schema
from sits_clean.imagery.area import Area
from sits_clean.imagery.catalog.files import Paths
from sits_clean.imagery.grid import Grid
from sits_clean.imagery.images import VALIDITY, Image, any_remote
from sits_clean.imagery.reading.chunks import choose_chunks
from sits_clean.imagery.reading.reader import Block, hidden_pixels
from sits_clean.imagery.remote.http import concurrently
from sits_clean.imagery.remote.traffic import traffic_note
from sits_clean.imagery.survey import survey
from sits_clean.settings.base import validated
from sits_clean.settings.imagery import ImagerySettings

COLUMNS = ["file", "date", "sensor", "scale", "offset", "scale_from", "mask", "cloud_share"]
_BLOCKS, _REMOTE_BLOCKS = 24, 4


@dataclass(frozen=True)
class Inventory:
    """A row for each image, the grid that they would be put on, and all notes and problems."""

    table: pd.DataFrame
    grid: Grid | None
    notes: list[str]
    problems: list[str]
    schema: Schema | None = None  # of the cube that would be opened, unless there are problems


def inspect_rasters(
    rasters: Paths,
    settings: ImagerySettings | None = None,
    default_area: Callable[[], Area] | None = None,
    **keywords: Any,
) -> Inventory:
    """Describe what :func:`~sits_clean.open_cube` would read. Bad input never raises.

    ``scale_from`` is how the scale and offset are known. ``cloud_share`` is the share of an image that its
    masks hide, estimated from scattered blocks if it is large, and NaN without a mask. Of a remote image,
    only the part on the grid is looked at.
    """
    try:
        found = survey(rasters, settings or validated(ImagerySettings, keywords), default_area, glance=True)
    except InputError as error:
        return Inventory(pd.DataFrame(columns=COLUMNS), None, [], [str(error)])
    rows, remote = [], any_remote(found.images)

    def hidden_share(image: Image) -> float:
        with found.diagnostics.collecting():
            grid = found.grid if any_remote([image]) else image.grid
            return _hidden_share(image, grid, _REMOTE_BLOCKS if remote else _BLOCKS) if grid else np.nan
        return np.nan

    for image, share in zip(found.images, concurrently(hidden_share, found.images, remote), strict=True):
        band = image.bands[0]
        day = image.when if isinstance(image.when, date) else None
        sensor = image.product or (found.bands[0].upper() if len(image.bands) == 1 else "red and near infrared")
        encoding = (np.nan, np.nan) if band.basis == "unknown" else (band.scale, band.offset)
        masks = [f"{m.layer} ({m.rule.name if m.rule else 'no rule'})" for m in image.masks if m.layer.band != VALIDITY]
        rows.append((str(image.layer), day, sensor, *encoding, band.basis, ", ".join(masks), share))
    if remote and found.grid:
        with found.diagnostics.collecting():
            found.diagnostics.note(traffic_note((one for image in found.images for one in image.layers), found.grid))
    notes, problems, schema = found.diagnostics.notes, found.diagnostics.problems, None
    if not problems:
        schema = Schema.of_cube(found.bands, found.time if found.regular_time is None else found.regular_time)
    return Inventory(pd.DataFrame(rows, columns=COLUMNS), found.grid, notes, problems, schema)


def _hidden_share(image: Image, grid: Grid, blocks: int) -> float:
    layers = [mask.layer for mask in image.masks if mask.rule]
    if not layers:
        return np.nan
    windows = islice(choose_chunks(grid, layers, 1, 512 * 512).scattered(), blocks)
    return float(np.concatenate([hidden_pixels(image, Block(grid, part, [image])).ravel() for part in windows]).mean())
