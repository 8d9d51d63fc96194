"""The report as a reader meets it, in Chromium."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from farmland import WRONG, Scene, ndvi_of, register, true_crops

from sits_clean import check
from sits_clean.export import pictures, report

NAMES = ("</script><img src=x>", "__proto__", 'd\'hiver "é" [% 1 %]')


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs the system package chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def opened(browser):
    """Opens a report, which must raise no error and ask for no other file."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request",
        lambda request: request.url.startswith("data:") or request.is_navigation_request() or faults.append(request),
    )

    def open_report(out):
        page.goto((out / "report.html").as_uri())
        page.wait_for_selector("#list tbody tr")
        return page

    yield open_report
    assert not faults


def test_the_list_is_searched_sorted_opened_and_printed(opened, tmp_path):
    ndvi, parcels = ndvi_of(true_crops()), register(NAMES)
    ndvi[2, 6:12, 12:18] = np.nan
    parcels["name"] = [f"<i>{field}" for field in parcels["field"]]
    Scene.write(tmp_path, parcels, ndvi).run(tmp_path / "out", "--id", "name", "--no-accuracy")
    page = opened(tmp_path / "out")
    ids = page.locator("td.parcel_id")
    assert ids.all_inner_texts() == pd.read_csv(tmp_path / "out/verdicts.csv")["parcel_id"][:3].tolist()
    for order in (WRONG, WRONG[::-1]):
        page.click("[data-column=parcel_id]")
        assert ids.all_inner_texts() == [f"<i>{field}" for field in order]
    page.fill("#search", "<I>10")
    assert page.locator("td.declared").all_inner_texts() == [NAMES[2]]
    ids.click()
    assert f"Declared as {NAMES[2]}, but its profile looks like {NAMES[1]}." in page.inner_text("#sentence")
    assert [page.locator(f"#charts .{kind}").count() for kind in ("observed", "interpolated", "rival")] == [7, 1, 2]
    days = page.locator("#pictures figcaption").all_inner_texts()
    assert len(days) == 3 and "2021-04-20" not in days
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="Letter"))) == 1
    assert page.locator("i, img:not([alt])").count() == 0 and page.locator(".cards polygon").count() == 3
    areas = [row.split("\t") for row in page.locator("#areas tr").all_inner_texts()[1:]]
    assert {row[0] for row in areas} == set(NAMES) and sum(float(row[2]) for row in areas) == pytest.approx(23, abs=0.2)


def test_a_report_that_has_no_room_says_what_it_leaves_out(opened, scene, tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "MOST_PARCELS", 1)
    monkeypatch.setattr(report, "LIST_BYTES", 4000)
    points = register().set_geometry(register().centroid)
    check(scene.rasters, points, "crop", tmp_path, method="binary", remove=0.8, group_distance=0)
    page = opened(tmp_path)
    assert len(page.text_content("#data")) <= 4000
    listed, doubted = re.search(r"the worst (\d+) of the (\d+) doubtful points", page.inner_text("#left-out")).groups()
    assert page.inner_text("#count") == f"{listed} found" and int(listed) < int(doubted)
    # The notes are left out, since one says how points form parcels.
    text = "".join(page.locator("header, main > :not(ul, svg)").all_inner_texts())
    assert "parcel" not in text.lower() and "Probability" not in text
