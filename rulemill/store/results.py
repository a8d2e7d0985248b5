"""A run's own folder: gathering the steps' outputs into it, and reading it."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rulemill import sql
from rulemill.errors import ConfigError, suggest
from rulemill.store.database import Connection, attach, reading
from rulemill.store.outputs import TABLES, Output
from rulemill.store.workspace import DATABASE, FORMAT, REPORT
from rulemill.text import literal, quoted

if TYPE_CHECKING:
    import pandas as pd


def gather(outputs: Mapping[str, Output], folder: Path) -> None:
    """Files are copied, never linked: a notebook that opens the results must not lock or alter the cache."""
    folder.mkdir()
    with sql.connect() as connection:
        origins = {
            table: step
            for step, output in outputs.items()
            for table in attach(connection, output.folder / TABLES, f"of_{step}")
        }
        # The biggest output is copied as a file, which is far quicker than table by table.
        first = max(outputs, key=lambda step: (outputs[step].folder / TABLES).stat().st_size)
        shutil.copyfile(outputs[first].folder / TABLES, folder / DATABASE)
        connection.execute(f"ATTACH {literal(folder / DATABASE)} AS results")
        for table, step in origins.items():
            if step != first:
                name = quoted(table)
                connection.execute(f"CREATE OR REPLACE TABLE results.{name} AS FROM of_{step}.{name}")
        connection.execute(f"CREATE VIEW results.format AS SELECT {FORMAT} AS version")
    if "report" in outputs:
        shutil.copyfile(outputs["report"].folder / REPORT, folder / REPORT)


@dataclass(frozen=True)
class Result:
    """A finished run. It keeps no file open."""

    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def database(self) -> Path:
        return self.folder / DATABASE

    @property
    def report(self) -> Path | None:
        """None for a run that stopped before the report."""
        return path if (path := self.folder / REPORT).exists() else None

    def connect(self) -> AbstractContextManager[Connection]:
        """A read-only DuckDB connection, for a `with` statement."""
        return reading(sql.connect(), self.database)

    def tables(self) -> list[str]:
        with self.connect() as connection:
            return [name for (name,) in connection.execute("SHOW TABLES").fetchall()]

    def table(self, name: str) -> pd.DataFrame:
        if name not in (names := self.tables()):
            raise ConfigError(f"Run {self.id} has no table {name}. {suggest(name, names)}")
        return self.query(f"FROM {quoted(name)}")

    def query(self, query: str) -> pd.DataFrame:
        """The result of some SQL. A list, such as a rule's antecedent, comes as a Python list."""
        with self.connect() as connection, sql.blamed_on(()):
            table = connection.sql(query).to_arrow_table()
        frame = table.to_pandas()
        for position, column in enumerate(table.columns):
            if hasattr(column.type, "value_field"):
                frame.isetitem(position, type(frame.iloc[:, position])(column.to_pylist(), dtype=object))
        return frame
