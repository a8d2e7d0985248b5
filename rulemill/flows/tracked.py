"""The analysis as a Prefect flow, with a task for each step."""

import logging
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import Flow, flow, task
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import get_client
from prefect.events.worker import EventsWorker
from prefect.futures import wait
from prefect.logging.handlers import APILogWorker
from prefect.runtime import flow_run
from prefect.states import Completed, State
from prefect.utilities.annotations import opaque

from rulemill.config.loader import Pipeline, load
from rulemill.flows.analysis import analyse
from rulemill.store.outputs import Output
from rulemill.store.results import Result
from rulemill.tasks.execute import Request, execute, may_recover
from rulemill.tasks.steps import Step

RECORDING_PATIENCE = 30  # seconds
log = logging.getLogger("rulemill")


@task(cache_policy=NO_CACHE, persist_result=False)
def run_step(step: Step, request: Request, inputs: Mapping[str, Output]) -> State:
    """The store is the only cache. A second one in Prefect could point at files that are gone."""
    output = execute(step, request, inputs)
    return Completed(name="Cached" if output.cached else "Completed", data=output)


@flow(name="rulemill", persist_result=False)
def analysis(config: str, until: str | None = None, overrides: list[str] | None = None, refresh: bool = False) -> str:
    """Run one dataset's pipeline, and return the folder of its results."""
    states: dict[str, list[State]] = {}

    def tracked(parts: list[Step], request: Request, inputs: Mapping[str, Output]) -> list[Output]:
        name = parts[0].name
        policy = request.pipeline.config.policy(name)
        upstream = [state for needed in inputs for state in states[needed]]

        def attempt(step: Step, parallel: bool) -> Any:
            configured: Any = run_step.with_options(
                name=name,
                task_run_name=lambda: step.label,
                retries=policy.retries,
                retry_delay_seconds=policy.retry_delay,
                retry_condition_fn=lambda _task, _run, state: may_recover(state.data, step, request),
            )
            arguments = opaque(step), opaque(request), opaque(inputs)
            if parallel:
                return configured.submit(*arguments, wait_for=upstream)
            return configured(*arguments, wait_for=upstream, return_state=True)

        started = [attempt(step, len(parts) > 1) for step in parts]
        if len(parts) > 1:
            wait(started)
            started = [future.state for future in started]
        states[name] = started
        return [state.result() for state in started]

    try:
        return str(analyse(load(config, overrides or ()), until, refresh, tracked, flow_run.id))
    finally:
        _await_recording(flow_run.id, sum(map(len, states.values())))


@task(name="score", task_run_name="score", cache_policy=NO_CACHE, persist_result=False)
def run_score(results: str, file: str) -> Any:
    from rulemill.tasks.score import score

    return opaque(score(Result(Path(results)), Path(file)))


@flow(name="rulemill-score", persist_result=False)
def scoring(results: str, file: str) -> Any:
    """Grade a file's records with a finished run."""
    try:
        return run_score(results, file)
    finally:
        _await_recording(flow_run.id, 1)


def run(pipeline: Pipeline, until: str | None, refresh: bool) -> Path:
    config = str(pipeline.places.path.absolute())
    return Path(_call(analysis, pipeline.config.name, config, until, list(pipeline.overrides), refresh))


def score(result: Result, file: Path) -> Any:
    return _call(scoring, file.name, str(result.folder), str(file.absolute())).unwrap()


def _call(which: Flow, name: str, *parameters: Any) -> Any:
    """Run a flow under a readable name, and send everything about it before the server may stop."""
    try:
        return which.with_options(flow_run_name=lambda: name)(*parameters)
    finally:
        APILogWorker.drain_all()
        EventsWorker.drain_all()


def _await_recording(run: UUID | str | None, tasks: int) -> None:
    """Task runs reach the server as events, which it records in batches. One stopped too soon loses them."""
    ended = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}}
    wanted, deadline = (
        {"flow_runs": {"id": {"any_": [str(run)]}}, "task_runs": ended},
        time.monotonic() + RECORDING_PATIENCE,
    )
    with get_client(sync_client=True) as client:
        while client.request("POST", "/task_runs/count", json=wanted).json() < tasks:
            if time.monotonic() > deadline:
                log.warning("Prefect has not recorded every task run yet.")
                return
            time.sleep(0.05)
