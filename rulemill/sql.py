"""DuckDB as an engine: connections that download nothing, and the user's own SQL."""

import shutil
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import mkdtemp
from typing import Any

import duckdb
lazy import pyarrow as pa

from rulemill.errors import ConfigError
from rulemill.machine import TEMPORARY_PREFIX

Connection = duckdb.DuckDBPyConnection


def connect() -> Connection:
    """In memory. What does not fit goes to a private folder; DuckDB's own choice is an open one, `./.tmp`."""
    spill = mkdtemp(prefix=TEMPORARY_PREFIX)
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "python_enable_replacements": False, "temp_directory": spill}
    )
    weakref.finalize(connection, shutil.rmtree, spill, ignore_errors=True)
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def rows(connection: Connection, query: str) -> list[dict[str, Any]]:
    answer = connection.execute(query)
    names = [column[0] for column in answer.description]
    return [dict(zip(names, row, strict=True)) for row in answer.fetchall()]


def table_names(connection: Connection) -> set[str]:
    return {name for (name,) in connection.execute("SHOW TABLES").fetchall()}


def require_statement(connection: Connection, query: str) -> None:
    if not connection.extract_statements(query):
        raise ConfigError("The query is empty.")


def fetch(connection: Connection, query: str) -> pa.Table:
    """Run any SQL of the user's. A statement that gives no rows, such as COPY, gives a table without columns."""
    require_statement(connection, query)
    relation = connection.sql(query)
    return pa.table({}) if relation is None else relation.to_arrow_table()


def select(connection: Connection, query: str, key: tuple[str | int, ...]) -> pa.Table:
    """Run a query from the config. It sees no other file, since the cache would miss a change in one.

    One thread runs it, so that a GROUP BY gives its rows in the same order every time.
    """
    connection.execute("SET enable_external_access = false; SET threads = 1")
    with blamed_on(key):
        statements = connection.extract_statements(query)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise ConfigError("must be one SELECT statement.", key)
        return connection.sql(query).to_arrow_table()


@contextmanager
def blamed_on(key: tuple[str | int, ...]) -> Iterator[None]:
    """Report a failure of the user's SQL as a fault of its key."""
    try:
        yield
    except duckdb.InterruptException, duckdb.InternalException:
        raise
    except duckdb.Error as error:
        raise ConfigError(f"failed. {error}" if key else f"The query failed. {error}", key) from None
