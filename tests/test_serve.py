"""`rulemill serve` from end to end, on its own Prefect server, and runs on a Dask cluster."""

import asyncio
import json
import os
import re
import shutil
import socketserver
import sqlite3
import ssl
import subprocess
import sys
import threading
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import copy_context
from functools import partial
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest
from conftest import ROOT, Plant, Project
from test_delivery import CELLS, SERVICES, outbox, receiver  # noqa: F401
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import rulemill
from rulemill.api import serving
from rulemill.errors import RulemillError
from rulemill.store.gathering import gather

pytestmark = pytest.mark.xdist_group("serve")


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.3)
    return result


class Served:
    def __init__(self, project, port=0, **environment):
        self.project = project
        self.folder = project.folder / "home"
        self.folder.mkdir(exist_ok=True)
        self.folder.chmod(0o755)  # so that each file must guard itself
        self.home = {"PREFECT_HOME": str(self.folder)}
        self.errors = project.folder / "errors.txt"
        with self.errors.open("a") as errors:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "rulemill", "serve", "plant.yaml", "--port", str(port)],
                cwd=project.folder,
                env=os.environ | self.home | environment,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                umask=0o022,
            )
        self.lines = [self.process.stdout.readline() for _ in range(5)]
        assert self.lines[2].startswith("Prefect UI: http://127.0.0.1:"), self.errors.read_text()
        self.ui = self.lines[2].split()[-1]
        self.sign_in_file = self.lines[3].split()[-1]
        self.password = environment.get("PREFECT_SERVER_API_AUTH_STRING")
        self.password = self.password or Path(self.lines[4].split()[-1]).read_text().strip()
        self.auth = tuple(self.password.split(":"))
        self.tls_api = json.loads((self.folder / "rulemill-server.json").read_text())["api_url"]
        self.trusted = ssl.create_default_context(cafile=self.folder / "rulemill-server.pem")

    def request(self, method, path, body=None):
        answer = httpx.request(method, f"{self.ui}/api/{path}", json=body, auth=self.auth, timeout=90)
        return answer.raise_for_status().json() if answer.content else None

    def post(self, path, **body):
        return self.request("POST", path, body)

    def deployment(self, name):
        return self.request("GET", f"deployments/name/{name}")

    def latest(self, name, *states):
        wanted = {"name": {"any_": [name]}} | ({"state": {"name": {"any_": states}}} if states else {})
        return next(iter(self.post("flow_runs/filter", flow_runs=wanted, sort="START_TIME_DESC")), None)

    def artifacts(self, run):
        return self.post("artifacts/filter", artifacts={"flow_run_id": {"any_": [run["id"]]}})

    def log(self, run):
        lines = self.post("logs/filter", logs={"flow_run_id": {"any_": [run["id"]]}})
        return "\n".join(line["message"] for line in lines)

    def sql(self, statement, *parameters):
        """For what only Prefect's scheduler can do through its API."""
        with closing(sqlite3.connect(self.folder / "prefect.db", timeout=60)) as database, database:
            return database.execute(statement, parameters).fetchall()

    def runs(self, *states):
        return self.post("flow_runs/filter", flow_runs={"state": {"name": {"any_": states}}})

    def sign_in(self, context):
        """Without loading the UI, which is slow."""
        context.add_init_script(f"localStorage['prefect-password'] = '{b64encode(self.password.encode()).decode()}'")

    def answers(self):
        try:
            return httpx.get(f"{self.ui}/api/health").is_success
        except httpx.TransportError:
            return False

    def processes(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children()]

    def kill(self):
        if self.process.poll() is None:
            for process in self.processes():
                process.kill()
        self.process.stdout.close()
        self.process.wait()
        until(lambda: not self.answers())


@pytest.fixture
def serve(project, migrated_home):
    migrated_home(project.folder / "home")
    with ExitStack() as stack:

        def start(**options):
            served = Served(project, **options)
            stack.callback(served.kill)
            return served

        yield start


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One `serve` with its default settings and a new home, for the tests that leave it running.

    Those come last in this file, since even an idle server takes time from the other tests.
    """
    project = Project(tmp_path_factory.mktemp("shared"))
    plant = Plant(project)
    plant.configure(schedule=None)
    plant.check()
    project.write(plant.batch(), "incoming/week12.csv")
    served = Served(project)
    yield served
    served.kill()


def shows_deployments(page):
    page.get_by_role("link", name="Deployments").first.click()
    page.get_by_text("rulemill-monitor").first.wait_for()
    return "/login" not in page.url


@contextmanager
def impostor(url, certificate, received):
    """Listen at an address, with TLS if it is an https one, and say yes to everything."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            try:
                connection = tls.wrap_socket(self.request, server_side=True) if "https" in url else self.request
            except ssl.SSLError as error:
                received.append(type(error))
                return
            with connection:
                received.append(connection.recv(65536))
                connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ntrue")

    class Server(socketserver.TCPServer):
        allow_reuse_address = True

    with Server(("127.0.0.1", httpx.URL(url).port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


@pytest.mark.slow
def test_a_chosen_password_wins_and_never_reaches_an_impostor(project, serve):
    from prefect.client.orchestration import get_client
    from prefect.settings import temporary_settings

    from rulemill.flows import credentials, server

    plant = Plant(project)
    plant.configure(schedule=None)
    served = serve(PREFECT_SERVER_API_AUTH_STRING="ada:chosen-by-her")
    assert len(served.post("deployments/filter")) == 2
    assert served.lines[4].endswith("your Prefect settings\n")
    assert not (served.folder / "rulemill-password").exists()

    certificate = project.write(credentials.new_certificate(), "impostor.pem")
    received = []
    with ExitStack() as stack:
        stack.enter_context(temporary_settings({"home": served.folder, "client.max_retries": 0}))
        stack.enter_context(server.connected())
        client = stack.enter_context(get_client(sync_client=True))
        assert len(client.read_flows()) == 2
        served.kill()
        stack.enter_context(impostor(served.ui, certificate, received))
        stack.enter_context(impostor(served.tls_api, certificate, received))
        with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            client.read_flows()  # as a run that was under way would
        assert "temporary" in project.command("run", "plant.yaml", "--until", "read", **served.home).stderr
    assert len(received) >= 2
    assert not [request for request in received if isinstance(request, bytes)]


@pytest.mark.slow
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
    assert alerting["auto_scheduled"] and alerting["name"].startswith("plant 20")
    assert [payload["batch"] for payload in webhook.received] == ["1.csv"]
    events = until(lambda: served.post("events/filter", filter={"event": {"name": ["rulemill.alert"]}})["events"])
    assert events[0]["payload"]["alerts"] == webhook.received[0]["alerts"]

    deployment = httpx.get(f"{served.ui}/api/deployments/name/rulemill/plant", auth=served.auth).json()["id"]
    trigger = f"{served.ui}/api/deployments/{deployment}/create_flow_run"
    for headers in ({"Origin": "http://elsewhere.test"}, {"Origin": "null"}, {"Host": "elsewhere.test"}):
        assert httpx.post(trigger, json={}, headers=headers, auth=served.auth).status_code == 403
    served.post(f"deployments/{deployment}/create_flow_run", parameters={"overrides": ["seed=5"]})
    until(lambda: [run for run in served.runs("Completed") if run["deployment_id"] == deployment])

    assert len([run for run in served.runs("Completed") if "no new data" in run["tags"] and run["auto_scheduled"]]) <= 1

    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(served.sign_in_file, wait_until="commit")
    assert shows_deployments(page)
    page.goto(f"{served.ui}/artifacts/key/plant-findings-trial")
    page.get_by_text("plant-findings").first.wait_for()
    assert all(url.startswith((served.ui, served.sign_in_file, "data:", "blob:")) for url in requests)
    old_link = next(url for url in requests if "/sign-in?" in url)
    page.goto("about:blank")

    for number in range(2, 32):
        project.write(plant.batch(confidence=0.5), f"incoming/{number}.csv")
    until(lambda: len(plant.history("FROM batches")) > 3)
    served.kill()
    assert len(plant.history("FROM batches")) < 31
    served = serve(port=httpx.URL(served.ui).port)
    until(lambda: len(plant.history("FROM batches")) >= 31)
    assert sorted(plant.history("FROM batches")["batch"]) == sorted(f"{number}.csv" for number in range(1, 32))
    assert (len(served.runs("Crashed")), len(webhook.received)) == (1, 1)
    page.goto(served.ui)
    assert shows_deployments(page)
    page.close()
    assert httpx.get(old_link).status_code == 403

    assert "already being served" in project.command("serve", "plant.yaml", status=2, **served.home).stderr
    served.process.terminate()
    assert served.process.wait(60) == 0
    assert not served.answers()
    assert not (served.folder / "rulemill-server.json").exists()
    assert "Traceback" not in served.errors.read_text()


def test_every_route_needs_the_password(shared):
    paths = httpx.get(f"{shared.ui}/openapi.json").json()["paths"]
    routes = [(method, re.sub("{.*?}", "health", path)) for path in paths for method in paths[path]]
    assert len(routes) > 150
    for api in (f"{shared.ui}/api", shared.tls_api):
        for auth in (None, ("rulemill", "wrong")):
            with httpx.Client(base_url=api, auth=auth, verify=shared.trusted) as client:
                unguarded = {route for route in routes if client.request(*route).status_code != 401}
            assert unguarded == {("get", "/health"), ("get", "/ready")}
    for path in ("/", "/ui-settings", "/sign-in", "/sign-in?", "/sign-in?wrong"):
        answer = httpx.get(shared.ui + path)
        assert answer.status_code == (403 if "sign-in" in path else 200)
        assert not holds_password(answer.content, shared)


@pytest.mark.parametrize(
    "path", ["events/in", "events/out", "logs/out", "task_runs/subscriptions/scheduled", "work_pools/a/workers/connect"]
)
def test_every_websocket_needs_the_password(shared, path):
    def admits(api, token, subprotocols=("prefect",)):
        trusted = shared.trusted if api.startswith("https") else None
        url = f"{api.replace('http', 'ws')}/{path}"
        try:
            with connect(url, subprotocols=subprotocols, ssl=trusted, proxy=None) as websocket:
                websocket.send(json.dumps({"type": "auth", "token": token}))
                return json.loads(websocket.recv(timeout=30)) == {"type": "auth_success"}
        except ConnectionClosed, InvalidStatus:
            return False

    for api in (f"{shared.ui}/api", shared.tls_api):
        assert admits(api, shared.password)
        assert not admits(api, None)
        assert not admits(api, "rulemill:wrong")
        assert not admits(api, None, subprotocols=None)


def test_a_browser_signs_in_by_the_file_or_by_the_password(shared, browser):
    with browser.new_context() as context:
        page = context.new_page()
        visited = []
        page.on("request", lambda request: visited.append(request.url))
        page.goto(shared.sign_in_file, wait_until="commit")
        assert shows_deployments(page)
        assert not holds_password(" ".join(visited).encode(), shared)
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(shared.ui)
        page.locator("input[type=password]").fill(shared.password)
        page.keyboard.press("Enter")
        assert shows_deployments(page)


@pytest.mark.slow
def test_the_owners_commands_get_in_and_another_users_do_not(shared, lots):
    project = shared.project
    project.write(lots[:300], "lots.csv")
    project.write("source: lots.csv\ntarget: quality", "lots.yaml")
    named = {"PREFECT_API_URL": f"{shared.ui}/api"}
    project.command("run", "lots.yaml", **shared.home)
    project.command("score", "lots.yaml", "lots.csv", "-o", "graded.csv", **shared.home, **named)
    project.command("monitor", "plant.yaml", **shared.home)
    assert {"lots", "lots.csv", "plant"} <= {run["name"] for run in shared.runs("Completed", "Alert")}
    assert "Set PREFECT_API_AUTH_STRING" in project.command("run", "lots.yaml", status=2, **named).stderr
    with project.start("serve", "lots.yaml", **shared.home) as second:
        lines = [second.stdout.readline() for _ in range(4)]
        second.terminate()
    assert lines == ["rulemill/lots: on demand\n", *shared.lines[2:]]
    assert second.returncode == 0


@pytest.mark.slow
def test_the_manuals_prefect_commands_start_runs_that_leak_nothing(shared):
    manual = (ROOT / "docs/serving.md").read_text("utf-8")
    script = re.search(r"### Prefect's own command\s+```sh\n(.*?)```", manual, re.S)[1]
    script = script.replace("http://127.0.0.1:4200", shared.ui)
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", script], env=os.environ | shared.home | path, check=True, capture_output=True)
    command_lines = set()

    def ended():
        for process in shared.processes():
            with suppress(psutil.NoSuchProcess):
                command_lines.add(" ".join(process.cmdline()))
        runs = [run for run in shared.runs("Completed", "Alert") if run["deployment_id"]]
        return runs if len(runs) == 2 else None

    until(ended)
    assert "trial" in shared.project.command("runs", "plant.yaml").stdout

    assert len(command_lines) >= 3  # serve, its server and a run
    with closing(sqlite3.connect(shared.folder / "prefect.db")) as database:
        records = "".join(database.iterdump())
    assert "plant-findings" in records
    for text in (*command_lines, *shared.lines, records):
        assert not holds_password(text.encode(), shared)
    files = [file for file in shared.project.folder.rglob("*") if file.is_file()]
    holders = {file.name for file in files if holds_password(file.read_bytes(), shared)}
    assert holders == {"rulemill-password", "rulemill-server.json"}
    assert [file.name for file in shared.folder.iterdir() if file.stat().st_mode & 0o077] == []


def holds_password(content, served):
    return served.auth[1].encode() in content or b64encode(served.password.encode()) in content


@pytest.fixture
def owner(shared):
    """This process as one of the owner's commands, which saves importing the libraries again."""
    from prefect.settings import temporary_settings

    with temporary_settings({"home": shared.folder}):
        yield shared


@pytest.fixture
def client(owner):
    from prefect.client.orchestration import get_client

    from rulemill.flows import server

    with server.connected(), get_client(sync_client=True) as client:
        yield client


def with_client(work):
    from prefect.client.orchestration import get_client

    async def connected():
        async with get_client() as client:
            return await work(client)

    with ThreadPoolExecutor() as pool:  # the browser has this thread's event loop
        return pool.submit(copy_context().run, asyncio.run, connected()).result()


def small(project, name, **sections):
    table = pd.DataFrame({"kind": ["a", "b"] * 20, "size": range(40)})
    return project.configure(table, name=name, **sections)


def test_a_run_links_to_its_report_which_takes_the_password(owner, browser, project):
    result = rulemill.run(owner.project.config)
    run = owner.latest("plant")
    artifacts = {artifact["key"]: artifact for artifact in owner.artifacts(run)}
    with browser.new_context() as context:
        page = context.new_page()
        link = re.search(r"\((.*)\)", artifacts["plant-report"]["data"])[1]
        page.goto(owner.ui + link)
        page.get_by_role("link", name="Sign in").wait_for()
        assert "Findings" not in page.content()
        owner.sign_in(context)
        page.goto(f"{owner.ui}/artifacts/artifact/{artifacts['plant-report']['id']}")
        page.get_by_role("link", name="Open report.html").click()
        page.get_by_role("heading", name="Findings").first.wait_for()
        assert page.evaluate("fetch('/api/health').then(() => false, () => true)")  # the report's own policy holds
        page.locator("a[href$='monitoring.html']").first.click()
        page.get_by_role("heading", name="Monitoring").first.wait_for()

    def get(path, auth=owner.auth):
        return httpx.get(owner.ui + path, auth=auth)

    assert get(link).content == result.report.read_bytes()
    assert get(link, ("rulemill", "wrong")).status_code == 401
    folder = link.partition("/runs/")[0]
    (result.folder.parent / "linked").mkdir()
    (result.folder.parent / "linked/report.html").symlink_to(project.write("private"))
    others = [
        "monitoring.sqlite",
        f"runs/{result.id}/config.yaml",
        "runs/%2E%2E/report.html",
        "runs/linked/report.html",
    ]
    for path in (*(f"{folder}/{other}" for other in others), "/reports/0/monitoring.html", "/reports/"):
        assert get(path).status_code == 404
    shutil.rmtree(result.folder.parent / "linked")


def test_the_run_form_explains_itself_and_waits_for_a_busy_database(shared, browser):
    with (
        browser.new_context() as context,
        closing(sqlite3.connect(shared.folder / "prefect.db", timeout=60)) as database,
    ):
        page = context.new_page()
        shared.sign_in(context)
        page.goto(f"{shared.ui}/deployments/deployment/{shared.deployment('rulemill/plant')['id']}/run")
        page.get_by_text("such as mining.min_support=0.05").wait_for()
        page.get_by_label("Run Name").fill("typed by Ada")
        page.get_by_role("button", name="Add item").click()
        page.get_by_role("tabpanel", name="list").get_by_role("textbox").fill("minning.min_support=0.1")
        database.execute("BEGIN IMMEDIATE")
        with page.expect_response("**/create_flow_run") as answer:
            with page.expect_request("**/create_flow_run"):
                page.get_by_role("button", name="Submit").click()
            page.wait_for_timeout(1000)
            database.rollback()
        assert answer.value.status == 201
    run = until(lambda: shared.latest("typed by Ada", "Failed"))
    assert run["state"]["message"] == "overrides: minning is not a known key. Did you mean mining?"
    assert run["tags"] == ["trial"]
    logs = until(lambda: "Finished" in (text := shared.log(run)) and text)
    assert (logs.count("minning"), logs.count("Traceback")) == (1, 0)


def test_alerts_stand_out_and_empty_checks_do_not_pile_up(owner, client, project, webhook):
    from prefect.blocks.notifications import CustomWebhookNotificationBlock as Block

    from rulemill.flows import leftovers

    Block(name="watched", url=webhook.url, json_data={"text": "{{body}}"}).save("watched", _sync=True)
    plant = Plant(project)
    plant.configure(block="custom-webhook/watched")
    project.write(project.config.read_text() + "name: watched", "plant.yaml")
    plant.check()
    endings = []
    for number, batch in enumerate([plant.batch(confidence=0.3), plant.batch(confidence=0.3), None]):
        if batch is not None:
            project.write(batch, f"incoming/{number}.csv")
        assert rulemill.monitor(project.config).raised == (number == 0)
        run = owner.latest("watched")
        endings.append((run["state_type"], run["state_name"], run["tags"]))
        assert "watched-monitoring" in [artifact["key"] for artifact in owner.artifacts(run)]
    assert endings == [
        ("FAILED", "Alert", []),
        ("FAILED", "StillOpen", []),
        ("COMPLETED", "Completed", ["no new data"]),
    ]

    assert ["oven is hot" in posted["text"] for posted in webhook.received] == [True]

    deployment = owner.deployment("rulemill-monitor/plant")["id"]
    owner.sql("UPDATE flow_run SET deployment_id = ?, auto_scheduled = 1 WHERE name = 'watched'", deployment)
    with_client(lambda client: leftovers.drop_empty_checks(client, deployment))
    assert owner.latest("watched")["state_name"] == "StillOpen"
    assert not owner.artifacts(run)


def test_a_trial_is_marked_and_a_lasting_server_is_not_polled(owner, project, monkeypatch):
    paths, send = [], httpx.Client.send
    monkeypatch.setattr(
        httpx.Client,
        "send",
        lambda self, request, **rest: paths.append(request.url.path) or send(self, request, **rest),
    )
    rulemill.run(small(project, "tried"), until="clean")
    assert "/api/flow_runs/" in paths
    assert "/api/task_runs/count" not in paths
    run = owner.latest("tried")
    assert (run["tags"], "trial" in run["state"]["message"]) == (["trial"], True)
    assert [artifact["key"] for artifact in owner.artifacts(run)] == ["tried-cleaning-trial"]


def test_a_run_that_is_cancelled_in_its_last_step_publishes_nothing(owner, project, monkeypatch):
    def cancel(*arguments):
        gather(*arguments)
        owner.post(f"flow_runs/{owner.latest('cancelled')['id']}/set_state", state={"type": "CANCELLING"})

    monkeypatch.setattr("rulemill.flows.analysis.gather", cancel)
    with pytest.raises(RulemillError, match="cancelled"):
        rulemill.run(small(project, "cancelled"), until="read")
    assert owner.latest("cancelled")["state_name"] == "Cancelled"
    assert not list(project.folder.glob(".rulemill/cancelled/runs/*"))


def test_a_run_that_is_cancelled_after_it_has_published_ends_as_completed(owner, project, monkeypatch):
    def cancel(*_):
        owner.post(f"flow_runs/{owner.latest('too late')['id']}/set_state", state={"type": "CANCELLING"})

    monkeypatch.setattr("rulemill.flows.artifacts.link", cancel)
    assert rulemill.run(small(project, "too late"), until="read").database.exists()
    assert owner.latest("too late")["state_name"] == "Completed"


def test_a_killed_commands_run_ends_as_crashed_and_a_living_one_goes_on(owner, project):
    from rulemill.flows import leftovers, server

    project.configure(name="killed", policies={"default": {"retries": 1, "retry_delay": "1h"}})
    with project.start("run", "plant.yaml", **owner.home) as process:
        try:
            next(line for line in process.stderr if "Trying again" in line)
            with server.connected():
                with_client(leftovers.end_killed_commands)
            assert owner.latest("killed")["state_name"] == "Running"
        finally:
            process.kill()
    until(lambda: owner.latest("killed", "Crashed"))


def test_a_work_pool_runs_a_deployment_and_keeps_what_was_set_in_the_ui(owner, client, project):
    from prefect.workers.process import ProcessWorker

    def register(schedule, pool="mill"):
        lines = []
        config = small(project, "pooled", schedule=schedule, timezone="UTC")
        with ThreadPoolExecutor() as threads:
            threads.submit(copy_context().run, serving.serve, [config], 0, None, pool, lines.append).result()
        return sorted(lines[0].removeprefix("rulemill/pooled: ").split(", "))

    with pytest.raises(RulemillError, match="no work pool mill"):
        register(None)
    owner.post(
        "work_pools/", name="mill", type="process", base_job_template=ProcessWorker.get_default_base_job_template()
    )
    assert register(None) == ["on demand"]
    deployment = f"deployments/{owner.deployment('rulemill/pooled')['id']}"
    for cron in ("0 6 29 2 *", "0 7 29 2 *"):  # as 0.1.0 left the config's, and as the UI makes one
        owner.request("POST", f"{deployment}/schedules", [{"schedule": {"cron": cron, "timezone": "UTC"}}])
    assert register("0 6 29 2 *") == ["0 6 29 2 * (UTC)", "0 7 29 2 * (UTC)"]

    (own,) = [schedule for schedule in owner.deployment("rulemill/pooled")["schedules"] if schedule["slug"]]
    owner.request("PATCH", f"{deployment}/schedules/{own['id']}", {"active": False})
    edits = {"tags": ["line 3"], "description": "Ours.", "paused": True, "concurrency_limit": 2}
    owner.request("PATCH", deployment, edits | {"parameters": {"config": "old.yaml", "until": "read"}})
    assert register("0 6 29 2 *") == ["0 6 29 2 * (UTC) switched off", "0 7 29 2 * (UTC)", "paused in the UI"]
    assert register("0 8 29 2 *") == ["0 7 29 2 * (UTC)", "0 8 29 2 * (UTC)", "paused in the UI"]
    assert register(None) == ["0 7 29 2 * (UTC)", "paused in the UI"]
    kept = owner.deployment("rulemill/pooled")
    assert (kept["tags"], kept["description"], kept["global_concurrency_limit"]["limit"]) == (["line 3"], "Ours.", 2)

    owner.post(f"{deployment}/create_flow_run", name="by a worker")
    worker = [sys.executable, "-m", "prefect", "worker", "start", "--pool", "mill", "--run-once"]
    settings = {"PREFECT_API_URL": f"{owner.ui}/api", "PREFECT_API_AUTH_STRING": owner.password}
    subprocess.run(worker, env=os.environ | owner.home | settings, check=True, capture_output=True, timeout=150)
    run = owner.latest("by a worker")
    assert (run["state_name"], run["work_pool_name"]) == ("Completed", "mill")
    assert len(list(project.folder.glob(".rulemill/pooled/runs/*/results.duckdb"))) == 1


def test_every_page_of_overdue_runs_is_cleared(owner, client):
    from rulemill.flows import leftovers

    deployment = client.create_deployment(client.create_flow_from_name("unserved"), "overdue")
    for parameters in [{}, {"refresh": True}] * 4:
        owner.post(f"deployments/{deployment}/create_flow_run", name="overdue", parameters=parameters)
    owner.sql("UPDATE flow_run SET auto_scheduled = 1 WHERE name = 'overdue'")
    owner.post(f"deployments/{deployment}/create_flow_run", name="overdue")  # as a person would

    def drop_with_short_pages(client):
        client.read_flow_runs = partial(client.read_flow_runs, limit=2)  # in place of 200, which take long to delete
        return leftovers.drop_repeats(client, [deployment])

    with_client(drop_with_short_pages)
    assert owner.post("flow_runs/count", flow_runs={"name": {"any_": ["overdue"]}}) == 3


def test_notification_blocks_and_events_are_delivered_only_if_accepted(owner, client, receiver, outbox):  # noqa: F811
    from prefect.blocks.notifications import CustomWebhookNotificationBlock, SlackWebhook

    slack = SERVICES["Slack"]
    SlackWebhook(url=slack.url).save("plant", _sync=True)
    CustomWebhookNotificationBlock(name="plant", url=receiver.url, json_data={"text": "{{body}}"}).save(
        "plant", _sync=True
    )
    receiver.answers = [slack.refuses, slack.accepts, (503, ""), (200, ""), (200, {"errcode": 93000})]
    for channel in ("event", "block", "block"):
        outbox.add(CELLS, channel)
    assert outbox.send(block="slack-webhook/missing") == ["delivered", "pending", "pending"]
    assert "no such block" in outbox.errors[1]
    assert outbox.send(block="slack-webhook/plant") == ["delivered", "refused", "delivered"]
    assert "R&amp;D &lt;" in slack.text(receiver.received[1])

    outbox.add(CELLS, "block")
    assert [outbox.send(block="custom-webhook/plant")[-1] for _ in range(2)] == ["pending", "delivered"]
    assert "R&D" in receiver.received[-1]["text"] and "@everyone" not in receiver.received[-1]["text"]
    outbox.add(CELLS, "block")
    assert outbox.send(block="custom-webhook/plant")[-1] == "refused"
    wanted = {"event": {"name": ["rulemill.alert"]}}
    until(
        lambda: [
            event for event in owner.post("events/filter", filter=wanted)["events"] if event["payload"]["id"] == "1"
        ]
    )


@pytest.mark.slow
def test_two_dask_workers_give_the_tables_of_one_process(project, shared, migrated_home):
    from distributed import LocalCluster

    project.write((ROOT / "config/data/quality-simulated.csv").read_bytes())
    configs = {
        "groups": {"target": "quality", "mining": {"per": "line"}, "networks": {"targets": ["loss", "voltage"]}},
        "branches": {"clustering": {"epochs": 5, "rules": "all", "matrix": 0}, "mining": {"max_length": 3}},
    }
    for name, sections in configs.items():
        project.write(json.dumps({"source": "data.csv"} | sections), f"{name}.yaml")
    alone = [rulemill.run(project.folder / f"{name}.yaml", track=False) for name in configs]
    home = migrated_home(project.folder / "home")
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        on_dask = ("--dask", cluster.scheduler_address)
        project.command("run", "groups.yaml", "branches.yaml", "--refresh", *on_dask, PREFECT_HOME=home)
        done = {prefix.name: prefix.state_counts["memory"] for prefix in cluster.scheduler.task_prefixes.values()}
        project.write("source: data.csv", "served.yaml")
        project.command("run", "served.yaml", "--until", "clean", *on_dask, **shared.home)
    wanted = {"flow_runs": {"name": {"any_": ["served"]}}, "task_runs": {"state": {"name": {"any_": ["Completed"]}}}}
    until(lambda: sorted(task["name"] for task in shared.post("task_runs/filter", **wanted)) == ["clean", "read"])
    assert done["branch"] > 3
    assert sum(count for name, count in done.items() if name != "branch") >= 19, done
    for name, first in zip(configs, alone, strict=True):
        second = rulemill.results(project.folder / f"{name}.yaml")
        assert second.id != first.id
        for table in first.tables():
            pd.testing.assert_frame_equal(first.table(table), second.table(table))
