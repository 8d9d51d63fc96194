"""Simulated NDVI profiles: the double-logistic generator of Pelletier et al. (2017).

A growing season is ``A·[σ((t − x0)/x1) − σ((t − x2)/x3)] + B`` on day ``t``, with σ the logistic function.
Each parcel draws the six parameters from its class's ranges, and each pixel draws its own close to those.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sits_clean.errors import InputError

STEP = 25
DAYS = np.arange(1, 352, STEP)
CYCLE = STEP * len(DAYS)  # what passes the last date comes back at the first
MAX_CLASSES = 100
MAX_NOISE = 0.1
DERIVED_DELAY = 28

Season = tuple[tuple[float, float], ...]  # the ranges of A, B, x0, x1, x2, x3


@dataclass(frozen=True)
class Cover:
    """A simulated class, with its crop and group codes in the French parcel register (RPG)."""

    name: str
    code: str
    group: int
    seasons: tuple[Season, ...]  # one, or two that add up
    regrows: bool = True
    delay: int = 0


# fmt: off
PUBLISHED = (
    Cover("Corn",        "MIS", 2, (((.57, .72), (.15, .30), (100, 200), (5, 25),  (250, 310), (10, 30)),)),
    Cover("Silage corn", "MIE", 2, (((.57, .72), (.15, .30), (100, 200), (5, 25),  (250, 310), (5, 10)),)),
    Cover("Sorghum",     "SOG", 4, (((.62, .77), (.15, .30), (120, 190), (20, 40), (290, 295), (25, 30)),)),
    Cover("Sunflower",   "TRN", 6, (((.67, .82), (.15, .30), (102, 192), (15, 40), (180, 240), (5, 20)),)),
    Cover("Soy",         "SOJ", 7, (((.67, .82), (.15, .30), (140, 220), (15, 45), (270, 320), (20, 45)),)),
    Cover("Wheat",       "BTH", 1, (((.52, .67), (.20, .35), (30, 90),   (5, 25),  (125, 175), (5, 25)),)),
    Cover("Barley",      "ORH", 3, (((.52, .67), (.20, .35), (30, 90),   (5, 25),  (120, 170), (5, 25)),)),
    Cover("Rapeseed",    "CZH", 5, (((.70, .80), (.05, .20), (30, 45),   (15, 25), (80, 90),   (3, 12)),
                                    ((.60, .70), (.05, .15), (85, 95),   (3, 12),  (135, 145), (5, 15)))),
    Cover("Evergreen",   "SBO", 28, (((.01, .015), (.55, .70), (0, 365), (100, 150), (0, 365), (100, 150)),),
          regrows=False),
    Cover("Deciduous",   "TCR", 28, (((.20, .35), (.40, .50), (23, 27),  (15, 20), (315, 320), (15, 20)),),
          regrows=False),
)
# fmt: on
NO_SEASON: Season = ((0, 0), (0, 0), (0, 0), (1, 1), (0, 0), (1, 1))


def covers(n_classes: int) -> list[Cover]:
    """The first ``n_classes`` classes. Past the published ten, crops recur with ever later seasons."""
    if not 2 <= n_classes <= MAX_CLASSES:
        raise InputError(f"Cannot simulate {n_classes} classes. Ask for 2 to {MAX_CLASSES}.")
    crops = [cover for cover in PUBLISHED if cover.regrows]
    found = list(PUBLISHED[:n_classes])
    for extra in range(n_classes - len(PUBLISHED)):
        crop, delay = crops[extra % len(crops)], DERIVED_DELAY * (1 + extra // len(crops))
        found.append(replace(crop, name=f"{crop.name} +{delay} days", code=f"X{extra:02d}", delay=delay))
    return found


@dataclass(frozen=True)
class Phenology:
    """The noise-free curves of some pixels; the last axis of every array runs over the pixels."""

    seasons: np.ndarray  # (2 seasons, 6 parameters, pixels)
    regrowth: np.ndarray  # (height, day and width; pixels)
    delay: np.ndarray

    def ndvi(self, day: int) -> np.ndarray:
        """Each pixel's value on a day of the year, lowered by half the largest noise still to be added."""
        t = (day - 1 - self.delay) % CYCLE + 1
        height, peak, width = self.regrowth
        from_peak = (t - peak + CYCLE / 2) % CYCLE - CYCLE / 2
        value = height * np.exp(-0.5 * (from_peak / width) ** 2) - MAX_NOISE / 2
        for a, b, x0, x1, x2, x3 in self.seasons:
            # σ(z) = (1 + tanh(z/2)) / 2, which cannot overflow.
            value += a * (np.tanh((t - x0) / (2 * x1)) - np.tanh((t - x2) / (2 * x3))) / 2 + b
        return value


def _bell(low: np.ndarray, high: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Normal draws that span each range with ±3 standard deviations and never leave it."""
    z = rng.standard_normal(low.shape, np.float32)
    while (outside := np.abs(z) > 3).any():
        z[outside] = rng.standard_normal(outside.sum())
    return (low + high) / 2 + z * (high - low) / 6


def draw_phenology(
    classes: list[Cover], labels: np.ndarray, pixels_per_parcel: int, rng: np.random.Generator
) -> Phenology:
    """Curves for the pixels of parcels of the classes ``labels``, parcel after parcel."""
    ranges = np.array([(*cover.seasons, NO_SEASON)[:2] for cover in classes], np.float32)
    low, high = np.moveaxis(ranges[labels], (0, 3), (3, 0))
    centre = _bell(low, high, rng)

    n = len(labels)
    last_season = np.array([len(cover.seasons) - 1 for cover in classes])[labels]
    regrowth_day = centre[last_season, 4, np.arange(n)] + rng.integers(50, 151, n)
    # The published generator moves the bump from the middle date by whole dates, and always forward.
    middle = len(DAYS) // 2
    moves = np.abs(np.searchsorted(DAYS, regrowth_day, "right") - 1 - middle)
    height = rng.uniform(0, 1 / 3, n) * np.array([cover.regrows for cover in classes])[labels]
    regrowth = np.array([height, DAYS[middle] + STEP * moves, rng.uniform(32, 48, n)], np.float32)
    delay = np.array([cover.delay for cover in classes], np.float32)[labels]

    low, high, centre, regrowth, delay = (
        np.repeat(array, pixels_per_parcel, axis=-1) for array in (low, high, centre, regrowth, delay)
    )
    reach = (high - low) / rng.integers(5, 21, len(delay), np.int8)
    seasons = _bell(np.maximum(low, centre - reach), np.minimum(high, centre + reach), rng)
    return Phenology(seasons, regrowth, delay)


def _sensor_noise(n_pixels: int, rng: np.random.Generator) -> np.ndarray:
    """Uniform noise per date, from which each pixel is spared on 0 to 14 dates drawn with replacement."""
    noise = rng.uniform(0, MAX_NOISE, (n_pixels, len(DAYS)))
    spared = np.repeat(np.arange(n_pixels), rng.integers(0, len(DAYS), n_pixels))
    noise[spared, rng.integers(0, len(DAYS), len(spared))] = 0
    return noise


def synthetic_table(
    n_classes: int = 5, parcels_per_class: int = 50, pixels_per_parcel: int = 10, seed: int = 0
) -> pd.DataFrame:
    """Simulated pixels with true labels: columns ``parcel``, ``label`` and the NDVI on 15 dates.

    Parameters
    ----------
    n_classes
        Five gives the paper's summer crops, and ten adds winter crops and forests.
    parcels_per_class, pixels_per_parcel, seed
        The size of the table, and the seed of the simulation.

    Examples
    --------
    >>> synthetic_table(n_classes=2, parcels_per_class=3, pixels_per_parcel=4).shape
    (24, 17)
    """
    if min(parcels_per_class, pixels_per_parcel) < 1:
        raise InputError("The table would be empty. Ask for at least one parcel per class and one pixel each.")
    rng = np.random.default_rng(seed)
    classes = covers(n_classes)
    labels = np.repeat(np.arange(n_classes), parcels_per_class)
    phenology = draw_phenology(classes, labels, pixels_per_parcel, rng)
    parcel = np.repeat(np.arange(len(labels)), pixels_per_parcel)
    ndvi = np.column_stack([phenology.ndvi(day) for day in DAYS.tolist()]) + _sensor_noise(len(parcel), rng)
    table = pd.DataFrame(ndvi.clip(-1, 1).astype(np.float32), columns=[f"ndvi_doy{day:03d}" for day in DAYS])
    table.insert(0, "parcel", parcel)
    table.insert(1, "label", np.array([cover.name for cover in classes])[labels[parcel]])
    return table
