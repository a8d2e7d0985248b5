"""A run's own folder: gathering the steps' outputs into it, and reading it."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulemill import machine, sql
from rulemill.config.loader import Pipeline, Places, load
from rulemill.errors import ConfigError, suggest
from rulemill.store.database import Connection, attach, finish, reading
from rulemill.store.ledger import HISTORY, Ledger
from rulemill.store.outputs import TABLES, Output
from rulemill.store.workspace import CONFIG, DATABASE, FORMAT, MONITORING_REPORT, REPORT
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
        finish(connection, "results")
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

    def pipeline(self, current: Pipeline) -> Pipeline:
        """The config that it ran with. A relative database URL still starts at the `current` config's folder."""
        return Pipeline(load(self.folder / CONFIG).config, Places(current.places.path, {}))

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.folder.parent.parent)

    @contextmanager
    def connect(self, history: Iterable[str] = HISTORY) -> Iterator[Connection]:
        """A DuckDB connection, for a `with` statement, to the results and these tables of monitoring's history.

        SQL cannot change those tables: the results are attached read-only, and the history is a copy. It can read and
        write files as the user can, as with `COPY ... TO` and `ATTACH`, so it must not name a file of the workspace as
        the one to write.
        """
        with ExitStack() as cleanup:
            with machine.faults():
                connection = cleanup.enter_context(reading(sql.connect(), self.database))
                for name in history if self.ledger.exists() else ():
                    connection.register(name, self.ledger.table(name, *self._own_rows(name)))
            yield connection

    def _own_rows(self, table: str) -> tuple[str, ...]:
        return ()

    def tables(self) -> list[str]:
        with self.connect(history=()) as connection:
            names = [name for (name,) in connection.execute("SHOW TABLES").fetchall()]
        return sorted([*names, *HISTORY * self.ledger.exists()])

    def table(self, name: str) -> pd.DataFrame:
        if name not in (names := self.tables()):
            raise ConfigError(f"Run {self.id} has no table {name}. {suggest(name, names)}")
        return self.query(f"FROM {quoted(name)}")

    @machine.faults()
    def query(self, query: str) -> pd.DataFrame:
        """The result of some SQL, as on `connect`. A list, such as a rule's antecedent, comes as a Python list."""
        with self.connect(history_in(query)) as connection, sql.blamed_on(()):
            table = sql.fetch(connection, query)
        frame = table.to_pandas()
        for position, column in enumerate(table.columns):
            if hasattr(column.type, "value_field"):
                frame.isetitem(position, type(frame.iloc[:, position])(column.to_pylist(), dtype=object))
        return frame


@dataclass(frozen=True)
class Monitored(Result):
    """One call of `monitor`: the baseline's tables, and the rows that the call added to the history."""

    run: str
    unfinished: tuple[str, ...] = ()  # files that are still being written

    @property
    def report(self) -> Path | None:
        return path if (path := self.ledger.folder / MONITORING_REPORT).exists() else None

    @property
    def raised(self) -> bool:
        """Whether there is a new adverse alert."""
        return any(alert["adverse"] for alert in self.history("alerts"))

    @property
    def eventful(self) -> bool:
        return bool(self.history("batches") or self.history("alerts"))

    def history(self, table: str) -> list[dict[str, Any]]:
        return self.ledger.rows(f"SELECT * FROM {table} WHERE run = ?", self.run)

    def _own_rows(self, table: str) -> tuple[str, ...]:
        return () if table == "open_alerts" else ("run = ?", self.run)


def history_in(query: str) -> list[str]:
    """The history tables that a query may need. They are copied into memory, so the others are left out."""
    return [name for name in HISTORY if re.search(f"{name}|show|tables", query, re.I)]
