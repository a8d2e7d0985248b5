"""Check that each dependency is installed at exactly its lower bound, and that the tracked example then runs cleanly.

`make lowest` makes the environment for it.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parent.parent
TROUBLE = re.compile("warning|leaked|traceback", re.IGNORECASE)


def unreachable_bounds() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    faults = []
    for requirement in map(Requirement, project["dependencies"] + extras["dask"] + extras["postgres"]):
        bounds = [Version(clause.version) for clause in requirement.specifier if clause.operator == ">="]
        installed = Version(version(requirement.name))
        if bounds != [installed]:
            faults.append(f"{requirement}: the lowest version that installs is {installed}. Make that its bound.")
    return faults


def run_example() -> subprocess.CompletedProcess[str]:
    """On a copy, so that no step is cached, and with a Prefect home of its own."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        shutil.copytree(ROOT / "config", Path(folder, "config"), ignore=shutil.ignore_patterns(".rulemill"))
        environment["PREFECT_HOME"] = str(Path(folder, "prefect"))
        command = [sys.executable, "-m", "rulemill", "run", "config/quality.yaml"]
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


if __name__ == "__main__":
    if faults := unreachable_bounds():
        sys.exit("\n".join(faults))
    example = run_example()
    if example.returncode or TROUBLE.search(example.stderr):
        sys.exit(f"The example fails or warns at the lowest versions:\n{example.stderr}")
    print("The example runs at the lowest versions.")
