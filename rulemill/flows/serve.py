"""The runners that carry out each dataset's scheduled and triggered runs."""

import asyncio
import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

from filelock import FileLock, Timeout
from httpx import HTTPError
from prefect.client.orchestration import PrefectClient, get_client
from prefect.client.schemas.responses import DeploymentResponse
from prefect.runner import Runner

from rulemill.config.loader import Pipeline
from rulemill.errors import RulemillError
from rulemill.flows import deployments, leftovers, tracked
from rulemill.flows.analysis import workspace_of
from rulemill.flows.deployments import Deployment

POLL = 1  # seconds between requests for runs, of all datasets together, since Prefect Cloud limits their rate
TIDY = 5  # seconds


def serve(pipelines: Sequence[Pipeline], dask: str | None, ready: Callable[[list[str]], None]) -> None:
    """Until Ctrl-C or SIGTERM. `ready` is given a line about each deployment."""
    with ExitStack() as locks:
        for pipeline in pipelines:
            folder = workspace_of(pipeline.config).create()
            try:
                locks.enter_context(FileLock(folder / "serve.lock", blocking=False))
            except Timeout:
                raise RulemillError(f"{pipeline.config.name} is already being served.") from None
        try:
            asyncio.run(_serve([deployments.of(pipeline, dask) for pipeline in pipelines], ready))
        except* (HTTPError, RuntimeError) as lost:
            raise RulemillError(f"The Prefect server stopped answering ({lost.exceptions[0]!r}).") from None


async def _serve(datasets: list[list[Deployment]], ready: Callable[[list[str]], None]) -> None:
    runners, ids, lines = [], [], []
    stop = asyncio.Event()
    async with get_client() as client, asyncio.TaskGroup() as group:
        for dataset in datasets:  # a runner with one slot for each, so that its runs take turns
            runner = Runner(limit=1, query_seconds=POLL * len(datasets), prefetch_seconds=0, pause_on_shutdown=False)
            runners.append(runner)
            for deployment in dataset:
                registered = await _resume(client, runner, deployment)
                ids.append(registered.id)
                lines.append(deployment.describe(registered))
        running = [group.create_task(runner.start()) for runner in runners]
        while not all(runner.started for runner in runners):
            await asyncio.sleep(0.05)
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        ready(lines)
        while not stop.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), TIDY)
            with suppress(HTTPError):  # the runners decide when the server is gone for good
                await leftovers.drop_repeats(client, ids)
                await leftovers.end_killed_commands(client)
        await asyncio.gather(*(runner.astop() for runner in runners), *running)


async def _resume(client: PrefectClient, runner: Runner, deployment: Deployment) -> DeploymentResponse:
    """Register a deployment, and clear up after an earlier `serve`. One missed run stays, to catch up."""
    registered = await deployment.register(client, runner.aadd_deployment)
    cut_off = await leftovers.end_cut_off(client, registered.id)
    missed = await leftovers.drop_repeats(client, [registered.id])
    scheduled = not registered.paused and any(schedule.active for schedule in registered.schedules)
    if scheduled and not missed and (cut_off or deployment.flow is tracked.monitoring):
        await client.create_flow_run_from_deployment(registered.id, name=f"{deployment.name} catching up")
    return registered
