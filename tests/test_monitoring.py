"""Batches, checks, alerts and deliveries."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

import rulemill
from benchmarks import monitoring as benchmark
from rulemill.monitoring.control_limits import Expectation
from rulemill.monitoring.rate_model import RateModel
from rulemill.store.ledger import Ledger

RULE = "line=A, oven=hot → grade=bad"


class Plant:
    """Twelve weeks of baseline, and a folder that further weeks arrive in."""

    def __init__(self, project):
        self.project, self.random, self.week = project, np.random.default_rng(0), 0
        project.write(pd.concat([self.batch() for _ in range(12)]))
        self.configure()

    def configure(self, target="grade", policies=None, **monitoring):
        monitoring = {"source": "incoming/*.csv", "settle": 0} | monitoring
        self.project.configure(columns={"day": "time"}, target=target, monitoring=monitoring, policies=policies)

    def batch(self, records=1000, **changes):
        self.week += 1
        return benchmark.batch(self.random, self.week - 1, records, **changes)

    def check(self, *tables):
        for table in tables:
            self.written = getattr(self, "written", 0) + 1
            self.project.write(table, f"incoming/{self.written}.csv")
        return rulemill.monitor(self.project.config, track=False)

    def history(self, query):
        return rulemill.results(self.project.config).query(query)


@pytest.fixture
def plant(project):
    return Plant(project)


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
        assert usual.rate == pytest.approx(rates[month], rel=0.25)
        assert (usual.limit(np.full(20, 4000), np.full(20, 1e-5), 1, 1) < 2.5 * rates[month]).all()


@pytest.mark.parametrize("overdispersion", [0, 0.3])
def test_batches_like_the_baseline_are_quiet(overdispersion):
    assert benchmark.flagged(0, 26, 30, overdispersion, True)["number"].nunique() <= 1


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
    assert plant.check(*going_on).table("alerts").empty
    assert plant.check(plant.batch(confidence=0.1)).table("alerts")["status"].tolist() == ["worsened"]
    ended = plant.check(*(plant.batch() for _ in range(5)))
    assert ended.table("alerts")[["alert_id", "status", "adverse"]].to_numpy().tolist() == [
        [alert.alert_id, "ended", False]
    ]
    assert plant.history("FROM open_alerts").empty


def test_improvements_wake_nobody_and_worse_records_are_listed(plant):
    plant.configure(target={"column": "grade", "adverse": "bad"})
    better = plant.check(plant.batch(confidence=0.4))
    assert (better.table("alerts")["direction"].tolist(), better.raised) == (["better"], False)
    hot = plant.batch().drop(columns="grade").assign(m0=lambda table: table["m0"] + 1.5)
    worse = plant.check(hot)
    assert worse.raised
    assert set(worse.table("checks")["check"]) == {"item", "coverage", "outside", "missing", "set aside"}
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


def test_each_row_of_a_file_is_taken_once(plant):
    table, path = plant.batch(), plant.project.folder / "incoming/log.csv"

    def taken():
        return plant.check().table("batches")[["batch", "records"]].to_numpy().tolist()

    plant.project.write(table[:400], "incoming/log.csv")
    assert taken() == [["log.csv", 400]]
    path.touch()
    assert taken() == []
    plant.project.write(table, "incoming/log.csv")
    assert taken() == [["log.csv (2)", 600]]
    path.rename(path.with_name("renamed.csv"))
    assert taken() == []
    plant.project.write(plant.batch(300), "incoming/renamed.csv")
    assert taken() == [["renamed.csv (3)", 300]]
    table = pd.read_csv(path.with_name("renamed.csv"))
    path.with_name("renamed.csv").unlink()
    plant.project.write(pd.concat([table, table[:5]]), "incoming/rotated.csv")
    assert taken() == [["rotated.csv", 5]]
    table.loc[:29, "tool"] = "p2"
    plant.project.write(table[::-1], "incoming/rotated.csv")
    assert taken() == [["rotated.csv (2)", 30]]


@pytest.mark.parametrize("columns", [{"day": "time"}, {"day": "ignore"}])
def test_rows_added_to_the_baselines_own_file_are_checked_whatever_their_date(plant, columns):
    rulemill.run(plant.project.configure(columns=columns, target="grade", monitoring={"settle": 0}), track=False)
    plant.week = 0
    with (plant.project.folder / "data.csv").open("a") as file:
        plant.batch(70).to_csv(file, header=False, index=False)
    assert plant.check().table("batches")["records"].tolist() == [70]


def test_a_serial_number_as_the_watermark(plant):
    with closing(sqlite3.connect(plant.project.folder / "lots.db")) as database:
        plant.project.configure(
            source={"url": "sqlite:///lots.db", "table": "lots"}, columns={"lot": "id"}, monitoring={"watermark": "lot"}
        )
        for lots, new in ((range(1, 500), []), (range(500, 1100), [600]), ([None, None, 1100], [3]), ([None], [1])):
            plant.batch(len(lots)).assign(lot=pd.array([*lots], "Int64")).to_sql(
                "lots", database, if_exists="append", index=False
            )
            assert plant.check().table("batches")["records"].tolist() == new


def test_a_frame_is_checked_as_its_file_is_and_only_once(plant):
    batch = plant.batch(confidence=0.5)
    as_frame = rulemill.monitor(plant.project.config, batch, track=False)
    assert as_frame.raised
    assert rulemill.monitor(plant.project.config, batch, track=False).table("batches").empty
    assert plant.check().table("alerts").empty  # though its file has gone, and the folder `incoming` is not there

    rulemill.baseline(plant.project.config)  # which ends the alert, so that the file raises it anew
    path = plant.project.write(batch, "batch.csv")
    as_file = rulemill.monitor(plant.project.config, path, path, track=False)
    for query in ("SELECT subject, message FROM alerts", "SELECT subject, records, rate, p_value FROM checks"):
        pd.testing.assert_frame_equal(as_frame.query(query), as_file.query(query))


@pytest.mark.parametrize("source", ["incoming/*.csv", {"url": "sqlite:///lots.db", "table": "lots"}])
def test_the_alert_for_an_unreadable_frame_ends_with_the_next_check(plant, source):
    with closing(sqlite3.connect(plant.project.folder / "lots.db")) as database:
        plant.batch().to_sql("lots", database, index=False)
    plant.configure(source=source)
    refused = rulemill.monitor(plant.project.config, pd.DataFrame({"a": [1, 2], "b": [3, 4]}), track=False)
    assert refused.table("alerts")[["check", "status"]].to_numpy().tolist() == [["unreadable", "new"]]
    assert plant.check().table("open_alerts").empty


def test_a_folder_that_vanishes_raises_an_alert(plant):
    plant.check(plant.batch())
    shutil.rmtree(plant.project.folder / "incoming")
    assert plant.check().table("alerts")[["check", "adverse"]].to_numpy().tolist() == [["source", True]]


def test_a_half_written_file_waits(plant):
    plant.configure(settle=0.2)
    plant.check()
    text = plant.batch().to_csv(index=False)
    path = plant.project.write(text[:5000].rstrip(), "incoming/slow.csv")
    assert plant.check().unfinished == ("slow.csv",)
    path.write_text(text)
    assert plant.check().table("batches")["records"].tolist() == [1000]


def test_a_crash_before_the_commit_loses_and_repeats_nothing(plant, monkeypatch):
    plant.check()
    commit = Ledger.commit

    def dies_at_the_second(self, entry):
        if entry.rows.get("batches", {}).get("batch") == ["2.csv"]:
            entry.rows["deliveries"] = {"no such column": [1]}  # fails halfway through the transaction
        commit(self, entry)

    with monkeypatch.context() as patch, pytest.raises(rulemill.RulemillError):
        patch.setattr(Ledger, "commit", dies_at_the_second)
        plant.check(plant.batch(), plant.batch(confidence=0.5), plant.batch(confidence=0.5))
    assert plant.history("FROM alerts").empty
    assert plant.check().raised
    assert plant.history("FROM batches")["batch"].tolist() == ["1.csv", "2.csv", "3.csv"]


def test_periods_wait_until_they_are_complete(plant):
    plant.configure(period="week")
    one, two, three = plant.batch(), plant.batch(), plant.batch()
    typo = three[:1].assign(day=pd.Timestamp("2099-01-01"))
    assert plant.check(one[:500], pd.concat([one[500:], typo])).query("FROM batches WHERE status = 'checked'").empty
    for path in plant.project.folder.glob("incoming/*"):
        path.unlink()
    plant.check(pd.concat([two[:900], three]), two[900:])
    plant.check(one[:7])
    checked = plant.history("SELECT batch, records FROM batches WHERE status = 'checked'").to_numpy().tolist()
    assert checked == [["2020-03-30", 1000], ["2020-04-06", 1000], ["2020-03-30, late", 7]]


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_database_rows_past_a_watermark_are_taken_once(plant, kind, monkeypatch):
    import sqlalchemy as sa

    monkeypatch.setattr("rulemill.monitoring.watermarks.LOOKBACK_ROWS", 2000)
    if kind == "postgres" and "RULEMILL_TEST_POSTGRES" not in os.environ:
        pytest.skip("RULEMILL_TEST_POSTGRES, the URL of a scratch PostgreSQL database, is not set")
    url = f"sqlite:///{plant.project.folder}/lots.db" if kind == "sqlite" else "${RULEMILL_TEST_POSTGRES}"
    engine = sa.create_engine(
        os.path.expandvars(url).replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool
    )

    def taken(table=None, how="append"):
        if table is not None:
            table.assign(day=table["day"].dt.date).to_sql("watched", engine, if_exists=how, index=False)
        return plant.check().table("batches")["records"].tolist()

    source = {"url": url, "query": "SELECT * FROM watched WHERE line <> 'a:b%';"}
    plant.project.configure(source=source, columns={"day": "time"}, target="grade", monitoring={})
    assert taken(pd.concat([plant.batch() for _ in range(4)]), "replace") == []
    week = plant.batch()
    assert taken(week[:950]) == [950]
    assert taken() == []
    assert taken(pd.concat([week[950:], week[949:950]])) == [51]  # all on the watermark's own day, and one a duplicate
    assert taken(plant.batch(1).assign(day=pd.Timestamp("2099-01-01"))) == [1]
    assert taken(plant.batch(10)) == [10]
    assert taken(week[:7]) == [7]  # entered a week late
    with engine.begin() as connection:
        connection.execute(sa.text("UPDATE watched SET line = 'C' WHERE day < :day"), {"day": week["day"].max().date()})
    assert taken() == []


def test_history_columns_look_back_across_batches(project):
    days = pd.date_range("2020-01-01", periods=600)
    table = pd.DataFrame(
        {
            "day": days,
            "state": ["calm"] * 300 + ["calm", "storm"] * 100 + ["storm"] * 100,
            "x": np.arange(600) % 7 + 0.5,
        }
    )
    project.configure(table[:499], columns={"day": "time"}, history={"before": {"of": "state"}}, monitoring={})
    for day in (499, 500):
        checks = rulemill.monitor(project.config, project.write(table[day : day + 1], f"{day}.csv"), track=False).table(
            "checks"
        )
        assert checks.set_index("subject")["rate"]["before=storm"] == (day == 500)


def test_models_and_risk_grades_are_watched(examples, project):
    def config_of(name):
        """A copy, since a history of monitoring would show in the other tests of the example."""
        return shutil.copytree(examples(name).folder, project.folder / name, symlinks=True) / "plant.yaml"

    sites = pd.read_csv(examples("inspections").folder / "data/inspections-simulated.csv")
    sites.loc[sites["finding"].str.startswith("F"), "points"] += 4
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


def test_silence_is_quiet_until_the_freshness_limit(plant):
    assert plant.project.command("monitor", "plant.yaml", "--no-track").stdout == "No new batch.\n"
    plant.configure(freshness="0.3s")
    time.sleep(0.3)
    assert "No new data has come" in plant.project.invoke("monitor", "plant.yaml", "--no-track", status=3).stdout
    assert not plant.check().raised
    plant.configure(freshness="1h")
    assert plant.check(plant.batch()).table("alerts")["status"].tolist() == ["ended"]


def test_a_check_that_finds_nothing_new_imports_no_numerical_library(plant):
    plant.check(plant.batch())
    script = (
        "import sys, rulemill; rulemill.monitor(sys.argv[1], track=False); "
        "print(sorted({'numpy', 'pandas', 'pyarrow', 'scipy', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, plant.project.config], text=True) == "[]\n"


def test_a_failed_delivery_is_kept_and_its_address_is_not(plant, webhook, caplog):
    plant.configure(webhook=webhook.url, policies={"deliver": {"retries": 1, "retry_delay": 0}})
    webhook.statuses += [500, 503]
    table = plant.batch()
    (alert,) = plant.check(table.assign(tool=table["tool"].where(table.index > 0, "<!channel>"))).table("alerts")[
        "alert_id"
    ]
    assert plant.history("SELECT attempts, error FROM deliveries").to_numpy().tolist() == [[2, "HTTP 503"]]
    plant.check()
    plant.check()
    assert webhook.received == [webhook.received[0]] * 3
    assert webhook.received[0]["alerts"][0]["alert_id"] == alert
    assert "<!channel>" not in webhook.received[0]["text"]
    stored = b"".join(path.read_bytes() for path in (plant.project.folder / ".rulemill").rglob("*") if path.is_file())
    assert b"s3cret" not in stored + caplog.text.encode()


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


def test_a_later_ledger_is_refused(plant):
    with closing(sqlite3.connect(plant.check().ledger.folder / "monitoring.sqlite")) as ledger:
        ledger.execute("PRAGMA user_version = 99")
    with pytest.raises(rulemill.RulemillError, match="later version"):
        plant.check()


def test_new_york_has_few_alerts_and_flies_in_february_are_caught(data, tmp_path, monkeypatch):
    monkeypatch.setenv("RULEMILL_DATA", str(data))
    alerts = benchmark.replay(tmp_path, flies=5).query("adverse")
    assert ["2014-02", "04N"] in alerts[["batch", "subject"]].to_numpy().tolist()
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
