import numpy as np
import pytest
from farmland import pixels

import sits_clean


def test_slovenia(shared, tmp_path):
    folder = shared / "scenes/slovenia-s2"
    result = sits_clean.run(folder / "ndvi", folder / "LULC.gpkg", "LULC_NAME", tmp_path, masks=folder / "cloud")
    assert result["accuracy"]["cleaned"]["overall_accuracy"] > 0.84
    labelled = pixels(tmp_path / "landcover.tif")[pixels(folder / "LULC_reference.tif") > 0]
    assert np.bincount(labelled).max() == pytest.approx(7601, rel=0.05)  # forest
    assert len(result["classes"]) == 5


@pytest.mark.parametrize(
    ("parcels", "label", "where"),
    [("fieldData.gpkg", "crop", None), ("CAWa_overlapping_fields.gpkg", "label_1", "year = 2016")],
)
def test_fergana(shared, tmp_path, parcels, label, where):
    folder = shared / "scenes/fergana-30m"
    result = sits_clean.run(folder / "ndvi.tif", folder / parcels, label, tmp_path, where=where)
    assert result["accuracy"]["cleaned"]["overall_accuracy"] > 0.68


def test_mato_grosso_points(shared, tmp_path):
    folder = shared / "scenes/matogrosso-modis"
    season = {
        "dates": folder / "timeline",
        "start": "2011-09-01",
        "end": "2012-08-31",
        "where": "\"from\" = '2011-09-01'",
    }
    result = sits_clean.run(folder / "ndvi.tif", folder / "samples.csv", "label", tmp_path, **season)
    assert result["counts"]["samples"]["drawn"] == 245
    assert result["accuracy"]["cleaned"]["parcels"] < 50


def test_mato_grosso_in_all_its_years(shared, tmp_path):
    folder = shared / "scenes/matogrosso-modis"
    result = sits_clean.run(folder / "ndvi.tif", folder / "samples.csv", "label", tmp_path, dates=folder / "timeline")
    assert result["counts"]["samples"]["drawn"] == 603 and len(result["classes"]) == 5
    assert list(result["map"]["seasons"]) == [str(year) for year in range(2007, 2013)]
    assert result["accuracy"]["cleaned"]["overall_accuracy"] > 0.8


def test_slovenias_old_map_scores_about_as_its_polygons_do(shared, tmp_path):
    folder = shared / "scenes/slovenia-s2"
    result = sits_clean.run(folder / "ndvi", folder / "LULC_reference.tif", None, tmp_path, masks=folder / "cloud")
    assert result["accuracy"]["cleaned"]["overall_accuracy"] > 0.84
    assert np.mean(pixels(tmp_path / "landcover.tif") == pixels(folder / "LULC_reference.tif")) > 0.9
