"""The tables of earlier steps or of a finished run, read from DuckDB as they are asked for."""

from collections.abc import Sequence
from functools import cache, lru_cache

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
        [(self._database,)] = connection.execute("SELECT current_database()").fetchall()
        self._layout = cache(self._find_layout)
        self._block = lru_cache(BLOCKS_KEPT)(self._read_block)

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        return self._select(name, "*" if columns is None else ", ".join(map(quoted, columns)))

    def schema(self, name: str) -> pa.Schema:
        return self._select(name, "*", "LIMIT 0").schema

    def length(self, name: str) -> int:
        return self._select(name, "count(*)")[0][0].as_py()

    def column(self, name: str, column: str) -> pa.ChunkedArray:
        places, width = self._layout(name)
        return self._block(name, places[column] // width)[column]

    def _find_layout(self, name: str) -> tuple[dict[str, int], int]:
        """Each column's place, and the columns in a block."""
        places = {column: place for place, column in enumerate(self.schema(name).names)}
        return places, 1 + BLOCK_CELLS // max(self.length(name), 1)

    def _read_block(self, name: str, number: int) -> pa.Table:
        places, width = self._layout(name)
        return self.table(name, list(places)[number * width : (number + 1) * width])

    def _select(self, name: str, columns: str, rest: str = "") -> pa.Table:
        with self.connection.cursor() as cursor:  # each thread needs its own
            return cursor.sql(f"SELECT {columns} FROM {self._database}.{quoted(name)} {rest}").to_arrow_table()


def write(connection: Connection, database: str, name: str, table: pa.Table) -> None:
    """Into a database that is attached for writing."""
    place, rows = f"{database}.{quoted(name)}", 1 + WRITTEN_CELLS // table.num_columns
    for start in range(0, len(table) or 1, rows):
        connection.register("written", table.slice(start, rows))
        into = f"CHECKPOINT {database}; INSERT INTO {place}" if start else f"CREATE TABLE {place} AS"
        connection.execute(f"{into} FROM written")
    connection.unregister("written")
