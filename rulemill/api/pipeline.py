"""Running a pipeline, and reading its results."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from rulemill import sql
from rulemill.config.loader import Pipeline, load
from rulemill.errors import ConfigError, suggest
from rulemill.flows import environment
from rulemill.flows.analysis import analyse, workspace_of
from rulemill.store.database import Connection, reading
from rulemill.store.workspace import DATABASE, REPORT
from rulemill.tasks.steps import steps_until
from rulemill.text import quoted

if TYPE_CHECKING:
    import pandas as pd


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


def run(
    config: str | Path,
    *,
    track: bool = True,
    until: str | None = None,
    overrides: Sequence[str] = (),
    refresh: bool = False,
) -> Result:
    """Run a config's pipeline, as a Prefect flow run unless `track` is false.

    `until` names the last step. Each override is `key=value`, such as `mining.min_support=0.05`. Either makes
    the run a trial, which is stored but does not become the latest. `refresh` ignores the cache.
    """
    pipeline = load(config, overrides)
    with running(track, until, refresh) as start:
        return start(pipeline)


@contextmanager
def running(track: bool, until: str | None, refresh: bool) -> Iterator[Callable[[Pipeline], Result]]:
    """A function that runs pipelines, all on one Prefect server."""
    modules = [f"rulemill.tasks.{step.name}" for step in steps_until(until)]
    if not track:
        yield lambda pipeline: Result(analyse(pipeline, until, refresh))
        return
    environment.prepare()
    from rulemill.flows import server

    with server.connected(meanwhile=lambda: [*map(import_module, [*modules, "rulemill.flows.tracked"])]):
        from rulemill.flows import tracked

        yield lambda pipeline: Result(tracked.run(pipeline, until, refresh))


def results(config: str | Path, run: str | None = None) -> Result:
    """A stored run of a config: the latest, or the one with the given id."""
    return Result(workspace_of(load(config).config).find(run))
