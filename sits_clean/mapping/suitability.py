"""Whether a model can be applied to some imagery, and to which of its seasons."""

from dataclasses import replace

import numpy as np
import xarray as xr

from sits_clean.errors import InputError
from sits_clean.features.alignment import REACH, Alignment, whole_seasons, years_later
from sits_clean.imagery.blocks import block_windows
from sits_clean.imagery.cube import describe
from sits_clean.imagery.opening import during, unstepped
from sits_clean.model.envelope import Envelope
from sits_clean.model.trained import Model
from sits_clean.parcels.footprints import Footprints

MOST_BLOCKS, PIXELS_PER_BLOCK = 16, 2000
LEAST_RADIUS = 0.5  # of a band's standard deviation on each date, which allows for an earlier or a later year
FEWEST_PIXELS = 200  # fewer could well be one lake or one town


def seasons_to_map(cube: xr.DataArray, model: Model) -> dict[int | None, tuple[xr.DataArray, Alignment]]:
    """The images of each whole season by its year, for a model that learnt by season; otherwise of the model's one."""
    info = describe(cube)
    shifts = whole_seasons(model.schema, info.schema) if model.seasons and info.schema.dated else []
    if len(shifts) < 2:
        return {None: (cube, model.aligned_with(info.schema, info.dropped_dates))}
    seasons: dict[int | None, tuple[xr.DataArray, Alignment]] = {}
    for shift in shifts:
        dates = years_later(model.schema.time(), shift)
        season = during(cube, (dates[0] - REACH).item(), (dates[-1] + REACH).item())
        seasons[dates[0].item().year] = season, model.aligned_with(describe(season).schema, years=shift)
    return seasons


def _has_gaps(values: np.ndarray) -> bool:
    """Whether some pixel is missing on some dates only, which shows that the clouds were erased beforehand."""
    missing = np.isnan(values)
    return bool((missing.any(axis=-3) & ~missing.all(axis=-3)).any())


def require_likeness(cube: xr.DataArray, model: Model, alignment: Alignment, within: Footprints | None = None) -> None:
    """Refuse imagery that is unlike the training data as a whole, or that lacks the cloud masks which those had.

    A region may be mostly sea or forest and still hold the model's crops. So imagery passes if most pixels of some
    block are like a training profile, or if most training profiles are like some pixel.
    """
    info, radius = describe(cube), max(model.envelope.radius, LEAST_RADIUS * len(model.schema) ** 0.5)
    envelope, settings = replace(model.envelope, radius=radius), info.settings
    unmasked = model.imagery.masked and not info.masked and settings and settings.mask_rule != "none"
    windows = [window for window in block_windows(cube) if not within or within.in_block(window)]
    seen, alike, observed = [], False, 0
    for at in np.random.default_rng(0).permutation(len(windows))[:MOST_BLOCKS]:
        window = windows[at]
        values = cube[..., *window.toslices()].to_numpy().reshape(-1, window.height * window.width)
        near = within and within.in_block(window)
        values = values[:, near.owners(window).ravel() >= 0] if near else values
        values = values[:, :: values.shape[1] // PIXELS_PER_BLOCK | 1]
        x, usable = alignment.profiles(values)
        seen.append(x[usable])
        observed += alignment.has_profile(values).sum()
        unmasked = unmasked and not _has_gaps(unstepped(cube)[..., *window.toslices()].to_numpy())
        alike = alike or 2 * envelope.covers(seen[-1]).sum() > len(seen[-1])
        if alike and not unmasked:
            return
    if unmasked:
        raise InputError(
            "The model was trained on imagery whose clouds were masked, but this imagery has no masks and no gaps. "
            'Give its masks with `masks`, or `mask_rule="none"` if it is free of clouds.'
        )
    x = np.concatenate(seen)
    if observed >= FEWEST_PIXELS and not len(x):
        raise InputError(
            f"The imagery lacks part of the model's season: its pixels go unobserved for over {model.longest_gap:.0f} "
            "days. Add images of that time, or train on the shorter period with `start` and `end`."
        )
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
