"""Held-out accuracy of a default run beside a plain 100-tree forest's, on identical parcel folds.

    python benchmarks/scene_accuracy.py RASTERS PARCELS LABEL [--masks PATH] [--seeds N]

The plain forest is scikit-learn's, trained on every labelled pixel of the other folds. Exits with 1 if the default
run is more than a point behind it.
"""

import argparse
import sys
import tempfile

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import sits_clean
from sits_clean.accuracy.holdout import FOLDS, deal_parcels
from sits_clean.samples.table import training_arrays


def main(rasters, parcels, label, masks, seeds):
    cube = sits_clean.open_cube(rasters, masks=masks)
    found = sits_clean.read_parcels(parcels, label, cube)
    every_pixel = sits_clean.extract_samples(cube, found, samples_per_class=10**9)
    pixels, rows = training_arrays(every_pixel), []
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as out:
            accuracy = sits_clean.run(rasters, parcels, label, out, masks=masks, seed=seed, report=False)["accuracy"]
        samples = sits_clean.extract_samples(cube, found, seed=seed)
        arrays = training_arrays(samples)
        fold_of = dict(
            zip(
                samples["parcel_id"],
                deal_parcels(arrays.labels, arrays.groups, FOLDS, np.random.default_rng(seed)),
                strict=True,
            )
        )
        folds = PredefinedSplit(every_pixel["parcel_id"].map(fold_of))
        plain = cross_val_predict(
            RandomForestClassifier(100, random_state=seed, n_jobs=-1), pixels.x, pixels.labels, cv=folds
        )
        rows.append(
            {"plain forest": np.mean(plain == pixels.labels)}
            | {side: accuracy[side]["overall_accuracy"] for side in ("uncleaned", "cleaned")}
        )
    table = 100 * pd.DataFrame(rows)
    print(table.agg(["mean", "std"]).round(1))
    return table["cleaned"].mean() >= table["plain forest"].mean() - 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("rasters", "parcels", "label", "--masks"):
        parser.add_argument(name)
    parser.add_argument("--seeds", type=int, default=10)
    sys.exit(not main(**vars(parser.parse_args())))
