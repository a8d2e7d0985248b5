"""The flows as Prefect knows them, with a task for each piece of work."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from prefect import Flow, flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import get_client
from prefect.events.worker import EventsWorker
from prefect.futures import wait
from prefect.logging.handlers import APILogWorker
from prefect.runtime import deployment, flow_run
from prefect.states import Completed, State

from rulemill.config.loader import Pipeline, load
from rulemill.config.pipeline import Policy
from rulemill.flows import artifacts
from rulemill.flows.analysis import analyse
from rulemill.flows.runner import Work, log
from rulemill.result.stored import Monitored, Result
lazy from rulemill.flows.dask import task_runner
lazy from rulemill.flows.monitoring import monitor as check_batches

RECORDING_PATIENCE = 30  # seconds


@task(cache_policy=NO_CACHE, persist_result=False)
def perform(work: Work) -> State:
    """The store is the only cache. A second one in Prefect could point at files that are gone."""
    result = work.call()
    return Completed(name="Cached" if getattr(result, "cached", None) is True else "Completed", data=_boxed(result))


def _boxed(value: Any) -> SimpleNamespace:
    """Prefect would search a list or a dataclass for futures."""
    return SimpleNamespace(value=value)


class Tracker:
    """A runner. With a Dask cluster, all of its work goes there."""

    def __init__(self, cluster: Any = None) -> None:
        self._cluster, self._states, self.tasks = cluster, dict[str, list[State]](), 0

    def __call__(self, works: Sequence[Work]) -> list[Any]:
        upstream = [state for name in works[0].needs for state in self._states.get(name, ())]
        self.tasks += len(works)
        if self._cluster:
            futures = [self._cluster.submit(_configured(work), {"work": work}, upstream) for work in works]
        elif len(works) > 1:
            futures = [_configured(work).submit(work, wait_for=upstream) for work in works]
        else:
            futures, states = [], [_configured(works[0])(works[0], wait_for=upstream, return_state=True)]
        if futures:
            wait(futures)
            states = [future.state for future in futures]
        self._states[works[0].name] = states
        return [state.result().value for state in states]


def _configured(work: Work) -> Any:
    return perform.with_options(
        name=work.name,
        task_run_name=lambda: work.label,
        retries=work.policy.retries,
        retry_delay_seconds=work.policy.retry_delay,
        retry_condition_fn=lambda _task, _run, state: work.may_recover(state.data),
    )


@contextmanager
def _tracking(dask: str | None = None) -> Iterator[Tracker]:
    if deployment.id and not log.handlers:  # a served run has no command to set up its progress
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
    with task_runner(dask) if dask else nullcontext() as cluster:
        tracker = Tracker(cluster)
        try:
            yield tracker
        finally:
            _await_recording(tracker.tasks)


def _served_name() -> str:
    return f"{deployment.name} {time.strftime('%Y-%m-%d %H:%M:%S')}"


@flow(name="rulemill", flow_run_name=_served_name, persist_result=False)
def analysis(
    config: str,
    until: str | None = None,
    overrides: list[str] | None = None,
    refresh: bool = False,
    dask: str | None = None,
) -> str:
    """Run one dataset's pipeline. With `until` or `overrides` (each as key=value), the run is a trial."""
    pipeline = load(config, overrides or ())
    with _tracking(dask) as tracker:
        result = Result(analyse(pipeline, until, refresh, tracker, flow_run.id, dask))
        artifacts.of_analysis(pipeline.config.name, result)
        get_run_logger().info("The results are in %s", result.folder)
    return str(result.folder)


@flow(name="rulemill-monitor", flow_run_name=_served_name, persist_result=False)
def monitoring(config: str, files: list[str] | None = None, overrides: list[str] | None = None) -> Any:
    """Check new batches, or the given files, against the baseline. A run that raises an adverse alert ends as Alert."""
    pipeline = load(config, overrides or ())
    with _tracking() as tracker:
        result = check_batches(pipeline, [pipeline.folder / file for file in files or ()], tracker)
        artifacts.of_monitoring(pipeline.config.name, result)
    for line in result.lines:
        get_run_logger().info("%s", line)
    if deployment.id and result.eventful:
        log.info("%s", "\n  ".join([pipeline.config.name, *result.lines]))
    return Completed(name="Alert" if result.raised else "Completed", data=_boxed(result))


def run(pipeline: Pipeline, until: str | None, refresh: bool, dask: str | None) -> Path:
    return Path(_call(analysis, pipeline.config.name, pipeline.path, until, [*pipeline.overrides], refresh, dask))


def monitor(pipeline: Pipeline, files: Sequence[Path]) -> Monitored:
    return _call(monitoring, pipeline.config.name, pipeline.path, [*map(str, files)], [*pipeline.overrides]).value


def score(pipeline: Pipeline, result: Result, records: Any, sheet: str | None) -> Any:
    """A frame is no parameter of the flow, or Prefect would store it."""

    @flow(name="rulemill-score", persist_result=False)
    def scoring(config: str, results: str, file: str | None, sheet: str | None) -> Any:
        """Apply a finished run to new records."""
        call = partial(result.score, records, sheet=sheet)
        with _tracking() as tracker:
            return _boxed(*tracker([Work("score", "score", call, Policy(retries=0))]))

    file = Path(records).absolute() if isinstance(records, str | os.PathLike) else None
    name = file.name if file else "a frame"
    return _call(scoring, name, pipeline.path, str(result.folder), file and str(file), sheet).value


def _call(which: Flow, name: str, *parameters: Any) -> Any:
    return which.with_options(flow_run_name=lambda: name)(*parameters)


def drain() -> None:
    """Send everything about the runs before the server may stop."""
    APILogWorker.drain_all()
    EventsWorker.drain_all()


def _await_recording(tasks: int) -> None:
    """Task runs reach the server as events, which it records in batches. One stopped too soon loses them."""
    ended = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}}
    wanted = {"flow_runs": {"id": {"any_": [flow_run.id]}}, "task_runs": ended}
    deadline = time.monotonic() + RECORDING_PATIENCE
    with get_client(sync_client=True) as client:
        while not deployment.id and client.request("POST", "/task_runs/count", json=wanted).json() < tasks:
            if time.monotonic() > deadline:
                log.warning("Prefect has not recorded every task run yet.")
                return
            time.sleep(0.05)
