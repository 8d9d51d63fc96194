from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sits_clean.errors import InputError
from sits_clean.formats.date_list import read_date_list
from sits_clean.formats.dates import compile_pattern, find_stamps, parse_date
from sits_clean.formats.names import has_word, natural_order
from sits_clean.imagery.products import recognise
from sits_clean.imagery.rules import parse_rule

DAYS = [date(2007, 9, 14) + timedelta(16 * n) for n in range(9)]


@pytest.mark.parametrize(
    "text",
    [
        *(
            "2021-03-25",
            "2021/3/25",
            "20210325",
            "25/03/2021",
            "03/25/2021",
            "25.3.2021",
            "2021-084",
            "2021084",
        ),
        *("25 March 2021", "March 25th, 2021", "25 mars 2021", "25. März 2021", "25-Mar-21", "2021年3月25日"),
        *("Thu, 25 Mar 2021", " 2021-03-25T10:30:00Z ", "2021-03-25 00:00:00", "25 de marzo de 2021"),
    ],
)
def test_typed_dates(text):
    assert parse_date(text) == date(2021, 3, 25)


@pytest.mark.parametrize("text", ["", "soon", "2021", "2021-03", "2021-02-30", "2021-13-01", "2021-03-25 or so"])
def test_what_is_no_day_is_refused(text):
    with pytest.raises(InputError, match="not a date"):
        parse_date(text)


def test_a_typed_date_with_two_readings_gives_both():
    with pytest.raises(InputError, match="2021-03-04 or 2021-04-03"):
        parse_date("03/04/2021")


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


@given(
    st.dates(date(1982, 1, 1), date(2039, 12, 31)),
    st.sampled_from(["%Y%m%d", "%Y-%m-%d", "%Y_%m_%d", "doy%Y%j", "A%Y%j", "%Y%m%dT101500", "%d%b%Y", "%Y_%j"]),
    st.sampled_from(["", "ndvi_", "T31TCJ_", "h12v10.", "NDVI", "199030_", "site-2_"]),
    st.sampled_from(["", "_ndvi", "_10m", "_v1-8", "_B04", "_250m"]),
)
@settings(max_examples=300)
def test_a_date_is_found_among_other_numbers(day, form, before, after):
    stamps = find_stamps(before + day.strftime(form) + after)
    assert [stamp.readings for stamp in stamps] == [{"": day}]


PIECES = [
    *'0123456789-_./ ,;:T%\n\t"#|²٣é\0İ',
    "2020",
    "20200229",
    "99",
    "doy",
    "mar",
    "%Y",
    "%m",
    "%d",
    "%j",
]
PIECES += [
    "LC08_L2SP_199030_",
    "MOD13Q1.A",
    "HLS.S30.T31TCJ.",
    "bits ",
    "keep ",
    "drop ",
    "band",
    "year",
    "day",
]
JUNK = st.lists(st.sampled_from(PIECES), max_size=30).map("".join) | st.text(max_size=40)


@given(JUNK, JUNK)
@settings(max_examples=400)
def test_readers_of_names_and_dates_only_raise_input_errors(tmp_path_factory, text, other):
    path = tmp_path_factory.getbasetemp() / "fuzzed-dates"
    path.write_text(f"{text}\n{other}", errors="replace")
    readers = [parse_date, compile_pattern, parse_rule, recognise, natural_order, find_stamps]
    readers += [lambda text: find_stamps(other, text), lambda text: has_word(other, text)]
    for reader in [*readers, lambda _: read_date_list(path, None, frozenset([other.lower()]))]:
        try:
            reader(text)
        except InputError as error:
            assert str(error).rstrip().endswith(".")
