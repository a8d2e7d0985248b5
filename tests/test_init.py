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


def test_init_rescues_what_would_stop_a_run_or_leaves_a_config_to_mend(project):
    project.write(pd.DataFrame({"lead": ["pending"] * 60 + [n / 4 for n in range(40)], "kind": ["a", "b"] * 50}))
    project.command("init", "data.csv")
    assert rulemill.run(project.folder / "data.yaml", track=False).table("clean")["lead"].count() == 40
    project.write(pd.DataFrame({"lead": [*"abcdef"] * 6 + [n / 4 for n in range(60)], "kind": "a"}), "odd.csv")
    assert "Wrote odd.yaml, but" in project.command("init", "odd.csv", status=2).stderr
