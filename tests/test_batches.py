"""From what arrives to batches, each record once."""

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
from conftest import Plant, Project

import rulemill
from rulemill.store.ledger import Ledger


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
    plant.project.write(pd.concat([table, table[:5], plant.batch(8)])[::-1], "incoming/rotated.csv")
    assert taken() == [["rotated.csv (2)", 8]]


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

    other = Plant(Project(plant.project.folder / "other"))
    path = other.project.write(batch, "batch.csv")
    as_file = rulemill.monitor(other.project.config, path, path, track=False)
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
    plant.check(one[:7].assign(m0=0.1234))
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
    assert taken(week[:7]) == [7]  # entered a week late, and like rows that are there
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


def test_silence_is_quiet_until_the_freshness_limit(plant):
    (plant.project.folder / "incoming").mkdir()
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


def test_a_later_ledger_is_refused(plant):
    with closing(sqlite3.connect(plant.check().ledger.folder / "monitoring.sqlite")) as ledger:
        ledger.execute("PRAGMA user_version = 99")
    with pytest.raises(rulemill.RulemillError, match="later version"):
        plant.check()
