"""What monitoring remembers: one SQLite file, since it changes and must do so in transactions."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

lazy import pyarrow as pa

from rulemill.errors import DataError, MachineError, TransientError
from rulemill.store import history_tables
from rulemill.text import quoted

FORMAT = 1
FILE = "monitoring.sqlite"
EARLIER = "(earlier)"  # in place of a period, for the held rows that `history` columns look back at
UNDATED = "NaT"  # in place of a period, for held rows without a time
HISTORY = ("batches", "checks", "alerts", "open_alerts", "outside", "deliveries")  # what `query` shows
RECENT = {"checks": 60, "outside": 1}  # the batches for which all rows stay, and not only those that are `kept`
BUSY_TIMEOUT = 60  # seconds to wait for another writer

_CHECKPOINT = "mark "  # the prefix of their keys in the table `state`
_ARROW_TYPES = {"TEXT": "string", "INTEGER": "int64", "REAL": "float64", "BOOLEAN": "bool", "TIMESTAMP": "timestamp[s]"}
_REMEDIES = {  # by SQLite's code, for the faults of the machine
    sqlite3.SQLITE_FULL: "Free some space on that disk.",
    sqlite3.SQLITE_IOERR_WRITE: "Check the disk, its quota, and the limit on a file's size (`ulimit -f`).",
    sqlite3.SQLITE_CANTOPEN: "Give this user access to it, and check that its disk has room.",
    sqlite3.SQLITE_READONLY: "Let this user write to it.",
    sqlite3.SQLITE_READONLY_DIRECTORY: "Let this user write to its folder.",
}
_TABLES = f"""
CREATE TABLE IF NOT EXISTS state (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS versions (key TEXT PRIMARY KEY, hashes BLOB);
CREATE TABLE IF NOT EXISTS held (period TEXT, rows BLOB);
CREATE INDEX IF NOT EXISTS held_period ON held (period);
{history_tables.SQL}
"""


@dataclass
class Entry:
    """Changes that are made together or not at all."""

    state: dict[str, Any] = field(default_factory=dict)  # as JSON, by key
    rows: dict[str, dict[str, list]] = field(default_factory=dict)  # by table, then by column
    hold: list[tuple[str, pa.Table]] = field(default_factory=list)  # records that wait for their period to end
    versions: dict[str, bytes | None] = field(default_factory=dict)  # by file, its rows' hashes; None to forget them
    release: str | None = None  # the period whose held records are no longer needed

    def set_checkpoint(self, key: str, checkpoint: dict[str, Any]) -> None:
        """Note how far a file or database has been read."""
        self.state[_CHECKPOINT + key] = checkpoint


@dataclass(frozen=True)
class Ledger:
    """It keeps no connection open, and a reader never waits longer than a write takes."""

    folder: Path

    def exists(self) -> bool:
        """An empty file is all that is left if the disk was too full for the first entry."""
        path = self.folder / FILE
        return path.exists() and path.stat().st_size > 0

    def get(self, key: str, default: Any = None) -> Any:
        rows = self.rows("SELECT value FROM state WHERE key = ?", key)
        return json.loads(rows[0]["value"]) if rows else default

    def marks(self) -> dict[str, dict]:
        """The checkpoints: how far each file or database has been read."""
        rows = self.rows(f"SELECT key, value FROM state WHERE key GLOB '{_CHECKPOINT}*'")
        return {row["key"].removeprefix(_CHECKPOINT): json.loads(row["value"]) for row in rows}

    def held(self, period: str) -> list[pa.Table]:
        """The records that wait for a period to end, in the parts in which they came."""
        parts = self.rows("SELECT rows FROM held WHERE period = ? ORDER BY rowid", period)
        return [pa.ipc.open_stream(part["rows"]).read_all() for part in parts]

    def version(self, key: str) -> bytes:
        """The hashes of a file's rows when it was last read; empty if they are not known."""
        rows = self.rows("SELECT hashes FROM versions WHERE key = ? AND hashes IS NOT NULL", key)
        return rows[0]["hashes"] if rows else b""

    def rows(self, query: str, *parameters: Any) -> list[dict[str, Any]]:
        if not self.exists():
            return []
        with self._transaction() as database:
            return [dict(row) for row in database.execute(query, parameters)]

    def commit(self, entry: Entry) -> None:
        with self._transaction() as database:
            state = [(key, json.dumps(value)) for key, value in entry.state.items()]
            database.executemany("REPLACE INTO state VALUES (?, ?)", state)
            database.execute("DELETE FROM held WHERE period = ?", [entry.release])
            held = [(period, _serialised(rows)) for period, rows in entry.hold]
            database.executemany("INSERT INTO held VALUES (?, ?)", held)
            database.executemany("REPLACE INTO versions VALUES (?, ?)", entry.versions.items())
            for table, columns in entry.rows.items():
                if table in RECENT and columns["number"]:
                    _prune(database, table, newest_batch=columns["number"][0])
                _insert(database, table, columns)

    def attempted(self, delivery: int, error: str | None) -> None:
        """Count an attempt at a delivery, given by its rowid. Without an error, it has arrived."""
        self.rows(
            "UPDATE deliveries SET attempts = attempts + 1, error = ?1, "
            "delivered_at = CASE WHEN ?1 IS NULL THEN datetime('now') END WHERE rowid = ?2",
            error,
            delivery,
        )

    def table(self, name: str, where: str = "true", *parameters: Any) -> pa.Table:
        """Some rows of the history."""
        with self._transaction() as database:
            declared = database.execute(f"PRAGMA table_info({name})").fetchall()
            rows = database.execute(f"SELECT * FROM {name} WHERE {where}", parameters).fetchall()
        types = {column["name"]: _ARROW_TYPES[column["type"]] for column in declared}
        return pa.table({column: pa.array([row[column] for row in rows]).cast(kind) for column, kind in types.items()})

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        path = self.folder / FILE
        try:
            with closing(sqlite3.connect(path, timeout=BUSY_TIMEOUT)) as database, database:
                database.row_factory = sqlite3.Row
                stored_format = database.execute("PRAGMA user_version").fetchone()[0]
                if stored_format > FORMAT:
                    raise DataError(f"{path} was written by a later version of rulemill. Upgrade to use it.")
                if not stored_format:  # it is new, though another process may be making the tables too
                    database.executescript(f"BEGIN IMMEDIATE; {_TABLES} PRAGMA user_version = {FORMAT}; COMMIT;")
                yield database
        except sqlite3.DatabaseError as error:
            if remedy := _REMEDIES.get(getattr(error, "sqlite_errorcode", 0)):
                raise MachineError(f"Cannot use {path}: {error}. {remedy}") from None
            raise TransientError(f"Cannot use {path}: {error}.") from None


def _prune(database: sqlite3.Connection, table: str, newest_batch: int) -> None:
    database.execute(f"DELETE FROM {table} WHERE kept = 0 AND number <= ?", [newest_batch - RECENT[table]])


def _insert(database: sqlite3.Connection, table: str, columns: dict[str, list]) -> None:
    names = ", ".join(quoted(name) for name in columns)
    placeholders = ", ".join("?" for _ in columns)
    rows = zip(*columns.values(), strict=True)
    database.executemany(f"INSERT INTO {table} ({names}) VALUES ({placeholders})", rows)


def _serialised(rows: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(rows)
    return sink.getvalue().to_pybytes()
