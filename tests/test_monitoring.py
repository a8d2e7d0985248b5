"""Checks and alerts."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

import rulemill
from benchmarks import monitoring as benchmark
from rulemill.monitoring.control_limits import Expectation
from rulemill.monitoring.rate_model import RateModel

RULE = "line=A, oven=hot → grade=bad"


def test_without_overdispersion_a_tail_is_close_to_fishers():
    usual = Expectation(np.array([5000.0]), np.ones((1, 1)), np.log([[0.1 / 0.9]]), np.zeros((1, 1)))
    for hits, side, way in ((35, 1, "greater"), (8, -1, "less")):
        exact = fisher_exact([[hits, 200 - hits], [500, 4500]], way).pvalue
        assert usual.tail(np.array([hits]), np.array([200]), side)[0] == pytest.approx(exact, rel=0.25)


def test_limits_follow_the_seasons():
    random, phases = np.random.default_rng(0), (np.arange(12) + 0.5) / 12
    rates = 0.15 - 0.1 * np.cos(2 * np.pi * phases)
    model = RateModel.fit(random.binomial(4000, rates, (20, 12)), np.full((20, 12), 4000), phases)
    for month in (0, 6):
        usual = model.predict(phases[[month]])
        upper = usual.of_batch().limit(np.full(20, 4000), np.full(20, 1e-5), 1, nearest=usual.rate)
        assert usual.rate == pytest.approx(rates[month], rel=0.25)
        assert (upper < 2.5 * rates[month]).all()


@pytest.mark.parametrize("overdispersion", [0, 0.3])
def test_batches_like_the_baseline_are_quiet(overdispersion):
    assert len(benchmark.unchanged(0, 26, 30, lots=True, overdispersion=overdispersion)) <= 1


def test_an_alert_is_raised_once_followed_and_ended(plant):
    assert plant.check(plant.batch()).table("alerts").empty
    first = plant.check(plant.batch(confidence=0.6))
    (alert,) = first.table("alerts").itertuples()
    assert first.raised
    assert (alert.batch, alert.status) == ("2.csv", "new")
    (rule,) = first.query(f"FROM checks WHERE subject = '{RULE}'").itertuples()
    assert (rule.flagged, rule.alert_id) == (True, alert.alert_id)
    assert rule.rate < rule.lower < rule.expected == pytest.approx(0.9, abs=0.02)
    assert f"fell from {rule.expected:.0%} to {rule.rate:.0%}, on {rule.records} records" in alert.message

    going_on = [
        plant.batch(confidence=0.6),
        plant.batch(),
        plant.batch(confidence=0.6),
        plant.batch(20),
        plant.batch(20),
    ]
    assert plant.check(*going_on).table("alerts")["check"].tolist() == ["volume"]
    assert plant.check(plant.batch(confidence=0.1)).table("alerts")["status"].tolist() == ["worsened"]
    ended = plant.check(*(plant.batch() for _ in range(5))).query("""FROM alerts WHERE "check" <> 'volume'""")
    assert ended[["alert_id", "status", "adverse"]].to_numpy().tolist() == [[alert.alert_id, "ended", False]]
    assert plant.history("FROM open_alerts").empty


def test_improvements_wake_nobody_and_worse_records_are_listed(plant):
    plant.configure(target={"column": "grade", "adverse": "bad"})
    better = plant.check(plant.batch(confidence=0.4))
    assert (better.table("alerts")["direction"].tolist(), better.raised) == (["better"], False)
    hot = plant.batch().drop(columns="grade").assign(m0=lambda table: table["m0"] + 1.5)
    worse = plant.check(hot)
    assert worse.raised
    assert set(worse.table("checks")["check"]) == {"level", "item", "coverage", "outside", "missing", "set aside"}
    (rate,) = worse.query("""FROM checks WHERE "check" = 'outside'""").itertuples()
    listed = worse.table("outside")
    assert rate.flagged
    assert len(listed) == round(rate.rate * 1000)
    assert hot["m0"].max() == hot["m0"][listed["source_row"] - 2].max()


def test_the_best_grades_ranges_hold_their_stated_share(plant):
    plant.configure(target={"column": "grade", "best": "ok"})
    good = plant.batch(5000).query("grade == 'ok'")
    assert plant.check(good).query("""FROM checks WHERE "check" = 'outside'""")["rate"][0] == pytest.approx(
        0.1, abs=0.02
    )


def test_a_new_level_can_be_accepted(plant):
    (alert,) = plant.check(plant.batch(confidence=0.5), plant.batch(confidence=0.5)).table("alerts")["alert_id"]
    assert "Accepted" in plant.project.invoke("accept", "plant.yaml", alert).stdout
    assert not plant.check(*(plant.batch(confidence=0.5) for _ in range(4))).table("checks")["flagged"].any()
    assert plant.check(plant.batch(confidence=0.99)).raised
    with pytest.raises(rulemill.RulemillError, match="no open alert"):
        rulemill.accept(plant.project.config, alert)


def test_a_rule_that_the_baseline_lacks(plant):
    def changed():
        table = plant.batch(2000)
        return table.assign(grade=np.where((table["tool"] == "p") & (table["line"] == "C"), "bad", table["grade"]))

    found = plant.check(changed())
    assert (
        "line=C, tool=p → grade=bad"
        in found.query("""FROM checks WHERE flagged AND "check" = 'new rule'""")["subject"].tolist()
    )
    assert "tool is p" in " ".join(found.table("alerts")["message"])
    assert not plant.check(changed(), changed()).raised


def test_deterministic_checks_and_bad_batches(plant):
    odd = (
        plant.batch()
        .drop(columns="m1")
        .assign(remark="x", tool=lambda table: table["tool"].where(table.index > 2, "z"))
    )
    faulty = plant.batch().astype({"m2": object})
    faulty.loc[:100, "m2"] = "broken"
    result = plant.check(b"\0\1\2" * 99, "a,b\n1,2\n", odd, faulty)
    assert result.table("batches")["status"].tolist() == ["unreadable", "unreadable", "checked", "checked"]
    assert result.query("""SELECT "check", subject, adverse FROM alerts""").to_numpy().tolist() == [
        ["unreadable", "1.csv", True],
        ["unreadable", "2.csv", True],
        ["schema", "m1", True],
        ["schema", "remark", False],
        ["new category", "tool=z", True],
        ["set aside", "rows", True],
    ]
    assert plant.check().table("batches").empty
    (plant.project.folder / "incoming/1.csv").unlink()
    mended = plant.project.write(
        plant.batch().drop(columns="m1").assign(grade=lambda t: t["grade"][:300]), "incoming/2.csv"
    )
    alerts = plant.check().query(
        """SELECT "check", subject, status FROM alerts WHERE "check" IN ('missing', 'unreadable')"""
    )
    assert alerts.to_numpy().tolist() == [
        ["missing", "grade", "new"],
        ["unreadable", "1.csv", "ended"],
        ["unreadable", mended.name, "ended"],
    ]


def test_models_and_risk_grades_are_watched(examples, project):
    def config_of(name):
        """A copy, since a history of monitoring would show in the other tests of the example."""
        return shutil.copytree(examples(name).folder, project.folder / name, symlinks=True) / "plant.yaml"

    sites = pd.read_csv(examples("inspections").folder / "data/inspections-simulated.csv")
    sites.loc[sites["finding"].str.startswith("F"), "points"] += 4
    sites["site"] = "new " + sites["site"]
    result = rulemill.monitor(config_of("inspections"), project.write(sites[:3000]), track=False)
    assert result.table("alerts")[["check", "subject", "adverse"]].to_numpy().tolist() == [
        ["model error", "fire safety", True]
    ]
    mine = pd.read_csv(examples("mine_risk").folder / "data/mine_risk-simulated.csv").set_index("sample")
    result = rulemill.monitor(
        config_of("mine_risk"),
        project.write(mine.loc[["M10", "M05"]].set_axis(["M05", "M10"]).reset_index(names="sample")),
        track=False,
    )
    assert result.table("alerts")["message"].tolist() == ["The risk grade of M05 went from low to severe."]


def test_the_baseline_moves_only_by_its_command(plant):
    pinned = plant.check(plant.batch(confidence=0.5)).id
    plant.project.write(pd.concat([plant.batch(confidence=0.5) for _ in range(12)]))
    latest = rulemill.run(plant.project.config, track=False).id
    plant.project.invoke("prune", "plant.yaml")
    assert plant.check(plant.batch(confidence=0.5)).id == pinned
    assert latest in plant.project.invoke("baseline", "plant.yaml").stdout
    after = plant.check(plant.batch(confidence=0.5))
    assert (after.id, after.table("checks")["flagged"].any(), len(after.table("open_alerts"))) == (latest, False, 0)
    assert "ended" in plant.project.invoke("query", "plant.yaml", "SELECT status FROM alerts").stdout


@pytest.mark.slow
def test_new_york_has_few_alerts_and_flies_in_february_are_caught(data, tmp_path, monkeypatch):
    monkeypatch.setenv("RULEMILL_DATA", str(data))
    alerts = benchmark.replay(tmp_path, flies=5).query("adverse")
    assert ["2014-02", "04N"] in alerts[["batch", "subject"]].to_numpy().tolist()
    assert "15L" in alerts["subject"].tolist()  # it crept up, and no one month shows it
    assert len(alerts) < 15


def test_more_ticks_in_a_checklist_are_no_improvement(project):
    random = np.random.default_rng(0)

    def checklist(spills):
        return pd.DataFrame(
            {"spill": np.where(random.random(1000) < spills, "x", ""), "shift": random.choice(["a", "b"], 1000)}
        )

    project.configure(checklist(0.3), monitoring={"source": "new.csv", "settle": 0})
    project.write(checklist(0.8), "new.csv")
    alerts = rulemill.monitor(project.config, track=False).table("alerts")
    assert alerts[["subject", "direction"]].to_numpy().tolist() == [["spill", "changed"]]
