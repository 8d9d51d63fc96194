"""What stored values say about their scale and their fill values, in images and in tables alike."""

import numpy as np

# What providers and programs write for "missing". Anything beyond ±1e9, such as -3.4e38, is fill as well.
COMMON_FILL: tuple[int, ...] = (-99999, -32768, -32767, -28672, -19999, -15000, -10000, -9999, -3000, -999, -128, -99)
COMMON_FILL += (127, 255, 999, 9999, 20000, 32767, 65535, 99999)


def ordinary(values: np.ndarray) -> np.ndarray:
    """The values that are neither zero nor a common fill value, as a flat array."""
    values = values[np.abs(values) < 1e9]
    return values[~np.isin(values, (0, *COMMON_FILL))]


def is_physical(values: np.ndarray) -> bool:
    """Whether values can only be an index or reflectance as they stand: they have fractions and lie within about ±1."""
    distinct = np.unique(np.abs(ordinary(values)))
    return bool((distinct % 1).any() and np.quantile(distinct, 0.9, method="lower") <= 1.5)


def is_spike(values: np.ndarray, value: float) -> bool:
    """Whether a value is far commoner than those next to it, which no measurement is."""
    count = int((values == value).sum())
    if count < max(0.005 * values.size, 20):
        return False
    others, counts = np.unique(values[np.isfinite(values) & (values != value)], return_counts=True)
    return count > 20 * counts[np.argsort(np.abs(others - value))[:10]].max(initial=0)


def fill_values(values: np.ndarray) -> list[float]:
    """The common fill values that cannot be measurements like the other ``values``, present or not."""
    magnitudes = np.unique(np.abs(ordinary(values)))
    top = float(np.quantile(magnitudes, 0.98, method="lower")) if magnitudes.size else 1.0
    # The values may reach the next power of ten, as an index that is stored times 10,000 reaches 10,000.
    reach = 10 ** np.ceil(np.log10(top))
    return [fill for fill in COMMON_FILL if abs(fill) > reach or fill <= -0.9999 * reach or is_spike(values, fill)]


def index_fill(dates: list[np.ndarray]) -> list[float]:
    """Values that could be NDVI × 10,000 but that the images show to be fill, such as Earth Engine's 0."""
    fill = [value for value in (0, -999, 9999) if any(is_spike(values, value) for values in dates)]
    # MODIS marks missing pixels with -3000 and has no value between that and -2000.
    modis = any((v == -3000).any() for v in dates) and not any(((v > -3000) & (v < -2000)).any() for v in dates)
    return [*fill, -3000] if modis else [*fill]


def index_scale(values: np.ndarray) -> float | None:
    """The factor that turns a series' stored values into a vegetation index; None if they leave it open.

    An index lies within ±1 and is stored times 1, 100, 1,000 or 10,000. Bare ground at one of these scales
    looks like vegetation at the next, so 100 and 1,000 stand only where the values span a growing season.
    """
    values = ordinary(values)
    if not values.size:
        return None
    # Each distinct value counts once, so that neither an unknown fill value nor a large desert sways the result.
    usual, top = np.quantile(np.unique(np.abs(values)), (0.9, 0.98), method="lower")
    if usual <= 1.5:
        return 1.0
    if top > 1000:
        return 1e-4 if usual <= 10_000 else None
    scale = 0.01 if top <= 100 else 0.001
    low, high = np.quantile(values, (0.1, 0.9))
    return scale if (high - low) * scale >= 0.33 else None


def without_fill(values: np.ndarray, fill: list[float] | None = None) -> np.ndarray:
    """A table of one band, rows by dates, with its fill values turned to NaN. By default, its own values show them."""
    values = np.where((sizes := np.abs(values)) < 1e9, values, np.nan)
    fill = fill_values(values) if fill is None else fill
    large = sizes >= min(map(abs, fill), default=np.inf)
    values[large] = np.where(np.isin(values[large], fill), np.nan, values[large])
    return values


def table_scale(values: np.ndarray) -> tuple[float, float] | None:
    """The scale and offset of a table of a vegetation index; None if its values do not settle them."""
    scale = index_scale(np.asarray(values))
    return None if scale is None else (scale, 0.0)
