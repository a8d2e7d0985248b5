"""A config's schedules, as Prefect reads them."""

import asyncio
from datetime import timedelta

lazy from prefect.client.schemas.actions import DeploymentScheduleCreate
lazy from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
lazy from prefect.server.schemas.schedules import CronSchedule as SchedulersCron
lazy from tzlocal import get_localzone_name

from rulemill.config.loader import Pipeline
from rulemill.config.schedule import is_cron
from rulemill.config.values import seconds
from rulemill.errors import ConfigError
from rulemill.flows import environment
from rulemill.store.keys import digest

SLUG_PREFIX = "config-"  # tells a config's schedule from those made in the UI


def check(pipeline: Pipeline) -> None:
    """Have Prefect's scheduler find each cron's next time. Its parser alone would pass 30 February."""
    config = pipeline.config
    schedules = {
        ("schedule",): config.schedule,
        ("monitoring", "schedule"): config.monitoring.schedule if config.monitoring else None,
    }
    for key, schedule in schedules.items():
        if schedule and is_cron(schedule):
            environment.prepare()
            try:
                asyncio.run(SchedulersCron(cron=schedule, timezone="UTC").get_dates(1))
            except ValueError:
                fault = f'is {schedule}, in which Prefect finds no time to run. Write cron such as "0 6 * * 1-5".'
                raise pipeline.places.locate(ConfigError(fault, key)) from None


def for_prefect(schedule: str, timezone: str | None) -> DeploymentScheduleCreate:
    """Its slug changes only when the config does."""
    zone = timezone or get_localzone_name() or "UTC"
    slug = SLUG_PREFIX + digest(schedule, zone)[:8]
    if is_cron(schedule):
        return DeploymentScheduleCreate(schedule=CronSchedule(cron=schedule, timezone=zone), slug=slug)
    interval = IntervalSchedule(interval=timedelta(seconds=seconds(schedule)), timezone=zone)
    return DeploymentScheduleCreate(schedule=interval, slug=slug)
