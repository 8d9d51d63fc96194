"""Time and peak memory of each proximity on a class of 100,000 samples.

    python benchmarks/proximities.py [--rows N] [--jobs N]

The data is simulated: two similar crops of N pixels each, with 20% wrong labels, under a forest of 100 trees.
Only one class is scored, and fitting is not timed. Each proximity runs in a fresh process, whose whole peak
memory counts. Exits 1 if one takes a minute or 2 GB.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from sits_clean.cleaning.pelletier.proximity import outlier_scores
from sits_clean.settings.choices import PROXIMITIES
from sits_clean.studies.noise import add_label_noise
from sits_clean.studies.synthetic import synthetic_table
from sits_clean.trees.forest import grow_forest


def measure(proximity: str, rows: int, jobs: int | None) -> dict:
    table = synthetic_table(2, rows // 10, 10)
    x, truth, parcels = table.iloc[:, 2:].to_numpy(), pd.factorize(table.label)[0], table.parcel.to_numpy()
    labels = add_label_noise(truth, 0.2, np.random.default_rng(0), groups=parcels)
    forest = grow_forest(x, labels, 2, n_jobs=jobs)
    own = labels == 0
    wall, cpu = time.perf_counter(), time.process_time()
    scores = outlier_scores(forest, x[own], labels[own], parcels[own], proximity, n_jobs=jobs)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "proximity": proximity,
        "rows": own.sum(),
        "seconds": time.perf_counter() - wall,
        "cpu_seconds": time.process_time() - cpu,
        "peak_gb": peak / 1e9,
        "roc_auc": roc_auc_score(truth[own] != 0, scores),
    }


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        results = pd.DataFrame(
            pool.submit(measure, proximity, options.rows, options.jobs).result() for proximity in PROXIMITIES
        )
    print(results.round(2).to_string(index=False))
    return bool((results.seconds < 60).all() and (results.peak_gb < 2).all())


if __name__ == "__main__":
    sys.exit(not main())
