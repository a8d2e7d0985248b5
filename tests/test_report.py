"""The report in a real browser."""

import numpy as np
import pandas as pd
import pytest
from conftest import Plant

pytestmark = pytest.mark.xdist_group("report")
SCRIPT = "<script>alert(1)</script>"
SECTIONS = {
    "quality": ["findings", "drivers", "cleaning", "bins", "rules", "grading"],
    "weather": ["findings", "drivers", "cleaning", "bins", "rules", "grading"],
    "defects": ["findings", "cleaning", "rules", "taxonomy", "themes"],
    "inspections": ["findings", "cleaning", "rules", "taxonomy", "networks"],
    "mine_risk": ["risk", "networks", "cleaning"],
}


@pytest.fixture
def visit(browser):
    """Open a page. By the end of the test it must have logged, raised and requested nothing."""
    events = []

    def visit(path, width=1200):
        page = browser.new_page(viewport={"width": width, "height": 900})
        for event in ("console", "pageerror", "dialog", "request"):
            page.on(event, lambda what: getattr(what, "url", None) == path.as_uri() or events.append(what))
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield visit
    assert events == []


def column(page, table, number):
    return [text.strip() for text in page.locator(f"{table} tbody td:nth-child({number})").all_inner_texts()]


@pytest.mark.parametrize("name", SECTIONS)
def test_each_example_opens_offline_with_its_own_sections(examples, visit, name):
    for width in (1200, 390):
        page = visit(examples(name).result.report, width)
        assert page.locator("section").evaluate_all("all => all.map(one => one.id.slice(8))") == SECTIONS[name]
    assert page.pdf().startswith(b"%PDF")


def test_findings_lead_and_rules_can_be_searched_sorted_and_filtered(example, visit):
    page, rules = visit(example.result.report), example.result.table("rules")
    assert [text.strip() for text in page.locator(".findings li").all_inner_texts()] == [
        *example.result.table("findings")["sentence"]
    ]
    assert "No confirmed rule involves capacity, line." in page.inner_text("#section-findings")
    page.get_by_label("Search").fill("Quality=bad leakage")
    page.get_by_label("Verdict").select_option("unconfirmed")
    page.get_by_label("Least lift").fill("4")
    words = (rules["antecedent"] + rules["consequent"]).map(" ".join)
    wanted = rules[words.str.contains("quality=bad") & words.str.contains("leakage")].query(
        "verdict == 'unconfirmed' and lift >= 4"
    )
    assert f"of {len(wanted)} that match" in page.inner_text("#rule-count")
    page.get_by_role("button", name="Records").click()
    assert column(page, "#rules", 3) == [str(count) for count in wanted["count"].nlargest(25)]


def test_a_click_on_the_map_shows_a_themes_rules(examples, visit):
    result = examples("defects").result
    page = visit(result.report)
    assert page.locator("#map polygon").count() == 15 * 15
    page.locator("#map [data-cluster='2'] polygon").first.click()
    members = result.query("SELECT rule_id FROM rule_clusters WHERE cluster = 2")["rule_id"]
    assert sorted(page.locator("#theme tbody tr").evaluate_all("all => all.map(one => one.title)")) == sorted(members)


def test_monitoring_has_control_charts_and_the_history(project, visit):
    plant = Plant(project)
    odd = plant.batch(confidence=0.5).assign(**{SCRIPT: 1})
    result = plant.check(plant.batch(), plant.batch(), odd)
    page = visit(result.report, 390)
    assert sorted(column(page, "#alerts", 5)) == sorted(result.table("alerts")["message"])
    assert page.locator("#section-monitoring .chart").count() > 4
    assert page.locator("#section-monitoring .alerts .adverse").count() == 1


def test_names_and_values_stay_text(project, visit):
    random, names = np.random.default_rng(0), ["日期", "select", 'a"b', "it's", SCRIPT, "*", "^a$", "{x}", "%s"]
    table = pd.DataFrame(random.random((300, len(names))).round(2), columns=names)
    table["=1+1"] = np.where(table[SCRIPT] > 0.6, "<img src=x>", "好")
    table["kind"] = random.choice(["<!--", "</script><b>"], 300)
    sections = {
        "columns": {name: {"max": 0.995, "fill": "median"} for name in names},
        "taxonomy": {"edges": [{"parent": "<b>", "child": "<!--"}], "names": {"<b>": "<img src=x>"}},
        "clustering": {"rules": "all", "epochs": 5},
        "mining": {"max_length": 2},
        "networks": {"targets": [SCRIPT, "{x}"]},
        "risk": {"hierarchy": {"<b>": [SCRIPT, "日期"]}, "judgements": [[SCRIPT, "日期", 2]], "grades": {"<b>": 0}},
    }
    result = project.run(table, target="=1+1", name="a & b's {c}", **sections)
    assert result.table("clean").columns.tolist() == [*table, "source_row"]
    page = visit(result.report)
    page.locator("#map polygon").first.click()
    assert f"When {SCRIPT} is at least 0.6" in page.inner_text(".findings")
    assert all(name in page.inner_text("#columns") for name in table)
    assert SCRIPT in page.inner_text("#rules")
    assert (page.locator("script").count(), page.locator("img, b").count()) == (2, 0)


def test_a_page_for_100000_rules_stays_small_and_says_what_it_leaves_out(project, visit):
    table = (
        pd.DataFrame(np.random.default_rng(0).integers(3, size=(2000, 14))).map("level {}".format).add_prefix("column ")
    )
    result = project.run(table, mining={"min_support": 0.005, "min_confidence": 0.3})
    assert (total := len(result.table("rules"))) > 100_000
    assert result.report.stat().st_size < 3e6
    assert f"5,000 of {total:,} rules" in visit(result.report).inner_text("#section-rules")
