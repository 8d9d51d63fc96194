"""How much evidence a parcel offers, beside the usual parcel of its table.

Log odds add up over independent observations, so a parcel with half the observations gets half the log odds.
What the whole table lacks, such as the end of the season, needs no correction: calibration measures it.
"""

import numpy as np
import pandas as pd

from sits_clean.cleaning.parcels import Parcels
from sits_clean.cleaning.vote import constants as c
from sits_clean.cleaning.vote.features import parts


def column_information(profiles: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The share of each column's variance that lies between classes."""
    between = pd.DataFrame(profiles).groupby(labels).transform("mean").to_numpy().var(axis=0, dtype=float)
    return between / (profiles.var(axis=0, dtype=float) + 1e-30) + 1e-9


def observed_share(observed: np.ndarray, information: np.ndarray, parcels: Parcels) -> np.ndarray:
    """Each parcel's observed part of the ``information``, as a share of the median parcel's; at most 1."""
    by_row = np.concatenate(
        [observed[rows] @ information for rows in parts(np.arange(len(observed)), len(information))]
    )
    seen = parcels.mean(by_row)
    return np.minimum(1, seen / max(np.median(seen), 1e-30))


def pixel_share(sizes: np.ndarray) -> np.ndarray:
    """The reliability ``n / (n + MIXED_PIXELS)`` of a mean of n pixels, as a share of the median parcel's."""
    reliability = sizes / (sizes + c.MIXED_PIXELS)
    return np.minimum(1, reliability / np.median(reliability))
