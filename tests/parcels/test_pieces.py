import numpy as np
import pytest
import shapely
from farmland import CRS, TRANSFORM, box, parcel_table, register, write_raster
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS as RasterCRS
from rasterio.windows import Window

from sits_clean import read_parcels
from sits_clean.imagery.grid import Grid
from sits_clean.parcels.footprints import Footprints

GRID = Grid(RasterCRS.from_string(CRS), TRANSFORM, 100, 100)


def owners(parcels, grid=GRID):
    window = Window(0, 0, grid.width, grid.height)
    return Footprints(grid, parcels.geometry.to_numpy()).in_block(window).owners(window)


def test_a_dissolved_class_falls_into_its_fields_with_their_own_ids():
    fields = register().assign(geometry=lambda table: table.buffer(-10, join_style="mitre"))
    parcels = read_parcels(fields.dissolve("crop").reset_index(), "crop", GRID)
    expected = read_parcels(fields, "crop", GRID)
    assert "part_of" not in expected and parcels["part_of"].nunique() == 3
    assert sorted(zip(parcels["parcel_id"], parcels["label"], strict=True)) == sorted(
        zip(expected["parcel_id"], expected["label"], strict=True)
    )


def test_a_register_keeps_large_fields_and_those_cut_by_a_road_but_not_parts_far_apart():
    by_road, apart = box(0, 50, 9, 9) | box(11, 50, 9, 9), box(0, 70, 5, 5) | box(0, 76, 5, 5) | box(30, 70, 5, 5)
    shapes = [*register().geometry, box(50, 0, 50, 100), by_road, apart]
    table = parcel_table(shapes, (["a", "b"] * 40)[: len(shapes)], name=range(len(shapes)))
    parcels = read_parcels(table, "crop", GRID, id="name")
    assert (parcels.area[64:] / 100).tolist() == [5000, 162, 50, 25]
    assert parcels["part_of"][64:].fillna("").tolist() == ["", "", "66", "66"]
    assert parcels["parcel_id"].is_unique and parcels["parcel_id"][66].startswith("66-p")
    assert len(read_parcels(table, "crop", GRID, piece_area=0)) == len(table)
    assert (read_parcels(table, "crop", GRID, piece_area=4).area / 100).max() <= 600


def test_a_meadow_inside_a_forest_of_an_old_map_has_pieces_of_its_own(tmp_path):
    codes = np.ones((100, 100), "uint8")
    codes[:7, :9] = 2
    parcels = read_parcels(write_raster(tmp_path / "old.tif", codes), None, GRID)
    assert parcels["part_of"].isna().sum() == 1 and (parcels.area / 100).between(30, 200).all()
    assert np.array_equal(parcels["label"].to_numpy()[owners(parcels)], codes)
    meadow = box(43, 56, 21, 18)
    assert (parcels.intersection(meadow).area > parcels.area / 2).sum() >= 2

    window = Grid(GRID.crs, TRANSFORM * TRANSFORM.translation(23, 31), 60, 60)
    part = read_parcels(tmp_path / "old.tif", None, window)
    inner = part[part.within(box(30, 40, 40, 40))]
    assert len(inner) == 16 and set(inner["parcel_id"]) < set(parcels["parcel_id"])


@given(st.lists(st.tuples(st.integers(-20, 120), st.integers(-20, 120), st.integers(1, 50)), min_size=1, max_size=5))
def test_pieces_cover_the_same_pixels_as_their_whole(discs):
    whole = shapely.union_all([box(x, y, 1, 1).buffer(10.1 * radius) for x, y, radius in [*discs, (50, 50, 3)]])
    table = parcel_table([whole], ["a"])
    parcels = read_parcels(table, "crop", GRID)
    assert parcels["parcel_id"].is_unique
    assert parcels.area.sum() == pytest.approx(parcels.union_all().area)
    assert np.array_equal(owners(parcels) >= 0, owners(table) >= 0)


@given(st.lists(st.tuples(st.floats(0, 30), st.floats(0, 30)), min_size=2, max_size=4, unique=True))
def test_a_line_labels_the_pixels_that_it_crosses(corners):
    line = shapely.LineString([box(x + 0.013, y + 0.027, 0, 0).bounds[:2] for x, y in [(40, 40), *corners]])
    labelled = owners(read_parcels(parcel_table([line], ["road"]), "crop", GRID, piece_area=0)) >= 0
    rows, columns = np.indices((45, 45))
    distance = shapely.distance(line, np.vectorize(box)(columns + 0.001, rows + 0.001, 0.998, 0.998))
    assert labelled[:45, :45][distance == 0].all() and not labelled[:45, :45][distance > 0.05].any()


def test_closed_lines_are_outlines():
    parcels = read_parcels(register().assign(geometry=lambda table: table.exterior), "crop", GRID)
    assert parcels.geom_equals(register().geometry).all()
