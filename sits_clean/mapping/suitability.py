"""Whether a model can be applied to some imagery, and to which of its seasons."""

from dataclasses import replace

import numpy as np
import xarray as xr

from sits_clean.errors import InputError
from sits_clean.features.alignment import Alignment, whole_seasons
from sits_clean.imagery.blocks import block_windows
from sits_clean.imagery.cube import CubeInfo, describe
from sits_clean.model.envelope import Envelope
from sits_clean.model.trained import Model
from sits_clean.parcels.footprints import Footprints

MOST_BLOCKS, PIXELS_PER_BLOCK = 16, 2000
LEAST_RADIUS = 0.5  # of a band's standard deviation on each date, which allows for an earlier or a later year
FEWEST_PIXELS = 200  # fewer could well be one lake or one town


def season_alignments(cube: CubeInfo, model: Model) -> dict[int | None, Alignment]:
    """Each whole season of the imagery by its year, for a model that learnt by season; otherwise the model's one."""
    shifts = whole_seasons(model.schema, cube.schema) if model.seasons and cube.schema.dated else []
    if len(shifts) < 2:
        return {None: model.aligned_with(cube.schema, cube.dropped_dates)}
    year = model.schema.time()[0].item().year
    return {year + shift: model.aligned_with(cube.schema, cube.dropped_dates, shift) for shift in shifts}


def require_likeness(cube: xr.DataArray, model: Model, alignment: Alignment, within: Footprints | None = None) -> None:
    """Refuse imagery that is unlike the training data as a whole, or that lacks the cloud masks which those had.

    A region may be mostly sea or forest and still hold the model's crops. So imagery passes if most pixels of some
    block are like a training profile, or if most training profiles are like some pixel.
    """
    info, radius = describe(cube), max(model.envelope.radius, LEAST_RADIUS * len(model.schema) ** 0.5)
    envelope, settings = replace(model.envelope, radius=radius), info.settings
    unmasked = (
        model.imagery.masked and not info.masked and settings and settings.mask_rule != "none" and not settings.step
    )
    windows = [window for window in block_windows(cube) if not within or within.in_block(window)]
    seen, alike = [], False
    for at in np.random.default_rng(0).permutation(len(windows))[:MOST_BLOCKS]:
        window = windows[at]
        values = cube[..., *window.toslices()].to_numpy().reshape(-1, window.height * window.width)
        near = within and within.in_block(window)
        values = values[:, near.owners(window).ravel() >= 0] if near else values
        values = values[:, :: values.shape[1] // PIXELS_PER_BLOCK | 1]
        x, usable = alignment.profiles(values)
        seen.append(x[usable])
        # Gaps inside the profiles show that the clouds were erased beforehand.
        unmasked = unmasked and not np.isnan(values[:, usable]).any()
        alike = alike or 2 * envelope.covers(seen[-1]).sum() > len(seen[-1])
        if alike and not unmasked:
            return
    if unmasked:
        raise InputError(
            "The model was trained on imagery whose clouds were masked, but this imagery has no masks and no gaps. "
            'Give its masks with `masks`, or `mask_rule="none"` if it is free of clouds.'
        )
    x = np.concatenate(seen)
    if (
        len(x) >= FEWEST_PIXELS
        and Envelope(x, envelope.scale, envelope.radius).covers(envelope.prototypes).mean() < 0.5
    ):
        dates = len(model.schema.time())
        ranges = [
            "{:.2f} to {:.2f}".format(*np.quantile(rows[:, :dates], (0.05, 0.95))) for rows in (x, envelope.prototypes)
        ]
        raise InputError(
            f"The imagery is unlike the model's training data: {1 - envelope.covers(x).mean():.0%} of its pixels "
            f"match no training profile. Its index mostly runs from {ranges[0]}, and theirs from {ranges[1]}. "
            "Check `scale`, `offset`, `masks` and the dates, or train on this imagery."
        )
