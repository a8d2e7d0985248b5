"""What 0.1.0 stored opens whole, scores alike, and goes on being monitored. `released/make.py` wrote the archive."""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from released.make import CONFIGS, write_sources

import rulemill

pytestmark = pytest.mark.parametrize("name", CONFIGS)


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parent / "released/0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


def test_every_table_opens_whole(name):
    result = rulemill.results(f"{name}.yaml")
    rows = {table: len(result.table(table)) for table in result.tables()}
    assert rows == json.loads(Path(f"{name}-tables.json").read_text())
    assert "findings" in rulemill.export(f"{name}.yaml", "out.xlsx")


def test_scores_are_alike(name):
    before = pd.read_parquet(f"{name}-scored.parquet").drop(columns="note")
    now = rulemill.score(f"{name}.yaml", "book.xlsx" if name == "book" else "log.csv", track=False)
    pd.testing.assert_frame_equal(now[before.columns], before)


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


def test_a_new_run_joins_the_old_one(name):
    old = rulemill.results(f"{name}.yaml")
    assert len(rulemill.run(f"{name}.yaml", track=False, until="clean").table("clean")) == 800
    assert len(rulemill.results(f"{name}.yaml", old.id).table("clean")) == 600
