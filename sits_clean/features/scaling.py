"""What stored values and tags say about how they were encoded."""

from dataclasses import dataclass

import numpy as np

COMMON_FILL = (-32768, -32767, -28672, -19999, -10000, -9999, -999, 9999, 20000, 32767, 65535)
BYTES = (2 / 255, -1.0, "assumed")


@dataclass(frozen=True)
class Evidence:
    """What a sample of stored values shows: their magnitudes, and whether they have fractions."""

    largest: float
    top: float
    typical: float
    fractional: bool
    in_byte: bool

    @property
    def physical(self) -> bool:
        """Whether the values can only be NDVI or reflectance as they stand."""
        return self.fractional and self.top <= 1.5


def weigh(values: np.ndarray) -> Evidence | None:
    """The evidence in some values. Each distinct value counts once, so untagged fill cannot sway it."""
    distinct = np.unique(values[np.abs(values) < 1e9])
    distinct = distinct[~np.isin(distinct, COMMON_FILL)]
    if not distinct.any() or np.isin(distinct, (0, 255, -3000)).all():
        return None
    magnitudes = np.quantile(np.abs(distinct[distinct != 0]), (1, 0.9, 0.5), method="lower").tolist()
    largest, top, typical = magnitudes
    return Evidence(largest, top, typical, bool((distinct % 1).any()), bool(distinct[0] >= 0 and distinct[-1] <= 255))


def infer_scale(series: list[Evidence]) -> tuple[float, float, str] | None:
    """Scale, offset and basis of NDVI stored alike on several dates, one of which is partly green."""
    top = max(evidence.top for evidence in series)
    if top <= 1.5:
        return 1.0, 0.0, "inferred"
    if 10 < top <= 100:
        return 0.01, 0.0, "inferred"
    if top > 100 and all(evidence.in_byte for evidence in series):
        return BYTES
    if 255 < top <= 10_000:
        return (1e-4 if top > 1000 else 1e-3), 0.0, "inferred"
    return None


def untagged_fill(samples: list[np.ndarray]) -> tuple[float, ...]:
    """Fill values that are also possible NDVI, where the samples show them to be fill."""
    fill = []
    # Earth Engine writes 0 for masked pixels. A real 0 is no more common than the values next to it.
    for values in samples:
        distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
        near = counts[np.argsort(np.abs(distinct))[1:11]]
        if (values == 0).sum() > max(0.005 * values.size, 20 * (near.max() if near.size else 0)):
            fill.append(0.0)
            break
    # MODIS marks missing pixels with -3000 and has no value between that and -2000.
    if any((v == -3000).any() for v in samples) and not any(((v > -3000) & (v < -2000)).any() for v in samples):
        fill.append(-3000.0)
    return tuple(fill)
