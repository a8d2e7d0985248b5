import gc
import json
import logging
import os
import shutil
import subprocess
import sys
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from filelock import FileLock
from hypothesis import HealthCheck, settings

import rulemill
from benchmarks import monitoring as monitoring_benchmark
from rulemill import cli
from rulemill.api.checking import check
from rulemill.config.loader import load
from rulemill.flows import environment

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("RULEMILL_DATA", ROOT.parent / "shared" / "data")).absolute()

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
gc.set_threshold(100_000)  # as the command does, since sweeping the libraries' objects is slow


@pytest.fixture(scope="session", autouse=True)
def private_prefect(tmp_path_factory):
    """No test may reach the developer's own Prefect server or history."""
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]
    os.environ["PREFECT_HOME"] = str(tmp_path_factory.mktemp("prefect"))
    environment.prepare()


@pytest.fixture(scope="session")
def migrated_home(tmp_path_factory):
    """Make a folder a Prefect home with an empty database. Migrating one is most of a server's first start."""
    temporary = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        temporary = temporary.parent  # which the workers share
    template = temporary / "migrated"
    with FileLock(temporary / "migrated.lock"):
        if not template.exists():
            home = tmp_path_factory.mktemp("migrating")
            server = [sys.executable, "-m", "rulemill.flows.local_server"]
            subprocess.run(server, stdin=subprocess.DEVNULL, env=os.environ | {"PREFECT_HOME": str(home)}, check=True)
            home.rename(template)

    def copy_to(folder):
        return str(shutil.copytree(template, folder))

    return copy_to


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the public data sets are absent; RULEMILL_DATA names their folder")
    return DATA


class Project:
    """A folder with a config and its data."""

    def __init__(self, folder):
        self.folder, self.config = folder, folder / "plant.yaml"

    def write(self, content, name="data.csv"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def configure(self, content=None, /, source=None, **sections):
        if content is not None:
            self.write(content)
        source = {name: str(value) if isinstance(value, Path) else value for name, value in (source or {}).items()}
        source = source if "url" in source else {"path": "data.csv"} | source
        self.write(yaml.safe_dump({"source": source} | sections, sort_keys=False), self.config.name)
        return self.config

    def run(self, content=None, /, until=None, **sections):
        return rulemill.run(self.configure(content, **sections), track=False, until=until)

    def clean(self, content=None, /, **sections):
        """Read and clean in memory, which is far quicker than a run."""
        return check(load(self.configure(content, **sections)))[1]

    def start(self, *arguments, **environment):
        return subprocess.Popen(
            [sys.executable, "-m", "rulemill", *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def command(self, *arguments, status=0, **environment):
        process = self.start(*arguments, **environment)
        try:
            out, error = process.communicate(timeout=150)
        finally:
            process.kill()
        assert process.returncode == status, error
        assert "Traceback" not in error
        return subprocess.CompletedProcess(arguments, status, out, error)

    def invoke(self, *arguments, status=0):
        """As `command`, but in this process, where the libraries are already loaded. It is not for tracked runs."""
        out = StringIO()
        error = StringIO()
        log = logging.getLogger("rulemill")
        level = log.level
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.folder)
            patch.setattr(sys, "argv", ["rulemill", *map(str, arguments)])
            patch.setattr(sys, "stdout", out)
            patch.setattr(sys, "stderr", error)
            # The command changes these for the rest of its process.
            patch.setattr(sys, "unraisablehook", sys.unraisablehook)
            patch.setattr(log, "handlers", [])
            patch.setattr(log, "propagate", log.propagate)
            with pytest.raises(SystemExit) as ending:
                cli.main()
        log.setLevel(level)
        assert ending.value.code == status, error.getvalue()
        assert "Traceback" not in error.getvalue()
        return subprocess.CompletedProcess(arguments, status, out.getvalue(), error.getvalue())


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def column(project):
    """Clean one column's values. Gives its type, what was kept, and the cells that were unreadable or set aside."""

    def clean(written, source=None, name="x", **settings):
        table = pd.DataFrame({"kind": "a", name: written})
        cleaned = project.clean(
            table, source={"header_row": 1} | (source or {}), columns={name: settings} if settings else {}
        )
        unreadable = cleaned.unreadable[name]["value"].to_pylist() if name in cleaned.unreadable else []
        aside = [row["value"] for row in cleaned.quarantine]
        return cleaned.columns[name].type, cleaned.table[name].to_pylist(), unreadable + aside

    return clean


@pytest.fixture(scope="session")
def lots():
    """The simulated example, in which low voltage with high loss is mostly bad."""
    return pd.read_csv(ROOT / "config/data/quality-simulated.csv", dtype=str, keep_default_na=False)


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    """By name, a copy of an example in config/ that has been run."""

    @cache
    def example(name):
        project = Project(tmp_path_factory.mktemp(name))
        project.write((ROOT / f"config/{name}.yaml").read_bytes(), "plant.yaml")
        shutil.copytree(ROOT / "config/data", project.folder / "data")
        project.result = rulemill.run(project.config, track=False)
        return project

    return example


@pytest.fixture(scope="session")
def example(examples):
    return examples("quality")


@pytest.fixture
def webhook():
    """It answers with each of its `statuses` in turn, and then with 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.statuses, server.url = [], [], f"http://127.0.0.1:{server.server_port}/hook/s3cret"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (
        executable := next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    ):
        pytest.skip("Chromium is not on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
    quiet.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=quiet)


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
        return monitoring_benchmark.batch(self.random, self.week - 1, records, **changes)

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
