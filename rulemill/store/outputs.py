"""The outputs of steps, which are also the cache: a folder each, found again by its key."""

import json
import os
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rulemill import sql
from rulemill.sql import Connection
from rulemill.store.database import attach, attach_new, finish
from rulemill.text import quoted

TABLES = "tables.duckdb"
MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Output:
    """The small reference that passes between tasks."""

    step: str
    key: str
    folder: Path
    cached: bool = False


def find(steps: Path, step: str, key: str, lifetime: float) -> Output | None:
    """The newest output with this key that is young enough and still whole."""
    for folder in sorted(steps.glob(f"{step}-{key}-*"), reverse=True):
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            whole = all((folder / name).stat().st_size == size for name, size in manifest["sizes"].items())
        except OSError, ValueError:
            continue
        if whole and time.time() - manifest["created"] < lifetime:
            return Output(step, key, folder, cached=True)
    return None


def commit(steps: Path, step: str, key: str, scratch: Path) -> Output:
    """Move a finished folder into the cache. Its name is new, so nothing in use is ever replaced."""
    sizes = {path.name: path.stat().st_size for path in scratch.iterdir() if path.is_file()}
    (scratch / MANIFEST).write_text(json.dumps({"created": time.time(), "sizes": sizes}))
    folder = steps / f"{step}-{key}-{time.time_ns():x}{secrets.token_hex(2)}"
    flush(scratch)
    scratch.rename(folder)
    return Output(step, key, folder)


def show(connection: Connection, outputs: Mapping[str, Output]) -> None:
    """Make the outputs' tables visible by name. Of two with one name, the later step's wins."""
    for step, output in outputs.items():
        for table in attach(connection, output.folder / TABLES, f"of_{step}"):
            connection.execute(f"CREATE OR REPLACE VIEW {quoted(table)} AS FROM of_{step}.{quoted(table)}")


def stack(parts: list[Output], folder: Path) -> None:
    """Write each table with the rows of all the parts, in their order."""
    with sql.connect() as connection:
        attach_new(connection, folder / TABLES, "output")
        for part in parts:
            for table in map(quoted, attach(connection, part.folder / TABLES, "part")):
                connection.execute(f"CREATE TABLE IF NOT EXISTS output.{table} AS FROM part.{table} LIMIT 0")
                connection.execute(f"INSERT INTO output.{table} FROM part.{table}")
            connection.execute("DETACH part")
        finish(connection, "output")


def flush(folder: Path) -> None:
    """Put the files on disk, so that a power cut after the rename cannot leave them half written."""
    for path in folder.iterdir():
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
