"""The result of `analyse`."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import pyarrow as pa

from rulemill import sql
from rulemill.config.layout import Layout
from rulemill.config.loader import Pipeline
from rulemill.data.dataset import Dataset
from rulemill.data.tables import MemoryTables
from rulemill.result.base import BaseResult


class MemoryResult(BaseResult):
    """It holds its tables in memory, and can be pickled."""

    def __init__(self, pipeline: Pipeline, tables: Mapping[str, pa.Table]) -> None:
        self._pipeline = pipeline
        self._tables = tables

    @property
    def title(self) -> str:
        return "The result"

    @property
    def pipeline(self) -> Pipeline:
        return self._pipeline

    @contextmanager
    def connect(self, history: Iterable[str] = ()) -> Iterator[sql.Connection]:
        """SQL cannot change the tables. There is no history."""
        with sql.connect() as connection:
            for name, table in self._tables.items():
                connection.register(name, table)
            yield connection

    @contextmanager
    def dataset(self) -> Iterator[Dataset]:
        yield Dataset(MemoryTables(self._tables), Layout.of(self._pipeline.config.source))

    def tables(self) -> list[str]:
        return sorted(self._tables)

    def __repr__(self) -> str:
        overview = self.overview()
        blocks = ("\n  ".join([block.heading, *block.sentences]) for block in overview.blocks)
        return "\n".join([*overview.account, *blocks])
