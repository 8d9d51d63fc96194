from contextlib import suppress
from datetime import date
from pathlib import Path

import pytest
from farmland import command
from hypothesis import given, settings
from hypothesis import strategies as st

from sits_clean import InputError
from sits_clean.settings.recipes import read_recipe
from sits_clean.settings.stages import Recipe, StudyRecipe

PLAIN = """\
rasters = "a/ndvi"
parcels = "blé.shp"
label = "crop"
out = "out"
samples_per_class = 9
start = 2021-03-25
"""


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PLAIN, "utf-8-sig"),
        (PLAIN.replace("\n", "\r\n"), "cp1252"),
        (PLAIN, "utf-16"),
        ("# Title\n\n[input]\n" + PLAIN.replace("samples_per_class", "Samples-Per-Class"), "utf-8"),
        (
            PLAIN.replace('"a/ndvi"', r"['a\ndvi']").replace("2021-03-25", '"25/03/2021"').replace("9", '"9"'),
            "utf-8",
        ),
    ],
)
def test_every_way_of_typing_gives_the_same_recipe(tmp_path, text, encoding):
    (tmp_path / "r.toml").write_bytes(text.encode(encoding))
    paths = {"rasters": [tmp_path / "a/ndvi"], "parcels": [tmp_path / "blé.shp"], "out": tmp_path / "out"}
    assert read_recipe(tmp_path / "r.toml") == Recipe(
        **paths, label="crop", samples_per_class=9, start=date(2021, 3, 25)
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN + "metod = 'knn'\nseed = -1", "Bad seed.*did you mean 'method'"),
        (PLAIN.replace("out =", "#"), "`out` is missing"),
        (PLAIN.replace("a/ndvi", r"a\ndvi"), "backslash"),
        (PLAIN.replace("2021-03-25", '"03/04/2021"'), "03/04/2021"),
        ("My recipe\n" + PLAIN, "not valid TOML.*line 1"),
        (PLAIN + "LABEL = 'x'", "twice"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("#" * 2_000_000, "larger than"),
    ],
    ids=range(8),
)
def test_faults_name_the_cause(tmp_path, text, cause):
    (tmp_path / "r.toml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        read_recipe(tmp_path / "r.toml")


VALUES = [
    "1",
    "-1",
    "1e999",
    "nan",
    "true",
    "''",
    "'~x'",
    "'\u0000'",
    "[]",
    "[[1]]",
    "[{a=1}]",
    "{b=2}",
    "10:00:00",
    "'9%'",
    "9" * 5000,
]


@settings(max_examples=300)
@given(
    st.dictionaries(
        st.sampled_from([*Recipe.model_fields, *StudyRecipe.model_fields]),
        st.sampled_from(VALUES),
        max_size=3,
    ),
    st.binary(max_size=2),
)
def test_fuzzed_recipes_are_read_or_refused(tmp_path_factory, changes, tail):
    path = tmp_path_factory.getbasetemp() / "fuzzed.toml"
    entries = dict(line.split(" = ") for line in PLAIN.splitlines()) | changes
    path.write_bytes("".join(f"{key} = {value}\n" for key, value in entries.items()).encode() + b"#" + tail)
    with suppress(InputError):
        assert isinstance(read_recipe(path).out, Path)


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[2] / "pipelines").glob("*.toml")), ids=lambda path: path.name
)
def test_shipped_recipes_are_valid(path):
    assert "results" in read_recipe(path).out.parts


def test_simulate_then_run(tmp_path):
    for flags in ([], ["--overwrite", "--clouds", 0]):
        command("simulate", "--out", tmp_path, "--size", 64, "--dates", 6, *flags)
    assert "Read 6 dates" in command("run", tmp_path / "recipe.toml", "--no-accuracy")
    assert (tmp_path / "results/landcover.tif").exists()
