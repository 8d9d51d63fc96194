"""The band and date that a feature's name stands for."""

import re
from collections.abc import Sequence
from datetime import date

from sits_clean.imagery.dates import find_stamps, read_series


def _band(name: str) -> str:
    """The band in a name without its dates: ``ndvi``, unless the last word names another."""
    words = re.findall(r"[a-z][a-z0-9]*", re.sub(r"t\d{6}|t\d\d[a-z]{3}", " ", name))
    return "ndvi" if not words or "ndvi" in words or words[-1] in ("x", "d", "t", "date") else words[-1]


def dated_columns(names: Sequence[str]) -> dict[str, tuple[str, date]]:
    """The band and date of each name that has a date, such as ``ndvi_20150711`` or ``11/07/2015``."""
    stamps = {name: found for name in names if (found := [s for s in find_stamps(name[:200]) if s.full])}
    culprits = [f"Column '{name}'" for name in stamps]
    days = read_series([found[0] for found in stamps.values()], culprits, "Name the columns like 2021-03-25.")
    undated = (re.sub("|".join(re.escape(s.text) for s in found), " ", name.lower()) for name, found in stamps.items())
    return dict(zip(stamps, zip(map(_band, undated), days, strict=True), strict=True))


def feature_bands(features: Sequence[str]) -> list[str]:
    """Each feature's band. Unless the first is named NDVI, all count as NDVI, as other programs' columns do."""
    dated = dated_columns(features)
    bands = [dated[name][0] if name in dated else re.sub(r"[ _]*\d+$", "", name) for name in features]
    return bands if bands[0] == "ndvi" else ["ndvi"] * len(bands)
