"""How every file was understood, before any long work."""

from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from sits_clean.errors import InputError
from sits_clean.features.schema import Schema
from sits_clean.imagery.catalog.files import Paths
from sits_clean.imagery.grid import Grid
from sits_clean.imagery.images import VALIDITY, Image
from sits_clean.imagery.reading.chunks import choose_chunks
from sits_clean.imagery.reading.reader import Block, hidden_pixels
from sits_clean.imagery.survey import survey
from sits_clean.settings.base import validated
from sits_clean.settings.imagery import ImagerySettings

COLUMNS = ["file", "date", "sensor", "scale", "offset", "scale_from", "mask", "cloud_share"]
_BLOCKS = 24


@dataclass(frozen=True)
class Inventory:
    """A row for each image, the grid that they would be put on, and all notes and problems."""

    table: pd.DataFrame
    grid: Grid | None
    notes: list[str]
    problems: list[str]
    schema: Schema | None = None  # of the cube that would be opened, unless there are problems


def inspect_rasters(rasters: Paths, settings: ImagerySettings | None = None, **keywords: Any) -> Inventory:
    """Describe what :func:`~sits_clean.open_cube` would read. Bad input never raises.

    ``scale_from`` is how the scale and offset are known. ``cloud_share`` is the share of an image that its
    masks hide, estimated from scattered blocks if it is large, and NaN without a mask.
    """
    try:
        found = survey(rasters, settings or validated(ImagerySettings, keywords))
    except InputError as error:
        return Inventory(pd.DataFrame(columns=COLUMNS), None, [], [str(error)])
    rows = []
    for image in found.images:
        band, share = image.bands[0], np.nan
        with found.diagnostics.collecting():
            share = _hidden_share(image)
        day = image.when if isinstance(image.when, date) else None
        sensor = image.product or (found.bands[0].upper() if len(image.bands) == 1 else "red and near infrared")
        encoding = (np.nan, np.nan) if band.basis == "unknown" else (band.scale, band.offset)
        masks = [f"{m.layer} ({m.rule.name if m.rule else 'no rule'})" for m in image.masks if m.layer.band != VALIDITY]
        rows.append((str(image.layer), day, sensor, *encoding, band.basis, ", ".join(masks), share))
    notes, problems, schema = found.diagnostics.notes, found.diagnostics.problems, None
    if not problems:
        schema = Schema.of_cube(found.bands, found.time if found.regular_time is None else found.regular_time)
    return Inventory(pd.DataFrame(rows, columns=COLUMNS), found.grid, notes, problems, schema)


def _hidden_share(image: Image) -> float:
    layers = [mask.layer for mask in image.masks if mask.rule]
    if not layers:
        return np.nan
    windows = islice(choose_chunks(image.grid, layers, 1, 512 * 512).scattered(), _BLOCKS)
    return float(
        np.concatenate([hidden_pixels(image, Block(image.grid, part, [image])).ravel() for part in windows]).mean()
    )
