"""Time and peak memory of the default cleaner, beside cleanlab.

    python benchmarks/cleaning_cost.py [--rows N] [--pixels N] [--jobs N] [--no-peer]

The data is simulated: N samples, then ten times as many, on 23 dates, in 10 classes, with 20% of the parcels
mislabelled. With --pixels 1 it is a register of 100 crops under 150 codes, most of them rare, in which 5% of the
parcels have another parcel's label. cleanlab gets a 100-tree scikit-learn forest and five folds of whole parcels,
on the same threads.

Each measure runs in a fresh process, whose whole peak memory counts; compilation does not. Exits 1 unless the
cleaner is 3 times as fast as cleanlab, and ten times the samples take at most 12 times as long and under 4 GB.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from sits_clean.cleaning.estimator import LabelCleaner
from sits_clean.runtime.threads import thread_count
from sits_clean.studies.noise import add_label_noise
from sits_clean.studies.synthetic import MAX_CLASSES, MAX_NOISE, covers, draw_phenology
from sits_clean.studies.trials import Samples

CLASSES, CODES, DAYS = 10, 150, range(1, 366, 16)


def simulate(rows: int, pixels: int) -> tuple[Samples, np.ndarray]:
    """Samples, and which of them have a wrong label."""
    rng, classes = np.random.default_rng(0), np.arange(rows // pixels) % CLASSES
    if register := pixels == 1:
        sizes = np.arange(1, CODES + 1) ** -1.2
        classes = rng.choice(CODES, rows, p=sizes / sizes.sum())
    crops = MAX_CLASSES if register else CLASSES
    phenology = draw_phenology(covers(crops), classes % crops, pixels, rng)
    groups = np.repeat(np.arange(len(classes)), pixels)
    x = np.empty((len(groups), len(DAYS)), np.float32)
    for column, day in enumerate(DAYS):
        x[:, column] = phenology.ndvi(day) + rng.uniform(0, MAX_NOISE, len(x))
    copied = np.where(rng.random(len(classes)) < 0.05, rng.permutation(classes), classes)
    labels = copied if register else add_label_noise(classes, 0.2, rng)
    return Samples(x, labels[groups], groups), (labels % crops != classes % crops)[groups]


def vote(samples: Samples, threads: int) -> np.ndarray:
    return ~LabelCleaner(random_state=0, n_jobs=threads).fit(samples.x, samples.labels, samples.groups).keep_


def cleanlab(samples: Samples, threads: int) -> np.ndarray:
    from cleanlab.filter import find_label_issues

    forest = RandomForestClassifier(100, random_state=0, n_jobs=threads)
    folds = GroupKFold(5, shuffle=True, random_state=0)
    votes = cross_val_predict(
        forest, samples.x, samples.labels, groups=samples.groups, cv=folds, method="predict_proba"
    )
    by_parcel = pd.DataFrame(votes).groupby(samples.groups).mean().to_numpy()
    declared = pd.Series(samples.labels).groupby(samples.groups).first().to_numpy()
    return find_label_issues(declared, by_parcel, n_jobs=1)[samples.groups]


def measure(method: str, rows: int, pixels: int, threads: int) -> dict:
    find = {"vote": vote, "cleanlab": cleanlab}[method]
    find(simulate(100 * pixels, pixels)[0], threads)
    samples, wrong = simulate(rows, pixels)
    wall, cpu = time.perf_counter(), time.process_time()
    removed = find(samples, threads)
    return {
        "method": method,
        "rows": rows,
        "seconds": time.perf_counter() - wall,
        "cpu_seconds": time.process_time() - cpu,
        "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1e-9 if sys.platform == "darwin" else 1024e-9),
        "f1": f1_score(wrong, removed),
    }


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--pixels", type=int, default=10, help="per parcel")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--no-peer", action="store_true", help="leave out cleanlab, which takes minutes")
    options = parser.parse_args()
    cases = [("vote", options.rows), ("vote", 10 * options.rows), ("cleanlab", options.rows)]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        results = [
            pool.submit(measure, *case, options.pixels, thread_count(options.jobs)).result()
            for case in cases[: 2 if options.no_peer else 3]
        ]
    print(pd.DataFrame(results).round(3).to_string(index=False))
    small, large, *peers = results
    print(f"Ten times the samples take {large['seconds'] / small['seconds']:.1f} times as long (at most 12)")
    for peer in peers:
        print(f"cleanlab takes {peer['seconds'] / small['seconds']:.1f} times as long (at least 3)")
    fast = all(peer["seconds"] >= 3 * small["seconds"] for peer in peers)
    return fast and large["seconds"] <= 12 * small["seconds"] and large["peak_gb"] < 4


if __name__ == "__main__":
    sys.exit(not main())
