from datetime import date, timedelta

import pandas as pd
import pyogrio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sits_clean.errors import InputError
from sits_clean.formats.date_list import read_date_list

DAYS = [date(2007, 9, 14) + timedelta(16 * n) for n in range(9)]


def lines(form, days=DAYS, separator="\n"):
    return separator.join(form.format(day, n=n) for n, day in enumerate(days, 1))


LISTS = {
    "plain": lines("{}"),
    "windows": lines("{}", separator="\r\n") + "\r\n\r\n",
    "empty rows": lines("{}", separator="\n\n"),
    "one line": lines("{}", separator=", "),
    "spaces": lines("{:%Y%m%d}", separator=" "),
    "python": str([str(day) for day in DAYS]),
    "json": '{\n"dates": [\n' + lines('  "{}"', separator=",\n") + "\n]}",
    "wrapped": lines("{},", DAYS[:4], " ") + "\n" + lines("{},", DAYS[4:], " "),
    "header": "Date\n" + lines("{:%d/%m/%Y}"),
    "american": "date\n" + lines("{0.month}/{0.day}/{0.year} 0:00"),
    "two-digit years": lines("{:%d/%m/%y}"),
    "month names": lines("{:%A, %B %d, %Y}"),
    "excel": lines("{:%d-%b-%y}"),
    "serials": "date\n" + "\n".join(str((day - date(1899, 12, 30)).days) for day in DAYS),
    "day of year": lines("A{:%Y%j}"),
    "table": "Band;Date;Cloud\n" + lines("{n};{:%d.%m.%Y};12,5") + "\n;;\n",
    "r": '"","x"\n' + lines('"{n}",{}'),
    "r names": lines("X{:%Y.%m.%d}"),
    "bands out of order": "band,date\n" + "\n".join(reversed(lines("{n},{}").split("\n"))),
    "numbered": lines("Band {n}: {}"),
    "title with a date": "Exported on 2024-01-15\n\n" + lines("{}") + "\nChecked 16 January 2024",
    "title in a table": "Exported,2024-01-15\nband,date\n" + lines("{n},{}"),
    "title with years": "MODIS h12v10, 2007-2008\ndate\n" + lines("{}"),
    "comments": "# made 2024-01-15\n" + lines("{}  # clear"),
    "remarks": lines("{}").replace("2007-09-14", "2007-09-14 hazy"),
    "periods": "\n".join(f"{day}\t{day + timedelta(15)}" for day in DAYS),
    "processing first": "processed,date\n" + lines("2020-05-05,{}"),
    "parts": "year,month,day\n" + lines("{0.year},{0.month},{0.day}"),
    "year and day": "Year;DOY\n" + lines("{0.year};{0:%j}"),
    "timestamps": lines("{}T10:00:08.024+00:00"),
    "notes": "date,note\n" + lines('{},"haze,\n20%"'),
    "total": "date\n" + lines("{}") + "\nTotal: 9 dates, 100%",
}


@pytest.mark.parametrize("form", LISTS)
def test_date_lists_as_people_save_them(tmp_path, form):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        (tmp_path / "dates").write_bytes(LISTS[form].encode(encoding))
        assert read_date_list(tmp_path / "dates").days == DAYS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01/02/2021\n01/03/2021", "line 1: 01/02/2021 could be 2021-01-02 or 2021-02-01"),
        ("2021-01-05\n2021-02-30\n2021-03-01", "line 2: '2021-02-30' is not a date"),
        ("2021-01-05\n2021-02-03\n2021-13-01", "line 3"),
        ("25/01/2021\n01/26/2021\n02/03/2021", "line 3: 02/03/2021 could be"),
        ("no dates here", "no dates found"),
        pytest.param("2021-01-05\n" * 100_000, "larger than", id="large"),
    ],
)
def test_unclear_lists_name_the_cause(tmp_path, text, message):
    (tmp_path / "dates").write_text(text)
    with pytest.raises(InputError, match=message):
        read_date_list(tmp_path / "dates")


@pytest.mark.parametrize("pattern", ["%d/%m/%Y", "DD/MM/YYYY", "dd-mm-yyyy"])
def test_a_pattern_settles_a_list(tmp_path, pattern):
    (tmp_path / "dates").write_text("01/02/2021\n1/3/2021")
    assert read_date_list(tmp_path / "dates", pattern).days == [date(2021, 2, 1), date(2021, 3, 1)]


PIECES = [*'0123456789-_./ ,;:T%\n\t"#|²٣é\0İ', "2020", "20200229", "99", "doy", "mar", "band", "year", "day"]
JUNK = st.lists(st.sampled_from(PIECES), max_size=30).map("".join) | st.text(max_size=40)


@given(JUNK, JUNK)
@settings(max_examples=200)
def test_any_text_gives_dates_or_an_input_error(tmp_path_factory, text, other):
    path = tmp_path_factory.getbasetemp() / "fuzzed-dates"
    path.write_text(f"{text}\n{other}", errors="replace")
    try:
        assert read_date_list(path, None, frozenset([other.lower()])).days
    except InputError as error:
        assert str(error).rstrip().endswith(".")


def test_a_list_in_a_workbook_or_in_dbase(tmp_path):
    pd.DataFrame(DAYS).to_excel(tmp_path / "dates.xlsx", header=False, index=False)
    pyogrio.write_dataframe(pd.DataFrame({"band": range(9), "date": map(str, DAYS)})[::-1], tmp_path / "dates.dbf")
    assert read_date_list(tmp_path / "dates.xlsx").days == read_date_list(tmp_path / "dates.dbf").days == DAYS


@pytest.mark.parametrize("form", ["{name}.tif,{day}", "{day};C:\\\\images\\\\{name}.tif", "{name} {day}"])
@pytest.mark.parametrize("names", [["a", "b"], ["1", "2"], ["made_20240101", "made_20240102"]])
def test_rows_may_name_their_files(tmp_path, form, names):
    (tmp_path / "dates").write_text("\n".join(form.format(name=n, day=d) for n, d in zip(names, DAYS, strict=False)))
    assert read_date_list(tmp_path / "dates", None, frozenset(names)).by_name == dict(zip(names, DAYS, strict=False))
