"""Opening DuckDB files."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from rulemill.errors import DataError
from rulemill.text import literal, quoted

Connection = duckdb.DuckDBPyConnection


def attach_new(connection: Connection, path: Path, name: str) -> None:
    """Attach for writing, in a storage version that DuckDB 1.2 and later can open."""
    connection.execute(f"ATTACH {literal(path)} AS {quoted(name)} (STORAGE_VERSION 'v1.2.0')")


def attach(connection: Connection, path: Path, name: str) -> list[str]:
    """Attach for reading, and return the names of the tables."""
    connection.execute(f"ATTACH {literal(path)} AS {quoted(name)} (READ_ONLY, TYPE duckdb)")
    found = connection.execute("SELECT table_name FROM duckdb_tables() WHERE database_name = ?", [name])
    return sorted(table for (table,) in found.fetchall())


@contextmanager
def reading(connection: Connection, path: Path) -> Iterator[Connection]:
    """Make a file the connection's database. If another program has it locked, a copy is read."""
    with TemporaryDirectory() as scratch, connection:
        try:
            attach(connection, path, "results")
        except (duckdb.IOException, duckdb.ResourceInUseException):
            try:
                attach(connection, Path(shutil.copy(path, scratch)), "results")
            except (OSError, duckdb.IOException) as error:
                raise DataError(f"Cannot open {path}: {error}. Run the pipeline again.") from None
        connection.execute("USE results")
        yield connection


def rows(connection: Connection, query: str) -> list[dict[str, Any]]:
    found = connection.execute(query)
    names = [column[0] for column in found.description]
    return [dict(zip(names, row, strict=True)) for row in found.fetchall()]
