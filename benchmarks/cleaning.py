"""The default cleaner beside its peers, on even and on realistic label errors.

    python benchmarks/cleaning.py [TABLE ...] [--repeats N] [--parcels N] [--seed N] [--jobs N]

A table has the columns parcel, label and features; without one, simulated tables are used. Each repeat draws at most
--parcels parcels to clean and as many to test on, gives whole parcels of the first part a wrong label, and scores a
forest that is fitted to the rows that each method keeps. The peers are cleanlab and the rule "remove what a forest
disagrees with". Both get 100 trees, five folds of whole parcels, and probabilities averaged by parcel.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from sklearn.metrics import f1_score
from timing import table

from sits_clean.cleaning.estimator import LabelCleaner
from sits_clean.cleaning.parcels import deal_parcels
from sits_clean.cleaning.pelletier.stopping import held_out_votes
from sits_clean.samples.reading import read_samples
from sits_clean.samples.table import training_arrays
from sits_clean.studies.synthetic import synthetic_table
from sits_clean.studies.trials import Samples
from sits_clean.trees.forest import grow_forest
from sits_clean.trees.walk import class_votes

METHODS = ["`vote`", "cleanlab", "Forest disagrees"]
UNCHANGED = "None added"


def by_parcel(samples: Samples, jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Each parcel's label and held-out class probabilities."""
    votes = pd.DataFrame(held_out_votes(samples.x, samples.labels, samples.groups, 0, jobs))
    return samples.labels[np.unique(samples.groups, return_index=True)[1]], votes.groupby(samples.groups).mean().values


def with_errors(clean: Samples, rng: np.random.Generator, jobs: int | None) -> Iterator[tuple[str, Samples, int]]:
    """Each kind of error, the table with it, and the number of codes into which each class is split."""
    true, chances = by_parcel(clean, jobs)
    same = np.eye(chances.shape[1])
    confusion = same[true].T @ chances * (1 - same)

    def moved(share: float, flow: np.ndarray) -> np.ndarray:
        """Labels of which ``share`` are wrong, drawn in proportion to ``flow[parcel, label]``."""
        flow = (flow + 1e-9) * (1 - same[true])
        wrong = np.argsort(rng.exponential(size=len(true)) / flow.sum(axis=1))[: round(share * len(true))]
        labels = true.copy()
        labels[wrong] = (rng.exponential(size=flow.shape) / (flow + 1e-30)).argmin(axis=1)[wrong]
        return labels[clean.groups]

    pair = np.zeros_like(same)
    pair.flat[np.minimum(confusion, confusion.T).argmax()] = 1
    pair, anywhere = (pair + pair.T)[true], np.ones_like(chances)
    kinds = {
        UNCHANGED: clean.labels,
        "20%, to any class": moved(0.2, anywhere),
        "40%, to any class": moved(0.4, anywhere),
        "30%, always to the next class": moved(0.3, np.roll(same, 1, axis=1)[true]),
        "3%, to any class": moved(0.03, anywhere),
        "10%, to similar classes": moved(0.1, (confusion / np.bincount(true)[:, None])[true]),
        "15%, atypical parcels first": moved(0.15, np.sqrt(chances) + 0.02),
        "15% of two similar classes, swapped": moved(0.15 * pair.sum() / len(true), pair),
    }
    for name, labels in kinds.items():
        yield name, Samples(clean.x, labels, clean.groups), 1
    half = np.ascontiguousarray(clean.x[:, : clean.x.shape[1] // 2])
    yield "5%, with half the dates", Samples(half, moved(0.05, anywhere), clean.groups), 1
    codes = 3 * moved(0.05, anywhere) + rng.choice(3, len(true), p=[0.75, 0.2, 0.05])[clean.groups]
    yield "5%, with each class split into three codes", Samples(clean.x, codes, clean.groups), 3


def removals(noisy: Samples, jobs: int | None) -> tuple[list[np.ndarray], np.ndarray]:
    """The rows that each of the ``METHODS`` removes, and the scores of ``vote``."""
    noisy = Samples(noisy.x, pd.factorize(noisy.labels, sort=True)[0], noisy.groups)
    cleaner = LabelCleaner(random_state=0, n_jobs=jobs).fit(noisy.x, noisy.labels, noisy.groups)
    labels, chances = by_parcel(noisy, jobs)
    peers = find_label_issues(labels, chances, n_jobs=1), chances.argmax(axis=1) != labels
    return [~cleaner.keep_, *(removed[noisy.groups] for removed in peers)], cleaner.parcel_score_


def repeat(whole: Samples, most: int, rng: np.random.Generator, jobs: int | None) -> Iterator[tuple[list, np.ndarray]]:
    """For each kind of error, each method's measures, and each parcel's score beside the truth."""
    fold = deal_parcels(whole.labels, whole.groups, max(2, round((whole.groups.max() + 1) / most)), rng)
    clean, test = whole.take(fold == 0), whole.take(fold == 1)
    clean = Samples(clean.x, pd.factorize(clean.labels, sort=True)[0], pd.factorize(clean.groups)[0])
    classes, first = np.unique(whole.labels[fold == 0]), np.unique(clean.groups, return_index=True)[1]

    def accuracy(train: Samples, codes: int) -> float:
        forest = grow_forest(train.x, train.labels // codes, len(classes), n_jobs=jobs)
        votes = class_votes(forest, np.ascontiguousarray(test.x[:, : train.x.shape[1]]))
        return 100 * np.mean(classes[votes.argmax(axis=1)] == test.labels)

    for kind, noisy, codes in with_errors(clean, rng, jobs):
        (found, scores), wrong = removals(noisy, jobs), noisy.labels // codes != clean.labels
        uncleaned = accuracy(noisy, codes)
        measures = [
            {
                "kind": kind,
                "method": method,
                "F1": f1_score(wrong, removed) if wrong.any() else np.nan,
                "harm": 100 * removed[~wrong].mean(),
                "gain": accuracy(noisy.take(~removed), codes) - uncleaned,
            }
            for method, removed in zip(METHODS, found, strict=True)
        ]
        yield measures, np.column_stack([scores, wrong])[first]


def report(runs: pd.DataFrame, scores: pd.DataFrame) -> None:
    means = runs.groupby(["kind", "method"], sort=False).mean().unstack(sort=False)
    means.loc["Mean with errors"] = means.drop(UNCHANGED).mean()
    formats = {"F1": "{:.2f}", "harm": "{:.1f}", "gain": "{:+.1f}"}
    table(
        ["Errors", "F1", "Right labels removed, %", "Accuracy gained, points"],
        [
            [kind, *(" / ".join(map(form.format, row[name][METHODS].dropna())) for name, form in formats.items())]
            for kind, row in means.iterrows()
        ],
    )
    print("Cells are", " / ".join(METHODS))
    bins = scores.groupby(pd.cut(scores["score"], [0, 0.05, 0.2, 0.5, 0.9, 1], include_lowest=True), observed=True)
    table(
        ["Score", "Parcels", "Mean score", "Share wrong"],
        [(f"up to {edges.right}", f"{len(part):,}", *part.mean().map("{:.2f}".format)) for edges, part in bins],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--parcels", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # cleanlab warns of each small class
    tables = [read_samples(path) for path in options.tables] or [
        synthetic_table(classes, 80, 4, options.seed) for classes in (5, 10, 24)
    ]
    runs, scores = [], []
    for arrays in map(training_arrays, tables):
        whole = Samples(arrays.x, arrays.labels, arrays.groups)
        for rng in np.random.default_rng(options.seed).spawn(options.repeats):
            for measures, parcels in repeat(whole, options.parcels, rng, options.jobs):
                runs += measures
                scores.append(parcels)
    report(pd.DataFrame(runs), pd.DataFrame(np.concatenate(scores), columns=["score", "wrong"]))


if __name__ == "__main__":
    main()
