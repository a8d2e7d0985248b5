"""Runs on a real Prefect server."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from test_serve import until

from rulemill.config.loader import load
from rulemill.errors import ConfigError
from rulemill.flows import schedules

pytestmark = pytest.mark.xdist_group("prefect")
STEPS = ["read", "clean", "split", "discretize", "mine", "causes", "validate", "drivers", "classify", "report"]


@pytest.fixture(scope="module")
def server(tmp_path_factory, migrated_home):
    home = migrated_home(tmp_path_factory.mktemp("server") / "home")
    command, pipe = [sys.executable, "-m", "rulemill.flows.local_server"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | {"PREFECT_HOME": home}) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}/api"


@pytest.fixture
def plant(project, lots, request):
    project.name = request.node.name
    project.configure(lots[:300], name=project.name, target="quality")
    return project


def task_runs(server, plant, count):
    """The task runs of each of a project's flow runs, in order, once the server has recorded that so many ended."""
    ended = {"state": {"type": {"any_": ["COMPLETED", "FAILED"]}}}
    recorded = {"flow_runs": {"name": {"any_": [plant.name]}}, "task_runs": ended}
    until(lambda: httpx.post(f"{server}/task_runs/count", json=recorded).json() >= count)
    wanted = {"flow_runs": {"name": {"any_": [plant.name]}}, "sort": "START_TIME_ASC"}
    found = []
    for run in httpx.post(f"{server}/flow_runs/filter", json=wanted).json():
        own = {"flow_runs": {"id": {"any_": [run["id"]]}}, "sort": "EXPECTED_START_TIME_ASC"}
        found.append({task["name"]: task for task in httpx.post(f"{server}/task_runs/filter", json=own).json()})
    return found


def test_a_second_run_shows_its_tasks_as_cached(server, plant):
    for _ in range(2):
        done = plant.command("run", "plant.yaml", PREFECT_API_URL=server)
        assert len(done.stderr.splitlines()) == 1 + len(STEPS)
    first, second = task_runs(server, plant, 2 * len(STEPS))
    assert [(name, task["state_name"]) for name, task in first.items()] == [(step, "Completed") for step in STEPS]
    assert [task["state_name"] for task in second.values()] == ["Cached"] * len(STEPS)
    upstream = {link["id"] for links in first["mine"]["task_inputs"].values() for link in links}
    assert upstream == {first[step]["id"] for step in ("clean", "split", "discretize")}
    scored = plant.command("score", "plant.yaml", "data.csv", "-o", "out.csv", PREFECT_API_URL=server)
    assert scored.stdout.startswith("Graded")


def test_a_source_that_fails_once_is_retried_and_a_bad_config_is_not(server, plant):
    away = (plant.folder / "data.csv").rename(plant.folder / "away")
    policy = ("--set", "policies.default={retries: 3, retry_delay: 1s}")
    with plant.start("run", "plant.yaml", "--until", "clean", *policy, PREFECT_API_URL=server) as process:
        next(line for line in process.stderr if "Trying again" in line)
        away.rename(plant.folder / "data.csv")
        process.communicate()
    assert process.returncode == 0
    failed = plant.command("run", "plant.yaml", *policy, "--set", "target=qualty", PREFECT_API_URL=server, status=2)
    assert "Did you mean quality" in failed.stderr
    recovered, broken = task_runs(server, plant, 4)
    assert (recovered["read"]["state_name"], recovered["read"]["run_count"]) == ("Completed", 2)
    assert (broken["clean"]["state_name"], broken["clean"]["run_count"]) == ("Failed", 1)


def test_a_configured_server_that_is_down_is_named(server, plant):
    done = plant.command("run", "plant.yaml", PREFECT_API_URL=server.replace("/api", "/gone"), status=2)
    assert "does not answer" in done.stderr


@pytest.mark.slow
def test_two_runs_at_once_on_temporary_servers_record_every_task(plant):
    home = plant.folder / "home"
    home.mkdir(mode=0o755)
    processes = [plant.start("run", "plant.yaml", PREFECT_HOME=str(home)) for _ in range(2)]
    for process in processes:
        _, error = process.communicate(timeout=200)
        assert process.returncode == 0, error
        assert len(error.splitlines()) == 2 + len(STEPS)
    assert [file.name for file in home.iterdir() if file.stat().st_mode & 0o077] == []
    with closing(sqlite3.connect(home / "prefect.db")) as history:
        assert history.execute("SELECT state_type, count(*) FROM task_run GROUP BY 1").fetchall() == [("COMPLETED", 20)]
        assert history.execute("SELECT state_type, count(*) FROM flow_run GROUP BY 1").fetchall() == [("COMPLETED", 2)]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_temporary_server_dies_with_a_killed_run(plant, migrated_home):
    with plant.start("run", "plant.yaml", PREFECT_HOME=migrated_home(plant.folder / "home")) as process:
        next(line for line in process.stderr if "Running" in line)
        (child,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        process.send_signal(signal.SIGKILL)

    def alive():
        try:
            return Path(f"/proc/{child}/stat").read_text().split()[2] != "Z"
        except OSError:
            return False

    deadline = time.monotonic() + 60
    while alive() and time.monotonic() < deadline:
        time.sleep(0.2)
    assert not alive()


@pytest.mark.parametrize("cron", ["0 6 * * 5L", "0 6 * * sat-sun", "0 6 */2 * 1", "0 6 * * L5", "61 6 * * *"])
def test_cron_is_taken_if_and_only_if_prefect_takes_it(cron, project):
    from prefect.schedules import Cron

    pipeline = load(project.configure(monitoring={"schedule": cron}))
    try:
        Cron(cron)
    except ValueError:
        with pytest.raises(ConfigError, match=r"plant.yaml:4: monitoring.schedule is"):
            schedules.check(pipeline)
    else:
        schedules.check(pipeline)


def test_cron_that_never_comes_is_refused_by_check_and_serve_but_a_load_imports_no_prefect(project):
    config = project.configure("a,b\n1,2", schedule="0 6 30 2 *")
    for command in ("check", "serve"):
        assert "finds no time to run" in project.invoke(command, "plant.yaml", status=2).stderr
    script = (
        "import sys, rulemill.config.loader as loader; loader.load(sys.argv[1]); sys.exit('prefect' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, config], check=True)
