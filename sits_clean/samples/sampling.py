"""Drawing training samples from parcels.

Every pixel has a priority, a hash of its place and the seed. A class takes the first pixel of each of its
parcels, then the second of each, and so on up to its limit. So the samples spread over as many parcels as
possible, and depend neither on the blocks nor on the order or the names of the parcels.
"""

from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from rasterio.windows import Window

from sits_clean.errors import InputError, listed
from sits_clean.features.alignment import Alignment
from sits_clean.imagery.blocks import Arrays, BlockRunner
from sits_clean.imagery.cube import describe
from sits_clean.imagery.foreign import as_cube
from sits_clean.imagery.grid import Grid
from sits_clean.imagery.opening import unstepped
from sits_clean.parcels.footprints import NOBODY, BlockFootprints, Footprints
from sits_clean.parcels.identity import scramble
from sits_clean.runtime.memory import release_memory
from sits_clean.samples.seasons import Seasons, match_seasons
from sits_clean.samples.table import TableInfo, observed_marks, table_info, with_info
from sits_clean.settings.base import validated
from sits_clean.settings.stages import ImageryMemory, SamplingSettings

# The default limit of a class; it grows so that every parcel has enough samples to be judged.
SAMPLES_PER_CLASS = 5000
SAMPLES_PER_PARCEL = 3
# A priority shares one integer with its parcel's number, which sorts several times faster than two keys.
PRIORITY_BITS = 39
SPARE_CANDIDATES = 200_000
MANY_PARCELS = 2000  # in a class
CANDIDATES = ("parcel", "pixel", "priority", "x", "observed")


def _ranks(groups: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each row's place within its group, from 0, in the order of ``keys``."""
    order = np.argsort(groups.astype(np.int64) << PRIORITY_BITS | keys)
    sizes = np.bincount(groups)
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks


def _lowest(groups: np.ndarray, priority: np.ndarray, sizes: np.ndarray, caps: np.ndarray) -> np.ndarray:
    """The rows that are among the first ``caps`` of their group. Priorities are uniform, so few need sorting."""
    likely = priority * sizes[groups].astype(float) < (2.0 * caps[groups] + 8) * 2**PRIORITY_BITS
    unlucky = np.bincount(groups[likely], minlength=len(caps)) < caps
    rows = np.flatnonzero(likely | unlucky[groups])
    return rows[_ranks(groups[rows], priority[rows]) < caps[groups[rows]]]


class _Candidates:
    """The pixels that may become samples, in the pieces that the blocks gave, so that none is held twice."""

    def __init__(self, caps: np.ndarray) -> None:
        self.caps, self.held = caps, np.zeros_like(caps)
        self.pieces: list[Arrays] = []

    def __getitem__(self, name: str) -> np.ndarray:
        return np.concatenate([piece[name] for piece in self.pieces])

    def add(self, block: Arrays) -> None:
        self.pieces.append({name: block[name] for name in CANDIDATES})
        self.held += np.bincount(block["parcel"], minlength=len(self.held))
        if (self.held - self.caps).clip(min=0).sum() > SPARE_CANDIDATES:
            self.trim()

    def trim(self) -> None:
        """Keep of each parcel only as many as it may need."""
        self.keep(_ranks(self["parcel"], self["priority"]) < self.caps[self["parcel"]])
        self.held = np.minimum(self.held, self.caps)

    def keep(self, wanted: np.ndarray) -> None:
        ends = np.cumsum([len(piece["parcel"]) for piece in self.pieces])
        for piece, rows in zip(self.pieces, np.split(wanted, ends[:-1]), strict=True):
            piece.update({name: values[rows] for name, values in piece.items()})
        release_memory()

    def drained(self, order: np.ndarray) -> Arrays:
        """All candidates in that ``order``. The pieces are given up as they are copied."""
        places, drawn = np.argsort(order), {}
        for name in CANDIDATES:
            like, start = self.pieces[0][name], 0
            drawn[name] = np.empty((len(order), *like.shape[1:]), like.dtype)
            for values in (piece.pop(name) for piece in self.pieces):
                drawn[name][places[start : start + len(values)]] = values
                start += len(values)
        release_memory()
        return drawn


@dataclass(frozen=True)
class _BlockSampler:
    seasons: Seasons
    width: int
    seed: int
    caps: np.ndarray

    def __call__(self, values: np.ndarray, window: Window, near: BlockFootprints) -> Arrays:
        """Parcels of different seasons may lie on the same ground, so each season is drawn by itself."""
        planes, of_parcel = values.reshape(-1, window.height * window.width), self.seasons.of_parcel[near.parcels]
        parts = []
        for season in np.unique(of_parcel):
            own = of_parcel == season
            footprints = BlockFootprints(near.parcels[own], near.shapes[own], near.labels[own])
            parts.append(self._draw(planes, window, footprints, self.seasons.alignments[season]))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _draw(self, planes: np.ndarray, window: Window, footprints: BlockFootprints, alignment: Alignment) -> Arrays:
        near = footprints.parcels
        owners = replace(footprints, parcels=np.arange(len(near))).owners(window).ravel()
        inside = np.flatnonzero(alignment.has_profile(planes) & (owners != NOBODY))
        parcel = owners[inside]
        rows, columns = (np.arange(*edges) for edges in window.toranges())
        pixel = (rows[:, None] * self.width + columns).take(inside)
        hashed = scramble(pixel.astype(np.uint64) + scramble(np.array([self.seed])))
        priority = (hashed >> np.uint64(64 - PRIORITY_BITS)).astype(np.int64)
        clear = np.bincount(parcel, minlength=len(near))
        first = _lowest(parcel, priority, clear, self.caps[near])
        chosen = planes.take(inside[first], axis=1)
        return {
            "parcel": near[parcel[first]],
            "pixel": pixel[first],
            "priority": priority[first],
            "x": alignment.profiles(chosen)[0],
            "observed": alignment.observed(chosen),
            "near": near,
            "clear": clear,
            "owned": np.bincount(owners + 1, minlength=len(near) + 1)[1:],
        }


def _limits(labels: np.ndarray, samples_per_class: int | None) -> np.ndarray:
    default = np.maximum(SAMPLES_PER_CLASS, SAMPLES_PER_PARCEL * np.bincount(labels))
    return np.full_like(default, samples_per_class) if samples_per_class else default


def expected_samples(parcels: gpd.GeoDataFrame, grid: Grid, samples_per_class: int | None) -> int:
    """About how many samples the parcels will give, without reading a pixel."""
    usable = parcels[parcels["reason"] == ""]
    labels = pd.factorize(usable["code"])[0]
    pixels = 1 + shapely.area(usable.geometry.to_numpy()) / abs(grid.transform.determinant)
    return int(np.minimum(np.bincount(labels, pixels), _limits(labels, samples_per_class)).sum())


def _caps(labels: np.ndarray, areas: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """How many pixels to hold for each parcel: more than its class will take from one, judging by areas.

    The margin makes up for parcels that turn out to be clouded or overlapped. Among many, luck evens out.
    """
    caps = limits.copy()
    for label, sizes in pd.Series(areas).groupby(labels):
        sizes = np.sort(sizes.to_numpy())
        # What each of the larger parcels must give, once the smaller ones have given all they have.
        level = (limits[label] - (np.cumsum(sizes) - sizes)) / np.arange(len(sizes), 0, -1)
        if (level <= sizes).any():
            margin = 2 if len(sizes) < MANY_PARCELS else 1.3
            caps[label] = min(limits[label], np.ceil(margin * level[np.argmax(level <= sizes)]))
    return caps[labels]


def _why_unsampled(footprints: Footprints, owned: np.ndarray, observed: np.ndarray, taken: np.ndarray) -> np.ndarray:
    contested, covered = np.zeros((2, len(owned)))
    contested[owned == 0], covered[owned == 0] = footprints.overlaps(np.flatnonzero(owned == 0))
    reasons = {
        "": taken > 0,
        "over its class's sample limit": observed > 0,
        "too few clear observations": owned > 0,
        "overlaps a parcel with another label": contested > 0.1,
        "covered by another parcel with the same label": covered > 0.1,
    }
    return np.select(list(reasons.values()), list(reasons), "holds no pixel centre of the imagery")


def _require_two_classes(labels: pd.Series, which: str, remedy: str) -> None:
    classes = labels.unique()
    if len(classes) < 2:
        found = f"have only one class, '{listed(classes)}'" if len(classes) else "are none"
        raise InputError(f"The labelled parcels {which} {found}. A map needs at least two classes: {remedy}.")


def _table(grid: Grid, parcels: pd.DataFrame, drawn: Arrays, weight: np.ndarray, seasons: Seasons) -> pd.DataFrame:
    row, column = np.divmod(drawn["pixel"], grid.width)
    t = grid.transform
    described = [name for name in ("parcel_id", "label", "original_label", "code") if name in parcels]
    samples = pd.DataFrame(parcels[described]).iloc[drawn["parcel"]].reset_index(drop=True)
    samples.insert(0, "sample_id", drawn["pixel"] + 1)
    samples = samples.astype({"code": np.int32}).assign(
        weight=weight.astype(np.float32), x=t.c + t.a * (column + 0.5), y=t.f + t.e * (row + 0.5)
    )
    if 0 not in seasons.alignments:
        samples["season"] = seasons.of_parcel[drawn["parcel"]]
    samples["observed"] = observed_marks(drawn["observed"])
    return pd.concat([samples, pd.DataFrame(drawn.pop("x"), columns=seasons.schema.names, copy=False)], axis=1)


def _class_colors(parcels: pd.DataFrame) -> dict:
    """A parcel's colour is that of its class as declared."""
    declared = parcels.get("original_label", parcels["label"])
    return parcels["color"].groupby(declared).first().dropna().to_dict() if "color" in parcels else {}


def extract_samples(
    cube: xr.DataArray,
    parcels: gpd.GeoDataFrame,
    *,
    samples_per_class: int | None = None,
    every_parcel: bool = False,
    season: str | None = None,
    seed: int = 0,
    runner: BlockRunner | None = None,
) -> pd.DataFrame:
    """Sample gap-filled profiles from parcels.

    Parameters
    ----------
    cube, parcels
        The imagery, and the parcels that ``read_parcels`` gave.
    samples_per_class
        The limit for a class. The default is 5,000, or three a parcel if that is more.
    every_parcel
        Whether to raise the limit where a class needs more for three samples from each of its parcels.
    season
        The first day of a season, such as ``"09-01"``, for imagery and labels of several years. The default is the day
        on which the labels' periods begin, or else 1 January.
    seed
        The seed of the draw.
    runner
        Where the blocks are read. The default is a thread for each core.

    Returns
    -------
    pandas.DataFrame
        The columns ``sample_id``, ``parcel_id``, ``label``, ``code``, ``weight``, ``x``, ``y``, ``observed`` and
        one per date. A weight is the number of labelled pixels that a sample stands for.

    Examples
    --------
    >>> len(extract_samples(cube, parcels, samples_per_class=100))
    500
    """
    # Regular steps are interpolated here, from the real dates, so that it is known which values were observed.
    info = describe(cube := as_cube(cube))
    images = describe(cube := unstepped(cube)).schema
    grid, settings = info.grid, validated(SamplingSettings, {"samples_per_class": samples_per_class, "season": season})
    if not {"parcel_id", "label", "code", "reason"} <= set(parcels.columns):
        raise InputError("These parcels have no ids and codes yet. Pass them through read_parcels first.")
    # Ids only order parcels whose shapes are the same.
    usable = parcels[parcels["reason"] == ""].sort_values("parcel_id", kind="stable").to_crs(grid.crs.to_wkt())
    _require_two_classes(usable["label"], "on the imagery", "check `label`, `where` and `classes`")
    seasons = match_seasons(info.schema, images, usable, settings.season)
    timely = seasons.reasons == ""
    untimely, usable = (
        dict(zip(usable["parcel_id"][~timely], seasons.reasons[~timely].tolist(), strict=True)),
        usable[timely],
    )
    seasons = replace(seasons, of_parcel=seasons.of_parcel[timely])
    _require_two_classes(usable["label"], "whose period matches the imagery's", "check the images' dates, and `period`")
    labels = pd.factorize(usable["code"], sort=True)[0]
    footprints = Footprints(grid, usable.geometry.to_numpy(), labels)
    limits = np.maximum(
        _limits(labels, settings.samples_per_class), SAMPLES_PER_PARCEL * np.bincount(labels) * every_parcel
    )
    caps = _caps(labels, footprints.areas, limits)

    sampler = _BlockSampler(seasons, grid.width, seed, caps)
    owned, observed = np.zeros((2, len(usable)), np.int64)
    pool = _Candidates(caps)
    for _, block in (runner or BlockRunner()).run("Sampling", cube, sampler, footprints.in_block):
        owned[block["near"]] += block["owned"]
        observed[block["near"]] += block["clear"]
        pool.add(block)
    remedy = "check that parcels hold pixel centres, and the masks with `sits-clean inspect`"
    _require_two_classes(usable["label"][observed > 0], "with clear pixels of their own", remedy)

    pool.trim()
    label = labels[pool["parcel"]]
    turn = _ranks(pool["parcel"], pool["priority"])
    queue = np.argsort(np.lexsort((pool["pixel"], pool["priority"], turn)))
    pool.keep(_ranks(label, queue) < limits[label])
    in_order = np.lexsort((pool["pixel"], seasons.of_parcel[pool["parcel"]]))
    drawn = pool.drained(in_order)

    # A sample stands for its share of its parcel's pixels, and for those of the class's unsampled parcels.
    taken = np.bincount(drawn["parcel"], minlength=len(usable))
    unsampled = np.bincount(labels, observed) / np.bincount(labels, observed * (taken > 0)).clip(min=1)
    weight = (observed / taken.clip(min=1) * unsampled[labels])[drawn["parcel"]]
    reasons = pd.Series(_why_unsampled(footprints, owned, observed, taken), usable["parcel_id"])
    table = TableInfo(
        seasons.schema,
        crs=grid.crs.to_wkt(),
        colors=_class_colors(parcels),
        pixels=pd.Series(observed, usable["parcel_id"]).groupby(level=0).sum(),
        imagery=ImageryMemory.of(info.settings, info.masked),
        unsampled=reasons[~reasons.index.isin(reasons.index[reasons == ""])].to_dict() | untimely,
        missing_share=(~drawn["observed"]).mean(axis=0).round(4).tolist(),
    )
    return with_info(_table(grid, usable, drawn, weight, seasons), table)


def sampling_notes(samples: pd.DataFrame) -> list[str]:
    """Which seasons the samples come from, if the series was divided."""
    if "season" not in samples:
        return []
    time, counts = table_info(samples).schema.time(), samples.groupby("season")["parcel_id"].nunique()
    seasons = listed((f"{year} ({count:,} parcels)" for year, count in counts.items()), 30)
    return [
        f"Each label is matched with the imagery of its own season: {seasons}. "
        f"All seasons take the days of the year of {time[0]} to {time[-1]}."
    ]
