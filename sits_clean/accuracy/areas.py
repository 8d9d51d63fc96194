"""Accuracy and class areas from a stratified random sample.

The estimators are those of Stehman (2014, Int. J. Remote Sens. 35:4923-4939), which hold for any strata. Where the
strata are the map's classes, they equal those of Olofsson et al. (2014, Remote Sens. Environ. 148:42-57).
"""

from typing import Any

import numpy as np

from sits_clean.accuracy.agreement import figure

Z95 = 1.96


def area_estimates(
    mapped: np.ndarray, truth: np.ndarray, strata: np.ndarray, hectares: np.ndarray, classes: list
) -> dict[str, Any]:
    """Estimates of accuracy and class area, each with the half-width of its 95% interval.

    Each point has a ``mapped`` and a true class, as positions in ``classes``, and a stratum, as a position in
    ``hectares``. The share of the land on which y is 1 is Σ W·ȳ over the strata, with the variance Σ W²·s²/n, where W
    is a stratum's share of the land and n its points. A ratio R of two such shares, Y/X, has the variance of y − R·x,
    divided by X². Strata without a point are left out, and one with a single point gets the largest possible s², ¼.
    A point off the map has the classes -1, and counts only towards its stratum's n.
    """
    n = np.bincount(strata, minlength=len(hectares))
    total = hectares[n > 0].sum()
    shares, sizes = hectares * (n > 0) / total, n.clip(min=1)

    def ratio(y: np.ndarray, x: np.ndarray) -> tuple[float, float]:
        if not (whole := shares @ (np.bincount(strata, x, len(n)) / sizes)):
            return np.nan, np.nan
        estimate = shares @ (np.bincount(strata, y, len(n)) / sizes) / whole
        residuals = y - estimate * x
        residuals -= (np.bincount(strata, residuals, len(n)) / sizes)[strata]
        lone = 0.25 * np.bincount(strata, x, len(n))
        spreads = np.where(n > 1, np.bincount(strata, residuals**2, len(n)) / (sizes - 1).clip(min=1), lone)
        return estimate, Z95 * np.sqrt(shares**2 @ (spreads / sizes)) / whole

    def figures(name: str, y: np.ndarray, x: np.ndarray, unit: float = 1) -> dict[str, float | None]:
        estimate, margin = ratio(y, x)
        return {name: figure(unit * estimate), f"{name}_margin": figure(unit * margin)}

    on_map, everywhere = mapped >= 0, np.ones(len(strata))
    right = on_map & (mapped == truth)
    return {
        **figures("overall_accuracy", right, on_map),
        "points": int(on_map.sum()),
        "covered_share": figure(total / hectares.sum()),
        "classes": [
            {"label": label}
            | figures("hectares", truth == k, everywhere, total)
            | figures("users_accuracy", right & (truth == k), mapped == k)
            | figures("producers_accuracy", right & (truth == k), truth == k)
            for k, label in enumerate(classes)
        ],
    }
