"""The default cleaner beside cleanlab: detection, accuracy regained, harm and calibration.

    python benchmarks/cleaning.py [TABLE ...] [--repeats N] [--seed N] [--jobs N]

A table has the columns parcel, label and features; without one, simulated tables of 5, 10 and 24 classes are
used. Each repeat splits a table in half by parcel, gives whole training parcels a wrong label, cleans, and
scores a 200-tree forest fitted to the kept rows on the untouched half. cleanlab gets its best setting: a
100-tree forest, five folds of whole parcels, probabilities averaged per parcel. Exits 1 if a target is missed.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from sklearn.metrics import confusion_matrix, f1_score

from sits_clean.cleaning.estimator import LabelCleaner
from sits_clean.cleaning.parcels import deal_parcels
from sits_clean.cleaning.pelletier.stopping import held_out_votes
from sits_clean.samples.reading import read_samples
from sits_clean.samples.table import training_arrays
from sits_clean.studies.synthetic import synthetic_table
from sits_clean.studies.trials import Samples
from sits_clean.trees.forest import grow_forest
from sits_clean.trees.walk import class_votes

TARGET_NOISES = ["random 20%", "random 40%", "systematic 30%"]


def predict(train: Samples, test: Samples, jobs: int | None) -> np.ndarray:
    forest = grow_forest(train.x, train.labels, train.labels.max() + 1, n_trees=200, n_jobs=jobs)
    return class_votes(forest, test.x).argmax(axis=1)


def flip_matrices(confusion: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """For each kind of noise, the share of each class's parcels that gets each other label."""
    same = np.eye(len(confusion))
    anywhere, one_pair = (1 - same) / (len(same) - 1), np.zeros_like(same)
    one_pair.flat[np.argmax(np.minimum(confusion, confusion.T) - 2 * same)] = 0.3
    return {
        "none": 0 * same,
        "random 20%": 0.2 * anywhere,
        "random 40%": 0.4 * anywhere,
        "systematic 30%": 0.3 * np.roll(same, 1, axis=1),
        "0 to 45% by class": rng.permutation(np.linspace(0, 0.45, len(same)))[:, None] * anywhere,
        "30% in the closest pair": one_pair,
    }


def corrupt(samples: Samples, flips: np.ndarray, rng: np.random.Generator) -> Samples:
    labels = samples.labels.copy()
    for true, rates in enumerate(flips):
        own = np.unique(samples.groups[samples.labels == true])
        for parcel in rng.choice(own, round(rates.sum() * len(own)), replace=False):
            labels[samples.groups == parcel] = rng.choice(len(rates), p=rates / rates.sum())
    return Samples(samples.x, labels, samples.groups)


def cleanlab_keeps(samples: Samples, jobs: int | None) -> np.ndarray:
    _, first, parcel = np.unique(samples.groups, return_index=True, return_inverse=True)
    votes = pd.DataFrame(held_out_votes(samples.x, samples.labels, samples.groups, 0, jobs)).groupby(parcel).mean()
    return ~find_label_issues(samples.labels[first], votes.to_numpy(), n_jobs=1)[parcel]


def repeat(table: Samples, rng: np.random.Generator, jobs: int | None) -> Iterator[tuple[dict, pd.DataFrame]]:
    """For each kind of noise, the measures, and each parcel's score beside the truth."""
    held_out = deal_parcels(table.labels, table.groups, 2, rng) == 1
    clean, test = table.take(~held_out), table.take(held_out)
    confusion = confusion_matrix(test.labels, predict(clean, test, jobs), normalize="true")
    for noise, flips in flip_matrices(confusion, rng).items():
        noisy = corrupt(clean, flips, rng)
        wrong = noisy.labels != clean.labels
        cleaner = LabelCleaner(random_state=0, n_jobs=jobs).fit(noisy.x, noisy.labels, noisy.groups)
        uncleaned = np.mean(predict(noisy, test, jobs) == test.labels)
        measures = {"noise": noise}
        for name, keep in {"vote": cleaner.keep_, "cleanlab": cleanlab_keeps(noisy, jobs), "perfect": ~wrong}.items():
            accuracy = uncleaned if keep.all() else np.mean(predict(noisy.take(keep), test, jobs) == test.labels)
            measures[f"gain {name}"] = 100 * (accuracy - uncleaned)
            if name != "perfect":
                measures[f"F1 {name}"] = f1_score(wrong, ~keep) if wrong.any() else np.nan
                measures[f"removed {name}"] = 100 * np.mean(~keep)
        scores = pd.DataFrame({"score": cleaner.parcel_score_, "wrong": wrong}).groupby(noisy.groups).mean()
        yield measures, scores.assign(noise=noise)


def report(runs: pd.DataFrame, scores: pd.DataFrame) -> bool:
    noisy, clean = runs[runs.noise.isin(TARGET_NOISES)], runs[runs.noise == "none"]
    harm = clean.groupby("table").mean(numeric_only=True).filter(regex="(gain|removed) (vote|cleanlab)")
    scores = scores[scores.noise.isin(["none", *TARGET_NOISES])]
    bins = scores.groupby(pd.cut(scores.score, [0, 0.05, 0.2, 0.5, 0.8, 0.95, 1], include_lowest=True))
    sections = {
        "By table, over " + ", ".join(TARGET_NOISES): noisy.groupby("table").mean(numeric_only=True),
        "By kind of noise": runs.groupby("noise", sort=False).mean(numeric_only=True),
        "Unchanged labels": harm,
        "Calibration": bins.agg(parcels=("score", "size"), score=("score", "mean"), wrong=("wrong", "mean")),
    }
    for title, table in sections.items():
        print(f"{title}\n{table.sort_index(axis=1).round(3).to_string()}\n")
    mean = noisy.mean(numeric_only=True)
    errors, regained = (1 - mean["F1 vote"]) / (1 - mean["F1 cleanlab"]), mean["gain vote"] / mean["gain perfect"]
    loss, removed = -harm["gain vote"].min(), harm["removed vote"].mean()
    print(f"Detection error, as a share of cleanlab's: {errors:.2f} (at most 0.50)")
    print(
        f"Accuracy regained: {regained:.0%} (at least 60%; cleanlab {mean['gain cleanlab'] / mean['gain perfect']:.0%})"
    )
    print(f"Unchanged labels: worst loss {loss:.1f} points (at most 1), {removed:.1f}% removed (at most 3%)")
    return errors <= 0.5 and regained >= 0.6 and loss <= 1 and removed <= 3


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    tables = {path.stem: read_samples(path) for path in options.tables} or {
        f"simulated, {classes} classes": synthetic_table(classes, 80, 4, options.seed) for classes in (5, 10, 24)
    }
    runs, scores = [], []
    for name, table in tables.items():
        arrays = training_arrays(table)
        for rng in np.random.default_rng(options.seed).spawn(options.repeats):
            for measures, parcels in repeat(Samples(arrays.x, arrays.labels, arrays.groups), rng, options.jobs):
                runs.append({"table": name, **measures})
                scores.append(parcels)
    return report(pd.DataFrame(runs), pd.concat(scores, ignore_index=True))


if __name__ == "__main__":
    sys.exit(not main())
