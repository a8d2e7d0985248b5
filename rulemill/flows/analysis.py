"""One run of one dataset's pipeline."""

import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from rulemill.config.loader import Pipeline
from rulemill.config.pipeline import Config
from rulemill.flows.runner import Runner, Work, log, untracked
from rulemill.store.gathering import gather
from rulemill.store.outputs import Output
from rulemill.store.workspace import CONFIG, Run, Workspace
from rulemill.tasks.execute import Request, execute, is_retryable, parts_of, stacked
from rulemill.tasks.order import steps_until


def workspace_of(config: Config) -> Workspace:
    return Workspace(config.workspace / config.name)


def analyse(
    pipeline: Pipeline,
    until: str | None,
    refresh: bool,
    runner: Runner = untracked,
    flow_run: str | None = None,
    dask: str | None = None,
    stop_if_cancelled: Callable[[], None] = lambda: None,
) -> Path:
    """Run the steps, and return the folder that the results were published in."""
    workspace, started = workspace_of(pipeline.config), time.perf_counter()
    log.info("Running %s", pipeline.config.name)
    with workspace.start() as scratch:
        request = Request(pipeline, workspace, scratch, refresh, bool(dask))
        outputs: dict[str, Output] = {}
        parts: list[Output] = []
        for step in steps_until(until):
            if step.applies(pipeline.config):
                inputs = {name: output for name, output in outputs.items() if name in step.needs}
                policy, retryable = pipeline.config.policy(step.name), partial(is_retryable, request)
                calls = {part.label: partial(execute, part, request, inputs) for part in parts_of(step, inputs)}
                own = runner(
                    [Work(step.name, label, call, policy, [*inputs], retryable) for label, call in calls.items()]
                )
                parts += own
                outputs[step.name] = stacked(own, request)
        gather(outputs, folder := scratch / "results")
        (folder / CONFIG).write_text(pipeline.resolved(), encoding="utf-8")
        run = Run(
            id=scratch.name,
            seconds=round(time.perf_counter() - started, 2),
            trial=bool(until or pipeline.overrides),
            outputs=[*dict.fromkeys(output.folder.name for output in [*outputs.values(), *parts])],
            cached=[step for step, output in outputs.items() if output.cached],
            flow_run=flow_run,
        )
        stop_if_cancelled()
        published = workspace.publish(folder, run)
    if not pipeline.overrides:  # a trial's policies must not empty the cache
        workspace.expire(cache(lambda step: pipeline.config.policy(step).cache))
    return published
