"""Draw the README's picture from the demo's results: python docs/figures/demo.py RESULTS"""

import sys
from pathlib import Path

import geopandas as gpd
import pandas as pd
import rasterio
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from rasterio.plot import plotting_extent

results, root = Path(sys.argv[1]), Path(__file__).parents[2]
legend = pd.read_csv(results / "legend.csv").set_index("label")
parcels = gpd.read_file(results / "review.gpkg", layer="parcels")
truth = gpd.read_file(root / "sample_data/truth.gpkg")
wrong = parcels["parcel_id"].isin(truth["ID_PARCEL"][truth["wrong"]].astype(str))
removed = parcels["verdict"] == "removed"

figure = Figure(figsize=(12, 4.7), layout="constrained")
declared, verdicts, mapped = figure.subplots(1, 3)
parcels.plot(ax=declared, color=parcels["label"].map(legend["color"]), edgecolor="white", linewidth=0.4)
declared.set_title("Declared crops (simulated), one in five wrong", y=1)
handles = [Patch(color=color, label=label) for label, color in legend["color"].items()]
parcels.plot(ax=verdicts, color="#e4e8ec", edgecolor="white", linewidth=0.4)
for name, rows, color in (
    ("wrong, removed", wrong & removed, "#e0218a"),
    ("wrong, missed", wrong & ~removed, "#1d2733"),
    ("right, removed", ~wrong & removed, "#6aa6e8"),
):
    if rows.any():
        parcels[rows].plot(ax=verdicts, color=color, edgecolor="white", linewidth=0.4)
    handles.append(Patch(color=color, label=f"{name}: {rows.sum()}"))
verdicts.set_title("What cleaning found")
with rasterio.open(results / "landcover.tif") as raster:
    extent = plotting_extent(raster)
    mapped.imshow(raster.read(1), cmap=ListedColormap(legend["color"]), extent=extent, interpolation="nearest")
mapped.set_title("The map")
for axes in figure.axes:
    axes.set(xlim=extent[:2], ylim=extent[2:])
    axes.set_axis_off()
figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=90)
