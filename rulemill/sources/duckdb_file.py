"""A DuckDB file, attached read-only."""

import json
import re
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from rulemill import sql
from rulemill.config import variables
from rulemill.config.source import Origin
from rulemill.errors import ConfigError, DataError, TransientError, listing, suggest
from rulemill.sources.extract import Extract, numbered
from rulemill.text import literal, quoted

_QUERY = ("source", "query")
_GARBLED_IN_ARROW = {"union", "variant", "bit", "bignum", "uhugeint"}


def read(path: Path, origin: Origin) -> Extract:
    with sql.connect() as connection:
        _attach(connection, path)
        if origin.query is None:
            table = _select(connection, f"FROM {_table_name(connection, path, origin.table)}")
        else:
            with variables.expanded_for_duckdb(origin.query, _QUERY) as query:
                table = _select(connection, query)
            table = table.rename_columns(variables.names_as_written(table.column_names, origin.query))
    return Extract(numbered(table))


def _attach(connection: duckdb.DuckDBPyConnection, path: Path) -> None:
    """A locked file and a damaged one raise the same type. Only the lock comes with the system's error number."""
    connection.execute("SET errors_as_json = true")
    try:
        connection.execute(f"ATTACH {literal(path)} AS source_file (READ_ONLY, TYPE duckdb); USE source_file")
    except duckdb.Error as error:
        document = re.search(r"\{.*\}", str(error), re.S)
        details = json.loads(document[0]) if document else {}
        kind = TransientError if "errno" in details else DataError
        raise kind(details.get("exception_message", str(error))) from None
    connection.execute("SET errors_as_json = false")


def _table_name(connection: duckdb.DuckDBPyConnection, path: Path, table: str | None) -> str:
    tables = [name for (name,) in connection.execute("SHOW TABLES").fetchall()]
    if table is None and len(tables) == 1:
        return quoted(tables[0])
    if table and table in tables:
        return quoted(table)
    if table and "." in table:
        return ".".join(map(quoted, table.split(".")))
    hint = suggest(table, tables) if table else f"Choose from: {listing(tables, 20)}."
    raise ConfigError(f"must name a table of {path.name}. {hint}", ("source", "table"))


def _select(connection: duckdb.DuckDBPyConnection, query: str) -> pa.Table:
    """If Arrow or Python cannot hold a column, the query is run again with that column as DuckDB's own text."""
    table = sql.select(connection, query, _QUERY)
    with sql.blamed_on(_QUERY):
        types = connection.sql(query).types
        as_text = [
            kind.id in _GARBLED_IN_ARROW or _has_impossible_date(column)
            for kind, column in zip(types, table.columns, strict=True)
        ]
        if not any(as_text):
            return table
        columns = [f"#{number}::VARCHAR" if cast else f"#{number}" for number, cast in enumerate(as_text, 1)]
        again = connection.sql(f"SELECT {', '.join(columns)} FROM query({literal(query)})")
        return again.to_arrow_table().rename_columns(table.column_names)


def _has_impossible_date(column: pa.ChunkedArray) -> bool:
    """Such as `infinity`, or a year past 9999."""
    try:
        if pa.types.is_date(column.type) or pa.types.is_timestamp(column.type):
            pc.min_max(column).as_py()
        elif pa.types.is_nested(column.type) and re.search(r"date32|timestamp\[", str(column.type)):
            column.to_pylist()
    except OverflowError, ValueError:
        return True
    return False
