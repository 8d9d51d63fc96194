"""Area-adjusted accuracy for a probability sample (Olofsson et al. 2014, Remote Sens. Environ. 148:42-57)."""

from typing import Any

import numpy as np

from sits_clean.accuracy.agreement import figure

Z95 = 1.96


def area_estimates(counts: np.ndarray, hectares: np.ndarray, classes: list) -> dict[str, Any]:
    """Stratified estimates of accuracy and class area, each with the half-width of its 95% interval.

    ``counts[i, j]`` is the number of sample points mapped as class i that are truly j, and ``hectares[i]`` the
    area mapped as i. With W the mapped shares and q the row shares of the counts, the share of the land in cell
    (i, j) is ``W_i q_ij``, with variance ``W_i² q_ij (1 - q_ij) / (n_i - 1)``. A mapped class with one point
    leaves the intervals undefined, and one with none the estimates too.
    """
    n, total = counts.sum(axis=1, keepdims=True), hectares.sum()
    mapped = (hectares / total)[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        q = counts / n
        q_variance = q * (1 - q) / (n - 1)
        share = np.where(mapped > 0, mapped * q, 0)
        variance = np.where(mapped > 0, mapped**2 * q_variance, 0)
        area, own = share.sum(axis=0), np.diag(variance)
        producers = np.diag(share) / area
        producers_variance = ((1 - producers) ** 2 * own + producers**2 * (variance.sum(axis=0) - own)) / area**2
    columns = {
        "mapped_hectares": hectares,
        "hectares": total * area,
        "hectares_margin": Z95 * total * np.sqrt(variance.sum(axis=0)),
        "users_accuracy": np.diag(q),
        "users_accuracy_margin": Z95 * np.sqrt(np.diag(q_variance)),
        "producers_accuracy": producers,
        "producers_accuracy_margin": Z95 * np.sqrt(producers_variance),
    }
    return {
        "overall_accuracy": figure(np.trace(share)),
        "overall_accuracy_margin": figure(Z95 * np.sqrt(own.sum())),
        "classes": [
            {"label": label} | {name: figure(values[k]) for name, values in columns.items()}
            for k, label in enumerate(classes)
        ],
    }
