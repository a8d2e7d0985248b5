"""Running a pipeline, and using its results."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import copy_context
from datetime import date
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

lazy import pandas as pd
lazy from httpx import HTTPError

from rulemill import machine
from rulemill.config.loader import Pipeline, load
from rulemill.config.maps import Clustering
from rulemill.errors import ConfigError, RulemillError
from rulemill.flows import environment
from rulemill.flows.analysis import analyse, workspace_of
from rulemill.registry import ANALYSES
from rulemill.result.stored import Result
from rulemill.tasks.order import steps_until
lazy from rulemill.analyses.maps.space import nearest
lazy from rulemill.flows import server
lazy from rulemill.flows.worklist import worklist_of


@machine.faults()
def run(
    config: str | Path,
    *,
    track: bool = True,
    until: str | None = None,
    overrides: Sequence[str] = (),
    refresh: bool = False,
    dask: str | None = None,
) -> Result:
    """Run a config's pipeline, as a Prefect flow run unless `track` is false.

    `until` names the last step. Each override is `key=value`, such as `mining.min_support=0.05`. Either makes
    the run a trial, which is stored but does not become the latest. `refresh` ignores the cache. `dask` is the
    address of a Dask scheduler.
    """
    (outcome,) = run_all([load(config, overrides)], track, until, refresh, dask)
    if isinstance(outcome, RulemillError):
        raise outcome
    return outcome


@machine.faults()
def results(config: str | Path, run: str | None = None) -> Result:
    """A stored run of a config: the latest, or the one with the given id."""
    pipeline = load(config)
    return Result(workspace_of(pipeline.config).find(run), config_file=Path(pipeline.path))


@machine.faults()
def score(
    config: str | Path, file: Any, *, track: bool = True, run: str | None = None, sheet: str | None = None
) -> pd.DataFrame:
    """Grade the records of a file or a frame with the latest run, or a given one.

    The result has a row per record, in order, and a pandas frame's index.
    """
    result = results(config, run)
    if not track:
        return result.score(file, sheet=sheet)
    with prefect_flows(["scoring.answers"]) as tracked:
        return tracked.score(load(config), result, file, sheet)


@machine.faults()
def worklist(config: str | Path, as_of: date | str | None = None, top: int | None = None) -> pd.DataFrame:
    """A row per site, the likeliest to be adverse at its next visit first; or only the `top` ones.

    It reads the source up to the end of the day `as_of`, by default the latest up to today, and needs no run.
    `attrs` of the result has that day as `as_of`, and the number of all the `sites`.
    """
    if top is not None and top < 1:
        raise ConfigError(f"top is {top}, and must be at least 1.")
    day = None if as_of is None else _day(as_of)
    pipeline = load(config)
    try:
        sites, day = worklist_of(pipeline, day)
    except ConfigError as error:
        raise pipeline.places.locate(error) from None
    sites.attrs = {"as_of": day.isoformat(), "sites": len(sites)}
    return sites[:top]


def _day(given: date | str) -> date:
    """A time of day is refused, since the rest of its day would count as known."""
    try:
        return date.fromisoformat(str(given).removesuffix(" 00:00:00"))
    except ValueError:
        raise ConfigError(f"The as-of date is {given}, and must be a day such as 2024-06-30.") from None


@machine.faults()
def nearest_rules(config: str | Path, rule_id: str, count: int = 10, *, run: str | None = None) -> pd.DataFrame:
    """The rules nearest to one, by the distance that the run's `clustering` uses, or would by default."""
    result = results(config, run)
    with result.dataset() as dataset:
        return nearest(dataset, result.pipeline.config.clustering or Clustering(), rule_id, count)


def run_all(
    pipelines: Sequence[Pipeline], track: bool, until: str | None, refresh: bool, dask: str | None
) -> Iterator[Result | RulemillError]:
    """Each pipeline's result or fault, all on one Prefect server. On Dask they run side by side."""
    steps = {step.name for step in steps_until(until) if any(step.applies(pipeline.config) for pipeline in pipelines)}
    models = [f"analyses.{analysis.name}.model" for analysis in ANALYSES if steps.intersection(analysis.steps)]
    if dask and not track:
        raise ConfigError("Dask runs Prefect's tasks, so it cannot be used without tracking.")
    with (
        prefect_flows(["tasks.stored_work", "cleaning.loading", "data.items", *models])
        if track
        else nullcontext() as tracked
    ):

        def attempt(pipeline: Pipeline) -> Result | RulemillError:
            try:
                folder = tracked.run(pipeline, until, refresh, dask) if tracked else analyse(pipeline, until, refresh)
                return Result(folder, config_file=Path(pipeline.path))
            except RulemillError as error:
                return error

        if dask:
            with ThreadPoolExecutor(len(pipelines)) as pool:
                yield from map(Future.result, [pool.submit(copy_context().run, attempt, own) for own in pipelines])
        else:
            yield from map(attempt, pipelines)


@contextmanager
def prefect_flows(modules: list[str]) -> Iterator[ModuleType]:
    """The module of flows, connected to a server. The other modules are imported while a temporary one starts."""
    environment.prepare()
    with server.connected(lambda: [import_module(f"rulemill.{name}") for name in ("flows.tracked", *modules)]):
        tracked = import_module("rulemill.flows.tracked")
        try:
            yield tracked
        except HTTPError as error:  # its own message holds the server's address, perhaps with a password
            raise RulemillError(
                f"The Prefect server failed to record the run ({type(error).__name__}). Check that it is running and "
                "that its disk has room; a local one writes to PREFECT_HOME, by default ~/.prefect. --no-track runs "
                "without it."
            ) from None
        finally:
            tracked.drain()
