import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sits_clean import InputError
from sits_clean.formats.delimited import require_numbers, write_delimited
from sits_clean.formats.tables import read_table

ROWS = [["parcel", "label", "d1", "d2"], ["007", "Blé d’hiver", "0.25", "-0.5"], ["8", "NA", "", "0.125"]]


def saved(separator=",", decimal=".", newline="\n", before=(), between=(), after=()):
    lines = [separator.join(cell.replace(".", decimal) for cell in row) for row in ROWS]
    return newline.join([*before, lines[0], *between, *lines[1:], *after, ""])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (saved(), "utf-8"),
        (saved(), "utf-8-sig"),
        (saved(";", ",", "\r\n"), "cp1252"),
        (saved("\t", ",", "\r\n"), "utf-16"),
        (saved("|", newline="\r"), "utf-8"),
        (saved(", "), "utf-8"),
        (saved(";", before=["sep=;"]), "utf-8"),
        (saved(before=["Field survey, spring 2021", ""]), "utf-8"),
        (saved(";", ",", before=["Survey;;;", ";;;"], between=[";;;", ""], after=[";;;"]), "utf-8"),
        (saved(newline=",,\n"), "utf-8"),
        (saved(between=[",,-,(NDVI)"]), "utf-8"),
        (saved(after=["parcel,label,d1,d2"]), "utf-8"),
    ],
)
def test_every_way_of_saving_gives_the_same_table(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    table = read_table(tmp_path / "t.csv")
    assert list(table) == ROWS[0]
    assert table["parcel"].tolist() == ["007", "8"]
    assert table["label"].tolist() == ["Blé d’hiver", "NA"]
    np.testing.assert_array_equal(require_numbers(table[["d1", "d2"]], "t"), [[0.25, -0.5], [np.nan, 0.125]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("a,b,a\n1,2,3\n", "two columns named 'a'"),
        ('label,d1\nx,"1,234"\ny,987\n', "decimals or thousands"),
        ("label;d1\nx;1.234\ny;4.500\n", "decimals or thousands"),
        ('label,d1\n"x,1\n', "quotes"),
    ],
)
def test_unclear_tables_name_the_cause(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        require_numbers(read_table(tmp_path / "t.csv")[["d1"]], "t")


@given(
    st.lists(st.text("=+-@'\"1a,;<é", min_size=1, max_size=6), min_size=1, max_size=5),
    st.floats(-1, 1, width=32),
)
def test_text_stays_text_and_everything_reads_back(tmp_path_factory, labels, value):
    path = tmp_path_factory.mktemp("csv") / "t.csv"
    write_delimited(pd.DataFrame({"id": 1, "label": labels, "d1": np.float32(value)}), path)
    for _, label, _ in csv.reader(path.read_text(encoding="utf-8").splitlines()):
        assert label[0] not in "=@+-" or label.lstrip("+-").isdigit() or len(label) == 1
    table = read_table(path)
    assert table["label"].astype(str).tolist() == labels
    assert np.float32(table["d1"][0]) == np.float32(value)
