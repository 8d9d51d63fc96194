import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from sits_clean.cli.study import study
from sits_clean.errors import InputError
from sits_clean.studies.catalog import run_study
from sits_clean.studies.detection import METHODS, detection_metrics, detection_study, summarise_detection
from sits_clean.studies.synthetic import synthetic_table
from sits_clean.studies.trials import Design, Samples

TABLE = synthetic_table(10, 20, 2).query("label in ['Corn', 'Wheat', 'Evergreen']")
EASY = Design(Samples(TABLE.iloc[:, 2:].to_numpy(), pd.factorize(TABLE.label)[0], TABLE.parcel.to_numpy()))


@pytest.fixture
def table(tmp_path):
    TABLE.rename(columns={"label": "crop", "parcel": "field"}).to_csv(tmp_path / "crops.csv", index=False)
    return tmp_path / "crops.csv"


def invoke(name, table, *options):
    out = table.parent / "out"
    common = [name, str(table), "--label", "crop", "--group", "field", "--out", str(out), "--jobs", "1"]
    result = CliRunner().invoke(study, [*common, *options], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert {path.name for path in out.iterdir()} == {f"{name}.csv", f"{name}_runs.csv", f"{name}.png"}
    assert (out / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    return pd.read_csv(out / f"{name}.csv")


def test_simulated_halves_have_the_papers_size_and_share_no_parcel():
    train, test = Design().split(np.random.default_rng(0))
    assert np.bincount(train.labels).tolist() == np.bincount(test.labels).tolist() == [500] * 5
    assert not set(train.groups) & set(test.groups)


def test_noise_settings_reach_the_labels():
    rng = np.random.default_rng(0)
    clean = Design().training(rng)
    for by_pixel in (False, True):
        noisy = Design(systematic=True, by_pixel=by_pixel).corrupt(clean, 0.2, rng)
        assert set((noisy.labels - clean.labels) % 5) == {0, 1}
        assert (pd.Series(noisy.labels).groupby(noisy.groups).nunique().max() > 1) == by_pixel


def test_metrics_on_a_worked_ranking():
    wrong, score = np.array([1, 0, 1, 0, 0], bool), np.array([3.0, 2, 1, 0, -1])
    assert detection_metrics(wrong, score, False) == pytest.approx((5 / 6, (1 + 2 / 3) / 2, 1 / 2))
    assert detection_metrics(wrong, score, True) == pytest.approx((np.nan, np.nan, 4 / 5), nan_ok=True)


def test_every_method_finds_easy_errors_whichever_others_run():
    runs = detection_study(EASY, levels=[0.1], repeats=1)
    values = summarise_detection(runs).pivot_table("value", "method", "metric")
    assert set(values.index) == set(METHODS)
    assert values.f1.drop("allknn").min() > 0.95
    # AllkNN also flags each row whose nearest neighbour is wrong: one false alarm per wrong label.
    assert values.f1["allknn"] == pytest.approx(2 / 3, abs=0.1)
    assert set(values.index[values.roc_auc.isna()]) == {"enn", "allknn"}
    alone = detection_study(EASY, methods=["lof"], levels=[0.1], repeats=1)
    pd.testing.assert_frame_equal(alone, runs[runs.method == "lof"].reset_index(drop=True))


def test_the_best_k_is_chosen_on_the_mean_of_the_repeats():
    runs = pd.DataFrame({"noise": 0.2, "method": "enn", "k": [1, 1, 3, 3], "f1": [0.9, 0.1, 0.7, 0.5]})
    (best,) = summarise_detection(runs.assign(roc_auc=np.nan, average_precision=np.nan)).itertuples()
    assert (best.k, best.value, best.value_sd, best.repeats) == pytest.approx((3, 0.6, 0.02**0.5, 2))


def test_detection_command_covers_nineteen_levels(table):
    summary = invoke("detection", table, "--repeats", "2", "--methods", "Binary, enn")
    assert summary.groupby(["method", "metric"]).size().to_dict() == {
        ("binary", "roc_auc"): 19,
        ("binary", "average_precision"): 19,
        ("binary", "f1"): 19,
        ("enn", "f1"): 19,
    }
    auc = summary[summary.metric == "roc_auc"].set_index("noise").value
    assert auc[0.1] > 0.9 > 0.5 > auc[0.9]
    with pytest.raises(InputError, match="overwrite=True"):
        run_study("detection", table.parent / "out")


def test_iterations_command_counts_what_it_removes(table):
    summary = invoke("iterations", table, "--repeats", "1").query("noise == 0.4").set_index("method")
    assert summary.loc["all-removed", ["removed", "wrong_removed"]].tolist() == [24, 24]
    assert summary.loc["all-corrected", "accuracy"] > 0.95
    curve = summary.loc["binary"]
    assert curve.removed.tolist() == [0, 10, 20, 30, 40]
    assert curve.wrong_removed.is_monotonic_increasing
    assert 0 < curve.wrong_removed.max() <= 24


def test_ensembles_command_writes_three_tables(table):
    summary = invoke("ensembles", table, "--repeats", "1")
    assert summary.groupby("condition").size().to_dict() == {"clean": 5, "noisy": 5, "cleaned": 5}
    assert summary[summary.condition == "clean"].accuracy.min() > 0.85


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("figure-4", {}, "detection"),
        ("detection", {"repeats": 0}, "0 times"),
        ("detection", {"seed": -1}, "seed"),
        ("detection", {"methods": ["svm"]}, "no method svm"),
        ("detection", {"label": "crop"}, "no table"),
        ("iterations", {"methods": ["vote"]}, "fixed set"),
        ("iterations", {"n_classes": 1}, "1 classes"),
        ("ensembles", {"systematic": True}, "Pal's noise"),
    ],
)
def test_bad_settings_write_nothing(tmp_path, name, settings, message):
    with pytest.raises(InputError, match=message):
        run_study(name, tmp_path, **settings)
    assert not any(tmp_path.iterdir())


def test_a_table_of_one_parcel_per_class_cannot_be_split():
    samples = Samples(np.zeros((4, 2), "f4"), np.array([0, 0, 1, 1]), np.array([0, 0, 1, 1]))
    with pytest.raises(InputError, match="too few parcels"):
        Design(samples).split(np.random.default_rng(0))
