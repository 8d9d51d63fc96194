import numpy as np
import pandas as pd
import pyogrio
import pytest

from sits_clean import InputError, clean_samples, extract_samples, read_parcels, read_samples, write_samples
from sits_clean.formats.labels import class_codes, tidy_labels
from sits_clean.samples.columns import feature_columns
from sits_clean.samples.table import is_kept, table_info, training_arrays


@pytest.mark.parametrize(
    ("others", "features"),
    [
        ("sample_id code weight x y keep score", "ndvi_20210301 ndvi_20210326"),
        ("originfid surf_parc code_group ID_PARCEL elevation", "value_0 value_1 value_2 value_10"),
        ("Longitude Latitude year OBJECTID Shape_Area fieldId POINT_X", "green red nir1 nir2"),
        ("X Y code_2018 code_2019 code_2020", "x1 x2 x3"),
        ("lon lat unnamed_1", "X2021.03.01 X2021.03.26"),
        ("id", "B2 B3 B4 B8A"),
        ("yield_2019 yield_2020 yield_2021 d1 d2 d3", "value_0 value_1"),
        ("CULTURE_D1 CULTURE_D2 n1 n2 n3", "20210215_NDVI 20210325_NDVI"),
        ("idparcel fieldno parcelle xc yc EC_hcat_c height", "Jan Feb Mar"),
        ("idparcel fieldno parcelle xc yc EC_hcat_c", "red nir"),
    ],
)
def test_ids_and_coordinates_are_never_features(others, features):
    names = others.split()[:2] + features.split() + others.split()[2:]
    assert (
        feature_columns(pd.DataFrame(np.random.default_rng(0).random((20, len(names))), columns=names))
        == features.split()
    )


def test_a_row_counter_is_no_feature_whatever_its_name():
    assert feature_columns(pd.DataFrame({"n": range(20), "red": 0.1, "nir": 0.4})) == ["red", "nir"]


def test_gaps_are_filled_over_real_days_in_date_order():
    table = pd.DataFrame(
        {
            "label": ["a", "b", "b", None],
            "2021-01-11": 1.0,
            "2021-01-01": [0, 0, np.nan, 0],
            "2021-01-02": [np.nan, -9999, np.nan, 0],
        }
    )
    arrays = training_arrays(table)
    assert arrays.rows.tolist() == [0, 1]
    np.testing.assert_allclose(arrays.x, [[0, 0.1, 1], [0, 0.1, 1]])


def test_labels_that_differ_by_case_or_spaces_are_one_class():
    labels = tidy_labels(pd.Series(["Blé  dur", " BLÉ DUR", "Ble\u0301 dur", "maïs", "", None, "NULL"]))
    assert labels.fillna("-").tolist() == ["Blé dur"] * 3 + ["maïs"] + ["-"] * 3


@pytest.mark.parametrize(
    ("labels", "codes"),
    [
        (["07", 7, 211.0, None], {7: 7, 211: 211}),
        ([0, 1], {0: 1, 1: 2}),
        ([3301010101.0, 3301010102.0], {3301010101: 1, 3301010102: 2}),
        (["b", "A", 3], {"3": 1, "A": 2, "b": 3}),
    ],
)
def test_codes(labels, codes):
    assert class_codes(tidy_labels(pd.Series(labels))) == codes


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".gpkg"])
def test_a_written_table_trains_exactly_like_the_original(scene, tmp_path, suffix):
    samples = clean_samples(
        extract_samples(scene.cube, read_parcels(scene.parcels, "crop", scene.cube), samples_per_class=200)
    )
    write_samples(samples, tmp_path / f"t{suffix}")
    expected, found = (
        training_arrays(table[is_kept(table)]) for table in (samples, read_samples(tmp_path / f"t{suffix}"))
    )
    assert len(found.x) < len(samples)
    for name in ("x", "labels", "groups", "weights", "classes", "schema"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))


def test_a_stray_word_among_numbers_is_named(tmp_path):
    (tmp_path / "t.csv").write_text("label,d1,d2,d3\na,0.1,0.2,0.3\nb,0.1,cloud,0.3\nb,0.1,0.2,NA\na,0.1,0.2,0.3\n")
    with pytest.raises(InputError, match="'d2' holds 'cloud' in data row 2"):
        read_samples(tmp_path / "t.csv")


def test_cleaning_keeps_every_row_and_column():
    rng = np.random.default_rng(0)
    truth = np.arange(90) % 3
    table = pd.DataFrame(rng.normal(np.eye(3)[truth], 0.05), columns=["d1", "d2", "d3"]).assign(
        Score=5, label=truth + 1.0
    )
    table.loc[0, "label"], table.loc[1, "label"] = 2, np.nan
    cleaned = clean_samples(table)
    assert list(cleaned) == ["d1", "d2", "d3", "src_Score", "label", "keep", "score", "suggested"]
    assert np.flatnonzero(~cleaned["keep"]).tolist() == [0, 1]
    corrected = clean_samples(table, relabel=True)
    assert corrected.loc[0, ["label", "original_label", "keep"]].tolist() == [1, 2, True]


@pytest.mark.parametrize(
    "names",
    [
        "15/02/2021 03/04/2021 01/05/2021",
        "LE07_198030_20210215_NDVI LC08_198030_20210403_NDVI LC08_198030_20210501_NDVI",
        "ndvi_8 ndvi_9 ndvi_10",
    ],
)
def test_columns_are_put_in_time_order(names):
    assert feature_columns(pd.DataFrame(0.5, range(3), names.split()[::-1])) == names.split()


def test_a_crop_year_keeps_its_order_and_unclear_dates_are_refused():
    months = [f"m{month}" for month in (10, 11, 12, *range(1, 10))]
    assert feature_columns(pd.DataFrame(0.5, range(3), months)) == months
    with pytest.raises(InputError, match="Column '01/02/2021'"):
        feature_columns(pd.DataFrame(0.5, range(3), ["01/02/2021", "01/03/2021"]))


def test_one_pattern_names_the_features_and_a_hand_set_keep_holds(results, tmp_path):
    table = pd.read_csv(results / "training.csv").assign(keep=lambda rows: rows.index != 5)
    table.to_csv(tmp_path / "t.csv", index=False)
    samples = read_samples(tmp_path / "t.csv", features="ndvi_202103*")
    assert list(table_info(samples).schema.names) == ["ndvi_20210301", "ndvi_20210326"]
    assert samples["x"].tolist() == table["x"].tolist()
    assert np.flatnonzero(~clean_samples(samples, "none")["keep"]).tolist() == [5]


MONTH_NAMES = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"


@pytest.mark.parametrize(
    "names",
    [
        " ".join(f"NDVI_{month}" for month in MONTH_NAMES.split()),
        "Oct Nov Dec Jan Feb Mar",
        "Nov_2019 Dec_2019 Jan_2020 Feb_2020",
        "ndvi_2019-11 ndvi_2019-12 ndvi_2020-01",
        " ".join(["NDVI", *(f"NDVI_{step}" for step in range(1, 12))]),
        " ".join(f"{step}_{band}" for band in ("NDVI", "EVI") for step in range(12)),
        "25-Mar 04-Apr 19-Apr 09-May 19-May 29-May 13-Jun",
        "NDVI_25_03 NDVI_04_04 NDVI_09_05 NDVI_19_05 NDVI_29_05",
        "Nov-20 Dec-20 Jan-21 Feb-21 Mar-21",
        "11/25/20 1/4/21 3/9/21 3/19/21 3/29/21",
        "ndvi_19_11 ndvi_19_12 ndvi_20_01 ndvi_20_02 ndvi_20_03",
        "Apr_1 Apr_2 May_1 May_2 Jun_1 Jun_2",
        "ndvi_1 ndvi_2 ndvi_3 rain_2020_04 rain_2020_05 rain_2020_06",
        " ".join(f"{band}_2020_0{month}_s2" for band in ("B4", "B8") for month in (4, 5, 6)),
        "doy20 doy52 doy84 doy116 doy148",
        "B2 B2_1 B2_2 B2_3 B11 B11_1 B11_2 B11_3",
    ],
)
@pytest.mark.parametrize("patterns", [[], ["*"]])
def test_columns_in_alphabetical_order_are_put_in_time_order(names, patterns):
    assert feature_columns(pd.DataFrame(0.5, range(3), sorted(names.split())), patterns) == names.split()


@pytest.mark.parametrize("step", ["ndvi_2021030{}", "d{}"])
@pytest.mark.parametrize(
    ("endings", "taken"),
    [("_count _max _mean _median _p90 _stdDev _sum", "_mean"), ("_max _n", "_max"), (" _qa _std _cloud", "")],
)
def test_counts_and_other_statistics_are_no_features(step, endings, taken):
    names = [step.format(n) + ending for n in (1, 2, 3) for ending in endings.split(" ")]
    assert feature_columns(pd.DataFrame(0.5, range(3), names)) == [step.format(n) + taken for n in (1, 2, 3)]


def long_table():
    rows = [(parcel, pixel, day) for day in (25, 5, 15) for parcel in (1, 2) for pixel in (1, 2)]
    table = pd.DataFrame(rows, columns=["field", "pixel", "day"])
    return table.assign(
        label=table["field"].map({1: "soy", 2: "rye"}),
        NDVI_mean=table["field"] / 10 + table["pixel"] / 100 + table["day"] / 1000,
        count=table["day"] + 7,
    )


@pytest.mark.parametrize(
    ("times", "steps"),
    [
        (lambda t: {"date": [f"{day}/03/2021" for day in t["day"]]}, "20210305 20210315 20210325"),
        (lambda t: {"year": 2021, "month": 3, "day": t["day"]}, "20210305 20210315 20210325"),
        (lambda t: {"system:index": [f"202103{day:02}T1030_{n}" for n, day in enumerate(t["day"])]}, None),
        (lambda t: {"variable": [f"2021-03-{day:02}" for day in t["day"]]}, None),
        (lambda t: {"doy": t["day"]}, "05 15 25"),
    ],
)
def test_a_row_for_each_date_becomes_a_profile(tmp_path, times, steps):
    long_table().drop(columns="day").assign(**times(long_table()))[1:].to_csv(tmp_path / "t.csv", index=False)
    samples = read_samples(tmp_path / "t.csv", group="field").sort_values(["field", "pixel"])
    names = [f"ndvi_{step}" for step in (steps or "20210305 20210315 20210325").split()]
    assert list(table_info(samples).schema.names) == names
    assert samples["label"].tolist() == ["soy", "soy", "rye", "rye"]
    expected = np.add.outer([0.11, 0.12, 0.21, 0.22], [0.005, 0.015, 0.025])
    expected[0, 2] = np.nan
    np.testing.assert_allclose(samples[names], expected)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table.drop(columns=["field", "pixel"]), "a row for each date.*`group`"),
        (lambda table: table.rename(columns={"pixel": "band"}), "not one value for each sample and date"),
        (lambda table: table.assign(label=table["day"]), "change their 'label'"),
    ],
)
def test_a_long_table_that_is_unclear_is_asked_about(tmp_path, change, cause):
    change(long_table()).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match=cause):
        read_samples(tmp_path / "t.csv")


@pytest.mark.parametrize("name", ["t.xlsx", "t.dbf", "t.csv.gz", "t.csv.zip"])
def test_workbooks_dbase_and_archives(tmp_path, name):
    table = pd.DataFrame({"label": ["Blé", "Maïs"], "parcel": ["007", "1.10"]})
    table[["d20210301", "d20210401"]] = [[0.25, np.nan], [0.5, 0.75]]
    if name == "t.xlsx":
        table.rename(columns=lambda name: pd.Timestamp(name[1:]) if name[0] == "d" else name).to_excel(tmp_path / name)
    elif name == "t.dbf":
        pyogrio.write_dataframe(table, tmp_path / name)
    else:
        table.to_csv(tmp_path / name, index=False)
    samples = read_samples(tmp_path / name)
    schema = table_info(samples).schema
    assert samples[["label", "parcel"]].to_numpy().tolist() == [["Blé", "007"], ["Maïs", "1.10"]]
    assert list(map(str, schema.steps)) == ["2021-03-01", "2021-04-01"]
    np.testing.assert_array_equal(samples[list(schema.names)], [[0.25, np.nan], [0.5, 0.75]])


def test_an_encoding_is_named_and_can_be_corrected(tmp_path):
    (tmp_path / "t.csv").write_text("label,d1,d2,d3\nŘepka,1,2,3\n", encoding="cp1250")
    assert "read as cp1252" in read_samples(tmp_path / "t.csv").attrs["notes"][0]
    assert read_samples(tmp_path / "t.csv", encoding="cp1250")["label"].tolist() == ["Řepka"]


def test_a_table_cut_off_in_a_row_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text("label,d1,d2,d3\n" + "a,0.1,0.2,0.3\n" * 20 + "b,0.1,0.")
    with pytest.raises(InputError, match="truncated"):
        read_samples(tmp_path / "t.csv")


def test_a_label_merged_over_several_rows_of_a_workbook_holds_for_each(tmp_path):
    table = pd.DataFrame({"label": ["soy", "soy", "rye"], "parcel": [1, 2, 3], "d1": 0.1, "d2": 0.2, "d3": 0.3})
    table.set_index(["label", "parcel"]).to_excel(tmp_path / "t.xlsx", merge_cells=True, startrow=2, startcol=1)
    assert read_samples(tmp_path / "t.xlsx")["label"].tolist() == ["soy", "soy", "rye"]


@pytest.mark.parametrize("form", ["NDVI_%Y_%m", "%b %Y", "ndvi_%m_%Y"])
def test_months_across_new_year_are_one_dated_series(form):
    months = pd.date_range("2020-10-01", periods=12, freq="MS")
    schema = table_info(pd.DataFrame(0.5, range(3), sorted(months.strftime(form))).assign(label="soy")).schema
    assert set(schema.bands) == {"ndvi"} and list(schema.steps) == list(months.date)


def test_columns_named_like_the_profile_are_never_left_out_in_silence():
    with pytest.raises(InputError, match=r"gr_4_7.*`features`"):
        feature_columns(pd.DataFrame(0.5, range(3), ["gr_3_1", "gr_3_11", "gr_3_21", "gr_4_7"]))


def test_a_long_table_with_an_id_of_any_name(tmp_path):
    table = long_table().query("pixel == 1").drop(columns=["pixel", "count"]).rename(columns={"field": "Schlag"})
    table.to_csv(tmp_path / "t.csv", index=False)
    samples = read_samples(tmp_path / "t.csv")
    np.testing.assert_allclose(samples.filter(like="ndvi"), [[0.115, 0.125, 0.135], [0.215, 0.225, 0.235]])


def test_spellings_of_one_parcel_id_are_one_group():
    ids = ["P12", "p12 ", "p12", "12", "012", "12.0", "a-1", "A-1", "nan", "NULL", b"\xff"]
    table = pd.DataFrame({"parcel_id": ids, "label": [1, 2] * 5 + [1], "ndvi_1": 0.1, "ndvi_2": 0.5, "ndvi_3": 0.3})
    assert training_arrays(table).groups.tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 3, 4, 5]


@pytest.mark.parametrize(("last", "expected"), [("xoo", 4), ("xo", 6), ("xoa", 6), (None, 6)])
def test_marks_of_observed_dates_count_only_if_all_rows_have_them(last, expected):
    table = pd.DataFrame({"label": [1, 1, 2], "observed": ["ooo", "oxo", last], "a_1": 0.1, "a_2": 0.5, "a_3": 0.3})
    assert training_arrays(table.iloc[1:]).observed.sum() == expected


def test_filling_gaps_leaves_the_table_as_it_was():
    values = np.float32([[0.1, np.nan, 0.5, 0.7], [0.2, 0.3, 0.4, 0.5]])
    table = pd.DataFrame(values, columns=[f"ndvi_{step}" for step in range(4)], copy=False).assign(label=[1, 2])
    assert training_arrays(table).x[0, 1] == pytest.approx(0.3) and np.isnan(values[0, 1])
