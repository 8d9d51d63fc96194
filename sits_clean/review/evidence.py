"""What a verdict rests on: a parcel's profile, beside those of its declared class and of the rival class."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from sits_clean.errors import InputError
from sits_clean.features.profiles import table_profiles
from sits_clean.features.schema import Schema
from sits_clean.formats.labels import sorted_classes, tidy_labels
from sits_clean.review.verdicts import clear_dates, conclusions, shares_fate
from sits_clean.samples.table import is_kept, stored_profiles, table_info, understood

PERCENTILES = (10, 50, 90)
MOST_PER_CLASS = 2000  # parcels from which a class's percentiles are taken


@dataclass(frozen=True)
class Evidence:
    """The profiles of all sampled parcels and of their classes. Classes are named by their labels as text.

    ``parcels`` has a row for each ``parcel_id``, with its ``declared`` class, the ``rival`` (the likeliest other one),
    its ``season``, whether it is ``kept``, and the number of the extra ``band`` that tells most about it, or 0.
    """

    schema: Schema
    parcels: pd.DataFrame
    profiles: np.ndarray  # (parcel, panel, date): the vegetation index, and then the parcel's extra band
    observed: np.ndarray  # (parcel, date)
    classes: pd.Index  # those that have kept samples
    typical: np.ndarray  # (class, band, percentile, date), over the class's kept parcels
    ranges: np.ndarray  # (band, 2): the lowest and highest values, but for outliers

    def telling_dates(self, rows: np.ndarray, count: int) -> list[list[int]]:
        """For the parcels at ``rows``, observed dates on which the index speaks most against the declared class.

        Neighbouring dates show much the same, so they are taken only where there are no others.
        """
        against = _against(self.profiles[rows, 0], self.typical[:, 0], self.classes, self.parcels.iloc[rows])
        chosen = []
        for weights, seen in zip(against, self.observed[rows], strict=True):
            ranked = [date for date in np.argsort(-weights, kind="stable").tolist() if seen[date]]
            apart: list[int] = []
            for date in ranked[: 3 * count]:
                if all(abs(date - other) > 1 for other in apart):
                    apart.append(date)
            chosen.append(sorted(list(dict.fromkeys(apart + ranked))[:count]))
        return chosen


def _against(profiles: np.ndarray, typical: np.ndarray, classes: pd.Index, parcels: pd.DataFrame) -> np.ndarray:
    """For one band, how much further each value lies from the declared class's median than from the rival's.

    Distances are squared and in units of the classes' usual spread, as in a Gaussian likelihood ratio, so that bands
    and dates can be compared. A class that is missing counts as a perfect fit.
    """
    widths = (typical[:, 2] - typical[:, 0]).mean(axis=0)
    spread = np.maximum(widths, 0.1 * widths.mean() + 1e-9)
    own, rival = (
        np.where(at[:, None] < 0, 0, (profiles - typical[at, 1]) / spread) ** 2
        for at in (classes.get_indexer(parcels[role]) for role in ("declared", "rival"))
    )
    return own - rival


def named_columns(samples: pd.DataFrame) -> pd.DataFrame:
    """Any sample table without its profiles, under a run's column names. A row without a parcel is its own."""
    info = table_info(samples)
    ids = samples[info.group].convert_dtypes() if info.group else samples.index.to_series()
    ids = ids.astype("string").reset_index(drop=True)
    ids[ids.isna()] = [f"row {row}" for row in samples.index[ids.isna().to_numpy()]]
    named = pd.DataFrame(samples.drop(columns=list(info.schema.names))).assign(
        parcel_id=ids.array,
        label=tidy_labels(samples[info.label]),
        keep=samples["keep"] if samples.dtypes.get("keep") == np.bool_ else is_kept(samples),
        suggested=samples.get("suggested", pd.NA),
    )
    return named.reset_index(drop=True)


def _compared(rows: pd.DataFrame) -> pd.DataFrame:
    """The two classes against which each parcel is shown."""
    names = ["label", "original_label", "suggested", "runner_up"]
    judged = conclusions(rows.filter(["parcel_id", "keep", "season", *names]))
    texts = judged.reindex(columns=names).convert_dtypes().astype("string")
    label, original, suggested, runner_up = (texts[name] for name in names)
    declared = original.fillna(label)
    rival = suggested.where(suggested.ne(declared).fillna(False), runner_up)
    return pd.DataFrame({"declared": declared, "rival": rival, "season": judged.get("season", 0), "label": label})


def gather_evidence(samples: pd.DataFrame) -> Evidence:
    """The evidence in a sample table, cleaned or not. A parcel's profile is the mean of the samples speaking for it."""
    samples = understood(samples)
    schema, rows = table_info(samples).schema, named_columns(samples)
    bands = [band for band in schema.columns if np.array_equal(schema.time(band), schema.time())]
    x, observed, usable, first = stored_profiles(samples, schema.select([own == bands[0] for own in schema.bands]))
    usable &= rows["label"].notna().to_numpy()
    rows = rows[usable]
    if not rows["keep"].any():
        raise InputError("No sample is kept, so the classes have no profiles. Give all rows, or drop the column keep.")
    parcels = _compared(rows)
    of_sample = parcels.index.get_indexer(rows["parcel_id"])
    observed = clear_dates(observed if usable.all() else observed[usable], of_sample).sort_index().to_numpy()
    speaking = shares_fate(rows["keep"], pd.Series(of_sample, rows.index)).to_numpy()
    kept = np.bincount(of_sample, rows["keep"]) > 0
    classes = pd.Index(list(map(str, sorted_classes(rows["label"][rows["keep"]]))), dtype="string")
    of_class = np.where(kept, classes.get_indexer(parcels.pop("label")), -1)
    speakers = of_sample[speaking], np.flatnonzero(usable)[speaking]
    shares = (1 / np.bincount(speakers[0])[speakers[0]]).astype(np.float32)
    averaging = sparse.csr_array((shares, speakers), (len(parcels), len(x)))
    members = pd.Series(of_class).groupby(of_class).indices

    profiles = np.zeros((len(parcels), min(len(bands), 2), len(first)), np.float32)
    typical = np.zeros((len(classes), len(bands), len(PERCENTILES), len(first)), np.float32)
    ranges, telling, most = [], np.zeros(len(parcels), int), np.full(len(parcels), -np.inf)
    for number, band in enumerate(bands):  # one at a time, so that memory does not grow with the bands
        part = schema.select([own == band for own in schema.bands])
        stored = samples[list(part.names)]
        x = table_profiles(stored.to_numpy(np.float32, na_value=np.nan), part)[0] if number else first.physical(x)
        means = averaging @ x
        for at in range(len(classes)):
            own = members.get(at, [0])
            typical[at, number] = np.percentile(means[own[:: 1 + len(own) // MOST_PER_CLASS]], PERCENTILES, axis=0)
        extremes = np.percentile(means[:: 1 + len(means) // 10_000], (0.1, 99.9))
        ranges.append((min(extremes[0], typical[:, number].min()), max(extremes[1], typical[:, number].max())))
        if number:
            weight = (_against(means, typical[:, number], classes, parcels) * observed).sum(axis=1)
            better = weight > most
            profiles[better, 1], telling[better], most[better] = means[better], number, weight[better]
        else:
            profiles[:, 0] = means
    if first.scale is not None:
        ranges[0] = (min(ranges[0][0], 0), 1)
    shown = schema.select([own in bands for own in schema.bands])
    return Evidence(
        shown, parcels.assign(kept=kept, band=telling), profiles, observed, classes, typical, np.array(ranges)
    )
