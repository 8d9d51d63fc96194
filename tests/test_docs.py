import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from farmland import command, pixels

from sits_clean.settings.stages import Recipe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.M | re.S)


def test_the_tutorial_runs_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed, first_map = "", None
    for program, *arguments in map(shlex.split, "".join(examples("tutorial.md", "sh")).splitlines()):
        if program == "printf":
            Path(arguments[-1]).write_text(arguments[0].replace("\\n", "\n"))
            first_map = pixels("first/landcover.tif")
        else:
            printed += command(*arguments)
    assert "Decisions applied: 1" in printed and "Overall accuracy" in printed
    assert np.array_equal(pixels("map.tif"), first_map)


def test_the_python_examples_run_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command("simulate", "--out", "scene", "--size", 80)
    names = {}
    exec("".join(examples("python.md", "python")), names)
    assert np.array_equal(names["mapped"]["landcover"], pixels("crops.tif"))
    assert len(names["scores"]) == len(names["samples"])


def test_every_setting_is_documented():
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/settings.md").read_text(encoding="utf-8"), re.M)
    assert set(re.findall(r"`(\w+)`", "".join(rows))) == set(Recipe.model_fields)


def test_ci_runs_the_readmes_test_command():
    [line] = [line for line in PAGES[0].read_text(encoding="utf-8").splitlines() if "bin/pytest" in line]
    assert line in (ROOT / ".ci/run").read_text().splitlines()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
