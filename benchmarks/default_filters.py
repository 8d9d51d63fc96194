"""What the paper's eight methods do with their default stopping rule, k and cut-off.

    python benchmarks/default_filters.py [FOLDER] [--repeats N] [--seed N] [--jobs N]

Runs on simulated data and on every CSV table in FOLDER. Each is split in half by parcel, with at most 500
rows per class; whole training parcels get random wrong labels; a forest on the kept rows is scored on the
other half. `gain` is its accuracy less that of the forest on all rows, in points.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from sits_clean.cleaning.estimator import LabelCleaner
from sits_clean.samples.reading import read_samples
from sits_clean.samples.table import training_arrays
from sits_clean.settings.choices import DETECTORS, PROXIMITIES
from sits_clean.studies.trials import Design, Samples
from sits_clean.trees.forest import grow_forest
from sits_clean.trees.walk import class_votes


def accuracy(train: Samples, test: Samples, jobs: int | None) -> float:
    forest = grow_forest(train.x, train.labels, train.labels.max() + 1, n_trees=200, n_jobs=jobs)
    return 100 * np.mean(class_votes(forest, test.x).argmax(axis=1) == test.labels)


def trial(design: Design, rng: np.random.Generator, jobs: int | None) -> Iterator[dict]:
    clean, test = design.split(rng)
    for noise in (0, 0.2, 0.4):
        noisy = design.corrupt(clean, noise, rng)
        wrong, uncleaned = noisy.labels != clean.labels, accuracy(noisy, test, jobs)
        for method in ("perfect", *PROXIMITIES, *DETECTORS):
            keep = ~wrong
            if method != "perfect":
                keep = LabelCleaner(method, random_state=0, n_jobs=jobs).fit(noisy.x, noisy.labels, noisy.groups).keep_
            yield {
                "noise": noise,
                "method": method,
                "removed": 100 * np.mean(~keep),
                "f1": f1_score(wrong, ~keep) if noise else np.nan,
                "gain": accuracy(noisy.take(keep), test, jobs) - uncleaned,
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    designs = {"simulated, 10 classes": Design(n_classes=10)}
    for path in sorted(options.folder.glob("*.csv")) if options.folder else []:
        arrays = training_arrays(read_samples(path))
        designs[path.stem] = Design(Samples(arrays.x, arrays.labels, arrays.groups))
    results = pd.DataFrame(
        {"table": name, **row}
        for name, design in designs.items()
        for rng in np.random.default_rng(options.seed).spawn(options.repeats)
        for row in trial(design, rng, options.jobs)
    )
    by_table = results.pivot_table(["removed", "gain"], ["noise", "method"], "table", sort=False)
    overall = results.pivot_table(["removed", "f1", "gain"], "method", "noise", sort=False)
    print(by_table.round(1).to_string(), overall.round(2).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
