"""DuckDB as an engine: connections that download nothing, and the user's own SQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import duckdb

from rulemill.errors import ConfigError

if TYPE_CHECKING:
    import pyarrow as pa


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "python_enable_replacements": False})
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def select(connection: duckdb.DuckDBPyConnection, query: str, key: tuple[str | int, ...]) -> "pa.Table":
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
    except (duckdb.InterruptException, duckdb.InternalException):
        raise
    except duckdb.Error as error:
        raise ConfigError(f"failed. {error}" if key else f"The query failed. {error}", key) from None
