"""A config's deployments, registered so that what users have set in the Prefect UI is kept."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from prefect import Flow
from prefect.client.orchestration import PrefectClient, get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import DeploymentSchedule
from prefect.client.schemas.responses import DeploymentResponse
from prefect.deployments.runner import EntrypointType, RunnerDeployment
from prefect.exceptions import ObjectNotFound

from rulemill.config.loader import Pipeline
from rulemill.errors import RulemillError
from rulemill.flows import schedules, tracked

LEFT_TO_USERS = frozenset({"schedules", "tags", "description", "job_variables"})  # once a deployment exists


@dataclass(frozen=True)
class Deployment:
    """What a config asks for."""

    flow: Flow
    name: str
    parameters: dict[str, Any]
    schedule: DeploymentScheduleCreate | None

    @property
    def full_name(self) -> str:
        return f"{self.flow.name}/{self.name}"

    async def find(self, client: PrefectClient) -> DeploymentResponse | None:
        try:
            return await client.read_deployment_by_name(self.full_name)
        except ObjectNotFound:
            return None

    async def register(
        self, client: PrefectClient, apply: Callable[[RunnerDeployment], Awaitable[UUID]], work_pool: str | None = None
    ) -> DeploymentResponse:
        earlier = await self.find(client)
        deployment_id = await apply(self._merged_with(earlier, work_pool))
        await self._set_schedule(client, deployment_id, earlier.schedules if earlier else [])
        return await client.read_deployment(deployment_id)

    def describe(self, registered: DeploymentResponse) -> str:
        times = ", ".join(_in_words(schedule) for schedule in registered.schedules) or "on demand"
        return f"{self.full_name}: {times}{', paused in the UI' if registered.paused else ''}"

    def _merged_with(self, earlier: DeploymentResponse | None, work_pool: str | None) -> RunnerDeployment:
        deployment = RunnerDeployment.from_flow(
            self.flow,
            self.name,
            parameters=(earlier.parameters if earlier else {}) | self.parameters,
            entrypoint_type=EntrypointType.MODULE_PATH,
            work_pool_name=work_pool,
            concurrency_limit=1 if work_pool else None,
            paused=bool(earlier and earlier.paused),
        )
        if earlier:  # Prefect updates only the fields that are set
            deployment.model_fields_set.difference_update(LEFT_TO_USERS)
            if earlier.global_concurrency_limit:
                deployment.model_fields_set.difference_update({"concurrency_limit", "concurrency_options"})
            if work_pool and work_pool == earlier.work_pool_name:
                deployment.work_queue_name = earlier.work_queue_name
        return deployment

    async def _set_schedule(self, client: PrefectClient, deployment: UUID, earlier: list[DeploymentSchedule]) -> None:
        """The config's schedule is replaced only when the config changes, so an edit or a pause in the UI lasts."""
        if self.schedule and self.schedule.slug in [schedule.slug for schedule in earlier]:
            return
        for schedule in earlier:
            if self._is_from_config(schedule):
                await client.delete_deployment_schedule(deployment, schedule.id)
        if self.schedule:
            await client.create_deployment_schedules(deployment, [self.schedule])

    def _is_from_config(self, schedule: DeploymentSchedule) -> bool:
        if schedule.slug:
            return schedule.slug.startswith(schedules.SLUG_PREFIX)
        # Version 0.1.0 gave it no slug.
        return self.schedule is not None and not schedule.parameters and _times(schedule) == _times(self.schedule)


def of(pipeline: Pipeline, dask: str | None) -> list[Deployment]:
    config = pipeline.config
    name = config.name.replace("%", " percent").replace("&", "and")  # Prefect refuses these two in a name

    def deployment(flow: Flow, schedule: str | None, **parameters: Any) -> Deployment:
        timetable = schedules.for_prefect(schedule, config.timezone) if schedule else None
        return Deployment(flow, name, {"config": pipeline.path} | parameters, timetable)

    deployments = [deployment(tracked.analysis, config.schedule, dask=dask)]
    if config.monitoring:
        deployments.append(deployment(tracked.monitoring, config.monitoring.schedule))
    return deployments


async def register_in_pool(deployments: Sequence[Deployment], work_pool: str) -> list[str]:
    """Gives a line about each."""
    async with get_client() as client:
        try:
            await client.read_work_pool(work_pool)
        except ObjectNotFound:
            raise RulemillError(f"There is no work pool {work_pool}. `prefect work-pool create` makes one.") from None
        return [
            deployment.describe(await deployment.register(client, RunnerDeployment.aapply, work_pool))
            for deployment in deployments
        ]


def _times(schedule: DeploymentSchedule | DeploymentScheduleCreate) -> str:
    fields = vars(schedule.schedule)
    times = fields.get("cron") or fields.get("rrule") or f"every {fields['interval']}"
    return f"{times} ({fields['timezone'] or 'UTC'})"


def _in_words(schedule: DeploymentSchedule) -> str:
    return _times(schedule) if schedule.active else f"{_times(schedule)} switched off"
