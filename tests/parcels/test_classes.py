import pandas as pd
import pytest

from sits_clean import InputError
from sits_clean.parcels.classes import read_class_table

LABELS = pd.Series(["BTH", "BTP", "MIS", "JAC", "XXX"])


def read(tmp_path, text, labels=LABELS, encoding="utf-8"):
    (tmp_path / "classes.csv").write_bytes(text.encode(encoding))
    return read_class_table(tmp_path / "classes.csv", labels)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("code,name,color\nBTH,Blé,#FFC800\nBTP,Blé,\nMIS,Maïs,red\nJAC,,\n", "utf-8"),
        (
            "Nos classes;;\n\nNom;Code;Couleur\r\nBlé;bth;255 200 0\r\nBlé ;btp;\r\nMaïs;mis;ff0000\r\n;jac;\r\n",
            "cp1252",
        ),
        (
            "Code\tLibellé\tColour\tUse\nBTH\tBlé\t#ffc800\tyes\nBTP\tBlé\t\t\nMIS\tMaïs\t#f00\tTRUE\nJAC\tGel\t\tno\n",
            "utf-16",
        ),
    ],
)
def test_names_groups_colours_and_leaves_out(tmp_path, text, encoding):
    table = read(tmp_path, text, encoding=encoding)
    assert table.apply(LABELS).fillna("-").tolist() == ["Blé", "Blé", "Maïs", "-", "XXX"]
    assert table.colors == {"blé": "#ffc800", "maïs": "#ff0000"}
    assert "xxx" in table.note


def test_a_legend_serves_as_a_colour_table(tmp_path):
    table = read(tmp_path, "code,label,color\n1,BTH,#000001\n2,MIS,#000002\n")
    assert table.apply(LABELS).tolist() == LABELS.tolist()
    assert table.colors == {"bth": "#000001", "mis": "#000002"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("code,name\nBTH,wheat\nbth,barley\n", "both 'wheat' and 'barley'"),
        ("code,name\nAAA,wheat\n", "none of the labels"),
        ("BTH,wheat\nMIS,maize\n", "header row"),
        ("code,color\nBTH,golden\n", "not a colour"),
        ("code,use\nBTH,perhaps\n", "true or false"),
    ],
)
def test_faults_name_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("old,new\n1,10\n2,10\n3,20\n", [10, 10, 20]),
        ("code,name,group\n1,durum,wheat\n2,spelt,wheat\n3,soy,\n", ["wheat", "wheat", "soy"]),
        ("id,code_cultu,libelle\n1,3,soy\n2,1,oats\n3,2,rye\n", ["oats", "rye", "soy"]),
        ("code,hex,libelle\n1,#ff0000,oats\n2,#00ff00,rye\n3,#0000ff,soy\n", ["oats", "rye", "soy"]),
        ("culture,code\noats,1\nrye,2\nsoy,3\n", ["oats", "rye", "soy"]),
    ],
)
def test_other_layouts(tmp_path, text, expected):
    codes = pd.Series([1, 2, 3])
    assert read(tmp_path, text, codes).apply(codes).tolist() == expected
