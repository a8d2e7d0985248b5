"""The tables of earlier steps or of a finished run, read from DuckDB as they are asked for."""

from collections.abc import Sequence
from functools import lru_cache, partial

import pyarrow as pa

from rulemill.data.tables import Tables
from rulemill.sql import Connection, table_names
from rulemill.text import quoted

BLOCK_CELLS = 1_000_000  # neighbouring columns are read together, since each query takes longer the wider its table is
BLOCKS_KEPT = 4
WRITTEN_CELLS = 25_000_000  # at a time, since DuckDB holds a second copy of all that one statement writes


class StoredTables(Tables):
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.names = table_names(connection)
        [(database,)] = connection.execute("SELECT current_database()").fetchall()
        in_memory = connection.execute("SELECT view_name FROM duckdb_views() WHERE database_name = 'memory'").fetchall()
        databases = dict.fromkeys(self.names, database) | {name: "memory" for (name,) in in_memory}  # see `migrations`
        # No cache refers to `self`, so the columns are freed with it and need not wait for the garbage collector.
        self._select = partial(_select, connection, databases)
        self._block = lru_cache(BLOCKS_KEPT)(self._select)
        self._blocks_by_table: dict[str, dict[str, str]] = {}

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        return self._select(name, "*" if columns is None else _listed(columns))

    def schema(self, name: str) -> pa.Schema:
        return self._select(name, "*", "LIMIT 0").schema

    def length(self, name: str) -> int:
        return self._select(name, "count(*)")[0][0].as_py()

    def column(self, name: str, column: str) -> pa.ChunkedArray:
        if name not in self._blocks_by_table:
            self._blocks_by_table[name] = self._blocks(name)
        return self._block(name, self._blocks_by_table[name][column])[column]

    def _blocks(self, name: str) -> dict[str, str]:
        """For each column, those that are read with it."""
        columns = self.schema(name).names
        width = 1 + BLOCK_CELLS // max(self.length(name), 1)
        blocks: dict[str, str] = {}
        for start in range(0, len(columns), width):
            block = columns[start : start + width]
            blocks |= dict.fromkeys(block, _listed(block))
        return blocks


def _listed(columns: Sequence[str]) -> str:
    return ", ".join(map(quoted, columns))


def _select(connection: Connection, databases: dict[str, str], name: str, columns: str, rest: str = "") -> pa.Table:
    with connection.cursor() as cursor:  # each thread needs its own
        return cursor.sql(f"SELECT {columns} FROM {databases[name]}.{quoted(name)} {rest}").to_arrow_table()


def write(connection: Connection, database: str, name: str, table: pa.Table) -> None:
    """Into a database that is attached for writing."""
    place, rows = f"{database}.{quoted(name)}", 1 + WRITTEN_CELLS // table.num_columns
    for start in range(0, len(table) or 1, rows):
        connection.register("written", table.slice(start, rows))
        into = f"CHECKPOINT {database}; INSERT INTO {place}" if start else f"CREATE TABLE {place} AS"
        connection.execute(f"{into} FROM written")
    connection.unregister("written")
