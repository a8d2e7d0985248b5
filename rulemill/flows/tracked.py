"""The flows as Prefect knows them. Their docstrings and parameters make the UI's Run form."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Literal

from prefect import Flow, flow, get_run_logger
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.states import Completed, State

from rulemill.config.loader import Pipeline, load
from rulemill.config.pipeline import Policy
from rulemill.flows import artifacts, flow_run
from rulemill.flows.analysis import analyse, workspace_of
from rulemill.flows.runner import Work, log
from rulemill.flows.tracker import boxed
from rulemill.registry import STEP_NAMES
from rulemill.result.stored import Monitored, Result
lazy from rulemill.flows.monitoring import monitor as check_batches

StepName: Any = Literal[*STEP_NAMES]


@flow(name="rulemill", flow_run_name=flow_run.name, persist_result=False)
@flow_run.ending_plainly
def analysis(
    config: str,
    until: StepName | None = None,
    overrides: Sequence[str] | None = (),
    refresh: bool = False,
    dask: str | None = None,
) -> State:
    """Run one dataset's pipeline. With `until` or `overrides` the run is a trial: it does not become the latest.

    Args:
        config: The path of the dataset's YAML file. It is read afresh for each run.
        until: Stop after this step, such as clean. The run is then a trial.
        overrides: Settings to try in place of the file's, each as KEY=VALUE, such as mining.min_support=0.05 or
            columns.lot=ignore. The run is then a trial.
        refresh: Compute every step again, even if its output is in the cache.
        dask: The address of a Dask scheduler to run the steps on, such as tcp://127.0.0.1:8786.
    """
    trial = bool(until or overrides)
    pipeline = _load(config, overrides, trial)
    with flow_run.tracking(dask) as tracker:
        folder = analyse(pipeline, until, refresh, tracker, str(flow_run.current().id), dask, tracker.stop_if_cancelled)
        result = Result(folder)
        artifacts.of_analysis(pipeline.config.name, result, trial)
        artifacts.link(pipeline.config.name, result.report, workspace_of(pipeline.config).folder, trial)
        get_run_logger().info("The results are in %s", folder)
    message = f"Stored as the trial {result.id}. The latest run is unchanged." if trial else f"Stored as {result.id}."
    return Completed(message=message, data=str(folder))


@flow(name="rulemill-monitor", flow_run_name=flow_run.name, persist_result=False)
@flow_run.ending_plainly
def monitoring(config: str, files: Sequence[str] | None = (), overrides: Sequence[str] | None = ()) -> State:
    """Check new batches against the baseline. A check that raises an adverse alert ends as Alert.

    Args:
        config: The path of the dataset's YAML file. It is read afresh for each check.
        files: Files to check in place of what is new at the source, such as incoming/week12.csv. A relative path
            starts at the config's folder.
        overrides: Settings to try in place of the file's, each as KEY=VALUE, such as monitoring.alpha=0.05. The
            check is then a trial: it uses up no batch and sends no alert.
    """
    trial = bool(overrides)
    pipeline = _load(config, overrides, trial)
    with flow_run.tracking() as tracker:
        result = check_batches(pipeline, [pipeline.folder / file for file in files or ()], tracker)
        artifacts.of_monitoring(pipeline.config.name, result, trial)
        artifacts.link(pipeline.config.name, result.report, workspace_of(pipeline.config).folder, trial)
    for line in result.lines:
        get_run_logger().info("%s", line)
    if flow_run.current().deployment_id and result.eventful:
        log.info("%s", "\n  ".join([pipeline.config.name, *result.lines]))
    return flow_run.ending_of_check(result, trial)


def _load(config: str, overrides: Sequence[str] | None, trial: bool) -> Pipeline:
    if trial:
        flow_run.tag(flow_run.TRIAL_TAG)
    if flow_run.current().deployment_id:
        return load(config, overrides or (), option="overrides")
    return load(config, overrides or ())


def run(pipeline: Pipeline, until: str | None, refresh: bool, dask: str | None) -> Path:
    return Path(_call(analysis, pipeline.config.name, pipeline.path, until, [*pipeline.overrides], refresh, dask))


def monitor(pipeline: Pipeline, files: Sequence[Path]) -> Monitored:
    try:
        return _call(monitoring, pipeline.config.name, pipeline.path, [*map(str, files)], [*pipeline.overrides]).value
    except flow_run.Alarm as alarm:
        return alarm.result


def score(pipeline: Pipeline, result: Result, records: Any, sheet: str | None) -> Any:
    """A frame is no parameter of the flow, or Prefect would store it."""

    @flow(name="rulemill-score", persist_result=False)
    @flow_run.ending_plainly
    def scoring(config: str, results: str, file: str | None, sheet: str | None) -> State:
        """Apply a finished run to new records."""
        call = partial(result.score, records, sheet=sheet)
        with flow_run.tracking() as tracker:
            return Completed(data=boxed(*tracker([Work("score", "score", call, Policy(retries=0))])))

    file = Path(records).absolute() if isinstance(records, str | os.PathLike) else None
    name = file.name if file else "a frame"
    return _call(scoring, name, pipeline.path, str(result.folder), file and str(file), sheet).value


def _call(which: Flow, name: str, *parameters: Any) -> Any:
    return which.with_options(flow_run_name=lambda: name)(*parameters)


def drain() -> None:
    """Send everything about the runs before the server may stop."""
    with ThreadPoolExecutor() as pool:  # on a thread with an event loop, as a notebook's, Prefect would not wait
        for worker in (APILogWorker, EventsWorker):
            pool.submit(worker.drain_all).result()
