import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
import yaml
from hypothesis import HealthCheck, settings

import rulemill
from rulemill.api.checking import check
from rulemill.config.loader import load
from rulemill.flows import environment

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("RULEMILL_DATA", ROOT.parent / "shared" / "data")).absolute()

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_prefect(tmp_path_factory):
    """No test may reach the developer's own Prefect server or history."""
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]
    os.environ["PREFECT_HOME"] = str(tmp_path_factory.mktemp("prefect"))
    environment.prepare()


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
        out, error = process.communicate(timeout=200)
        assert process.returncode == status, error
        assert "Traceback" not in error
        return subprocess.CompletedProcess(arguments, status, out, error)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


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
