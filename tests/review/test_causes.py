import geopandas as gpd
import numpy as np
import pytest
import shapely
from farmland import CROPS, Scene, box, ndvi_of, register, reviewed, true_crops

from sits_clean.review.causes import stray_cause

X, Y = (axis.ravel() + 0.5 for axis in np.mgrid[:16, :12])
DEPTH = np.minimum(np.minimum(X, 16 - X), np.minimum(Y, 12 - Y))
PATTERNS = {
    "mixed border": (DEPTH < 1) & ((X + Y) % 3 > 0),
    "shifted outline": (X > 14) | (Y > 11),
    "two covers": X + 0.3 * Y > 11,
    "scattered pixels": (X * 7 + Y * 3) % 11 == 0,
}


@pytest.mark.parametrize("share", [1, 0.5])
@pytest.mark.parametrize("cause", PATTERNS)
def test_the_cause_follows_from_where_the_pixels_lie(cause, share):
    sampled = np.random.default_rng(0).random(len(X)) < share
    xy = 10 * np.column_stack([X, Y])[sampled]
    assert stray_cause(shapely.box(0, 0, 160, 120), xy, PATTERNS[cause][sampled], 10) == cause


def test_wrong_pixels_go_and_their_parcel_stays(tmp_path):
    """Three 12 × 12 barley fields: one with a maize rim, one shifted onto maize, one with a maize third."""
    crops = true_crops()
    crops[:12, :36] = 1
    crops[1:11, 1:11] = crops[:12, 12:22] = crops[:8, 24:36] = 0
    parcels = register(wrong=())
    parcels = parcels[~parcels.within(box(0, 0, 36, 12))].reset_index(drop=True)
    parcels.loc[:2, "geometry"] = [box(12 * at, 0, 12, 12) for at in range(3)]
    parcels.loc[:2, "crop"] = CROPS[0]
    Scene.write(tmp_path, parcels, ndvi_of(crops)).run(tmp_path / "out", "--no-accuracy")

    found = reviewed(tmp_path / "out")[:3]
    assert set(found["verdict"]) <= {"kept", "unsure"}
    for reason, cause in zip(found["reason"], ["mixed border", "shifted outline", "two covers"], strict=True):
        assert cause in reason
    removed = gpd.read_file(tmp_path / "out/review.gpkg", layer="samples")
    removed = removed[removed["parcel_id"].isin(found["parcel_id"])]
    assert len(removed) >= 0.9 * (44 + 24 + 48)
    assert crops.ravel()[removed["sample_id"] - 1].mean() > 0.95
