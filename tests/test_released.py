"""What 0.1.0 stored opens whole, scores alike, and goes on being monitored. `released/make.py` wrote the archive."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from released.make import CONFIGS, lots, write_sources

import rulemill
from rulemill.errors import MachineError
from rulemill.store import ledger
from rulemill.store.ledger import Entry, Ledger

each_config = pytest.mark.parametrize("name", CONFIGS)


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parent / "released/0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


@each_config
def test_every_table_opens_whole(name):
    result = rulemill.results(f"{name}.yaml")
    rows = {table: len(result.table(table)) for table in result.tables()}
    assert rows == {"alert_records": 0} | json.loads(Path(f"{name}-tables.json").read_text())
    assert "findings" in rulemill.export(f"{name}.yaml", "out.xlsx")


@each_config
def test_scores_are_alike(name):
    before = pd.read_parquet(f"{name}-scored.parquet").drop(columns="note")
    now = rulemill.score(f"{name}.yaml", "book.xlsx" if name == "book" else "log.csv", track=False)
    pd.testing.assert_frame_equal(now[before.columns], before)


@each_config
def test_monitoring_counts_no_old_record_again(name):
    assert rulemill.monitor(f"{name}.yaml", track=False).table("batches").empty
    write_sources(1000)
    checked = rulemill.monitor(f"{name}.yaml", track=False)
    assert checked.table("batches")["records"].tolist() == [200]
    assert not checked.raised and "Findings" in checked.report.read_text()
    batches = rulemill.results(f"{name}.yaml").table("batches")
    assert batches["records"].tolist() == [200, 200]
    if name == "log":
        assert batches["first_time"][1] - batches["last_time"][0] == pd.Timedelta(hours=1)


def test_a_file_under_a_new_name_overlaps_what_the_release_took():
    Path("log.yaml").write_text(CONFIGS["log"].replace("{settle: 0}", "{settle: 0, source: 'log*.csv'}"))
    lots(1000)[500:].to_csv("log-2.csv", index=False)
    assert [batch["records"] for batch in rulemill.monitor("log.yaml", track=False).history("batches")] == [200]


@each_config
def test_a_new_run_joins_the_old_one(name):
    old = rulemill.results(f"{name}.yaml")
    assert len(rulemill.run(f"{name}.yaml", track=False, until="clean").table("clean")) == 800
    assert len(rulemill.results(f"{name}.yaml", old.id).table("clean")) == 600


def contents(path):
    """By table and view its rows, and by index None."""
    with closing(sqlite3.connect(path)) as database:
        entries = database.execute("SELECT type, name FROM sqlite_schema").fetchall()
        return {
            name: None if kind == "index" else pd.read_sql(f"SELECT * FROM {name}", database) for kind, name in entries
        }


def test_the_history_gains_what_a_new_one_has_and_loses_nothing(tmp_path, monkeypatch):
    later = ledger._TABLES.replace("raised_at TIMESTAMP,", 'raised_at TIMESTAMP, "order" INTEGER DEFAULT 7,')
    later = later.replace("SELECT alerts.*,", "SELECT alerts.*, 1 AS one,")
    monkeypatch.setattr(ledger, "_TABLES", later + "CREATE TABLE notes (a TEXT); CREATE INDEX by_a ON notes (a);")
    old = rulemill.results("log.yaml").ledger
    before = contents(old.folder / ledger.FILE)
    assert old.table("batches")["unchecked"].to_pylist() == [None]
    Ledger(tmp_path).commit(Entry())

    after, new = contents(old.folder / ledger.FILE), contents(tmp_path / ledger.FILE)
    assert after.keys() == new.keys() > {"notes", "by_a"}
    for table, rows in after.items():
        assert rows is None or set(rows) == set(new[table])
    for table, rows in before.items():
        assert rows is None or after[table][rows.columns].equals(rows)
    assert "one" in after["open_alerts"] and (after["alerts"]["order"] == 7).all()


def test_a_history_that_can_only_be_read_opens_whole_and_takes_no_entry(monkeypatch):
    connect = sqlite3.connect

    def read_only(path, **options):  # permissions would not hold back root
        return connect(path if path == ":memory:" else f"{path.absolute().as_uri()}?mode=ro", uri=True, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    result = rulemill.results("log.yaml")
    stored = (result.ledger.folder / ledger.FILE).read_bytes()
    batches = result.table("batches")
    assert batches["records"].tolist() == [200] and batches["unchecked"].isna().all()
    with pytest.raises(MachineError, match="Let this user write"):
        result.ledger.commit(Entry({"lost": True}))
    assert (result.ledger.folder / ledger.FILE).read_bytes() == stored
