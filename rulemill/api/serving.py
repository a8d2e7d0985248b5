"""Serving configs on a lasting Prefect server."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path

from rulemill.config.loader import load
from rulemill.errors import ConfigError
from rulemill.flows import environment, schedules
lazy from rulemill.flows import deployments, server
lazy from rulemill.flows import serve as served


def serve(
    configs: Sequence[Path], port: int, dask: str | None, work_pool: str | None, say: Callable[[str], None]
) -> None:
    pipelines = [*map(load, configs)]
    names = [pipeline.config.name for pipeline in pipelines]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise ConfigError(f"Two configs are named {repeated}. Give one another `name`.")
    environment.prepare()
    for pipeline in pipelines:
        schedules.check(pipeline)

    def announce(lines: list[str]) -> None:
        for line in [*lines, *server.directions()]:
            say(line)

    with server.lasting(None if work_pool else port):
        if work_pool:
            wanted = [*deployments.of(pipeline, dask) for pipeline in pipelines]
            announce(asyncio.run(deployments.register_in_pool(wanted, work_pool)))
        else:
            served.serve(pipelines, dask, announce)
