"""What monitoring remembers: one SQLite file, since it changes and must do so in transactions."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

lazy import pyarrow as pa

from rulemill.errors import DataError, MachineError, TransientError
from rulemill.store import history_tables
from rulemill.text import quoted

FORMAT = 2  # a later one may add tables, columns and indexes to `_TABLES`, and change its views
FILE = "monitoring.sqlite"
EARLIER = "(earlier)"  # in place of a period, for the held rows that `history` columns look back at
UNDATED = "NaT"  # in place of a period, for held rows without a time
# What `query` shows.
HISTORY = ("batches", "checks", "alerts", "open_alerts", "alert_records", "outside", "deliveries")
RECENT = {"checks": 60, "outside": 1}  # the batches for which all rows stay, and not only those that are `kept`
BATCHES_KEPT = 12  # the latest, whose records stay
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
CREATE TABLE IF NOT EXISTS seen (hash INTEGER PRIMARY KEY, number INTEGER);
CREATE TABLE IF NOT EXISTS records (number INTEGER PRIMARY KEY, rows BLOB);
{history_tables.SQL}
"""

type Rows = pa.Table  # a dataclass would import Arrow to see its fields' types, but leaves an alias alone


@dataclass
class Entry:
    """Changes that are made together or not at all."""

    state: dict[str, Any] = field(default_factory=dict)  # as JSON, by key
    rows: dict[str, dict[str, list]] = field(default_factory=dict)  # by table, then by column
    hold: list[tuple[str, Rows]] = field(default_factory=list)  # records that wait for their period to end
    release: list[str] = field(default_factory=list)  # the periods whose records, as held so far, are let go
    versions: dict[str, bytes | None] = field(default_factory=dict)  # by source, its rows' places; None to forget them
    seen: dict[int, int] = field(default_factory=dict)  # by hash; see `monitoring.identity.Seen`
    records: Rows | None = None  # of the batch that this entry adds
    revised: dict[int, Rows] = field(default_factory=dict)  # the records of earlier batches, by their number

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

    def held(self, period: str) -> list[Rows]:
        """The records that wait for a period to end, in the parts in which they came."""
        parts = self.rows("SELECT rows FROM held WHERE period = ? ORDER BY rowid", period)
        return [_deserialised(part["rows"]) for part in parts]

    def held_periods(self) -> list[str]:
        rows = self.rows("SELECT DISTINCT period FROM held WHERE period <> ? ORDER BY 1", EARLIER)
        return [row["period"] for row in rows]

    def records(self, batches: int = BATCHES_KEPT) -> dict[int, Rows]:
        """The cleaned rows of the latest batches that were checked, with their corrections, by number, newest first."""
        kept = self.rows("SELECT * FROM records ORDER BY number DESC LIMIT ?", batches)
        return {batch["number"]: _deserialised(batch["rows"]) for batch in kept}

    def seen(self, hashes: list[int]) -> list[tuple[int, int]]:
        """Those that are known, each with its number."""
        with self._transaction() as database:
            database.row_factory = None
            query = "SELECT hash, number FROM json_each(?) CROSS JOIN seen ON hash = value"
            return database.execute(query, [json.dumps(hashes)]).fetchall()

    def version(self, key: str) -> bytes:
        """Hashes of a source's rows when it was last read; empty if they are not known."""
        rows = self.rows("SELECT hashes FROM versions WHERE key = ? AND hashes IS NOT NULL", key)
        return rows[0]["hashes"] if rows else b""

    def copy_to(self, folder: Path) -> Ledger:
        copy = Ledger(folder)
        if self.exists():
            with self._transaction() as database, closing(sqlite3.connect(folder / FILE)) as target:
                database.backup(target)
        return copy

    def rows(self, query: str, *parameters: Any) -> list[dict[str, Any]]:
        if not self.exists():
            return []
        with self._transaction() as database:
            return [dict(row) for row in database.execute(query, parameters)]

    def commit(self, entry: Entry) -> None:
        with self._transaction() as database:
            state = [(key, json.dumps(value)) for key, value in entry.state.items()]
            database.executemany("REPLACE INTO state VALUES (?, ?)", state)
            database.executemany("DELETE FROM held WHERE period = ?", [[period] for period in entry.release])
            held = [(period, _serialised(rows)) for period, rows in entry.hold]
            database.executemany("INSERT INTO held VALUES (?, ?)", held)
            database.executemany("REPLACE INTO versions VALUES (?, ?)", entry.versions.items())
            database.executemany("REPLACE INTO seen VALUES (?, ?)", sorted(entry.seen.items()))
            for table, columns in entry.rows.items():
                if table in RECENT and columns["number"]:
                    _prune(database, table, newest_batch=columns["number"][0])
                _insert(database, table, columns)
            _keep_records(database, entry)

    def attempted(self, delivery: int, error: str | None) -> None:
        """Count an attempt at a delivery, given by its rowid. Without an error, it has arrived."""
        self.rows(
            "UPDATE deliveries SET attempts = attempts + 1, error = ?1, "
            "delivered_at = CASE WHEN ?1 IS NULL THEN datetime('now') END WHERE rowid = ?2",
            error,
            delivery,
        )

    def table(self, name: str, where: str = "true", *parameters: Any) -> Rows:
        """Some rows of the history."""
        with self._transaction() as database:
            declared = database.execute(f"PRAGMA table_info({name})").fetchall()
            rows = database.execute(f"SELECT * FROM {name} WHERE {where}", parameters).fetchall()
        types = {column["name"]: _ARROW_TYPES[column["type"] or "TEXT"] for column in declared}
        return pa.table({column: pa.array([row[column] for row in rows]).cast(kind) for column, kind in types.items()})

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        path = self.folder / FILE
        try:
            with _opened(path) as database, database:
                database.row_factory = sqlite3.Row
                yield database
        except sqlite3.DatabaseError as error:
            if remedy := _REMEDIES.get(getattr(error, "sqlite_errorcode", 0)):
                raise MachineError(f"Cannot use {path}: {error}. {remedy}") from None
            raise TransientError(f"Cannot use {path}: {error}.") from None


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """In today's format. An older file that this user cannot change is read through a copy in memory."""
    with ExitStack() as connections:
        database = connections.enter_context(closing(sqlite3.connect(path, timeout=BUSY_TIMEOUT)))
        stored_format = database.execute("PRAGMA user_version").fetchone()[0]
        if stored_format > FORMAT:
            raise DataError(f"{path} was written by a later version of rulemill. Upgrade to use it.")
        try:
            if stored_format < FORMAT:
                _upgrade(database)
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_READONLY"):
                raise
            stored, database = database, connections.enter_context(closing(sqlite3.connect(":memory:")))
            stored.backup(database)
            _upgrade(database)
            database.execute("PRAGMA query_only = true")  # or what is written to the copy would be lost unnoticed
        yield database


def _upgrade(database: sqlite3.Connection) -> None:
    """Add the tables, columns and indexes that are missing, and make the views anew. An empty file lacks them all."""
    with closing(sqlite3.connect(":memory:")) as model, database:
        model.executescript(_TABLES)
        database.execute("BEGIN IMMEDIATE")  # before looking, since another process may be upgrading it too
        present = {name for (name,) in database.execute("SELECT name FROM sqlite_schema")}
        for kind, name, definition in model.execute("SELECT type, name, sql FROM sqlite_schema WHERE sql NOT NULL"):
            if kind == "view":
                database.execute(f"DROP VIEW IF EXISTS {quoted(name)}")
            if kind == "view" or name not in present:
                database.execute(definition)
            elif kind == "table":
                _add_missing_columns(database, model, name)
        database.execute(f"PRAGMA user_version = {FORMAT}")


def _add_missing_columns(database: sqlite3.Connection, model: sqlite3.Connection, table: str) -> None:
    """The old rows get a column's default, or null."""
    present = {name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])}
    wanted = model.execute("SELECT name, type, coalesce(dflt_value, 'NULL') FROM pragma_table_info(?)", [table])
    for name, kind, default in wanted:
        if name not in present:
            database.execute(f"ALTER TABLE {quoted(table)} ADD COLUMN {quoted(name)} {kind} DEFAULT {default}")


def _prune(database: sqlite3.Connection, table: str, newest_batch: int) -> None:
    database.execute(f"DELETE FROM {table} WHERE kept = 0 AND number <= ?", [newest_batch - RECENT[table]])


def _keep_records(database: sqlite3.Connection, entry: Entry) -> None:
    revised = [(_serialised(rows), number) for number, rows in entry.revised.items()]
    database.executemany("UPDATE records SET rows = ? WHERE number = ?", revised)
    if entry.records is not None:
        database.execute("INSERT INTO records SELECT max(number), ? FROM batches", [_serialised(entry.records)])
        latest = "SELECT number FROM records ORDER BY number DESC LIMIT ?"
        database.execute(f"DELETE FROM records WHERE number NOT IN ({latest})", [BATCHES_KEPT])


def _insert(database: sqlite3.Connection, table: str, columns: dict[str, list]) -> None:
    names = ", ".join(quoted(name) for name in columns)
    placeholders = ", ".join("?" for _ in columns)
    rows = zip(*columns.values(), strict=True)
    database.executemany(f"INSERT INTO {table} ({names}) VALUES ({placeholders})", rows)


def _serialised(rows: Rows) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(rows)
    return sink.getvalue().to_pybytes()


def _deserialised(stored: bytes) -> Rows:
    return pa.ipc.open_stream(stored).read_all()
