"""The axes of a profile chart, and profiles as short texts from which QGIS and the report draw it.

A value is two digits: its level from 00 at the bottom of its band's axis to 99 at the top.
"""

import zlib
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from markupsafe import escape

from sits_clean.features.schema import elapsed_days
from sits_clean.review.evidence import Evidence
from sits_clean.samples.table import observed_marks

# Fixed colours, since those of two classes may be nearly the same. Colour-blind readers can tell these apart.
COLORS = {"parcel": "#15202b", "declared": "#1670b8", "rival": "#d96b0b"}
TOP_LEVEL = 99


def _round_ticks(low: float, high: float) -> np.ndarray:
    """About six round numbers that enclose the range."""
    least = max(high - low, 1e-6) / 6
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
    step = steps[steps >= least][0]
    first = np.floor(low / step + 1e-9)
    return step * np.arange(first, max(np.ceil(high / step - 1e-9), first + 1) + 1) + 0.0


def _digits(levels: np.ndarray) -> pd.Series:
    """A text for each row of numbers from 0 to 99."""
    pairs = np.stack(np.divmod(levels.astype(np.uint8), np.uint8(10)), axis=-1) + np.uint8(ord("0"))
    width = 2 * int(np.prod(levels.shape[1:]))
    return pd.Series(np.ascontiguousarray(pairs).reshape(-1, width).view(f"S{width}").ravel()).str.decode("ascii")


@dataclass(frozen=True)
class Chart:
    """The charts of some evidence. A level is drawn at the height ``bottom`` − 2 × level."""

    evidence: Evidence
    width: ClassVar = 600
    height: ClassVar = 258
    left: ClassVar = 48
    right: ClassVar = 588
    bottom: ClassVar = 230

    @property
    def ticks(self) -> list[np.ndarray]:
        return [_round_ticks(*limits) for limits in self.evidence.ranges]

    @property
    def titles(self) -> list[str]:
        """The name of each band's axis."""
        return [band.upper() for band in self.evidence.schema.columns]

    @property
    def days(self) -> list[str]:
        time = self.evidence.schema.time()
        return time.astype(str).tolist() if self.evidence.schema.dated else [f"image {step}" for step in time]

    def placed(self, steps: Any) -> Any:
        """Where some steps lie across the chart."""
        time = self.evidence.schema.time()
        share = (steps - time[0]).astype(float) / max((time[-1] - time[0]).astype(float), 1)
        return (self.left + share * (self.right - self.left)).round().astype(int)

    @property
    def x(self) -> list[int]:
        return self.placed(self.evidence.schema.time()).tolist()

    @property
    def time_ticks(self) -> list[tuple[np.generic, str]]:
        """Up to seven first days of months, with the year where it changes; in a short or undated series, steps."""
        time, dated = self.evidence.schema.time(), self.evidence.schema.dated
        if not dated or elapsed_days(time)[-1] < 62:
            steps = time[:: 1 + len(time) // 6]
            return [(step, f"{step.item():%d %b}" if dated else str(step)) for step in steps]
        day, month = np.timedelta64(1, "D"), np.timedelta64(1, "M")
        months = np.arange((time[0] - day).astype("M8[M]") + month, time[-1].astype("M8[M]") + month, month)
        firsts = months[:: 1 + (len(months) - 1) // 7].astype("M8[D]")
        years = firsts.astype("M8[Y]")
        new_year = np.append(True, years[1:] != years[:-1])
        return [(day, format(day.item(), "%b %Y" if new else "%b")) for day, new in zip(firsts, new_year, strict=True)]

    @property
    def frames(self) -> list[str]:
        """For each band, the SVG of its title, its grid and the numbers on its axes."""
        frames, line = [], '<path d="{}" stroke="#dde3e8"/>'.format
        text = '<text x="{:.0f}" y="{:.0f}" text-anchor="{}" font-size="15" fill="#5d6b79">{}</text>'.format
        times = [(self.placed(step), name) for step, name in self.time_ticks]
        for title, ticks in zip(self.titles, self.ticks, strict=True):
            parts = [text(self.left, 18, "start", escape(title))]
            for tick, y in zip(ticks, self.bottom - np.linspace(0, 2 * TOP_LEVEL, len(ticks)), strict=True):
                parts += [line(f"M{self.left} {y:.0f}H{self.right}"), text(self.left - 8, y + 5, "end", f"{tick:.6g}")]
            for x, name in times:
                anchor = "end" if x > self.right - 20 else "middle"
                parts += [line(f"M{x} {self.bottom}v6"), text(x, self.bottom + 22, anchor, name)]
            frames.append("".join(parts))
        return frames

    @property
    def stamp(self) -> str:
        """Four characters that change with the axes, so that a style from another run does not misdraw a profile."""
        return f"{zlib.crc32(repr([self.days, self.frames]).encode()) % 2**16:04x}"

    def levels(self, values: np.ndarray, bands: np.ndarray | int) -> np.ndarray:
        """``bands`` gives the band of each value, or broadcasts to that."""
        low, high = np.array([(ticks[0], ticks[-1]) for ticks in self.ticks], np.float32).T
        return ((values - low[bands]) / (high - low)[bands] * TOP_LEVEL).round().clip(0, TOP_LEVEL)

    def class_texts(self) -> dict[str, str]:
        """For each class, band by band, the levels of its 10th, 50th and 90th percentile."""
        typical = self.evidence.typical
        texts = _digits(self.levels(typical, np.arange(typical.shape[1])[:, None, None]))
        return dict(zip(self.evidence.classes, texts, strict=True))

    def parcel_texts(self, parcel_ids: pd.Series) -> pd.DataFrame:
        """The columns ``profile`` and ``observed``, empty for a parcel without samples.

        A profile is the stamp, the levels of the vegetation index, and any extra band's levels and number.
        """
        found = self.evidence.parcels.index.get_indexer(parcel_ids)
        rows = found[found >= 0]
        profiles, band = self.evidence.profiles[rows], self.evidence.parcels["band"].to_numpy()[rows]
        text = self.stamp + _digits(self.levels(profiles[:, 0], 0)).astype("string")
        if profiles.shape[1] > 1:
            text += _digits(self.levels(profiles[:, 1], band[:, None])).astype("string") + band.astype(str)
        texts = pd.DataFrame({"profile": text, "observed": observed_marks(self.evidence.observed[rows])})
        return texts.set_axis(parcel_ids.index[found >= 0]).reindex(parcel_ids.index)
