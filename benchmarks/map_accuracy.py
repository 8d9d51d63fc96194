"""The errors of a default run's finished map on held-out parcels, beside a plain forest's.

    python benchmarks/map_accuracy.py RASTERS PARCELS LABEL [--masks PATH] [--seeds N]

For each seed, the parcels are dealt into five folds, and each fold's pixels are scored on a map learnt from the other
four. The plain forest is scikit-learn's, with 100 trees, trained on every labelled pixel of those folds.
"""

import argparse
import tempfile
from collections import defaultdict

import numpy as np
import rasterio
from scipy.ndimage import uniform_filter
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score, f1_score
from timing import table

import sits_clean
from sits_clean.cleaning.parcels import deal_parcels
from sits_clean.features.gaps import profiles
from sits_clean.features.schema import elapsed_days


def product_map(cube, parcels, seed):
    with tempfile.TemporaryDirectory() as out:
        sits_clean.run(cube, parcels[["code", "geometry"]], "code", out, seed=seed, accuracy=False, report=False)
        with rasterio.open(f"{out}/landcover.tif") as raster:
            return raster.read(1)


def majority(codes, size):
    present = np.unique(codes)
    votes = np.stack([uniform_filter(np.float32(codes == code), size) + 1e-4 * (codes == code) for code in present])
    return present[votes.argmax(axis=0)]


def main(rasters, parcels, label, masks, seeds):
    cube = sits_clean.open_cube(rasters, masks=masks)
    parcels = sits_clean.read_parcels(parcels, label, cube).dropna(subset="label").reset_index(drop=True)
    owner = sits_clean.rasterize_parcels(cube, parcels)["parcel"].to_numpy().ravel()
    x, observed = profiles(cube.to_numpy(), elapsed_days(cube["time"].to_numpy()))
    codes, labelled, found = parcels["code"].to_numpy(int), observed & (owner >= 0), defaultdict(list)
    for seed in range(seeds):
        folds = deal_parcels(codes, np.arange(len(codes)), 5, np.random.default_rng(seed))
        for fold in range(5):
            test, train = labelled & (folds[owner] == fold), labelled & (folds[owner] != fold)
            forest = RandomForestClassifier(100, random_state=seed, n_jobs=-1).fit(x[train], codes[owner[train]])
            plain = forest.predict(np.nan_to_num(x)).reshape(cube.shape[1:])
            maps = {"sits-clean": product_map(cube, parcels[folds != fold], seed), "Plain forest": plain}
            maps |= {f"With a majority filter of {size}": majority(plain, size) for size in (3, 5)}
            found["truth"].append(codes[owner[test]])
            for name, mapped in maps.items():
                found[name].append(mapped.ravel()[test])
    truth, rows = np.concatenate(found.pop("truth")), []
    for name, parts in found.items():
        mapped = np.concatenate(parts)
        f1 = f1_score(truth, mapped, labels=np.unique(truth), average="macro")
        rows.append((name, f"{1 - accuracy_score(truth, mapped):.1%}", f"{f1:.3f}"))
    table(["Map", "Wrong pixels", "Mean class F1"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("rasters", "parcels", "label", "--masks"):
        parser.add_argument(name)
    parser.add_argument("--seeds", type=int, default=3)
    main(**vars(parser.parse_args()))
