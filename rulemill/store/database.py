"""Opening DuckDB files."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb

from rulemill import machine
from rulemill.errors import DataError
from rulemill.sql import Connection
from rulemill.text import literal, quoted


def attach_new(connection: Connection, path: Path, name: str) -> None:
    """Attach for writing, in a storage version that DuckDB 1.2 and later can open."""
    connection.execute(f"ATTACH {literal(path)} AS {quoted(name)} (STORAGE_VERSION 'v1.2.0')")


def finish(connection: Connection, name: str) -> None:
    """Complete a file that was attached for writing. Closing the connection would too, but hides a failure."""
    connection.execute(f"CHECKPOINT {quoted(name)}")


def attach(connection: Connection, path: Path, name: str) -> list[str]:
    """Attach for reading, and return the names of the tables."""
    connection.execute(f"ATTACH {literal(path)} AS {quoted(name)} (READ_ONLY, TYPE duckdb)")
    found = connection.execute("SELECT table_name FROM duckdb_tables() WHERE database_name = ?", [name])
    return sorted(table for (table,) in found.fetchall())


@contextmanager
def reading(connection: Connection, path: Path) -> Iterator[Connection]:
    """Make a file the connection's database. If another program has it locked, a copy is read."""
    with ExitStack() as cleanup, connection:
        try:
            attach(connection, path, "results")
        except duckdb.IOException, duckdb.ResourceInUseException:
            scratch = cleanup.enter_context(machine.temporary_folder())
            try:
                attach(connection, Path(shutil.copy(path, scratch)), "results")
            except PermissionError:
                raise
            except (OSError, duckdb.IOException) as error:
                raise DataError(f"Cannot open {path}: {error}. Run the pipeline again.") from None
        connection.execute("USE results")
        yield connection
