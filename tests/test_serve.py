"""`rulemill serve` from end to end, on its own Prefect server, and runs on a Dask cluster."""

import json
import os
import signal
import subprocess
import sys
import time

import httpx
import pandas as pd
import pytest
from conftest import ROOT
from test_monitoring import Plant

import rulemill

pytestmark = pytest.mark.xdist_group("serve")


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.3)
    return result


class Served:
    def __init__(self, project):
        self.home, self.errors = {"PREFECT_HOME": str(project.folder / "home")}, project.folder / "errors.txt"
        command = [sys.executable, "-m", "rulemill", "serve", "plant.yaml", "--port", "0"]
        with self.errors.open("a") as errors:
            self.process = subprocess.Popen(
                command,
                cwd=project.folder,
                env=os.environ | self.home,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
        self.lines = [self.process.stdout.readline() for _ in range(3)]
        assert self.lines[2].startswith("Prefect UI: http://127.0.0.1:"), self.errors.read_text()
        self.ui = self.lines[2].split()[-1]

    def post(self, path, **body):
        return httpx.post(f"{self.ui}/api/{path}", json=body).raise_for_status().json()

    def runs(self, *states):
        return self.post("flow_runs/filter", flow_runs={"state": {"name": {"any_": states}}})

    def answers(self):
        try:
            return httpx.get(f"{self.ui}/api/health").is_success
        except httpx.TransportError:
            return False


@pytest.fixture
def serve(project):
    started = []
    yield lambda: started.append(Served(project)) or started[-1]
    for served in started:
        served.process.kill()
        served.process.stdout.close()
        served.process.wait()


def test_a_schedule_a_dropped_file_a_trigger_and_a_crash(project, webhook, serve, browser):
    plant = Plant(project)
    plant.configure(schedule="8s", webhook=webhook.url)
    project.write(project.config.read_text() + 'schedule: "0 6 29 2 *"\ntimezone: Asia/Shanghai', "plant.yaml")
    plant.check()
    served = serve()
    assert served.lines[0] == "rulemill/plant: 0 6 29 2 * (Asia/Shanghai)\n"
    until(lambda: served.runs("Completed"))
    project.write(plant.batch(confidence=0.5), "incoming/1.csv")
    (alerting,) = until(lambda: served.runs("Alert"))
    assert alerting["auto_scheduled"]
    assert [payload["batch"] for payload in webhook.received] == ["1.csv"]
    events = until(lambda: served.post("events/filter", filter={"event": {"name": ["rulemill.alert"]}})["events"])
    assert events[0]["payload"]["alerts"] == webhook.received[0]["alerts"]

    deployment = httpx.get(f"{served.ui}/api/deployments/name/rulemill/plant").json()["id"]
    trigger = f"{served.ui}/api/deployments/{deployment}/create_flow_run"
    for headers in ({"Origin": "http://elsewhere.test"}, {"Origin": "null"}, {"Host": "elsewhere.test"}):
        assert httpx.post(trigger, json={}, headers=headers).status_code == 403
    command = [sys.executable, "-m", "prefect", "deployment", "run", "rulemill/plant", "-p", 'overrides=["seed=5"]']
    subprocess.run(
        command, env=os.environ | served.home | {"PREFECT_API_URL": f"{served.ui}/api"}, check=True, capture_output=True
    )
    (triggered,) = until(lambda: [run for run in served.runs("Completed") if run["deployment_id"] == deployment])
    assert triggered["name"].startswith("plant 20")
    assert "trial" in project.command("runs", "plant.yaml").stdout

    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(f"{served.ui}/artifacts/key/plant-findings")
    page.get_by_text("plant-findings").first.wait_for()
    assert all(url.startswith((served.ui, "data:", "blob:")) for url in requests)
    page.close()

    for number in range(2, 32):
        project.write(plant.batch(200, confidence=0.5), f"incoming/{number}.csv")
    until(lambda: len(plant.history("FROM batches")) > 3)
    for child in open(f"/proc/{served.process.pid}/task/{served.process.pid}/children").read().split():  # noqa: PTH123, SIM115
        os.kill(int(child), signal.SIGKILL)
    served.process.kill()
    assert len(plant.history("FROM batches")) < 31
    served = serve()
    until(lambda: len(plant.history("FROM batches")) >= 31)
    assert sorted(plant.history("FROM batches")["batch"]) == sorted(f"{number}.csv" for number in range(1, 32))
    assert (len(served.runs("Crashed")), len(webhook.received)) == (1, 1)

    assert "already being served" in project.command("serve", "plant.yaml", status=2, **served.home).stderr
    served.process.terminate()
    assert served.process.wait(60) == 0
    assert not served.answers()
    assert "Traceback" not in served.errors.read_text()


def test_two_dask_workers_give_the_tables_of_one_process(project):
    from distributed import LocalCluster

    project.write((ROOT / "config/data/quality-simulated.csv").read_bytes())
    configs = {
        "groups": {"target": "quality", "mining": {"per": "line"}, "networks": {"targets": ["loss", "voltage"]}},
        "branches": {"clustering": {"epochs": 5, "rules": "all", "matrix": 0}, "mining": {"max_length": 3}},
    }
    for name, sections in configs.items():
        project.write(json.dumps({"source": "data.csv"} | sections), f"{name}.yaml")
    alone = [rulemill.run(project.folder / f"{name}.yaml", track=False) for name in configs]
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        project.command("run", "groups.yaml", "branches.yaml", "--refresh", "--dask", cluster.scheduler_address)
        done = {prefix.name: prefix.state_counts["memory"] for prefix in cluster.scheduler.task_prefixes.values()}
    assert done["branch"] > 3
    assert sum(count for name, count in done.items() if name != "branch") >= 19, done
    for name, first in zip(configs, alone, strict=True):
        second = rulemill.results(project.folder / f"{name}.yaml")
        assert second.id != first.id
        for table in first.tables():
            pd.testing.assert_frame_equal(first.table(table), second.table(table))
