"""Runs that Prefect would otherwise keep for ever: the overdue, the cut off, and checks that found nothing."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import UUID

from filelock import FileLock, Timeout
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas import FlowRun
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter, TaskRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings
from prefect.states import Cancelled, Crashed

from rulemill.flows import server
from rulemill.flows.credentials import in_home
from rulemill.store.keys import digest

UNDER_WAY = frozendict(type={"any_": ["PENDING", "RUNNING", "CANCELLING"]})
EMPTY_TAG = "no new data"
CLOUD_PACE = 0.5  # seconds between deletions, since Prefect Cloud limits the rate of requests


async def drop_repeats(client: PrefectClient, deployments: Sequence[UUID]) -> list[FlowRun]:
    """Of overdue scheduled runs that would do the same work, only the first stays. Gives those that do."""
    overdue = await _runs(
        client,
        deployment_id={"any_": deployments},
        state={"type": {"any_": ["SCHEDULED"]}},
        expected_start_time={"before_": datetime.now(UTC)},
    )
    kept: dict[tuple, FlowRun] = {}
    for run in overdue:
        work = (run.deployment_id, json.dumps(run.parameters, sort_keys=True))
        if run.auto_scheduled and kept.setdefault(work, run) is not run:
            await _delete(client, run)
    return list(kept.values())


async def drop_empty_checks(client: PrefectClient, deployment: UUID) -> None:
    """Those that a schedule started. They would push the runs that matter off the page."""
    empty = await _runs(
        client,
        deployment_id={"any_": [deployment]},
        tags={"all_": [EMPTY_TAG]},
        state={"type": {"any_": ["COMPLETED"]}},
    )
    for run in empty:
        if run.auto_scheduled:
            own = ArtifactFilter.model_validate({"flow_run_id": {"any_": [run.id]}})
            for artifact in await client.read_artifacts(artifact_filter=own):  # which would outlast their run
                with suppress(ObjectNotFound):
                    await client.delete_artifact(artifact.id)
            await _delete(client, run)


async def end_cut_off(client: PrefectClient, deployment: UUID) -> list[FlowRun]:
    """The runs that an earlier `serve` had under way."""
    runs = await _runs(client, deployment_id={"any_": [deployment]}, state=UNDER_WAY)
    for run in runs:
        await _end(client, run, "rulemill serve ended during this run.")
    return runs


@contextmanager
def alive(run: UUID) -> Iterator[None]:
    """Show that a command's run is under way, by a lock. A kill frees the lock, and leaves the marker behind."""
    marker = _markers() / f"{run}.{_server_key()}"
    with ExitStack() as cleanup:
        with suppress(OSError):  # with a server elsewhere, a run needs no home that it can write to
            _markers().mkdir(mode=0o700, parents=True, exist_ok=True)
            cleanup.enter_context(_lock(marker))
            marker.touch()
            cleanup.callback(marker.unlink)
        yield


async def end_killed_commands(client: PrefectClient) -> None:
    if not any(_markers().glob("*")):
        return
    for marker in _markers().glob(f"*.{_server_key()}"):
        with suppress(Timeout), _lock(marker):
            if marker.exists():  # or it has just ended by itself
                for run in await _runs(client, id={"any_": [marker.stem]}, state=UNDER_WAY):
                    await _end(client, run, "The command was killed during this run.")
                marker.unlink()


def _markers() -> Path:
    return in_home("rulemill-running")


@contextmanager
def _lock(marker: Path) -> Iterator[None]:
    lock = marker.with_suffix(".lock")
    held = FileLock(lock, blocking=False, mode=0o600)
    held.acquire()
    try:
        yield
    finally:
        held.release()
        lock.unlink(missing_ok=True)


def _server_key() -> str:
    """rulemill's own servers change their address, but share one database."""
    return "local" if server.is_own() else digest(get_current_settings().api.url)[:16]


async def _end(client: PrefectClient, run: FlowRun, reason: str) -> None:
    ending = Cancelled if run.state and run.state.is_cancelling() else Crashed
    tasks = await client.read_task_runs(
        flow_run_filter=FlowRunFilter.model_validate({"id": {"any_": [run.id]}}),
        task_run_filter=TaskRunFilter.model_validate({"state": UNDER_WAY}),
    )
    for task in tasks:
        await client.set_task_run_state(task.id, ending(message=reason), force=True)
    await client.set_flow_run_state(run.id, ending(message=reason), force=True)


async def _delete(client: PrefectClient, run: FlowRun) -> None:
    with suppress(ObjectNotFound):
        await client.delete_flow_run(run.id)
    if get_current_settings().connected_to_cloud:
        await asyncio.sleep(CLOUD_PACE)


async def _runs(client: PrefectClient, **conditions: Any) -> list[FlowRun]:
    """All of them, the earliest first. The server gives a page at a time."""
    wanted = FlowRunFilter.model_validate(conditions)
    runs: list[FlowRun] = []
    sort = FlowRunSort.EXPECTED_START_TIME_ASC
    while page := await client.read_flow_runs(flow_run_filter=wanted, sort=sort, offset=len(runs)):
        runs += page
    return list({run.id: run for run in runs}.values())  # the pages shift if a run is added meanwhile
