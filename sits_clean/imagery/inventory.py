"""How every file was understood, before any long work."""

from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from sits_clean.imagery.chunks import choose_chunks
from sits_clean.imagery.files import Paths
from sits_clean.imagery.grid import Grid
from sits_clean.imagery.images import Image
from sits_clean.imagery.opening import observed_days
from sits_clean.imagery.reader import Block, hidden_pixels
from sits_clean.imagery.sources import VALIDITY
from sits_clean.imagery.survey import survey

COLUMNS = ["file", "date", "sensor", "scale", "offset", "scale_from", "mask", "cloud_share"]
_BLOCKS = 24


@dataclass(frozen=True)
class Inventory:
    """A row for each image, the grid that they would be put on, and all notes and problems."""

    table: pd.DataFrame
    grid: Grid | None
    notes: list[str]
    problems: list[str]


def inspect_rasters(rasters: Paths, **settings: Any) -> Inventory:
    """Describe what :func:`~sits_clean.imagery.cube.open_cube` would read. Bad input never raises.

    ``scale_from`` is how the scale and offset are known. ``cloud_share`` is the share of an image that its
    masks hide, estimated from scattered blocks if it is large, and NaN without a mask.
    """
    found = survey(rasters, settings)
    if not found.findings.problems:
        with found.findings.collecting():
            observed_days(found)
    rows = []
    for image in found.images:
        band, share = image.bands[0], np.nan
        with found.findings.collecting():
            share = _hidden_share(image)
        masks = [mask for mask in image.masks if mask.layer.band != VALIDITY]
        scale, offset = (np.nan, np.nan) if band.basis in ("unknown", "no values") else (band.scale, band.offset)
        kind = "NDVI" if len(image.bands) == 1 else "red and near infrared"
        rows.append(
            (
                str(image.layer),
                image.when if isinstance(image.when, date) else None,
                image.scene.product.name if image.scene else kind,
                scale,
                offset,
                band.basis,
                ", ".join(f"{mask.layer} ({mask.rule.name if mask.rule else 'no rule'})" for mask in masks),
                share,
            )
        )
    return Inventory(pd.DataFrame(rows, columns=COLUMNS), found.grid, found.findings.notes, found.findings.problems)


def _hidden_share(image: Image) -> float:
    layers = [mask.layer for mask in image.masks if mask.rule]
    if not layers:
        return np.nan
    hidden = total = 0
    for window in islice(choose_chunks(image.grid, layers, 1, 512 * 512).scattered(), _BLOCKS):
        hidden += int(hidden_pixels(image, Block(image.grid, window, layers)).sum())
        total += window.size
    return hidden / total
