import pandas as pd
import pytest
import shapely
from farmland import LEFT, TOP, box, parcel_table

from sits_clean import InputError, read_parcels
from sits_clean.parcels.periods import label_periods


def days(table, *period):
    periods = label_periods(pd.DataFrame(table), period)
    return None if periods is None else periods.astype("string").fillna("").to_numpy().tolist()


@pytest.mark.parametrize(
    "table",
    [
        {"from": ["2011-09-01", None], "to": ["2012-08-31", ""]},
        {"Start_Date": ["01/09/2011", None], "END DATE": ["31/08/2012", None]},
        {"validFrom": pd.to_datetime(["2011-09-01", None]), "validTo": ["2012-08-31T00:00:00Z", "9999-12-31"]},
        {"date_debut": [40787, None], "date_fin": [20120831, 99991231], "year": [2012, 2012]},
    ],
)
def test_two_columns_of_dates(table):
    assert days(table) == [["2011-09-01", "2012-08-31"], ["", ""]]
    assert label_periods(pd.DataFrame(table)).attrs == {"columns": list(table)[:2], "yearly": False}


@pytest.mark.parametrize("name", ["year", "YEAR", "crop_year", "Année", "ANTRAGSJAHR"])
def test_a_column_of_years(name):
    table = {name: [2016.0, 0, None]}
    assert days(table) == [["2016-01-01", "2016-12-31"], ["", ""], ["", ""]]
    assert label_periods(pd.DataFrame(table)).attrs == {"columns": [name], "yearly": True}
    assert days(table, "None") is None


@pytest.mark.parametrize(
    "table",
    [
        {"planting_year": [2016], "year_built": [2001], "date": ["2016-05-01"]},
        {"from": ["forest"], "to": ["pasture"]},
        {"from": [12], "to": [13]},
        {"start": ["2021-05-03T10:02:00"], "end": ["2021-05-03T10:09:00"]},
        {"year": [3]},
        {"year": ["1950", "2005", "unknown"]},
    ],
)
def test_other_columns_are_no_period(table):
    assert days(table) is None


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"year": [1978, 2015]}, "unclear whether 'year'"),
        ({"year": [2015], "harvest_year": [2016]}, "unclear whether"),
        ({"from": ["01/09/2011"], "to": ["01/09/2012"]}, "could be"),
        ({"from": ["2011-09-01"], "to": ["soon"]}, "'soon', which is not a date"),
        ({"from": ["2011-09-01"] * 3, "to": ["2012-09-01", "2012-09-01", "2010-09-01"]}, "before its start"),
    ],
)
def test_what_is_unclear_is_asked(table, cause):
    with pytest.raises(InputError, match=cause):
        days(table)


def test_the_setting_names_the_columns():
    assert days({"sown": ["2020-10-15"], "cut": ["2021-07-20"]}, "SOWN", "cut") == [["2020-10-15", "2021-07-20"]]
    assert days({"year": [1978, 2015], "seen": [2020, 2021]}, "seen")[1] == ["2021-01-01", "2021-12-31"]


def test_each_period_of_a_place_is_a_parcel_of_its_own(scene):
    points = list(shapely.points([LEFT + 205, LEFT + 215], TOP - 5))
    table = parcel_table([box(0, 0, 4, 4)] * 2 + points * 2, "a", year=[2020, 2021, 2020, 2020, 2021, 2021])
    parcels = read_parcels(table, "crop", scene.cube)
    assert pd.factorize(parcels["parcel_id"])[0].tolist() == [0, 1, 2, 2, 3, 3]
    assert parcels["valid_to"].dt.year.tolist() == table["year"].tolist()
    assert read_parcels(table[::-1], "crop", scene.cube)["parcel_id"].tolist() == parcels["parcel_id"].tolist()[::-1]
    assert "valid_from" not in read_parcels(table, "crop", scene.cube, period="none")


@pytest.mark.parametrize("odd", ["unknown", "221"])
def test_one_odd_cell_does_not_turn_the_years_off(odd):
    with pytest.raises(InputError, match=f"'year' holds years, but also '{odd}'"):
        days({"year": ["2020", "2021", odd]})
