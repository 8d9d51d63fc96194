import pandas as pd
import pyogrio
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
        ('"","ID","category"\n"1",3,"soy"\n"2",1,"oats"\n"3",2,"rye"\n', ["oats", "rye", "soy"]),
        ("OBJECTID,CLASS_ID,CLASS_NAME\n1,3,soy\n2,1,oats\n3,2,rye\n", ["oats", "rye", "soy"]),
        ("old,new_code\n1,2\n2,1\n3,3\n", [2, 1, 3]),
        ("code,season,crop_name\n1,winter,oats\n2,winter,rye\n3,summer,soy\n", ["oats", "rye", "soy"]),
        ("code,use,comment\n1,yes,ask first\n2,yes,\n3,yes,small fields\n", [1, 2, 3]),
        ("code,name,group,color\n1,oats,NA,NA\n2,rye,#N/A,red\n3,soy,NA,NA\n", ["oats", "rye", "soy"]),
        ("code,name,red,green,blue\n1,oats,,,\n2,rye,,,\n3,soy,,,\n", ["oats", "rye", "soy"]),
        ("code,crop_name,group\n1,durum,wheat\n2,spelt,wheat\n3,soy,\n", ["wheat", "wheat", "soy"]),
        ("code,eligible,description\n1,yes,oats\n2,no,rye\n3,yes,soy\n", ["oats", "rye", "soy"]),
        ("code,crop,latin_name\n1,oats,Avena\n2,rye,Secale\n3,soy,\n", ["oats", "rye", "soy"]),
        ("index,name,group_id\n1,oats,1\n2,rye,1\n3,soy,2\n", ["oats", "rye", "soy"]),
        ("culture,code\noats,1\nrye,2\nsoy,3\n", ["oats", "rye", "soy"]),
    ],
)
def test_other_layouts(tmp_path, text, expected):
    codes = pd.Series([1, 2, 3])
    assert read(tmp_path, text, codes).apply(codes).tolist() == expected


@pytest.mark.parametrize(
    "column", ["use\nBTH,x\nMIS,✓\nJAC,", "use\nBTH,yes\nMIS,yes\nJAC,", "exclude\nBTH,\nMIS,\nJAC,x"]
)
def test_ticked_columns(tmp_path, column):
    assert read(tmp_path, f"code,{column}\n").apply(LABELS).fillna("-").tolist() == ["BTH", "BTP", "MIS", "-", "XXX"]


def test_a_workbook_and_the_attribute_table_of_a_raster(tmp_path):
    table = pd.DataFrame({"Value": [1, 2], "Count": [90, 10], "Red": [1.0, 0], "Green": 0.2, "Blue": 0.0})
    table["Cover"] = ["Forêt", "Eau"]
    pyogrio.write_dataframe(table, tmp_path / "map.tif.vat.dbf")
    with pd.ExcelWriter(tmp_path / "codes.xlsx") as book:
        pd.DataFrame({"About": ["Simulated codes"]}).to_excel(book, sheet_name="Read me", index=False)
        table.to_excel(book, sheet_name="Codes", index=False)
    for name in ("map.tif.vat.dbf", "codes.xlsx"):
        classes = read_class_table(tmp_path / name, pd.Series([1, 2]))
        assert classes.names == {"1": "Forêt", "2": "Eau"}
        assert classes.colors == {"forêt": "#ff3300", "eau": "#003300"}


def test_dotted_codes_are_not_numbers(tmp_path):
    codes = pd.Series(["1.1", "1.10", "1.20"])
    assert read(tmp_path, "crop,name\n1.10,rye\n1.20,oats\n", codes).apply(codes).tolist() == ["1.1", "rye", "oats"]
