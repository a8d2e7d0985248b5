"""What monitoring remembers: one SQLite file, since it changes and must do so in transactions."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulemill.errors import DataError, MachineError, TransientError
from rulemill.text import quoted

if TYPE_CHECKING:
    import pyarrow as pa

FORMAT = 1
EARLIER, UNDATED = "(earlier)", "NaT"  # in place of a period: rows for history columns, and rows without a time
FILE = "monitoring.sqlite"
HISTORY = ("batches", "checks", "alerts", "open_alerts", "outside", "deliveries")  # what `query` shows
RECENT = {"checks": 60, "outside": 1}  # the batches for which all rows stay, and not only those that are `kept`
_REMEDIES = {  # by SQLite's code, for the faults of the machine
    sqlite3.SQLITE_FULL: "Free some space on that disk.",
    sqlite3.SQLITE_IOERR_WRITE: "Check the disk, its quota, and the limit on a file's size (`ulimit -f`).",
    sqlite3.SQLITE_CANTOPEN: "Give this user access to it, and check that its disk has room.",
    sqlite3.SQLITE_READONLY: "Let this user write to it.",
    sqlite3.SQLITE_READONLY_DIRECTORY: "Let this user write to its folder.",
}
_TABLES = """
CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE versions (key TEXT PRIMARY KEY, hashes BLOB);
CREATE TABLE held (period TEXT, rows BLOB);
CREATE INDEX held_period ON held (period);
CREATE TABLE batches (
    number INTEGER PRIMARY KEY, batch TEXT, status TEXT, records INTEGER, set_aside INTEGER, checks INTEGER,
    first_time TIMESTAMP, last_time TIMESTAMP, baseline TEXT, checked_at TIMESTAMP, run TEXT);
CREATE TABLE checks (
    number INTEGER, batch TEXT, "check" TEXT, subject TEXT, rule_id TEXT, records INTEGER, rate REAL, expected REAL,
    lower REAL, upper REAL, p_value REAL, flagged BOOLEAN, alert_id TEXT, kept BOOLEAN, run TEXT);
CREATE INDEX checks_kept ON checks (kept, number);
CREATE TABLE alerts (
    alert_id TEXT, batch TEXT, "check" TEXT, subject TEXT, status TEXT, direction TEXT, adverse BOOLEAN, message TEXT,
    related INTEGER, number INTEGER, raised_at TIMESTAMP, run TEXT);
CREATE TABLE outside (
    number INTEGER, batch TEXT, source_row INTEGER, record TEXT, columns TEXT, kept BOOLEAN, run TEXT);
CREATE INDEX outside_kept ON outside (kept, number);
CREATE TABLE deliveries (
    delivery_id TEXT, channel TEXT, payload TEXT, attempts INTEGER, error TEXT, delivered_at TIMESTAMP, run TEXT);
CREATE INDEX deliveries_pending ON deliveries (delivered_at);
CREATE VIEW open_alerts AS SELECT * FROM alerts WHERE status = 'new' AND alert_id IN (
    SELECT json_extract(each.value, '$.id') FROM state, json_each(state.value) each WHERE state.key = 'episodes');
"""


@dataclass
class Entry:
    """Changes that are made together or not at all."""

    state: dict[str, Any] = field(default_factory=dict)  # as JSON, by key
    rows: dict[str, dict[str, list]] = field(default_factory=dict)  # by table, then by column
    hold: list[tuple[str, pa.Table]] = field(default_factory=list)  # records that wait for their period to end
    versions: dict[str, bytes | None] = field(default_factory=dict)  # by file, its rows' hashes; None to forget them
    release: str | None = None


@dataclass(frozen=True)
class Ledger:
    """It keeps no connection open, and a reader never waits longer than a write takes."""

    folder: Path

    def exists(self) -> bool:
        """An empty file is all that is left if the disk was too full for the first entry."""
        path = self.folder / FILE
        return path.exists() and path.stat().st_size > 0

    def get(self, key: str, default: Any = None) -> Any:
        found = self.rows("SELECT value FROM state WHERE key = ?", key)
        return json.loads(found[0]["value"]) if found else default

    def marks(self) -> dict[str, dict]:
        """How far each file or database has been read."""
        return {
            row["key"][5:]: json.loads(row["value"]) for row in self.rows("SELECT * FROM state WHERE key GLOB 'mark *'")
        }

    def held(self, period: str) -> list[pa.Table]:
        import pyarrow as pa

        found = self.rows("SELECT rows FROM held WHERE period = ? ORDER BY rowid", period)
        return [pa.ipc.open_stream(row["rows"]).read_all() for row in found]

    def version(self, key: str) -> bytes:
        return b"".join(row["hashes"] or b"" for row in self.rows("SELECT hashes FROM versions WHERE key = ?", key))

    def rows(self, query: str, *parameters: Any) -> list[dict[str, Any]]:
        if not self.exists():
            return []
        with self._open() as database:
            return [*map(dict, database.execute(query, parameters))]

    def commit(self, entry: Entry) -> None:
        with self._open() as database:
            database.executemany(
                "REPLACE INTO state VALUES (?, ?)", [(k, json.dumps(v)) for k, v in entry.state.items()]
            )
            database.execute("DELETE FROM held WHERE period = ?", [entry.release])
            database.executemany(
                "INSERT INTO held VALUES (?, ?)", [(period, _bytes(rows)) for period, rows in entry.hold]
            )
            database.executemany("REPLACE INTO versions VALUES (?, ?)", entry.versions.items())
            for table, columns in entry.rows.items():
                if table in RECENT and columns["number"]:
                    oldest = columns["number"][0] - RECENT[table]
                    database.execute(f"DELETE FROM {table} WHERE kept = 0 AND number <= ?", [oldest])
                names, marks = ", ".join(map(quoted, columns)), ", ".join("?" * len(columns))
                database.executemany(
                    f"INSERT INTO {table} ({names}) VALUES ({marks})", zip(*columns.values(), strict=True)
                )

    def attempted(self, delivery: int, error: str | None) -> None:
        self.rows(
            "UPDATE deliveries SET attempts = attempts + 1, error = ?1, "
            "delivered_at = CASE WHEN ?1 IS NULL THEN datetime('now') END WHERE rowid = ?2",
            error,
            delivery,
        )

    def table(self, name: str, where: str = "true", *parameters: Any) -> pa.Table:
        """Some rows of the history."""
        import pyarrow as pa

        kinds = {
            "TEXT": "string",
            "INTEGER": "int64",
            "REAL": "float64",
            "BOOLEAN": "bool",
            "TIMESTAMP": "timestamp[s]",
        }
        with self._open() as database:
            types = {row["name"]: kinds[row["type"]] for row in database.execute(f"PRAGMA table_info({name})")}
            rows = database.execute(f"SELECT * FROM {name} WHERE {where}", parameters).fetchall()
        return pa.table({column: pa.array([row[column] for row in rows]).cast(kind) for column, kind in types.items()})

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.folder / FILE, timeout=60)) as database, database:
                database.row_factory = sqlite3.Row
                if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                    raise DataError(
                        f"{self.folder / FILE} was written by a later version of rulemill. Upgrade to use it."
                    )
                if not version:
                    tables = _TABLES.replace("TABLE", "TABLE IF NOT EXISTS").replace("INDEX", "INDEX IF NOT EXISTS")
                    tables = tables.replace("VIEW", "VIEW IF NOT EXISTS")
                    database.executescript(f"BEGIN IMMEDIATE; {tables} PRAGMA user_version = {FORMAT}; COMMIT;")
                yield database
        except sqlite3.DatabaseError as error:
            if remedy := _REMEDIES.get(getattr(error, "sqlite_errorcode", 0)):
                raise MachineError(f"Cannot use {self.folder / FILE}: {error}. {remedy}") from None
            raise TransientError(f"Cannot use {self.folder / FILE}: {error}.") from None


def _bytes(rows: pa.Table) -> bytes:
    import pyarrow as pa

    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(rows)
    return sink.getvalue().to_pybytes()
