"""The report in a real browser."""

import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

pytestmark = pytest.mark.xdist_group("browser")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


@pytest.fixture(scope="module")
def visit():
    executable = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not executable:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=QUIET)

        def visit(path, width=1200):
            page, events = browser.new_page(viewport={"width": width, "height": 900}), []
            for event in ("console", "pageerror", "dialog", "request"):
                page.on(event, lambda what: events.append(getattr(what, "url", what)))
            page.goto(path.as_uri())
            assert events == [path.as_uri()]
            return page

        yield visit


@pytest.mark.parametrize("width", [1200, 390])
def test_the_example_report_opens_offline_and_fits_the_screen(example, visit, width):
    page = visit(example.result.report, width)
    assert [text.strip() for text in page.locator(".findings li").all_inner_texts()] == [
        *example.result.table("findings")["sentence"]
    ]
    assert page.locator("#quarantine tr").count() == 1 + 16
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.get_by_text("Matching profiles").click()
    assert page.locator("table.matrix:visible").count() == 2


def test_names_and_values_stay_text(project, visit):
    random, script = np.random.default_rng(0), "<script>alert(1)</script>"
    names = ["日期", "select", 'a"b', "it's", script, "*", "^a$", "{x}", "%s"]
    table = pd.DataFrame(random.random((300, len(names))).round(2), columns=names)
    table["=1+1"] = np.where(table[script] > 0.6, "<img src=x>", "好")
    columns = {name: {"max": 0.995, "fill": "median"} for name in names}
    result = project.run(table, target="=1+1", columns=columns, name="a & b's {c}")
    assert result.table("clean").columns.tolist() == [*table, "source_row"]
    page = visit(result.report)
    assert f"When {script} is at least 0.6" in page.inner_text(".findings")
    assert all(name in page.inner_text("#columns") for name in table)
    assert page.locator("script, img").count() == 0
