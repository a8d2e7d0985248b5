import json
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress

import duckdb
import numpy as np
import pandas as pd
import pytest

import rulemill
from rulemill.store import keys
from rulemill.store.workspace import Workspace

STEPS = ["read", "clean", "split", "discretize", "mine", "validate", "report"]
RUN = ("run", "plant.yaml", "--no-track")


@pytest.fixture
def plant(project, lots):
    project.settings = {"columns": {"voltage": {"max": 500, "bins": {"count": 3}}}, "mining": {"max_length": 2}}
    project.configure(lots[:400], **project.settings)
    project.workspace = project.folder / ".rulemill/plant"
    return project


def run(plant, *overrides, **options):
    return rulemill.run(plant.config, track=False, overrides=overrides, **options)


def computed(result):
    cached = json.loads((result.folder / "run.json").read_text())["cached"]
    return [step for step in STEPS if step not in cached]


def test_a_setting_reruns_only_the_steps_after_it(plant):
    assert computed(run(plant)) == STEPS
    assert computed(run(plant)) == []
    for override, first in {
        "columns.voltage.max=400": "clean",
        "seed=1": "split",
        "columns.voltage.bins.count=4": "discretize",
        "mining.min_support=0.2": "mine",
        "validation.alpha=0.01": "validate",
    }.items():
        assert computed(run(plant, override)) == STEPS[STEPS.index(first) :]
    assert computed(run(plant, "policies.default.retries=9")) == []
    assert computed(run(plant, "policies.mine.cache=0")) == ["mine"]
    assert computed(run(plant, refresh=True)) == STEPS


def test_a_changed_file_or_code_is_never_served_from_cache(plant, monkeypatch):
    run(plant)
    source = plant.folder / "data.csv"
    before = source.stat()
    source.write_bytes(source.read_bytes().replace(b"L0001", b"X0001"))
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run(plant).table("clean")["lot"][0] == "X0001"
    monkeypatch.setattr(keys, "code_digest", lambda: "other code")
    assert computed(run(plant)) == STEPS


def test_a_deleted_or_cut_cache_file_is_recomputed(plant):
    rules = run(plant).table("rules")
    next(plant.workspace.glob("steps/mine-*/tables.duckdb")).unlink()
    next(plant.workspace.glob("steps/clean-*/tables.duckdb")).write_bytes(b"")
    again = run(plant)
    assert computed(again) == ["clean", "mine"]
    pd.testing.assert_frame_equal(again.table("rules"), rules)


def test_a_trial_never_becomes_the_latest(plant):
    kept = run(plant)
    trials = run(plant, "seed=3"), run(plant, until="clean")
    assert rulemill.results(plant.config) == kept
    assert rulemill.results(plant.config, trials[1].id).tables() == [
        "cautions",
        "clean",
        "columns",
        "format",
        "quarantine",
        "reading",
        "repairs",
        "site_history",
        "unreadable",
    ]
    assert trials[1].report is None


def test_a_moved_project_keeps_its_results_and_cache(plant, tmp_path_factory):
    first = run(plant)
    moved = shutil.move(plant.folder, tmp_path_factory.mktemp("elsewhere") / "plant") / "plant.yaml"
    assert rulemill.results(moved).id == first.id
    assert computed(rulemill.run(moved, track=False)) == []


def test_a_later_format_is_refused(plant):
    run(plant)
    (plant.workspace / "format.json").write_text('{"format": 2}')
    with pytest.raises(rulemill.RulemillError, match="later version"):
        run(plant)


def test_prune_keeps_the_latest_and_running_runs(plant):
    run(plant, "seed=1"), run(plant)
    latest, workspace = run(plant), Workspace(plant.workspace)
    with workspace.start() as scratch:
        assert "Deleted 2 runs" in plant.command("prune", "plant.yaml").stdout
        assert scratch.exists() and len([*workspace.steps.glob("split-*")]) == 2
    assert workspace.prune()[0] == 0
    assert [path.name for path in workspace.runs.iterdir()] == [latest.id]
    assert len([*workspace.steps.iterdir()]) == len(STEPS)
    assert computed(run(plant)) == []


def test_two_runs_at_once_and_a_reader_that_holds_the_results(plant):
    first = run(plant)
    with duckdb.connect(first.database) as notebook:  # for writing, as notebooks do by default
        assert (
            plant.command("query", "plant.yaml", "SELECT count(*) FROM clean", "--format", "csv").stdout.split()[1]
            == "400"
        )
        assert len(first.table("clean")) == 400
        notebook.execute("DELETE FROM clean")
        processes = [plant.start(*RUN, *flags) for flags in (["--refresh"], ["--refresh"], [])]
        assert [(process.communicate(), process.returncode)[1] for process in processes] == [0, 0, 0]
    assert len(Workspace(plant.workspace).history()) == 4
    assert len(rulemill.results(plant.config).table("clean")) == 400


KILLER = """
import os, pathlib, signal, sys
import rulemill
rename = pathlib.Path.rename
def deadly(path, to):
    if to.name.startswith(sys.argv[1]) or to.parent.name == sys.argv[1]:
        os.kill(os.getpid(), signal.SIGKILL)
    return rename(path, to)
pathlib.Path.rename = deadly
rulemill.run("plant.yaml", track=False)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.slow
def test_after_kill_9_at_each_step_the_results_are_whole_and_the_next_run_resumes(plant, lots):
    first = run(plant)
    plant.write(lots[:500])
    for done, step in enumerate([*STEPS, "runs"]):
        assert subprocess.run([sys.executable, "-c", KILLER, step], cwd=plant.folder).returncode == -9
        assert rulemill.results(plant.config) == first
        assert len([*plant.workspace.glob("steps/*")]) == len(STEPS) + done
    assert len(first.table("clean")) == 400
    assert computed(run(plant)) == []
    assert not [*plant.workspace.glob("running/*")]


@pytest.mark.parametrize("algorithm", ["bitset", "fpgrowth"])
def test_a_timeout_fails_the_step_and_stores_no_shorter_list(project, algorithm):
    size = {"bitset": (150_000, 200), "fpgrowth": (20_000, 60)}[algorithm]
    flags = pd.DataFrame(np.random.default_rng(0).random(size) < 0.5).add_prefix("c").astype("int8")
    flags.to_parquet(project.folder / "wide.parquet")
    sections = {"source": {"path": "wide.parquet"}, "columns": dict.fromkeys(flags, "count")}
    mining = {"min_support": 0.066 if algorithm == "bitset" else 0.04, "algorithm": algorithm}
    with pytest.raises(rulemill.RulemillError, match="mine was stopped at its timeout of 1 s"):
        project.run(**sections, mining=mining, policies={"mine": {"timeout": "1s"}})
    assert not [*project.folder.glob(".rulemill/plant/steps/mine-*"), *project.folder.glob(".rulemill/plant/runs/*")]


def test_a_source_that_fails_once_is_retried_and_a_bad_config_is_not(plant, caplog):
    source = plant.folder / "data.csv"
    away = source.rename(plant.folder / "away")
    with pytest.raises(rulemill.RulemillError, match="no file at"):
        run(plant)
    assert "Trying again" not in caplog.text

    def restore():
        while "Trying again" not in caplog.text:
            time.sleep(0.01)
        away.rename(source)

    threading.Thread(target=restore, daemon=True).start()
    assert len(run(plant, "policies.read={retries: 5, retry_delay: 0.5s}").table("clean")) == 400
    caplog.clear()
    with pytest.raises(rulemill.RulemillError, match="not a column"):
        run(plant, "target=nothing", "policies.default.retries=3")
    assert "Trying again" not in caplog.text


def test_a_file_that_changes_while_it_is_read_is_read_again(plant, lots, monkeypatch):
    digest, calls = keys.file_digest, []

    def digest_then_change(path):
        found = digest(path)
        if path.name == "data.csv" and not calls:
            calls.append(plant.write(lots[:300]))
        return found

    monkeypatch.setattr(keys, "file_digest", digest_then_change)
    assert len(run(plant, "policies.read.retry_delay=0").table("clean")) == 300
    plant.write(lots[:400])
    assert len(run(plant).table("clean")) == 400


@pytest.mark.slow
def test_tables_depend_on_neither_hash_seed_nor_threads(plant, lots):
    plant.configure(lots, target="quality", columns={"lot": "id"})
    found = []
    for number in "13":
        plant.command(*RUN, "--refresh", PYTHONHASHSEED=number, NUMBA_NUM_THREADS=number)
        result = rulemill.results(plant.config)
        found.append({name: result.table(name) for name in result.tables()} | {"report": result.report.read_text()})
    assert found[0].pop("report") == found[1].pop("report")
    for name, table in found[0].items():
        pd.testing.assert_frame_equal(table, found[1][name], check_exact=True)


def test_a_table_that_breaks_its_schema_is_not_stored(plant, monkeypatch):
    monkeypatch.setattr(
        "rulemill.analyses.rules.model._curve", lambda *_: {"min_support": [2.0], "rules": [1], "rules_with_lift": [1]}
    )
    with pytest.raises(Exception, match="in_range"):
        run(plant)
    assert not [*plant.workspace.glob("steps/mine-*")]


def test_expired_outputs_are_deleted(project, lots):
    project.run(lots[:200], policies={"default": {"cache": "1h"}, "mine": {"cache": 0}})
    assert sorted(path.name.partition("-")[0] for path in project.folder.glob(".rulemill/plant/steps/*")) == sorted(
        {*STEPS} - {"mine"}
    )


def test_sql_cannot_change_the_tables_of_the_results_or_the_history(plant, lots):
    result = run(plant)
    rulemill.monitor(plant.config, plant.write(lots[400:600], "new.csv"), track=False)
    files = [result.database, plant.workspace / "monitoring.sqlite"]
    before = [file.read_bytes() for file in files]
    for table in ("clean", "batches"):
        for statement in (
            f"INSERT INTO {table} FROM {table}",
            f"UPDATE {table} SET {result.table(table).columns[0]} = NULL",
            f"DELETE FROM {table}",
            f"ALTER TABLE {table} ADD COLUMN extra INTEGER",
            f"DROP TABLE {table}",
            f"CREATE OR REPLACE TABLE {table} AS SELECT 1",
            f"ATTACH '{result.database}' AS again; DELETE FROM again.{table}",
            f"COPY {table} TO '{result.database}' (FORMAT csv)",
        ):
            with pytest.raises(rulemill.RulemillError, match="The query failed"):
                result.query(statement)
        with suppress(rulemill.RulemillError):
            result.query(f"DROP VIEW {table}")
    assert [file.read_bytes() for file in files] == before
    assert len(result.table("batches")) == 1
