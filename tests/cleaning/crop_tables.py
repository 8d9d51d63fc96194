"""Simulated tables whose true labels are known."""

import numpy as np
import pandas as pd

from sits_clean.cleaning.cleaner import Cleaner
from sits_clean.cleaning.estimator import LabelCleaner
from sits_clean.studies.synthetic import synthetic_table

DAYS = np.linspace(0, 365, 18)
PEAKS = [90, 150, 210, 270]


def crops(peaks=PEAKS, parcels=40, pixels=6, jitter=7, seed=0):
    """One class per peak day, from which each parcel's own peak strays by about ``jitter`` days."""
    rng = np.random.default_rng(seed)
    label = np.repeat(np.arange(len(peaks)), parcels)
    peak = np.array(peaks)[label] + rng.normal(0, jitter, len(label))
    curves = 0.2 + rng.normal(0.6, 0.04, (len(label), 1)) * np.exp(-(((DAYS - peak[:, None]) / 45) ** 2))
    curves += rng.normal(0, 0.015, curves.shape)
    groups = np.repeat(np.arange(len(label)), pixels)
    return curves[groups] + rng.normal(0, 0.02, (len(groups), len(DAYS))), label[groups], groups


def mislabel(true, groups, rates, to=None, seed=0):
    """Give each class's share of parcels the label ``to[class]``, or any other."""
    rng, labels, classes = np.random.default_rng(seed), true.copy(), true.max() + 1
    for c, rate in enumerate(np.broadcast_to(rates, classes)):
        own = np.unique(groups[true == c])
        for parcel in rng.choice(own, round(rate * len(own)), replace=False):
            labels[groups == parcel] = (c + rng.integers(1, classes)) % classes if to is None else to[c]
    return labels


def clean(x, labels, groups, trusted=None, **settings):
    return LabelCleaner(random_state=0, n_jobs=1, **settings).fit(x, labels, groups, trusted)


def paper_table(*size, seed=0):
    table = synthetic_table(*size, seed=seed)
    return table.iloc[:, 2:].to_numpy(), pd.factorize(table["label"])[0], table["parcel"].to_numpy()


def judge(x, labels, groups, trusted=None, method="vote", **known):
    """As the commands call the cleaner, with what else they know about each row."""
    trusted = np.zeros(len(x), bool) if trusted is None else trusted
    cleaner = Cleaner(method, n_jobs=1)
    return cleaner.judge(x.astype("float32"), labels, groups, trusted, np.random.RandomState(0), **known)
