"""A full disk, a read-only folder, too little memory, and output that leads nowhere."""

import errno
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

import rulemill
from rulemill import machine, memory
from rulemill.errors import DataError, MachineError
from rulemill.monitoring import watch
from rulemill.store.ledger import Entry, Ledger
from rulemill.store.workspace import Workspace

if sys.platform != "linux":
    pytest.skip("these limits are Linux's", allow_module_level=True)

import resource

RULEMILL = [sys.executable, "-m", "rulemill"]
MB = 1 << 20


@pytest.fixture(autouse=True)
def no_bytecode(monkeypatch):
    """Under a limit on file size, Python saves a module's bytecode cut short, and every later import of it fails."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


@pytest.fixture
def plant(project, lots):
    settings = {"target": "quality", "columns": {"lot": "id"}, "mining": {"max_length": 2}}
    project.result = project.run(lots[:300], monitoring={"source": "incoming/*.csv", "settle": 0}, **settings)
    project.write(lots[300:400], "incoming/1.csv")
    project.workspace = project.folder / ".rulemill/plant"
    return project


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / ".rulemill"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=96m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("this user cannot mount a small disk")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@contextmanager
def filled(disk, leaving=0):
    with (disk / "filler").open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(disk).free - leaving)
    yield
    (disk / "filler").unlink()


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def outcome(project, command, status, stdout=subprocess.DEVNULL):
    """What a command says on stderr."""
    done = subprocess.run(command, cwd=project.folder, stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=150)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr and "Trying again" not in done.stderr
    return done.stderr


def bound_by_permissions():
    """The start of a command that makes file permissions count for root too."""
    if os.geteuid() != 0:
        return []
    start = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"]
    if not shutil.which("setpriv") or subprocess.run([*start, "true"]).returncode:
        pytest.skip("root cannot give up its right to write everywhere")
    return start


def test_wherever_the_disk_fills_a_run_says_so_and_stores_only_whole_files(small_disk, plant, caplog):
    for room in (0, 100_000, 400_000, MB, 3 * MB, 6 * MB):
        with filled(small_disk, room), pytest.raises(MachineError, match=f"{plant.workspace}: No space left"):
            rulemill.run(plant.config, track=False, refresh=True)
        assert rulemill.results(plant.config) == plant.result
        assert not [*plant.workspace.rglob("*.wal")]
    assert "Trying again" not in caplog.text
    assert rulemill.run(plant.config, track=False).table("rules").equals(plant.result.table("rules"))


def test_a_full_disk_uses_up_no_batch_and_can_be_pruned(small_disk, plant):
    rulemill.run(plant.config, track=False)
    with filled(small_disk):
        with pytest.raises(MachineError, match="is full"):
            Ledger(plant.workspace).commit(Entry({"first": "entry"}))
        assert Workspace(plant.workspace).prune()[0] == 1
    rulemill.baseline(plant.config)
    with filled(small_disk), pytest.raises(MachineError, match="Free some space"):
        rulemill.monitor(plant.config, track=False)
    batches = rulemill.monitor(plant.config, track=False).table("batches")
    assert batches[["batch", "status"]].to_numpy().tolist() == [["1.csv", "checked"]]


def test_a_step_whose_last_write_fails_is_not_stored(project):
    """DuckDB's log of a small table fits in the limit, but the file that is made from it at the end does not."""
    config = project.configure("x,grade\n1.5,ok\n2.5,bad\n")
    with files_limited_to(100_000), pytest.raises(MachineError, match="File too large"):
        rulemill.run(config, track=False, until="read")
    assert not [*project.folder.glob(".rulemill/plant/steps/*")]


def test_a_limit_on_file_size_stops_a_run_and_an_export_and_keeps_the_old_ones(plant, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(plant.folder))
    workbook = plant.write("the last export", "out/all.xlsx")
    limited = ["prlimit", "--fsize=20000", *RULEMILL]
    for arguments, place in (
        (["run", "plant.yaml", "--no-track", "--refresh"], plant.workspace),
        (["export", "plant.yaml", workbook], workbook.parent),
    ):
        assert f"Cannot write to {place}: File too large" in outcome(plant, [*limited, *arguments], 2)
    assert rulemill.results(plant.config) == plant.result
    assert [path.read_text() for path in workbook.parent.iterdir()] == ["the last export"]


def test_a_read_only_workspace_can_be_read_and_says_why_it_cannot_be_written(plant):
    rulemill.monitor(plant.config, track=False)
    command = [*bound_by_permissions(), *RULEMILL]
    subprocess.run(["chmod", "-R", "a-w", plant.workspace], check=True)
    for name, *rest in (["run", "--no-track"], ["monitor", "--no-track"], ["baseline"], ["accept", "x"], ["prune"]):
        said = outcome(plant, [*command, name, "plant.yaml", *rest], 2)
        assert f"Cannot use {plant.workspace}: Permission denied" in said
    for name, *rest in (
        ["runs"],
        ["query", "FROM clean, batches"],
        ["export", "out", "--table", "batches"],
        ["score", "incoming/1.csv", "-o", "graded.csv", "--no-track"],
    ):
        outcome(plant, [*command, name, "plant.yaml", *rest], 0)
    assert "1.csv" in (plant.folder / "out/batches.csv").read_text()


def test_output_to_a_full_disk_or_a_closed_pipe(example):
    query = [*RULEMILL, "query", "plant.yaml", "FROM clean", "--format"]
    with Path("/dev/full").open("w") as full:
        assert "Cannot write the output: No space left" in outcome(example, [*query, "csv"], 2, full)
    reader, writer = os.pipe()
    os.close(reader)
    assert "cut short" in outcome(example, [*query, "table"], 2, writer)
    os.close(writer)


def test_too_little_memory(example):
    limited = ["prlimit", f"--as={2000 * MB}", *RULEMILL]
    said = outcome(example, [*limited, "query", "plant.yaml", "SELECT range(1000000000)"], 2)
    assert "not enough memory" in said


def exhaust_duckdb():
    with duckdb.connect(config={"memory_limit": "1MB", "temp_directory": ""}) as connection:
        connection.execute("CREATE TABLE big AS FROM range(10000000)")


def exhaust_arrow_and_blame_the_data():
    try:
        pa.allocate_buffer(1 << 60)
    except pa.ArrowException:
        raise DataError("The file is damaged.") from None


def exhaust_threads():
    raise RuntimeError("can't start new thread")


@pytest.mark.parametrize(
    "exhaust", [lambda: bytes(1 << 60), exhaust_duckdb, exhaust_arrow_and_blame_the_data, exhaust_threads]
)
def test_each_librarys_lack_of_memory_is_known(exhaust):
    with pytest.raises(MachineError, match="not enough memory"), machine.faults():
        exhaust()


def test_other_errors_are_left_as_they_are():
    with pytest.raises(duckdb.ConversionException), machine.faults():
        duckdb.sql("SELECT 'No space left on device, and can''t start new thread'::INTEGER").fetchall()
    try:
        raise OSError(errno.ENOSPC, "the caller's own trouble")
    except OSError:
        with pytest.raises(DataError), machine.faults():
            raise DataError("The file is damaged.") from None


def test_a_batch_too_big_for_memory_is_not_blamed_and_blocks_no_other(plant, lots, monkeypatch):
    plant.write(lots[400:500], "incoming/2.csv")
    take = watch.take

    def take_or_exhaust(arrival, *rest):
        return exhaust_arrow_and_blame_the_data() if arrival.name == "1.csv" else take(arrival, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(watch, "take", take_or_exhaust)
        with pytest.raises(MachineError, match=r"1\.csv is left for the next check\. There is not enough memory"):
            rulemill.monitor(plant.config, track=False)
    rulemill.monitor(plant.config, track=False)
    batches = plant.result.query("SELECT batch, status FROM batches")
    assert batches.to_numpy().tolist() == [["2.csv", "checked"], ["1.csv", "checked"]]
    assert plant.result.query("""FROM alerts WHERE "check" IN ('source', 'unreadable')""").empty


def test_alerts_that_were_recorded_before_a_fault_are_shown(plant, lots, monkeypatch, caplog):
    plant.write(lots[300:600].assign(quality="bad"), "incoming/1.csv")
    monkeypatch.setattr("rulemill.analyses.gathered.render", lambda *_: bytes(1 << 60))
    with pytest.raises(MachineError):
        rulemill.monitor(plant.config, track=False)
    assert plant.result.table("alerts")["message"][0] in caplog.text


def test_available_memory_is_what_an_address_space_limit_lets_one_allocate():
    script = """
from rulemill import memory
left = memory.available()
bytes(left - 5_000_000)
try:
    bytes(left + 5_000_000)
except MemoryError:
    print("refused")
"""
    limited = ["prlimit", f"--as={300 * MB}", sys.executable, "-c", script]
    assert subprocess.check_output(limited, text=True) == "refused\n"


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/plant/job",
            {
                "plant/job/memory.max": "max",
                "plant/memory.max": "9000",
                "plant/memory.current": "5000",
                "plant/memory.stat": "anon 4000\nactive_file 300\ninactive_file 700",
            },
        ),
        (
            "5:cpu:/\n4:memory:/outside/the/container",
            {
                "memory/memory.limit_in_bytes": "9000",
                "memory/memory.usage_in_bytes": "5000",
                "memory/memory.stat": "total_active_file 300\ntotal_inactive_file 700",
            },
        ),
    ],
)
def test_available_memory_heeds_control_groups(project, monkeypatch, membership, files):
    for name, text in files.items():
        project.write(f"{text}\n", name)
    monkeypatch.setattr(memory, "MEMBERSHIP", project.write(membership, "cgroup"))
    monkeypatch.setattr(memory, "CGROUPS", project.folder)
    assert memory.available() == 5000
