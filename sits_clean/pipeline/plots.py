"""Figures for a notebook, from a folder of results or from what the stages return."""

import json
from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from rasterio.coords import BoundingBox

from sits_clean.accuracy.class_map import open_class_map
from sits_clean.errors import InputError, listed
from sits_clean.export.charts import Chart
from sits_clean.export.figures import map_figure, parcel_figure, profiles_figure
from sits_clean.export.overview import MAP_PIXELS, burned, overview_shape, read_overview
from sits_clean.features.legend import LEGEND_TAG, MapClass
from sits_clean.formats.folders import RECORD
from sits_clean.formats.labels import as_text
from sits_clean.formats.selection import Selection
from sits_clean.formats.tables import read_table
from sits_clean.imagery.grid import grid_of
from sits_clean.model.trained import Model
from sits_clean.pipeline.inputs import REVIEW
from sits_clean.review.evidence import gather_evidence, named_columns
from sits_clean.review.sentences import sentences
from sits_clean.review.verdicts import conclusions, doubtful, scores_are_probabilities
from sits_clean.runtime.workspace import read_json
from sits_clean.samples.table import as_samples, table_info, understood

MOST_PANELS = 24


def _record(folder: Path) -> dict:
    if not (folder / RECORD).is_file():
        raise InputError(f"{folder} has no {RECORD}. Give the folder of a finished run or check.")
    return read_json(folder / RECORD)


def _parcels(folder: Path) -> gpd.GeoDataFrame:
    return read_table(folder / REVIEW, Selection(["parcels"]))


def _stored_samples(folder: Path) -> tuple[pd.DataFrame, gpd.GeoDataFrame]:
    """A run's kept and removed samples, each with what was concluded about its parcel, and the parcels."""
    features, parcels = _record(folder)["imagery"]["features"], _parcels(folder)
    layers = [
        read_table(folder / name, Selection(["samples"])).assign(keep=name != REVIEW)
        for name in ("training.gpkg", REVIEW)
    ]
    samples = pd.concat([layer for layer in layers if len(layer)], ignore_index=True)
    concluded = parcels.filter(["parcel_id", "suggested", "runner_up", "observed"]).drop_duplicates("parcel_id")
    samples = samples.filter(["parcel_id", "label", "original_label", "season", "keep", *features])
    return as_samples(samples.merge(concluded, on="parcel_id"), features=features), parcels


def plot_profiles(
    source: str | Path | pd.DataFrame,
    classes: Sequence[str | int] | str | int | None = None,
    *,
    band: str | None = None,
) -> Figure:
    """Plot each class's median profile and the middle 80% of its kept parcels, with some that were removed.

    Parameters
    ----------
    source
        The folder of a ``run`` or ``check``, or a sample table, cleaned or not.
    classes
        The labels to show. The default is the 24 largest classes.
    band
        One of the extra bands, in place of the vegetation index.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each class.

    Examples
    --------
    >>> len(plot_profiles(samples, ["Corn", "Soy"]).axes)
    2
    """
    samples = understood(source) if isinstance(source, pd.DataFrame) else _stored_samples(Path(source))[0]
    classes = [classes] if isinstance(classes, str | int) else classes
    evidence = gather_evidence(samples)
    largest = evidence.parcels["declared"].value_counts().index.intersection(evidence.classes)[:MOST_PANELS]
    labels = (
        [label for label in evidence.classes if label in largest] if classes is None else list(map(as_text, classes))
    )
    if not labels or not set(labels) <= set(evidence.classes):
        raise InputError(f"`classes` must name some of these: {listed(evidence.classes, 30)}.")
    bands = list(evidence.schema.columns)
    if band and band.lower() not in bands:
        raise InputError(f"There is no band '{band}'. Give `band` one of these: {listed(bands)}.")
    figure = profiles_figure(Chart(evidence), labels, bands.index(band.lower()) if band else 0)
    if classes is None and len(labels) < len(evidence.classes):
        figure.suptitle(f"The {len(labels)} largest of {len(evidence.classes)} classes")
    return figure


def plot_parcel(source: str | Path | pd.DataFrame, parcel_id: str | int) -> Figure:
    """Plot the evidence about one parcel: its profile against its declared class and the likeliest other one.

    Parameters
    ----------
    source
        The folder of a ``run`` or ``check``, or a sample table. One from ``clean_samples(..., details=True)`` also
        gives the verdict and the probabilities.
    parcel_id
        The parcel, or the row's index in a table without parcels.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for the vegetation index, and one for the extra band that tells most, if there are any.

    Examples
    --------
    >>> cleaned = sits_clean.clean_samples(samples, details=True)
    >>> worst = cleaned.loc[cleaned["parcel_score"].idxmax(), "parcel_id"]
    >>> plot_parcel(cleaned, worst).get_suptitle() == f"Parcel {worst}: removed"
    True
    """
    if isinstance(source, pd.DataFrame):
        samples = understood(source)
        parcels = conclusions(named_columns(samples).drop(columns="score", errors="ignore"))
        parcels = parcels.rename(columns={"parcel_score": "score"}).reset_index()
        method = (table_info(samples).noise or {}).get("method", "")
    else:
        samples, parcels = _stored_samples(Path(source))
        method = _record(Path(source))["settings"]["method"]
    evidence, name = gather_evidence(samples), as_text(parcel_id)
    own = parcels[parcels["parcel_id"] == name].head(1)
    if name not in evidence.parcels.index:
        why = f" ({own['reason'].iloc[0]})" if len(own) and "reason" in own else ""
        raise InputError(f"Parcel '{name}' has no samples{why}. Give one such as {listed(evidence.parcels.index[:3])}.")
    at = evidence.parcels.index.get_loc(name)
    own = own.assign(clear_dates=evidence.observed[at].sum())
    title = f"Parcel {name}" + (f": {own['verdict'].iloc[0]}" if "verdict" in own else "")
    sentence = sentences(own, evidence.observed.shape[1], scores_are_probabilities(method)).iloc[0]
    return parcel_figure(Chart(evidence), at, title, sentence)


def plot_map(source: str | Path | xr.Dataset | xr.DataArray, model: Model | None = None) -> Figure:
    """Plot a map with its legend. From a folder, doubtful parcels are outlined.

    Parameters
    ----------
    source
        The folder of a ``run``, a map's file, or what ``classify`` gave. For the folder of a ``check``, the parcels are
        drawn by their labels.
    model
        The model that was given to ``classify``, which names and colours the classes.

    Returns
    -------
    matplotlib.figure.Figure
        The map, at no more than 1,000 pixels a side.

    Examples
    --------
    >>> len(plot_map(sits_clean.classify(cube, model), model).legends[0].texts)
    5
    """
    if isinstance(source, xr.Dataset | xr.DataArray):
        if model is None:
            raise InputError("A map from classify holds only codes. Give its `model` too, which names them.")
        codes = source["landcover"] if isinstance(source, xr.Dataset) else source
        codes = codes.sortby("x").sortby("y", ascending=False).transpose("y", "x")
        stride = -(-max(codes.shape) // MAP_PIXELS)
        legend = tuple(MapClass(*row) for row in model.legend.itertuples(index=False))
        return map_figure(codes[::stride, ::stride].fillna(0).to_numpy().astype(int), grid_of(codes).bounds, legend)
    if not (path := Path(source)).is_dir():
        with open_class_map(path) as opened:
            stored = json.loads(opened.raster.tags().get(LEGEND_TAG, "[]"))
        if not stored:
            raise InputError(f"{path} has no legend. Give a map that sits-clean wrote.")
        return map_figure(*read_overview(path), tuple(MapClass(**entry) for entry in stored))
    record, parcels = _record(path), _parcels(path)
    legend = tuple(MapClass(entry["code"], entry["label"], entry["color"]) for entry in record["classes"])
    if record["map"]:
        return map_figure(*read_overview(path / "landcover.tif"), legend, doubtful(parcels))
    judged = parcels[parcels["verdict"] != "unused"]
    margin = 0.02 * np.ptp(judged.total_bounds.reshape(2, 2), axis=0).max()
    bounds = BoundingBox(*(judged.total_bounds + margin * np.array([-1, -1, 1, 1])))
    shape = overview_shape(bounds.top - bounds.bottom, bounds.right - bounds.left)
    return map_figure(
        burned(judged.geometry, judged["code"].to_numpy(int), shape, bounds), bounds, legend, doubtful(parcels)
    )
