"""A run in its workspace."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rulemill import machine, sql
from rulemill.config.layout import Layout
from rulemill.config.loader import Pipeline, Places, load
from rulemill.monitoring.wording import check_lines
from rulemill.result.base import BaseResult
from rulemill.sql import Connection
from rulemill.store import migrations
from rulemill.store.database import reading
from rulemill.store.ledger import HISTORY, Ledger
from rulemill.store.workspace import CONFIG, DATABASE, MONITORING_REPORT, REPORT, TRIALS
lazy from rulemill.data.dataset import Dataset
lazy from rulemill.store.tables import StoredTables


@dataclass(frozen=True)
class Result(BaseResult):
    """A finished run. It keeps no file open."""

    folder: Path
    config_file: Path | None = field(default=None, kw_only=True, compare=False, repr=False)  # the user's own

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

    @property
    def title(self) -> str:
        return f"Run {self.id}"

    @property
    def pipeline(self) -> Pipeline:
        """The config that it ran with. A relative database URL still starts at the folder of the user's config."""
        stored = self.folder / CONFIG
        return Pipeline(load(stored).config, Places(self.config_file or stored, {}))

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
                migrations.apply(connection)
                for name in history if self.ledger.exists() else ():
                    connection.register(name, self.ledger.table(name, *self._own_rows(name)))
            yield connection

    @contextmanager
    def dataset(self) -> Iterator[Dataset]:
        with self.connect(history=()) as connection:
            yield Dataset(StoredTables(connection), Layout.of(self.pipeline.config.source))

    def _own_rows(self, table: str) -> tuple[str, ...]:
        return ()

    def tables(self) -> list[str]:
        with self.connect(history=()) as connection:
            names = sql.table_names(connection)
        return sorted([*names, *HISTORY * self.ledger.exists()])


@dataclass(frozen=True)
class Monitored(Result):
    """One call of `monitor`: the baseline's tables, and the rows that the call added to the history."""

    run: str
    unfinished: tuple[str, ...] = ()  # files that are still being written
    missing_folder: Path | None = None  # in which new files were to be looked for
    trial: bool = False  # it had overrides, and so changed only a copy of the history

    @property
    def ledger(self) -> Ledger:
        ledger = super().ledger
        return Ledger(ledger.folder / TRIALS / self.run) if self.trial else ledger

    @property
    def report(self) -> Path | None:
        return path if (path := self.ledger.folder / MONITORING_REPORT).exists() else None

    @property
    def lines(self) -> list[str]:
        """Each batch with its alerts, then what is still open."""
        lines = check_lines(self.ledger, self.run, self.unfinished)
        if self.missing_folder:
            lines = [line for line in lines if line != "No new batch."]
            lines.insert(0, f"Nothing could be read: there is no folder {self.missing_folder}. See monitoring.source.")
        if self.trial:
            lines.append("This was a trial: it used up no batch, and stored and sent no alert.")
        return lines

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
