"""Running one step: from the cache if possible, and otherwise within its time limit."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from rulemill import machine, sql
from rulemill.config.loader import Pipeline
from rulemill.errors import ConfigError, MissingSourceError, RulemillError, StepTimeoutError, TransientError
from rulemill.store import keys, outputs
from rulemill.store.outputs import Output
from rulemill.store.workspace import MOVE, Workspace
from rulemill.tasks.step import Step
from rulemill.text import quoted
lazy from rulemill.tasks.stored_work import StoredWork

log = logging.getLogger("rulemill")


@dataclass(frozen=True)
class Request:
    """What all the steps of one run share."""

    pipeline: Pipeline
    workspace: Workspace
    scratch: Path
    refresh: bool
    on_dask: bool = False


def execute(step: Step, request: Request, inputs: Mapping[str, Output]) -> Output:
    started = time.perf_counter()
    try:
        with machine.faults(request.workspace.folder, MOVE):
            output = _execute(step, request, inputs)
    except ConfigError as error:
        raise request.pipeline.places.locate(error) from None
    except OSError as error:
        raise TransientError(f"The step {step.name} failed: {error}.") from None
    log.info("  %-10s %s", step.label, "cached" if output.cached else f"{time.perf_counter() - started:.1f} s")
    return output


def parts_of(step: Step, inputs: Mapping[str, Output]) -> list[Step]:
    if not step.parts:
        return [step]
    with sql.connect() as connection:
        outputs.show(connection, inputs)
        table, column = map(quoted, step.parts)
        return step.in_parts(value for (value,) in connection.execute(f"SELECT {column} FROM {table}").fetchall())


def stacked(parts: list[Output], request: Request) -> Output:
    """The parts of a step as one output."""
    if len(parts) == 1:
        return parts[0]
    steps, name = request.workspace.steps, parts[0].step
    key = keys.digest([part.key for part in parts])
    if all(part.cached for part in parts) and (found := outputs.find(steps, name, key, math.inf)):
        return found
    outputs.stack(parts, folder := Path(mkdtemp(prefix=name, dir=request.scratch)))
    return outputs.commit(steps, name, key, folder)


def is_retryable(request: Request, error: BaseException) -> bool:
    """Whether to retry. A file that was never there is taken for a typing error, unless retries are set."""
    if isinstance(error, MissingSourceError):
        asked = any("retries" in policy.model_fields_set for policy in request.pipeline.config.policies.values())
        return bool(asked or request.workspace.latest())
    return isinstance(error, TransientError)


def _execute(step: Step, request: Request, inputs: Mapping[str, Output]) -> Output:
    config, steps = request.pipeline.config, request.workspace.steps
    policy, arguments, volatile = config.policy(step.name), step.arguments(config), step.volatile(config)
    lifetime = 0 if request.refresh else policy.cache
    try:
        files = step.files(config)
        stamps = _stamps(files)
        contents = [(path, keys.file_digest(path)) for path in files]
    except PermissionError as error:  # which is also what Windows says of a file that Excel has open
        raise TransientError(f"Cannot read {error.filename}: {error.strerror}.") from None
    upstream = [output.key for output in inputs.values()]
    key = keys.digest(step.name, arguments, contents, upstream, keys.code_digest(), base=request.pipeline.folder)
    if not volatile and (found := outputs.find(steps, step.name, key, lifetime)):
        return found

    folder = Path(mkdtemp(prefix=step.name, dir=request.scratch))
    work = StoredWork(request.pipeline, inputs, folder, distributed=request.on_dask and step.distributes)
    try:
        within(policy.timeout, partial(work.run, step, arguments), step.name, work.stop)
    except RulemillError:
        _check_unchanged(files, stamps)  # a half-written file is no fault of the data
        raise
    _check_unchanged(files, stamps)
    if volatile:
        key = keys.digest(key, [keys.file_digest(path) for path in sorted(folder.glob("*.arrow"))])
        if found := outputs.find(steps, step.name, key, lifetime):
            return Output(found.step, found.key, found.folder)
    return outputs.commit(steps, step.name, key, folder)


def within[T](timeout: float | None, work: Callable[[], T], name: str, stop: Callable[[], None] = lambda: None) -> T:
    """Work on a thread, so that a timeout or Ctrl-C gets through while compiled code runs."""
    done: Future[T] = Future()

    def guarded() -> None:
        try:
            done.set_result(work())
        except BaseException as error:
            done.set_exception(error)

    thread = threading.Thread(target=copy_context().run, args=[guarded], name=name, daemon=True)
    thread.start()
    try:
        thread.join(timeout)
    finally:
        if late := not done.done():
            stop()
            thread.join(5)
    if late:
        raise StepTimeoutError(
            f"The step {name} was stopped at its timeout of {timeout:g} s. Raise it in `policies`, or ask for less."
        )
    return done.result()


def _stamps(files: Iterable[Path]) -> list[Any]:
    return [(status.st_size, status.st_mtime_ns, status.st_ino) for status in map(Path.stat, files)]


def _check_unchanged(files: list[Path], stamps: list[Any]) -> None:
    if _stamps(files) != stamps:
        raise TransientError("The source changed while it was being read.")
