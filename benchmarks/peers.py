"""Running benchmarks/peer_searches.py in an environment of its own, since pysubgroup needs NumPy 1."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd

PEERS = ["tree", "pysubgroup", "RIPPER"]
# pysubgroup and wittgenstein are about twice as quick on pandas 2 as on pandas 3.
REQUIREMENTS = ["pysubgroup==0.9.0", "wittgenstein==0.3.5", "scikit-learn", "pandas<3", "duckdb"]
SCRIPT = Path(__file__).with_name("peer_searches.py")
BUILD = Path(__file__).parent.parent / "build"
ENVIRONMENT = BUILD / "peers"
ANSWERS = BUILD / "peer-answers"  # Delete it after a change to the script.


class Answer(NamedTuple):
    conditions: list[str]
    seconds: float


def interpreter() -> Path:
    uv = [sys.executable, "-m", "uv", "--quiet"]
    if not ENVIRONMENT.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, ENVIRONMENT], check=True)
    subprocess.run([*uv, "pip", "install", "--python", ENVIRONMENT, *REQUIREMENTS], check=True)
    return ENVIRONMENT / "bin" / "python"


def answers(peer: str, tables: list[pd.DataFrame], folder: Path = ANSWERS) -> list[Answer]:
    """An answer for each table. The folder keeps it under a hash of the table, so it is computed only once."""
    folder.mkdir(parents=True, exist_ok=True)
    hashes = [f"{pd.util.hash_pandas_object(table).sum():016x}" for table in tables]
    outputs = [folder / f"{name}.{peer}.json" for name in hashes]
    with TemporaryDirectory() as inputs:
        for table, name, output in zip(tables, hashes, outputs, strict=True):
            if not output.exists():
                table.to_parquet(Path(inputs, f"{name}.parquet"))
        if any(Path(inputs).iterdir()):
            subprocess.run([interpreter(), SCRIPT, peer, inputs, folder], check=True)
    return [Answer(**json.loads(output.read_text())) for output in outputs]
