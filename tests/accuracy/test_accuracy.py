import json

import geopandas as gpd
import numpy as np
import pytest
import shapely
from farmland import CRS, LEFT, TOP, command, refusal, register, true_crops, write_raster
from hypothesis import given
from hypothesis import strategies as st
from rasterio.transform import Affine
from sklearn import metrics

from sits_clean import assess_map
from sits_clean.accuracy import holdout
from sits_clean.accuracy.agreement import Agreement
from sits_clean.accuracy.areas import area_estimates
from sits_clean.accuracy.class_map import open_class_map
from sits_clean.model.predictors import Examples, fit_forest

# Olofsson et al. 2014, Table 8.
COUNTS = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
PIXELS = np.array([200_000, 150_000, 3_200_000, 6_450_000])


def column(result, name):
    return [np.nan if row[name] is None else row[name] for row in result["classes"]]


@pytest.mark.filterwarnings("ignore")
@given(st.integers(0, 1000), st.integers(2, 60))
def test_figures_equal_scikit_learns_even_with_absent_classes(seed, n):
    rng = np.random.default_rng(seed)
    truth, mapped, weights = rng.integers(4, size=n), rng.integers(1, 5, size=n), rng.uniform(1, 9, n)
    result = Agreement(truth, mapped, weights, rng.integers(9, size=n), list("abcdef")).summary()
    json.dumps(result, allow_nan=False)
    common = {"sample_weight": weights, "labels": range(6)}
    expected = metrics.precision_recall_fscore_support(truth, mapped, zero_division=np.nan, **common)
    for name, values in zip(("precision", "recall", "f1"), expected, strict=False):
        np.testing.assert_allclose(column(result, name), values, atol=1e-4)
    assert result["overall_accuracy"] == pytest.approx(np.average(truth == mapped, weights=weights), abs=1e-4)
    np.testing.assert_allclose(
        np.float64(result["kappa"]), metrics.cohen_kappa_score(truth, mapped, **common), atol=1e-4
    )
    np.testing.assert_allclose(
        result["confusion_matrix"], metrics.confusion_matrix(truth, mapped, **common), atol=0.051
    )


def test_intervals_count_parcels_not_pixels():
    parcel = np.arange(100).repeat(50)
    result = Agreement(parcel % 2, (parcel + (parcel < 20)) % 2, np.ones(5000), parcel, ["a", "b"]).summary()
    assert result["overall_accuracy_interval"] == pytest.approx([0.8 - 1.96 * 0.04, 0.8 + 1.96 * 0.04], abs=0.015)


def from_counts(counts, hectares):
    mapped, truth = (axis.ravel().repeat(counts.ravel()) for axis in np.indices(counts.shape))
    return area_estimates(mapped, truth, mapped, hectares, list("abcd")[: len(counts)])


def check_worked_example(result, scale=1):
    assert (result["overall_accuracy"], result["overall_accuracy_margin"]) == (0.9465, 0.0185)
    assert column(result, "users_accuracy") == [0.88, 0.7333, 0.9273, 0.9631]
    assert column(result, "users_accuracy_margin") == [0.074, 0.1008, 0.0397, 0.0205]
    assert column(result, "producers_accuracy") == [0.7487, 0.8472, 0.9345, 0.9616]
    assert column(result, "producers_accuracy_margin") == [0.2133, 0.2544, 0.0343, 0.0184]
    assert column(result, "hectares") == pytest.approx(
        np.array([21_158, 11_686, 285_770, 581_386]) / scale, abs=0.5 / scale
    )
    assert column(result, "hectares_margin") == pytest.approx(
        np.array([6158, 3756, 15_510, 16_282]) / scale, abs=0.5 / scale
    )


def test_olofssons_worked_example():
    check_worked_example(from_counts(COUNTS, PIXELS * 0.09))


def test_the_worked_example_from_files(tmp_path):
    codes = np.repeat([1, 2, 3, 4], PIXELS // 1000).astype("uint8")
    write_raster(tmp_path / "map.tif", codes.reshape(100, 100), transform=Affine(30, 0, LEFT, 0, -30, TOP))
    place = np.concatenate([np.flatnonzero(codes == code)[: counts.sum()] for code, counts in enumerate(COUNTS, 1)])
    points = shapely.points(LEFT + 30 * (place % 100) + 15, TOP - 30 * (place // 100) - 15)
    truth = np.concatenate([np.repeat([1, 2, 3, 4], counts) for counts in COUNTS])
    gpd.GeoDataFrame({"truth": truth}, geometry=points, crs=CRS).to_file(tmp_path / "points.gpkg")
    arguments = ["assess", tmp_path / "map.tif", "--parcels", tmp_path / "points.gpkg", "--label", "truth"]
    check_worked_example(json.loads(command(*arguments, "--json"))["areas"], 1000)
    assert "Area-adjusted overall accuracy 94.7% ± 1.8%" in command(*arguments)


def test_areas_of_a_map_in_degrees_are_on_the_ellipsoid(tmp_path):
    write_raster(
        tmp_path / "earth.tif",
        np.ones((180, 360), "uint8"),
        crs="EPSG:4326",
        transform=Affine(1, 0, -180, 0, -1, 90),
    )
    with open_class_map(tmp_path / "earth.tif") as landcover:
        assert landcover.extents()[1][1] == pytest.approx(510.066e8, rel=1e-4)


def test_polygons_are_scored_by_pixel_and_give_no_areas(results):
    result = assess_map(results / "landcover.tif", register(), "crop")
    assert result["overall_accuracy"] == pytest.approx(61 / 64, abs=0.002)
    assert result["areas"] is None


def test_labels_from_another_vocabulary_are_refused(scene, tmp_path):
    write_raster(tmp_path / "map.tif", (true_crops() + 1).astype("uint8"))
    arguments = ["assess", tmp_path / "map.tif", "--parcels", scene.parcels, "--label", "truth"]
    assert "--classes" in refusal(*arguments)
    (tmp_path / "classes.csv").write_text("code,name\n1,barley\n2,maize\n3,soy\n")
    assert "Overall accuracy 100.0%" in command(*arguments, "--classes", tmp_path / "classes.csv")


@pytest.mark.parametrize(("threshold", "scored"), [(1000, 100), (50, 20)])
def test_held_out_parcels_are_untouched(monkeypatch, threshold, scored):
    """Each parcel has its own place in feature space and a random label: only a leak could beat chance."""
    monkeypatch.setattr(holdout, "PARCELS_FOR_HOLD_OUT", threshold)
    rng = np.random.default_rng(0)
    groups = np.arange(100).repeat(10)
    x = (rng.random((100, 4))[groups] + rng.normal(0, 1e-3, (1000, 4))).astype(np.float32)
    arrays = Examples(x, groups % 4, np.ones(1000), groups, 4, 4)
    seen = []

    def clean(rows):
        seen.append(set(groups[rows]))
        return groups[rows] % 3 > 0, arrays.labels[rows]

    result = holdout.held_out_accuracy(
        arrays, list("abcd"), np.arange(1000), clean, lambda table: fit_forest(table, 0, 1, 20), 0
    )
    assert {len(parcels) for parcels in seen} == {80}
    assert len(set.intersection(*seen)) == 100 - scored
    for side in ("cleaned", "uncleaned"):
        assert np.sum(result[side]["confusion_matrix"]) == 10 * scored
        assert result[side]["overall_accuracy"] < 0.5


def test_an_empty_or_thin_stratum_does_not_blank_the_rest():
    result = from_counts(np.array([[8, 2, 0], [0, 1, 0], [0, 0, 0]]), np.array([90.0, 10, 25]))
    assert (result["overall_accuracy"], result["covered_share"]) == (0.82, 0.8)
    assert result["overall_accuracy_margin"] == pytest.approx(1.96 * (0.81 * 0.16 / 9 + 0.01 * 0.25) ** 0.5, abs=1e-4)
    assert column(result, "hectares") == [72, 28, 0]


@pytest.mark.parametrize(
    ("crs", "top", "hectares"), [(3857, 8_399_738, 25.08), (32631, 6_650_000, 100), (2263, 200_000, 9.29)]
)
def test_hectares_are_on_the_ground(tmp_path, crs, top, hectares):
    """Web Mercator stretches lengths about twofold at 60° N, and the last CRS is in feet."""
    write_raster(
        tmp_path / "map.tif", np.ones((100, 100), "uint8"), crs=crs, transform=Affine(10, 0, 500_000, 0, -10, top)
    )
    with open_class_map(tmp_path / "map.tif") as landcover:
        assert landcover.extents()[1][1] == pytest.approx(hectares, rel=1e-3)
