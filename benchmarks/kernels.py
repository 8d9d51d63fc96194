"""Time the forest's kernels beside scikit-learn.

    python benchmarks/kernels.py [--work FOLDER]

One scikit-learn forest is applied by both to 500,000 pixels of a simulated scene, and both fit 100 unpruned trees on
its 50,000 samples. Exits with 1 if a target is missed.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scenes import simulated
from sklearn.ensemble import RandomForestClassifier
from timing import missed, table, target

from sits_clean import extract_samples, open_cube, read_parcels
from sits_clean.features.gaps import profiles
from sits_clean.features.schema import elapsed_days
from sits_clean.trees.flat import FlatTrees
from sits_clean.trees.forest import grow_forest
from sits_clean.trees.walk import class_votes


def best(work):
    seconds = []
    for _ in range(2):
        started, result = time.perf_counter(), work()
        seconds.append(time.perf_counter() - started)
    return min(seconds), result


def main(work):
    scene = simulated(work)
    cube = open_cube(scene / "ndvi", masks=scene / "clouds")
    samples = extract_samples(cube, read_parcels(scene / "parcels.shp", "CROP", cube))
    x, labels = samples.filter(like="ndvi_").to_numpy(), samples["code"].to_numpy() - 1
    pixels = profiles(cube[:, :708, :708].to_numpy(), elapsed_days(cube["time"].to_numpy()))[0]
    their_fit, forest = best(lambda: RandomForestClassifier(100, n_jobs=-1, random_state=0).fit(x, labels))
    our_fit, _ = best(lambda: grow_forest(x, labels, labels.max() + 1))
    trees = FlatTrees.from_sklearn(forest)
    theirs, expected = best(lambda: forest.predict(pixels))
    ours, found = best(lambda: class_votes(trees, pixels, None).argmax(axis=1))
    table(
        ["Seconds", "scikit-learn", "sits-clean"],
        [("Fitting", f"{their_fit:.2f}", f"{our_fit:.2f}"), ("Predicting", f"{theirs:.2f}", f"{ours:.2f}")],
    )
    target("share of equal classes", np.mean(found == expected), at_least=1)
    target("fitting, times scikit-learn", their_fit / our_fit, at_least=3)
    target("predicting, times scikit-learn", theirs / ours, at_least=4)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "sits-clean-benchmarks")
    main(parser.parse_args().work)
    sys.exit(bool(missed))
