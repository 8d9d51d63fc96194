import numpy as np
import pandas as pd
import pytest
from farmland import pixels, true_crops
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import sits_clean


@pytest.fixture(scope="module")
def samples(scene):
    parcels = sits_clean.read_parcels(scene.parcels, "truth", scene.cube)
    return sits_clean.extract_samples(scene.cube, parcels, samples_per_class=100)


@pytest.mark.parametrize(
    "estimator", [KNeighborsClassifier(), RidgeClassifier()], ids=["no weights", "no probabilities"]
)
def test_any_estimator_maps_and_says_why_it_cannot_be_saved(scene, samples, tmp_path, estimator):
    model = sits_clean.train_model(samples, estimator)
    assert not hasattr(estimator, "classes_")
    assert np.array_equal(sits_clean.classify(scene.cube, model)["landcover"], true_crops() + 1)
    with pytest.raises(sits_clean.InputError, match="pickle"):
        sits_clean.save_model(model, tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())


def test_a_run_with_lightgbm(scene, tmp_path):
    estimator = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1)
    record = sits_clean.run(scene.rasters, scene.parcels, "crop", tmp_path, classifier=estimator, samples_per_class=100)
    assert (pixels(tmp_path / "landcover.tif") == true_crops() + 1).mean() > 0.99
    assert record["settings"]["classifier"] == "LGBMClassifier" and "model.npz" not in record["outputs"]
    assert record["accuracy"]["cleaned"]["overall_accuracy"] > 0.9


def test_a_scikit_learn_forest_is_saved_whole(samples, tmp_path):
    x, forest = samples.filter(like="ndvi_"), RandomForestClassifier(10, random_state=0)
    sits_clean.save_model(sits_clean.train_model(samples, forest), tmp_path / "model.npz")
    forest.fit(x, samples["label"], samples["weight"].astype(float) / samples["weight"].astype(float).mean())
    np.testing.assert_allclose(
        sits_clean.load_model(tmp_path / "model.npz").predict_proba(x + 0.1), forest.predict_proba(x + 0.1)
    )


def test_predict_takes_a_table_of_another_year_and_scale(samples):
    other = (
        (10_000 * pd.DataFrame(samples.filter(like="ndvi_")))
        .round()
        .rename(columns=lambda name: name.replace("2021", "2023"))
    )
    other.iloc[0] = np.nan
    predicted = sits_clean.train_model(samples).predict(other)
    assert (
        predicted.isna().tolist() == [True] + [False] * 299 and predicted[1:].tolist() == samples["label"][1:].tolist()
    )


@pytest.mark.parametrize(("labels", "favoured"), [(("barley", "maize", "soy"), "maize"), ((2, 4, 6), 2)])
def test_class_weights_go_to_the_labels_that_they_name(samples, labels, favoured):
    table = samples.assign(label=samples["code"].map(dict(enumerate(labels, 1))))
    model = sits_clean.train_model(table, LogisticRegression(C=1e-6, class_weight={favoured: 1000}))
    assert set(model.predict(table)) == {favoured}


def test_an_estimator_that_predicts_only_once_fitted(samples):
    model = sits_clean.train_model(samples, StackingClassifier([("ridge", RidgeClassifier())]))
    assert model.predict(samples).tolist() == samples["label"].tolist()


def test_two_years_in_one_table_are_refused(scene, samples):
    later = scene.cube.assign_coords(time=scene.cube["time"] + np.timedelta64(365, "D"))
    both = pd.concat(
        [samples, sits_clean.extract_samples(later, sits_clean.read_parcels(scene.parcels, "truth", later))]
    )
    for stage in (sits_clean.clean_samples, sits_clean.train_model):
        with pytest.raises(sits_clean.InputError, match=r"different dates.*a list"):
            stage(both)
    assert len(sits_clean.train_model(both[: len(samples)]).features) == 8


def test_an_estimator_has_its_own_copy_of_the_profiles():
    def centred(x):
        x -= 0.5
        return x

    values = np.repeat(np.float32([[0.1, 0.2, 0.3], [0.6, 0.7, 0.8]]), 10, axis=0)
    table = pd.DataFrame(values.copy(), columns=["ndvi_1", "ndvi_2", "ndvi_3"], copy=False)
    table = table.assign(label=np.repeat([1, 2], 10))
    model = sits_clean.train_model(table, make_pipeline(FunctionTransformer(centred), KNeighborsClassifier()))
    assert np.array_equal(table.iloc[:, :3], values) and model.predict(table).tolist() == table["label"].tolist()
