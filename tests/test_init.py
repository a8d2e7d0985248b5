import numpy as np
import pandas as pd
import pytest

import rulemill
from rulemill.api.checking import init
from rulemill.config.loader import load


def drafted(project, content, target=None, overrides=()):
    return load(init(project.write(content), target, project.config, overrides)).config


def test_init_finds_types_markers_time_and_sites(project):
    random = np.random.default_rng(0)
    site = random.integers(60, size=600)
    table = pd.DataFrame(
        {
            "serial": range(600),
            "day": pd.date_range("2024-01-01", periods=600).strftime("%d.%m.%Y"),
            "works": [f"W{n}" for n in site],
            "region": np.array(["north", "south", "NA"])[site % 3],
            'flow: "x" #1': np.where(random.random(600) < 0.1, -200, random.random(600).round(2)),
            "no": random.choice(["ok", "bad"], 600),
        }
    )
    config = drafted(project, table.to_csv(index=False, sep=";", decimal=","), "no")
    assert [column.type for column in config.columns.values()] == ["id", "time", "id", "category", "number", "category"]
    assert config.columns['flow: "x" #1'].missing == ("-200",)
    assert (config.columns["day"].format, config.validation.group, config.target.column) == ("%d.%m.%Y", "works", "no")
    assert "# separator: semicolon" in project.config.read_text()
    assert len(rulemill.run(project.config, track=False).table("clean")) == 600


def test_init_knows_baskets_from_a_table_of_words(project):
    assert drafted(project, "milk,eggs\njam,milk,tea\neggs\ntea,eggs,milk\n").source.layout == "baskets"
    project.config.unlink()
    assert drafted(project, "line,grade,note\nA,ok,\nB,bad,late\nA,ok,\n").source.layout == "table"


def test_init_says_how_to_settle_an_ambiguity(project):
    text = "day,x\n01/02/2024,1.5\n01/03/2024,2.5\n"
    with pytest.raises(rulemill.RulemillError, match=r"add --set 'columns\.day\.format="):
        drafted(project, text)
    assert not project.config.exists()
    assert drafted(project, text, overrides=["columns.day.format=%m/%d/%Y"]).columns["day"].format == "%m/%d/%Y"


def test_init_overwrites_nothing_and_suggests_the_target(project):
    with pytest.raises(rulemill.RulemillError, match="Did you mean grade"):
        drafted(project, "x,grade\n1.5,ok\n", "grde")
    project.write("mine", "plant.yaml")
    with pytest.raises(rulemill.RulemillError, match="already there"):
        drafted(project, "x,grade\n1.5,ok\n")
    assert project.config.read_text() == "mine"


def test_init_shows_words_among_numbers_and_does_not_call_them_missing(project):
    table = pd.DataFrame({"lead": ["pending"] * 59 + ["spilt"] + [n / 4 for n in range(40)], "kind": ["a", "b"] * 50})
    assert drafted(project, table).columns["lead"].missing == ()
    assert "0 to 9.75, or pending; cannot read spilt" in project.config.read_text()


def test_init_leaves_a_config_to_mend(project):
    project.write("lead,kind\n" + "1.5,a\n2.5,b\n3.5,a,extra\n" * 20, "odd.csv")
    assert "Wrote odd.yaml, but" in project.invoke("init", "odd.csv", status=2).stderr


def test_init_lists_every_column_of_a_wide_file(project):
    table = pd.DataFrame(np.random.default_rng(0).random((20, 80)).round(2)).add_prefix("sensor")
    assert list(drafted(project, table).columns) == list(table)


def test_a_log_that_names_each_visit_once_equals_one_that_always_does(project):
    random = np.random.default_rng(0)
    rows = [
        (f"S{day.day_of_year % 40}", day.date(), code)
        for day in pd.date_range("2024-01-01", periods=200)
        for code in random.choice(list("abcdef"), 3, replace=False)
    ]
    full, tables = pd.DataFrame(rows, columns=["site", "day", "code"]), []
    for log in (full, full.assign(**full[["site", "day"]].mask(full.duplicated(["site", "day"])))):
        project.config.unlink(missing_ok=True)
        assert drafted(project, log).source.record == ("site", "day")
        tables.append(rulemill.run(project.config, track=False, until="clean").table("clean"))
    pd.testing.assert_frame_equal(*tables)


def test_blanks_that_mean_no_defect_are_not_filled_from_above(project):
    config = drafted(project, "defect,size,line\n" + "dent,2,A\n,,B\n,,A\n" * 20, "defect")
    assert (config.source.fill_down, config.columns["defect"].map) == ((), {"": "none"})
    project.config.unlink()
    config = drafted(project, "repaired,heat,result\n" + "2024-01-31,3,fail\n,2,pass\n,1,pass\n" * 20, "result")
    assert (config.source.fill_down, config.time) == ((), None)


def test_a_batchs_number_is_a_group_and_a_sorted_measurement_is_not(project):
    random, number = np.random.default_rng(0), np.repeat(np.arange(20, 80), 10)
    table = pd.DataFrame({"x": number, "result": random.choice(["pass", "fail"], 100)[number]})
    assert drafted(project, table, "result").validation.group == "x"
    project.config.unlink()
    assert (
        drafted(project, table.assign(result=np.where(number > 50, "old", "young")), "result").validation.group is None
    )


def test_several_defects_in_a_cell_are_mined_and_scored_one_by_one(project):
    random = np.random.default_rng(0)
    found = [[name for name in ("rust", "scale", "crack") if random.random() < 0.3] for _ in range(600)]
    table = pd.DataFrame({"heat": random.random(600).round(2), "defects": ["; ".join(own) for own in found]})
    table["result"] = np.where(table["defects"].str.contains("crack") | (table["heat"] > 0.9), "fail", "pass")
    assert drafted(project, table, "result").source.item == "defects"
    result = rulemill.run(project.config, track=False)
    assert result.table("findings")["sentence"][0].startswith("When crack is present, result is fail in 100%")
    project.write("heat,defects\n0.5,rust; crack\n0.5,\n0.99,rust\n", "new.csv")
    scored = rulemill.score(project.config, project.folder / "new.csv", track=False)
    assert scored["prediction"].tolist() == ["fail", "pass", "fail"]
    assert scored["defects"][0] == "rust; crack"
    project.config.unlink()
    assert drafted(project, table, "defects").mining.consequent.allow == ("defects",)
