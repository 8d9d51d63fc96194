"""The two result figures of Pelletier et al. (2017), from the studies' summaries."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sits_clean.settings.choices import PROXIMITIES
from sits_clean.studies.iterations import CORRECTED, REMOVED, STOPPED

# Name, colour and line. The proximities keep the paper's blue, red and yellow.
STYLES = {
    "binary": ("Binary", "#0072b2", "-"),
    "nb-edges": ("NbEdges", "#d62728", "-"),
    "max-ancestor": ("MaxAncestor", "#e69f00", "-"),
    "knn": ("kNN", "#009e73", "--"),
    "lof": ("LOF", "#cc79a7", "--"),
    "iforest": ("iForest", "#56b4e9", "--"),
    "enn": ("ENN", "#8c564b", "-."),
    "allknn": ("AllkNN", "#7f7f7f", "-."),
    "vote": ("vote", "black", "-"),
}
TITLES = {"roc_auc": "ROC-AUC", "average_precision": "Average precision", "f1": "F-score"}


def _curve(axes: Axes, method: str, x: pd.Series, mean: pd.Series, spread: pd.Series) -> None:
    name, color, line = STYLES[method]
    x = x.astype(float)
    axes.plot(x, mean, line, color=color, linewidth=1.4, label=name)
    axes.fill_between(x, mean - spread, mean + spread, color=color, alpha=0.1, linewidth=0)


def _finish(figure: Figure, legend_from: Axes, columns: int) -> Figure:
    for axes in figure.axes:
        axes.grid(color="0.92")
        axes.spines[["top", "right"]].set_visible(False)
    handles, names = legend_from.get_legend_handles_labels()
    figure.legend(handles, names, loc="outside lower center", ncols=columns, frameon=False, columnspacing=1.2)
    return figure


def draw_detection(summary: pd.DataFrame) -> Figure:
    """Each metric against the noise level, with bands of one standard deviation."""
    figure = Figure(figsize=(11, 3.9), layout="constrained")
    for axes, (metric, title) in zip(figure.subplots(1, 3, sharey=True), TITLES.items(), strict=True):
        for method, rows in summary[summary["metric"] == metric].groupby("method", sort=False):
            _curve(axes, method, 100 * rows["noise"], rows["value"], rows["value_sd"])
        axes.plot([0, 100], [0.5, 0.5] if metric == "roc_auc" else [0, 1], ":", color="0.6", label="chance")
        axes.set(title=title, xlabel="Wrong labels (%)", xlim=(0, 100), ylim=(0, 1.01))
    return _finish(figure, axes, len(STYLES) + 1)


def draw_iterations(summary: pd.DataFrame) -> Figure:
    """Accuracy and wrong labels removed per iteration, one row per noise level."""
    levels = summary.groupby("noise")
    figure = Figure(figsize=(10, 0.6 + 3 * len(levels)), layout="constrained")
    for (left, right), (noise, rows) in zip(figure.subplots(len(levels), 2, squeeze=False), levels, strict=True):
        step, points = rows["step"].iloc[0], rows.set_index("method")
        for method in PROXIMITIES:
            curve, stop = rows[rows["method"] == method], points.loc[STOPPED.format(method)]
            for axes, measure, scale in ((left, "accuracy", 100), (right, "wrong_removed", 1)):
                _curve(axes, method, curve["iteration"], scale * curve[measure], scale * curve[f"{measure}_sd"])
                axes.plot(stop["removed"] / step, scale * stop[measure], "o", color=STYLES[method][1], mec="black")
        left.plot([], [], "o", color="white", mec="black", label="stopping rule")
        for name, color in ((CORRECTED, "red"), (REMOVED, "purple")):
            left.axhline(100 * points.loc[name, "accuracy"], color=color, ls="--", label=name.replace("-", " "))
        for axes, measured in ((left, "Overall accuracy (%)"), (right, "Wrong labels removed")):
            axes.axvline(points.loc[REMOVED, "removed"] / step, color="black", ls="--", label="fewest iterations")
            axes.set(title=f"{noise:.0%} noise", xlabel=f"Iteration ({step} rows each)", ylabel=measured)
    return _finish(figure, left, 7)
