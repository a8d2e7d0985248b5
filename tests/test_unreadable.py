"""A cell that cannot be read costs no row, and is no plain gap."""

import numpy as np
import pandas as pd
import pytest

import rulemill


def plates(rows=600, seed=0):
    """Simulated samples. Those too numerous to count all fail, and one in twenty of the others."""
    random = np.random.default_rng(seed)
    overgrown = random.random(rows) < 0.15
    return pd.DataFrame(
        {
            "colonies": np.where(overgrown, "TNTC", random.integers(5, 200, rows).astype(str)),
            "heat": random.normal(70, 5, rows).round(1).astype(object),
            "result": np.where(overgrown | (random.random(rows) < 0.05), "NG", "OK"),
        }
    )


@pytest.mark.parametrize("stray", ["broken", "<x", "#DIV/0!", "inf", "1.2.3", "4.91 J", "4.2#"])
@pytest.mark.parametrize("settings", [{}, {"min": 0}])
def test_a_stray_value_keeps_its_row_and_is_listed(column, stray, settings):
    assert column(["1.5", "2.5", stray, "4"], **settings) == ("number", [1.5, 2.5, None, 4], [stray])


def test_a_word_that_recurs_among_numbers_can_be_a_finding(project):
    table = plates()
    table.loc[table["colonies"].eq("TNTC").idxmax(), "colonies"] = "tntc"
    table.loc[5, "heat"] = "smudged"
    project.configure(table, target={"column": "result", "adverse": "NG"})
    printed = project.invoke("run", "plant.yaml", "--no-track").stdout
    overgrown = table["colonies"].str.upper() == "TNTC"
    assert "1. When colonies is TNTC, result is NG in 100% of records" in printed
    assert f"colonies is TNTC in {overgrown.sum()} rows" in printed
    assert "heat has 1 unreadable cell, such as 'smudged' in row 7" in printed

    result = rulemill.results(project.config)
    clean = result.table("clean")
    assert clean["result"].tolist() == table["result"].tolist()
    assert clean["colonies"].isna().equals(overgrown) and clean["colonies (unread)"].eq("TNTC").equals(overgrown)
    listed = result.query("SELECT source_row, value FROM unreadable WHERE state IS NULL")
    assert listed.to_numpy().tolist() == [[7, "smudged"]]
    assert result.table("columns")["missing"].sum() == 0
    assert "smudged" in result.report.read_text()


def test_new_records_are_graded_by_a_state_but_not_by_an_unknown_word(project):
    table = plates()
    table["result"] = table["result"].mask(pd.to_numeric(table["colonies"], errors="coerce") > 170, "NG")
    project.run(table, target="result")
    new = project.write("colonies,heat\ntntc,70\n50,70\nspilt,70\n50,smudged\n", "new.csv")
    scored = rulemill.score(project.config, new, track=False)
    assert scored["prediction"].fillna("").tolist() == ["NG", "OK", "", "OK"]
    assert scored["reason"][2] is not None and "colonies is spilt, which is not a number" in scored["note"][2]
    assert scored["note"][:2].isna().all()


def test_monitoring_watches_a_state_and_alerts_on_an_unknown_word(project):
    project.run(plates(3000), target={"column": "result", "adverse": "NG"}, monitoring={})

    def alerts(batch, name):
        checked = rulemill.monitor(project.config, project.write(batch, name), track=False)
        return checked, checked.query("""SELECT "check" FROM alerts WHERE adverse""")["check"].tolist()

    checked, raised = alerts(plates(seed=1), "usual.csv")
    assert not raised and checked.table("alerts").empty
    share = checked.query("SELECT rate FROM checks WHERE subject = 'colonies=TNTC'")["rate"][0]
    assert share == plates(seed=1)["colonies"].eq("TNTC").mean()
    assert alerts(plates(seed=2).assign(heat=lambda batch: batch["heat"].mask(batch.index < 99, "err")), "odd.csv")[
        1
    ] == ["set aside"]


def test_a_fill_is_for_gaps_and_not_for_words(project):
    table = plates()
    table.loc[:9, "colonies"] = ""
    result = project.run(table, target="result", columns={"colonies": {"fill": 1}}, until="discretize")
    mined = (result.table("records")["part"] == "mined").to_numpy()
    assert result.table("fills")["count"].tolist() == [10]
    assert result.query("""SELECT sum(count)::INT AS n FROM bins WHERE "column" = 'colonies'""")["n"][0] == (
        table["colonies"][mined].ne("TNTC").sum()
    )


def test_a_word_among_a_targets_numbers_is_a_class(project):
    table = plates().assign(crew=lambda table: np.where(table["colonies"] == "TNTC", "night", "day"))
    result = project.run(table.drop(columns="result"), target="colonies")
    assert result.table("split")["unlabelled"][0] == 0
    assert "When crew is night, colonies is TNTC in 100%" in " ".join(result.table("findings")["sentence"])
    assert (
        rulemill.score(project.config, project.write("crew,heat\nnight,70\n", "new.csv"), track=False)["prediction"][0]
        == "TNTC"
    )


def test_a_spreadsheets_error_is_no_class(project):
    table = pd.DataFrame({"heat": np.arange(90) / 2, "defect": ["dent", "", "#REF!"] * 30})
    result = project.run(table, target="defect", columns={"defect": {"map": {"": "none"}}}, until="split")
    assert result.table("clean")["defect"].value_counts().to_dict() == {"dent": 30, "none": 30}
    assert result.table("split")["unlabelled"][0] == 30
    assert "defect has 30 unreadable cells, such as '#REF!' in row 4" in result.table("cautions")["message"][0]


def test_figures_that_are_mostly_unreadable_mean_a_wrong_setting(project):
    with pytest.raises(rulemill.RulemillError, match=r"x is not a number in 40 rows.*'1,5'.*source\.decimal"):
        project.clean("x;y\n" + "1,5;a\n2,5;b\n" * 20 + "3;a\n", source={"decimal": "."}, columns={"x": "number"})
    with pytest.raises(rulemill.RulemillError, match="y is not a number in 4 rows, and can be read in only 0"):
        project.clean("x,y\n" + "1.5,a\n2.5,b\n" * 2, columns={"y": "number"})


def test_a_column_that_must_have_a_value_still_sets_its_row_aside(project):
    cleaned = project.clean("x,y\n1.5,a\nbroken,b\n2.5,a\n3.5,b\n", columns={"x": {"if_missing": "set_aside"}})
    assert [(row["value"], row["reason"]) for row in cleaned.quarantine] == [("broken", "is not a number")]
    assert not cleaned.unreadable


@pytest.mark.parametrize("leaning", [True, False])
def test_rows_set_aside_get_a_caution_if_they_lean_to_one_class(project, leaning):
    table = plates()
    chosen = table.index[table["result"] == "NG"][:30] if leaning else table.index[:30]
    table.loc[chosen, "heat"] = 500
    cautions = project.clean(table, target="result", columns={"heat": {"max": 100}}).cautions
    assert ["result is NG in 30 of those 30" in caution.message for caution in cautions] == [True] * leaning


def test_rows_without_a_master_row_get_that_caution_too(project):
    table = plates().assign(lot=lambda table: np.where((table["result"] == "NG") & (table.index < 200), "B", "A"))
    project.write("lot,maker\nA,north\nC,south\n", "lots.csv")
    cleaned = project.clean(table, target="result", source={"master": {"path": "lots.csv", "key": "lot"}})
    assert [caution.kind for caution in cleaned.cautions] == ["set_aside"]
