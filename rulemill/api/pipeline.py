"""Running a pipeline, and using its results."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from rulemill.config.layout import Layout
from rulemill.config.loader import Pipeline, load
from rulemill.config.maps import Clustering
from rulemill.flows import environment
from rulemill.flows.analysis import analyse, workspace_of
from rulemill.store.results import Result
from rulemill.store.workspace import CONFIG
from rulemill.tasks.steps import steps_until

if TYPE_CHECKING:
    import pandas as pd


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
    with running([pipeline], track, until, refresh) as start:
        return start(pipeline)


def results(config: str | Path, run: str | None = None) -> Result:
    """A stored run of a config: the latest, or the one with the given id."""
    return Result(workspace_of(load(config).config).find(run))


def score(config: str | Path, file: str | Path, *, track: bool = True, run: str | None = None) -> pd.DataFrame:
    """Grade a file's records with the latest run, or a given one. The result has a row per record, in order."""
    result = results(config, run)
    if not track:
        from rulemill.tasks.score import score

        return score(result, Path(file))
    with _prefect(["score"]) as tracked:
        return tracked.score(result, Path(file))


def nearest_rules(config: str | Path, rule_id: str, count: int = 10, *, run: str | None = None) -> pd.DataFrame:
    """The rules nearest to one, by the distance that the run's `clustering` uses, or would by default."""
    from rulemill.items.tables import Tables
    from rulemill.tasks.spaces import nearest

    result = results(config, run)
    used = load(result.folder / CONFIG).config
    with result.connect() as connection:
        return nearest(Tables(connection), Layout.of(used.source), used.clustering or Clustering(), rule_id, count)


@contextmanager
def running(
    pipelines: Sequence[Pipeline], track: bool, until: str | None, refresh: bool
) -> Iterator[Callable[[Pipeline], Result]]:
    """A function that runs each of the pipelines, all on one Prefect server."""
    steps = steps_until(until)
    if not track:
        yield lambda pipeline: Result(analyse(pipeline, until, refresh))
        return
    with _prefect(
        [step.name for step in steps if any(step.applies(pipeline.config) for pipeline in pipelines)]
    ) as tracked:
        yield lambda pipeline: Result(tracked.run(pipeline, until, refresh))


@contextmanager
def _prefect(tasks: list[str]) -> Iterator[ModuleType]:
    """The module of flows, connected to a server. The tasks are imported while a temporary one starts."""
    environment.prepare()
    from rulemill.flows import server

    modules = ["rulemill.flows.tracked", *(f"rulemill.tasks.{name}" for name in tasks)]
    with server.connected(meanwhile=lambda: [*map(import_module, modules)]):
        yield import_module(modules[0])
