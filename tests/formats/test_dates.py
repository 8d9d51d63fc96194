from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sits_clean.errors import InputError
from sits_clean.formats.dates import compile_pattern, find_stamps, parse_date
from sits_clean.formats.names import has_word, natural_order
from sits_clean.imagery.catalog.products import recognise
from sits_clean.imagery.mask_rules import parse_rule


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
def test_readers_of_names_and_dates_only_raise_input_errors(text, other):
    readers = [parse_date, compile_pattern, parse_rule, recognise, natural_order, find_stamps]
    readers += [lambda text: find_stamps(other, text), lambda text: has_word(other, text)]
    for reader in readers:
        try:
            reader(text)
        except InputError as error:
            assert str(error).rstrip().endswith(".")
