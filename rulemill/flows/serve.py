"""Deployments for each dataset, and the runners that carry out their scheduled and triggered runs."""

import asyncio
import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from filelock import FileLock, Timeout
from httpx import HTTPError
from prefect.client.orchestration import PrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.deployments.runner import EntrypointType, RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.schedules import Cron, Interval
from prefect.states import Crashed
from tzlocal import get_localzone_name

from rulemill.config.loader import Pipeline
from rulemill.config.values import seconds
from rulemill.errors import RulemillError
from rulemill.flows import tracked
from rulemill.flows.analysis import workspace_of

POLL, TIDY = 1, 5  # seconds


def deployments(pipeline: Pipeline, dask: str | None, work_pool: str | None = None) -> list[RunnerDeployment]:
    config, zone = pipeline.config, pipeline.config.timezone or get_localzone_name() or "UTC"
    wanted: list[tuple[Any, str | None, dict]] = [(tracked.analysis, config.schedule, {"dask": dask})]
    wanted += [(tracked.monitoring, config.monitoring.schedule, {})] if config.monitoring else []
    return [
        RunnerDeployment.from_flow(
            flow,
            config.name.replace("%", " percent").replace("&", "and"),  # Prefect refuses these two in a name
            schedules=[
                Cron(when, zone)
                if len(when.split()) == 5
                else Interval(timedelta(seconds=seconds(when)), timezone=zone)
            ]
            if when
            else [],
            parameters={"config": pipeline.path} | parameters,
            entrypoint_type=EntrypointType.MODULE_PATH,
            work_pool_name=work_pool,
            concurrency_limit=1 if work_pool else None,
            paused=False,
        )
        for flow, when, parameters in wanted
    ]


def serve(pipelines: Sequence[Pipeline], dask: str | None, ready: Callable[[list[RunnerDeployment]], None]) -> None:
    """Until Ctrl-C or SIGTERM."""
    with ExitStack() as locks:
        for pipeline in pipelines:
            folder = workspace_of(pipeline.config).create()
            try:
                locks.enter_context(FileLock(folder / "serve.lock", blocking=False))
            except Timeout:
                raise RulemillError(f"{pipeline.config.name} is already being served.") from None
        try:
            asyncio.run(_serve([deployments(pipeline, dask) for pipeline in pipelines], ready))
        except* (HTTPError, RuntimeError) as lost:
            raise RulemillError(f"The Prefect server stopped answering ({lost.exceptions[0]!r}).") from None


async def _serve(datasets: list[list[RunnerDeployment]], ready: Callable[[list[RunnerDeployment]], None]) -> None:
    runners, ids, stop = [], [], asyncio.Event()
    async with get_client() as client, asyncio.TaskGroup() as group:
        for own in datasets:  # a runner with one slot for each, so that its runs take turns
            runners.append(runner := Runner(limit=1, query_seconds=POLL, prefetch_seconds=0, pause_on_shutdown=False))
            for deployment in own:
                missed = await _recover(client, deployment)
                ids.append(await runner.aadd_deployment(deployment))
                if deployment.schedules and (missed or deployment.flow_name == tracked.monitoring.name):
                    await client.create_flow_run_from_deployment(ids[-1], name=f"{deployment.name} catching up")
        running = [group.create_task(runner.start()) for runner in runners]
        while not all(runner.started for runner in runners):
            await asyncio.sleep(0.05)
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        ready([deployment for own in datasets for deployment in own])
        while not stop.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), TIDY)
            with suppress(HTTPError):  # the runners decide when the server is gone for good
                for deployment_id in ids:
                    await _drop_overdue(client, deployment_id, keep=1)
        await asyncio.gather(*(runner.astop() for runner in runners), *running)


async def _recover(client: PrefectClient, deployment: RunnerDeployment) -> bool:
    """Clear what an earlier `serve` left behind, and say whether any run was missed or cut off."""
    try:
        earlier = (await client.read_deployment_by_name(deployment.full_name)).id
    except ObjectNotFound:
        return False
    stale = await _runs(client, earlier, state={"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}})
    for run in stale:
        await client.set_flow_run_state(run.id, Crashed(message="rulemill serve ended during this run."), force=True)
    return bool(await _drop_overdue(client, earlier, keep=0) or stale)


async def _drop_overdue(client: PrefectClient, deployment: UUID, keep: int) -> int:
    """Scheduled runs that could not start would all do the same work, and hold up those that people trigger."""
    due = {"state": {"type": {"any_": ["SCHEDULED"]}}, "expected_start_time": {"before_": datetime.now(UTC)}}
    overdue = sorted(
        (run for run in await _runs(client, deployment, **due) if run.auto_scheduled),
        key=lambda run: run.expected_start_time,
    )
    for run in overdue[keep:]:
        with suppress(ObjectNotFound):
            await client.delete_flow_run(run.id)
    return len(overdue)


async def _runs(client: PrefectClient, deployment: UUID, **conditions: Any) -> list[Any]:
    wanted = FlowRunFilter.model_validate({"deployment_id": {"any_": [deployment]}} | conditions)
    return await client.read_flow_runs(flow_run_filter=wanted)
