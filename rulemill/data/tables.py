"""Named Arrow tables, wherever they are kept."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa


class Tables(ABC):
    names: Collection[str]

    @abstractmethod
    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        """All the rows, of every column or of some."""

    @abstractmethod
    def schema(self, name: str) -> pa.Schema:
        """The columns and their types, without loading any."""

    @abstractmethod
    def length(self, name: str) -> int:
        """The number of rows."""

    def column(self, name: str, column: str) -> pa.ChunkedArray:
        return self.table(name, [column])[0]

    def frame(self, name: str) -> pd.DataFrame:
        return self.table(name).to_pandas()

    def rows(self, name: str) -> list[dict[str, Any]]:
        """Nothing for a table that is not there."""
        return self.table(name).to_pylist() if name in self.names else []


class MemoryTables(Tables):
    def __init__(self, tables: Mapping[str, pa.Table]) -> None:
        self._tables = tables
        self.names = tables.keys()

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        return self._tables[name] if columns is None else self._tables[name].select(columns)

    def schema(self, name: str) -> pa.Schema:
        return self._tables[name].schema

    def length(self, name: str) -> int:
        return len(self._tables[name])
