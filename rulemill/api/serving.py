"""Serving configs on a lasting Prefect server."""

from collections.abc import Callable, Sequence
from pathlib import Path

lazy from prefect.exceptions import ObjectNotFound

from rulemill.config.loader import load
from rulemill.errors import ConfigError, RulemillError
from rulemill.flows import environment
lazy from rulemill.flows import serve as served
lazy from rulemill.flows import server


def serve(
    configs: Sequence[Path], port: int, dask: str | None, work_pool: str | None, say: Callable[[str], None]
) -> None:
    pipelines = [*map(load, configs)]
    names = [pipeline.config.name for pipeline in pipelines]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise ConfigError(f"Two configs are named {repeated}. Give one another `name`.")
    environment.prepare()

    def announce(deployments: list) -> None:
        for deployment in deployments:
            plans = [vars(plan.schedule) for plan in deployment.schedules]
            when = [f"{plan.get('cron') or 'every ' + str(plan['interval'])} ({plan['timezone']})" for plan in plans]
            say(f"{deployment.full_name}: {when[0] if when else 'on demand'}")
        for line in server.directions():
            say(line)

    with server.lasting(None if work_pool else port):
        if not work_pool:
            return served.serve(pipelines, dask, announce)
        deployments = [own for pipeline in pipelines for own in served.deployments(pipeline, dask, work_pool)]
        try:
            for deployment in deployments:
                deployment.apply()
        except ObjectNotFound:
            raise RulemillError(f"There is no work pool {work_pool}. `prefect work-pool create` makes one.") from None
        return announce(deployments)
