"""The evidence and the map as matplotlib figures, made without pyplot."""

import io
import textwrap

import geopandas as gpd
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from rasterio.coords import BoundingBox

from sits_clean.export.charts import COLORS, Chart
from sits_clean.export.overview import MOST_OUTLINES, overview
from sits_clean.export.styles import VERDICT_COLORS
from sits_clean.features.legend import Legend

REMOVED_LINES = 6
MOST_IN_LEGEND = 25


class NotebookFigure(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png")
        return png.getvalue()


def _plain(text: object) -> str:
    """Users' text, which matplotlib would read as a formula between two dollar signs."""
    return str(text).replace("$", r"\$")


def _frame(axes: Axes, chart: Chart, band: int, every: int = 1) -> None:
    ticks, times = chart.ticks[band], chart.time_ticks[::every]
    axes.set_xticks([step for step, _ in times], [name for _, name in times])
    axes.set(yticks=ticks, ylim=(ticks[0], ticks[-1]), ylabel=_plain(chart.titles[band]), axisbelow=True)
    axes.grid(axis="y", color="#dde3e8")
    axes.spines[["top", "right"]].set_visible(False)


def _typical(axes: Axes, chart: Chart, label: str, band: int, role: str) -> list:
    """Draw a class's spread and median, and return the median's line. A class without kept parcels has none."""
    evidence = chart.evidence
    if label not in evidence.classes:
        return []
    time, (low, median, high) = evidence.schema.time(), evidence.typical[evidence.classes.get_loc(label), band]
    axes.fill_between(time, low, high, color=COLORS[role], alpha=0.16, linewidth=0)
    return axes.plot(time, median, color=COLORS[role], linewidth=2, linestyle="--" if role == "rival" else "-")


def profiles_figure(chart: Chart, labels: list[str], band: int) -> Figure:
    evidence, across = chart.evidence, min(len(labels), 3 if len(labels) < 10 else 4)
    down, parcels = -(-len(labels) // across), evidence.parcels
    figure = NotebookFigure((0.4 + 3.2 * across, 0.5 + 2.1 * down), layout="constrained")
    for at, label in enumerate(labels):
        axes = figure.add_subplot(down, across, at + 1)
        removed = (parcels["declared"] == label) & ~parcels["kept"] & ((parcels["band"] == band) | (band == 0))
        lines = evidence.profiles[removed.to_numpy(bool)][:REMOVED_LINES, min(band, 1)]
        axes.plot(evidence.schema.time(), lines.T, color=VERDICT_COLORS["removed"], linewidth=0.6, alpha=0.5)
        _typical(axes, chart, label, band, "declared")
        _frame(axes, chart, band, every=2)
        axes.set_title(_plain(textwrap.shorten(label, 36, placeholder="…")), fontsize=10, loc="left")
        if at % across:
            axes.set_ylabel("")
    removed_too = "; thin lines: some removed ones" * (not parcels["kept"].all())
    figure.supxlabel(f"Median and middle 80% of the kept parcels{removed_too}", fontsize=9, wrap=True)
    return figure


def parcel_figure(chart: Chart, at: int, title: str, sentence: str) -> Figure:
    """The evidence about the parcel at a position among those of the chart."""
    evidence, parcel = chart.evidence, chart.evidence.parcels.iloc[at]
    time, seen, panels = evidence.schema.time(), evidence.observed[at], evidence.profiles.shape[1]
    figure = NotebookFigure((8, 1.9 + 2.7 * panels), layout="constrained")
    figure.suptitle(_plain(title), fontweight="bold")
    for band, profile, axes in zip(
        (0, parcel["band"]), evidence.profiles[at], figure.subplots(panels, squeeze=False)[:, 0], strict=False
    ):
        key = {}
        axes.plot(time, profile, color=COLORS["parcel"], linewidth=1.2, zorder=3)
        for name, dates, fill in (("observed", seen, COLORS["parcel"]), ("interpolated", ~seen, "white")):
            key[name] = axes.scatter(time[dates], profile[dates], 28, fill, edgecolors=COLORS["parcel"], zorder=4)
        for role, meaning in (("declared", "declared"), ("rival", "the likeliest other class")):
            for line in _typical(axes, chart, parcel[role], band, role):
                key[_plain(f"{parcel[role]} ({meaning})")] = line
        _frame(axes, chart, band)
    figure.axes[0].set_title(_plain(textwrap.fill(sentence, 100)), fontsize=9.5, loc="left")
    figure.legend(key.values(), key.keys(), loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


def map_figure(
    codes: np.ndarray, bounds: BoundingBox, classes: Legend, doubted: gpd.GeoDataFrame | None = None
) -> Figure:
    outlined = None if doubted is None else doubted.head(MOST_OUTLINES)
    figure = NotebookFigure((10, 7), layout="compressed")
    axes = figure.subplots()
    extent = bounds.left, bounds.right, bounds.bottom, bounds.top
    axes.imshow(overview(codes, bounds, classes, outlined).convert("RGB"), extent=extent)
    axes.ticklabel_format(style="plain", useOffset=False)
    axes.locator_params(nbins=4)
    pixels = np.bincount(codes.ravel(), minlength=max(entry.code for entry in classes) + 1)
    largest = sorted(classes, key=lambda entry: -pixels[entry.code])[:MOST_IN_LEGEND]
    key = [(Patch(color=entry.color), _plain(entry.label)) for entry in classes if entry in largest]
    if len(largest) < len(classes):
        key.append((Patch(visible=False), f"and {len(classes) - len(largest)} smaller classes"))
    if doubted is not None and len(doubted):
        key += [(Patch(fill=False, color=VERDICT_COLORS[name], linewidth=2), name) for name in ("removed", "unsure")]
        if len(doubted) > MOST_OUTLINES:
            axes.set_title(
                f"The worst {MOST_OUTLINES:,} of {len(doubted):,} doubtful parcels are outlined", fontsize=10
            )
    figure.legend(*zip(*key, strict=True), loc="outside right upper", frameon=False)
    return figure
