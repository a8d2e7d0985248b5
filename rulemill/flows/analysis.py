"""One run of one dataset's pipeline."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

from rulemill.config.loader import Pipeline
from rulemill.config.pipeline import Config
from rulemill.store.outputs import Output
from rulemill.store.results import gather
from rulemill.store.workspace import CONFIG, Run, Workspace
from rulemill.tasks.execute import Request, execute, log, may_recover, parts_of, stacked
from rulemill.tasks.steps import Step, steps_until

Runner = Callable[[list[Step], Request, Mapping[str, Output]], list[Output]]  # runs the parts of one step


def workspace_of(config: Config) -> Workspace:
    return Workspace(config.workspace / config.name)


def untracked(parts: list[Step], request: Request, inputs: Mapping[str, Output]) -> list[Output]:
    def attempt(step: Step) -> Output:
        policy = request.pipeline.config.policy(step.name)
        for _ in range(policy.retries):
            try:
                return execute(step, request, inputs)
            except Exception as error:
                if not may_recover(error, step, request):
                    raise
            time.sleep(policy.retry_delay)
        return execute(step, request, inputs)

    if len(parts) == 1:
        return [attempt(parts[0])]
    from rulemill.algorithms.threads import spread

    return spread(attempt, parts)


def analyse(
    pipeline: Pipeline, until: str | None, refresh: bool, runner: Runner = untracked, flow_run: str | None = None
) -> Path:
    """Run the steps, and return the folder that the results were published in."""
    workspace, started = workspace_of(pipeline.config), time.perf_counter()
    log.info("Running %s", pipeline.config.name)
    with workspace.start() as scratch:
        request = Request(pipeline, workspace, scratch, refresh)
        outputs: dict[str, Output] = {}
        parts: list[Output] = []
        for step in steps_until(until):
            if step.applies(pipeline.config):
                inputs = {name: output for name, output in outputs.items() if name in step.needs}
                parts += (own := runner(parts_of(step, inputs), request, inputs))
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
        return workspace.publish(folder, run)
