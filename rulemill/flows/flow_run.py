"""The flow run that is under way: its name and tags, and how it ends."""

import logging
import textwrap
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any

from prefect.client.orchestration import PrefectClient, get_client
from prefect.client.schemas import FlowRun
from prefect.context import FlowRunContext
from prefect.runtime import deployment
from prefect.states import Cancelled, Completed, Failed, Running, State
from prefect.utilities.asyncutils import run_coro_as_sync

from rulemill.errors import RulemillError, listing
from rulemill.flows import leftovers, server
from rulemill.flows.runner import log
from rulemill.flows.tracker import Cancellation, Tracker, boxed
from rulemill.result.stored import Monitored
lazy from rulemill.flows.dask import task_runner

TRIAL_TAG = "trial"
MESSAGE_LENGTH = 400  # characters, in a state


class Alarm(Exception):
    """The result of a check that ends in red. Prefect raises the result of every such run."""

    def __init__(self, result: Monitored) -> None:
        super().__init__()
        self.result = result


def current() -> FlowRun:
    context = FlowRunContext.get()
    assert context and context.flow_run
    return context.flow_run


def name() -> str:
    """A run that a person starts keeps the name that it was given."""
    from_schedule = current().auto_scheduled
    return f"{deployment.name} {time.strftime('%Y-%m-%d %H:%M:%S')}" if from_schedule else current().name


def tag(label: str) -> None:
    with get_client(sync_client=True) as client:
        tags = client.read_flow_run(current().id).tags
        client.update_flow_run(current().id, tags=sorted({*tags, label}))


@contextmanager
def tracking(dask: str | None = None) -> Iterator[Tracker]:
    with ExitStack() as stack:
        if not current().deployment_id:
            stack.enter_context(leftovers.alive(current().id))
            _with_client(leftovers.end_killed_commands)
        elif not log.handlers:  # a served run has no command to set up its progress
            log.addHandler(logging.StreamHandler())
            log.setLevel(logging.INFO)
        tracker = Tracker(stack.enter_context(task_runner(dask)) if dask else None)
        if server.TEMPORARY.get():
            stack.callback(tracker.await_recording)
        yield tracker


def ending_plainly[**P](function: Callable[P, State]) -> Callable[P, State]:
    """Have a flow end with the message of a fault that is the user's to fix, or as cancelled."""

    @wraps(function)
    def plain(*arguments: P.args, **keywords: P.kwargs) -> State:
        try:
            ending = function(*arguments, **keywords)
        except RulemillError as error:
            if current().deployment_id:
                log.error("%s: %s", current().name, error)
            ending = Failed(message=str(error), data=error)
        except Cancellation:
            message = "The run was cancelled in Prefect."
            return Cancelled(message=message, data=RulemillError(message))
        if not current().deployment_id:
            _lift_late_cancellation()
        return ending

    return plain


def _lift_late_cancellation() -> None:
    """Prefect would refuse the run's true ending, and no runner is there to finish cancelling a command's run."""
    with get_client(sync_client=True) as client:
        state = client.read_flow_run(current().id).state
        if state and state.is_cancelling():
            client.set_flow_run_state(current().id, Running(message="It was too late to cancel."), force=True)


def ending_of_check(result: Monitored, trial: bool) -> State:
    """Prefect colours a run by its state's type, so a check that needs a person is of the type Failed."""
    still_open = result.ledger.rows("SELECT subject FROM open_alerts WHERE adverse")
    raised = [alert["message"] for alert in result.history("alerts") if alert["adverse"]]
    if raised and not trial:
        return Failed(name="Alert", message=_in_short(raised), data=Alarm(result))
    if still_open and result.history("batches") and not trial:
        subjects = [alert["subject"] for alert in still_open]
        return Failed(name="StillOpen", message=f"Still open: {listing(subjects)}.", data=Alarm(result))
    if not (result.eventful or result.missing_folder or trial):
        tag(leftovers.EMPTY_TAG)
        if deployment_id := current().deployment_id:
            _with_client(lambda client: leftovers.drop_empty_checks(client, deployment_id))
    return Completed(message=_in_short(result.lines), data=boxed(result))


def _in_short(lines: list[str]) -> str:
    return textwrap.shorten(" ".join(lines), MESSAGE_LENGTH, placeholder=" … The log has the rest.")


def _with_client(work: Callable[[PrefectClient], Awaitable[Any]]) -> None:
    async def connected() -> None:
        async with get_client() as client:
            await work(client)

    run_coro_as_sync(connected())


def _is_unexpected(record: logging.LogRecord) -> bool:
    """Prefect logs a traceback for a task and twice for its flow. A state's message says all of these faults."""
    return not (record.exc_info and isinstance(record.exc_info[1], RulemillError | Alarm))


for _logger in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(_logger).addFilter(_is_unexpected)
