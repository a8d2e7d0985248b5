"""Doing pieces of work as Prefect tasks."""

import time
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import get_client
from prefect.futures import wait
from prefect.runtime import flow_run
from prefect.states import Completed, State

from rulemill.flows.runner import Work, log

LOOK_EVERY = 2  # seconds between asking whether the run has been cancelled
RECORDING_PATIENCE = 30  # seconds
RECORDING_POLL = 0.1  # seconds


class Cancellation(BaseException):
    """It is no Exception, since a check takes any of those for a fault of its batch."""


@task(cache_policy=NO_CACHE, persist_result=False)
def perform(work: Work) -> State:
    """The store is the only cache. A second one in Prefect could point at files that are gone."""
    result = work.call()
    return Completed(name="Cached" if getattr(result, "cached", None) is True else "Completed", data=boxed(result))


def boxed(value: Any) -> SimpleNamespace:
    """Prefect would search a list or a dataclass for futures."""
    return SimpleNamespace(value=value)


class Tracker:
    """A runner. With a Dask cluster, all of its work goes there."""

    def __init__(self, cluster: Any = None) -> None:
        self._cluster = cluster
        self._states: dict[str, list[State]] = {}
        self._tasks = 0
        self._looked_at = time.monotonic()

    def __call__(self, works: Sequence[Work]) -> list[Any]:
        if time.monotonic() - self._looked_at > LOOK_EVERY:
            self.stop_if_cancelled()
        upstream = [state for name in works[0].needs for state in self._states.get(name, ())]
        self._tasks += len(works)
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

    def stop_if_cancelled(self) -> None:
        """Prefect's signal to a served run can come late, and a command's run gets none."""
        self._looked_at = time.monotonic()
        with get_client(sync_client=True) as client:
            state = client.read_flow_run(flow_run.id).state
        if state and (state.is_cancelling() or state.is_cancelled()):
            raise Cancellation

    def await_recording(self) -> None:
        """Task runs reach the server as events, which it records in batches. One stopped too soon loses them."""
        ended = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}}
        wanted = {"flow_runs": {"id": {"any_": [flow_run.id]}}, "task_runs": ended}
        deadline = time.monotonic() + RECORDING_PATIENCE
        with get_client(sync_client=True) as client:
            while client.request("POST", "/task_runs/count", json=wanted).json() < self._tasks:
                if time.monotonic() > deadline:
                    log.warning("Prefect has not recorded every task run yet.")
                    return
                time.sleep(RECORDING_POLL)


def _configured(work: Work) -> Any:
    return perform.with_options(
        name=work.name,
        task_run_name=lambda: work.label,
        retries=work.policy.retries,
        retry_delay_seconds=work.policy.retry_delay,
        retry_condition_fn=lambda _task, _run, state: work.may_recover(state.data),
    )
