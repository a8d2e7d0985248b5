"""Keeping watch."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rulemill.api.pipeline import prefect_flows
from rulemill.config.loader import load
from rulemill.errors import ConfigError, RulemillError
from rulemill.flows import environment, monitoring
from rulemill.store.results import Monitored


def monitor(config: str | Path, *files: str | Path, track: bool = True) -> Monitored:
    """Check the given files, or else whatever is new at `monitoring.source`, against the baseline.

    The result's history tables, such as `alerts`, hold only the rows of this call.
    """
    pipeline, paths = load(config), [Path(file).absolute() for file in files]
    if not track:
        return monitoring.monitor(pipeline, paths)
    with prefect_flows(["monitoring.watch"]) as tracked:
        return tracked.monitor(pipeline, paths)


def baseline(config: str | Path, run: str | None = None) -> str:
    """Pin the run that monitoring compares with, by default the latest, and return its id."""
    with monitoring.journal_of(pipeline := load(config)) as (journal, scratch):
        return monitoring.pin(pipeline, journal, scratch, run)["run"]


def accept(config: str | Path, alert: str) -> str:
    """End an open alert by taking its new level for the usual one, and return its subject."""
    with monitoring.journal_of(load(config)) as (journal, _):
        return journal.accept(alert).subject


def serve(
    configs: Sequence[Path], port: int, dask: str | None, work_pool: str | None, say: Callable[[str], None]
) -> None:
    pipelines = [*map(load, configs)]
    names = [pipeline.config.name for pipeline in pipelines]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise ConfigError(f"Two configs are named {repeated}. Give one another `name`.")
    environment.prepare()
    from prefect.exceptions import ObjectNotFound

    from rulemill.flows import serve, server

    def announce(deployments: list) -> None:
        for deployment in deployments:
            plans = [vars(plan.schedule) for plan in deployment.schedules]
            when = [f"{plan.get('cron') or 'every ' + str(plan['interval'])} ({plan['timezone']})" for plan in plans]
            say(f"{deployment.full_name}: {when[0] if when else 'on demand'}")
        say(f"Prefect UI: {server.ui_address()}")

    with server.lasting(None if work_pool else port):
        if not work_pool:
            return serve.serve(pipelines, dask, announce)
        deployments = [own for pipeline in pipelines for own in serve.deployments(pipeline, dask, work_pool)]
        try:
            for deployment in deployments:
                deployment.apply()
        except ObjectNotFound:
            raise RulemillError(f"There is no work pool {work_pool}. `prefect work-pool create` makes one.") from None
        return announce(deployments)
