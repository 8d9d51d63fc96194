"""What a table's columns mean survives the pandas operations that users put between two stages."""

import numpy as np
import pandas as pd
import pytest

import sits_clean
from sits_clean.samples.table import table_info

OPERATIONS = {
    "merge": lambda t: t.merge(pd.DataFrame({"crop": ["a", "b"], "note": "x"}), how="left"),
    "join": lambda t: t.join(pd.Series(1, t.index, name="other")),
    "concat": lambda t: pd.concat([t[:5], t[5:]]),
    "query": lambda t: t.query("field > 1").sort_values("crop").reset_index(drop=True),
    "sample": lambda t: t.groupby("crop").sample(3, random_state=0),
    "assign": lambda t: t.assign(year=2021).dropna().drop_duplicates().astype({"p": "float32"}),
}


@pytest.fixture
def samples(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((20, 4)), columns=list("pqrs"))
    table.assign(crop=["a", "b"] * 10, field=np.arange(20) // 2).to_csv(tmp_path / "t.csv", index=False)
    return sits_clean.read_samples(tmp_path / "t.csv", "crop", "field", ["p", "q", "r"])


@pytest.mark.parametrize("operation", OPERATIONS)
def test_roles_survive(samples, operation):
    info = table_info(OPERATIONS[operation](samples))
    assert (info.label, info.group, info.schema.names) == ("crop", "field", ("p", "q", "r"))


def test_a_dropped_date_leaves_the_others(samples):
    assert sits_clean.train_model(samples.drop(columns="q")).features == ["p", "r"]


def test_run_takes_a_cube_and_a_geodataframe(scene, results, tmp_path):
    from farmland import pixels, register

    sits_clean.run(scene.cube.compute() * 1, register(), "crop", tmp_path, accuracy=False, report=False)
    assert np.array_equal(pixels(tmp_path / "landcover.tif"), pixels(results / "landcover.tif"))
    with pytest.raises(sits_clean.InputError, match="`step` is a setting for files"):
        sits_clean.run(scene.cube, register(), "crop", tmp_path / "other", step=5)


@pytest.mark.parametrize("kind", [object, float, "boolean"])
def test_a_blank_neither_trusts_nor_rejects(samples, kind):
    known = pd.Series({0: True}).reindex(samples.index).astype(kind)
    assert sits_clean.clean_samples(samples, rejected=known)["keep"].tolist() == [False] + [True] * 19
