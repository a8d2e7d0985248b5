"""The report in a real browser."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from conftest import Plant

import rulemill

pytestmark = pytest.mark.xdist_group("report")
SCRIPT = "<script>alert(1)</script>"
LINK = "<a href='//x'>$好$</a>"  # Plotly would make a link of it
DESKTOP, PHONE = {"width": 1200, "height": 900}, {"width": 390, "height": 900}
SECTIONS = {
    "quality": ["summary", "findings", "drivers", "rules", "grading", "cleaning", "bins"],
    "defects": ["summary", "findings", "rules", "taxonomy", "themes", "cleaning"],
    "inspections": ["summary", "findings", "rules", "taxonomy", "networks", "cleaning"],
    "mine_risk": ["summary", "risk", "networks", "cleaning"],
}


@pytest.fixture(scope="module")
def tab(browser):
    """The tests share one, since each new tab compiles plotly.js again."""
    with browser.new_page() as page:
        yield page


@pytest.fixture
def visit(tab):
    """Open a page. By the end of the test it must have logged, raised and requested nothing."""
    events, opened = [], []

    def record(event):
        if getattr(event, "url", None) not in opened:
            events.append(event)

    def visit(path, anchor="", size=DESKTOP):
        opened.append(path.as_uri())
        tab.goto("about:blank")
        tab.set_viewport_size(size)
        tab.goto(path.as_uri() + anchor)
        tab.wait_for_selector("body[aria-busy=false]")
        assert overflow(tab) == 0
        return tab

    names = ("console", "pageerror", "dialog", "request")
    for name in names:
        tab.on(name, record)
    yield visit
    for name in names:
        tab.remove_listener(name, record)
    assert events == []


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")


def sections_of(page):
    return page.locator("section").evaluate_all("all => all.map(one => one.id.slice(8))")


def column(page, table, number):
    return [text.strip() for text in page.locator(f"{table} tbody td:nth-child({number})").all_inner_texts()]


def drawn(page, name):
    """A chart by its name, or by the start of that. It is drawn when it comes into view."""
    chart = page.locator(f"figure[data-name^='{name}'] .chart").first
    chart.scroll_into_view_if_needed()
    chart.locator(".main-svg").first.wait_for()
    return chart


def point_at(page, mark):
    """Plotly lays a sheet over the marks, and finds them by the mouse's position."""
    mark.hover(force=True)
    tooltip = page.locator(".hovertext")
    tooltip.wait_for()
    return " ".join(tooltip.locator("tspan.line").all_text_contents())


def expect_matching(page, count):
    page.locator("#rule-count", has_text=re.compile(f"^{count:,} of ")).wait_for()


def count_rules(result, condition):
    return result.query(f"SELECT count(*) AS n FROM rules WHERE {condition}")["n"][0]


@pytest.mark.parametrize("name", ["quality", "inspections"])
def test_an_example_opens_offline_on_a_phone_with_its_own_sections(examples, visit, name):
    page = visit(examples(name).result.report, size=PHONE)
    assert sections_of(page) == SECTIONS[name]


def test_a_finding_leads_to_evidence_that_agrees_with_the_records(example, visit):
    result = example.result
    page, finding = visit(result.report), result.table("findings").iloc[0]
    assert "quality-simulated.csv" in page.inner_text("header")
    [(cases, records)] = result.query("SELECT count(*) FILTER (quality = 'bad'), count(quality) FROM clean").to_numpy()
    assert f"{cases:,} of {records:,}" in page.inner_text(".tiles")
    assert "No confirmed rule involves capacity, line." in page.inner_text("#section-findings")

    evidence = page.locator("#finding-1 .evidence")
    assert not evidence.locator(".sentence").is_visible()
    page.locator(".actions a[href='#finding-1']").click()
    chart = drawn(page, "finding 1 within line")
    assert finding["sentence"] in evidence.inner_text()

    by_line = result.query(
        f"""SELECT line, coalesce({finding["condition"]}, false) AS inside, count(*) AS records,
            count(*) FILTER (quality = 'bad') AS cases, cases / records AS rate
        FROM clean WHERE quality NOT NULL GROUP BY 1, 2
        ORDER BY inside DESC, sum(count(*) * inside::INT) OVER (PARTITION BY line) DESC"""
    )
    assert chart.locator(".ytick").all_text_contents() == by_line["line"].unique().tolist()
    bars = chart.locator(".bars .point path")
    lengths = bars.evaluate_all("all => all.map(bar => bar.getBBox().width)")
    one_percent = chart.evaluate("chart => chart._fullLayout.xaxis.d2p(0.01) - chart._fullLayout.xaxis.d2p(0)")
    assert np.array(lengths) / one_percent == pytest.approx(100 * by_line["rate"].to_numpy(), abs=1)
    assert f"{by_line['cases'][0]:,} of {by_line['records'][0]:,} records" in point_at(page, bars.first)
    assert "limit 5000" in drawn(page, "finding 1 along leakage").text_content()

    command = shlex.split(evidence.locator("pre").inner_text().replace("CONFIG", example.config.name))
    example.invoke(*command[1:])
    written = pd.read_csv(example.folder / command[-1])
    assert len(written) == by_line.query("inside")["records"].sum()
    lot = 1 + evidence.locator(".sample th").all_text_contents().index("lot")
    sample = column(page, "#finding-1 .sample", lot)
    assert len(sample) == 8 and set(sample) <= set(written["lot"])

    evidence.get_by_role("link", name="on leakage").click()
    assert page.get_by_label("Outcome").input_value() == "quality=bad"
    page.locator("#rule-count", has_text="rules match").wait_for()


def test_a_histogram_draws_each_class_at_its_true_height(example):
    histogram = example.result.charts()["histogram loss"]
    rows = example.result.query("SELECT loss, quality FROM clean WHERE loss NOT NULL")
    assert histogram.layout.barmode == "stack" and len(histogram.data) > 1
    for bars in histogram.data:
        losses = rows["loss"][rows["quality"].fillna("other rows") == bars.name]
        assert list(bars.y) == [((losses - middle).abs() < bars.width / 2).sum() for middle in bars.x]


def test_the_filters_count_rules_as_the_database_does_and_live_in_the_address(example, visit):
    result = example.result
    page = visit(result.report, "#section-rules?outcome=quality%3Dbad")
    is_bad = "list_contains(consequent, 'quality=bad')"
    expect_matching(page, count_rules(result, is_bad))

    page.get_by_label("Condition on").select_option("leakage")
    on_leakage = f"""{is_bad} AND antecedent && (SELECT list(item) FROM items WHERE "column" = 'leakage')"""
    verdicts = result.query(f"SELECT verdict, count(*) FROM rules WHERE {on_leakage} GROUP BY 1 ORDER BY 1")
    assert page.locator("[name=verdict] option").all_text_contents()[1:] == [
        f"{verdict} ({count:,})" for verdict, count in verdicts.to_numpy()
    ]

    page.locator("[name=verdict]").select_option("unconfirmed")
    page.get_by_label("Least lift").fill("4")
    wanted = result.query(f"FROM rules WHERE {on_leakage} AND verdict = 'unconfirmed' AND lift >= 4")
    expect_matching(page, len(wanted))
    page.get_by_role("button", name="Records").click()
    assert column(page, "#rules", 3) == [str(count) for count in wanted["count"].nlargest(20)]

    page.go_back()
    expect_matching(page, count_rules(result, f"{on_leakage} AND verdict = 'unconfirmed'"))
    assert page.get_by_label("Least lift").input_value() == ""

    page.get_by_role("link", name="Clear the filters").click()
    expect_matching(page, count_rules(result, "true"))
    page.get_by_label("Whole words").fill("BAD")
    expect_matching(page, count_rules(result, "list_contains(antecedent || consequent, 'quality=bad')"))
    page.get_by_label("Whole words").fill("ad")
    expect_matching(page, 0)


def test_a_click_on_the_map_brings_a_themes_rules_into_view(examples, visit):
    result = examples("defects").result
    page = visit(result.report, "#section-themes")
    assert sections_of(page) == SECTIONS["defects"]
    number = drawn(page, "map").locator(".textpoint", has_text=re.compile("^2$"))
    assert point_at(page, number).startswith("2. ")
    number.click(force=True)
    members = result.query("SELECT rule_id FROM rule_clusters WHERE cluster = 2")["rule_id"]
    expect_matching(page, len(members))
    shown = page.locator("#rules tbody tr")
    assert set(shown.evaluate_all("all => all.map(one => one.title)")) <= set(members)
    assert 0 < shown.first.bounding_box()["y"] < DESKTOP["height"]


def test_monitoring_has_control_charts_and_the_history(project, visit):
    plant = Plant(project)
    odd = plant.batch(confidence=0.5).assign(**{SCRIPT: 1})
    result = plant.check(plant.batch(), plant.batch(), odd)
    page = visit(result.report, size=PHONE)
    assert sorted(column(page, "#alerts", 5)) == sorted(result.table("alerts")["message"])
    assert page.locator("#section-monitoring .chart").count() > 4
    assert page.locator("#section-monitoring .alerts .adverse").count() == 1
    assert page.locator("#section-monitoring").get_by_text("Accumulated evidence for").count() == 1

    [alert] = result.query("FROM open_alerts WHERE adverse")["alert_id"]
    assert page.locator("#section-monitoring .alerts pre").last.inner_text().endswith(f"plant.yaml {alert}")
    rulemill.accept(project.config, alert)
    assert visit(result.report).locator("#section-monitoring .alerts .adverse").count() == 0


def test_names_and_values_stay_text(project, visit):
    random, names = np.random.default_rng(0), ["日期", "select", 'a"b', "it's", SCRIPT, "*", "^a$", "{x}", "%s"]
    table = pd.DataFrame(random.random((300, len(names))).round(2), columns=names)
    table["=1+1"] = np.where(table[SCRIPT] > 0.6, "<img src=x>", "好")
    table["kind"] = random.choice(["<!--", "</script><b>", LINK], 300)
    project.write("code,meaning\n<img src=x>,<b>bold</b>\n", "codes.csv")
    sections = {
        "columns": {name: {"max": 0.995, "fill": "median"} for name in names},
        "taxonomy": {
            "edges": [{"parent": "<b>", "child": "<!--"}],
            "names": {"<b>": "<img src=x>"},
            "descriptions": "codes.csv",
        },
        "clustering": {"rules": "all", "epochs": 5},
        "mining": {"max_length": 2},
        "networks": {"targets": [SCRIPT, "{x}"]},
        "risk": {"hierarchy": {"<b>": [SCRIPT, "日期"]}, "judgements": [[SCRIPT, "日期", 2]], "grades": {"<b>": 0}},
    }
    result = project.run(table, target="=1+1", name="a & b's {c}", **sections)
    assert result.table("clean").columns.tolist() == [*table, "source_row"]
    page = visit(result.report, "#finding-1")
    assert f"When {SCRIPT} is at least 0.6" in page.inner_text(".findings")
    assert all(name in page.text_content("#columns") for name in table)
    assert SCRIPT in page.inner_text("#rules")

    chart = drawn(page, "finding 1 within kind")
    labels = chart.locator(".ytick").all_text_contents()
    assert sorted(labels) == sorted(table["kind"].unique())
    assert f"kind: {LINK}" in point_at(page, chart.locator(".bars .point path").nth(labels.index(LINK)))
    assert page.locator(".chart a").count() == 0
    assert SCRIPT in point_at(page, drawn(page, "finding 1 along").locator(".bars .point path").last)

    page.get_by_label("Whole words").fill("bold")
    assert "<b>bold</b>" in page.inner_text("#rules")
    assert (page.locator("script:not([type])").count(), page.locator("img, b").count()) == (2, 0)


def test_printing_draws_the_charts_that_were_never_in_view(examples, visit):
    page = visit(examples("mine_risk").result.report, size=PHONE)
    assert sections_of(page) == SECTIONS["mine_risk"]
    assert page.locator(".chart:empty").count() > 0
    assert page.pdf(format="A4").startswith(b"%PDF")
    assert page.locator(".chart:empty").count() == 0


def test_a_page_holds_and_counts_100000_rules_in_under_10_mb(project, visit):
    table = (
        pd.DataFrame(np.random.default_rng(0).integers(3, size=(2000, 14))).map("level {}".format).add_prefix("column ")
    )
    result = project.run(table, mining={"min_support": 0.005, "min_confidence": 0.3})
    assert count_rules(result, "true") > 100_000
    assert result.report.stat().st_size < 10e6
    page = visit(result.report, "#section-rules?confidence=40")
    expect_matching(page, count_rules(result, "confidence >= 0.4"))
