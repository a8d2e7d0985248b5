"""One check of one dataset for new batches."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from rulemill.config.loader import Pipeline
from rulemill.config.monitoring import Dates, Monitoring
from rulemill.config.source import Origin
from rulemill.errors import ConfigError, DataError, RulemillError, TransientError
from rulemill.flows.analysis import analyse, workspace_of
from rulemill.flows.runner import Runner, Work, log, untracked
from rulemill.monitoring import delivery
from rulemill.monitoring.arrivals import Arrival, survey
from rulemill.monitoring.change import Change
from rulemill.monitoring.journal import Journal
from rulemill.store.ledger import Entry
from rulemill.store.results import Monitored, Result
from rulemill.tasks.execute import within
from rulemill.text import duration

if TYPE_CHECKING:
    from rulemill.monitoring.watch import Watch


@contextmanager
def journal_of(pipeline: Pipeline, channels: Sequence[str] = ()) -> Iterator[tuple[Journal, Path]]:
    """The dataset's journal and a scratch folder, for one caller at a time."""
    workspace = workspace_of(pipeline.config)
    try:
        with workspace.start() as scratch, FileLock(workspace.folder / "monitoring.lock"):
            yield Journal(workspace.ledger, pipeline.config.name, scratch.name, channels), scratch
    except ConfigError as error:
        raise pipeline.places.locate(error) from None


def pin(pipeline: Pipeline, journal: Journal, scratch: Path, run: str | None) -> dict[str, Any]:
    """The run is tried as a baseline before it replaces the old one."""
    wanted = pipeline.config.monitoring or Monitoring()
    pinned = {
        "run": workspace_of(pipeline.config).find(run).name,
        "dates": wanted.baseline.model_dump(mode="json"),
        "at": time.time(),
    }
    with _watching(pipeline, journal, scratch, pinned):
        journal.pin(pinned)
    return pinned


def monitor(pipeline: Pipeline, files: Sequence[Path] = (), runner: Runner = untracked) -> Monitored:
    config, workspace = pipeline.config, workspace_of(pipeline.config)
    wanted, ledger = config.monitoring or Monitoring(), workspace.ledger
    channels = delivery.channels(wanted, runner is not untracked)

    def do(name: str, label: str, call: Callable[[], Any], *needs: str) -> Any:
        policy = config.policy("deliver" if name == "deliver" else "monitor")
        return runner([Work(name, label, partial(within, policy.timeout, call, label), policy, needs)])[0]

    with journal_of(pipeline, channels) as (journal, scratch):
        origin = _origin(pipeline, wanted, files)
        if not (pinned := ledger.get("baseline")):
            run = workspace.latest() or analyse(pipeline, None, False, runner).name
            pinned = do("baseline", "pin the baseline", partial(pin, pipeline, journal, scratch, run), "report")
            log.info("Pinned run %s as the baseline", run)
        elif Dates(**pinned["dates"]) != wanted.baseline:
            log.warning("monitoring.baseline has changed. It takes effect with `rulemill baseline`.")
        found = do(
            "find", "find new data", partial(survey, pipeline, origin, files, ledger.marks(), wanted.settle), "baseline"
        )
        journal.record(Entry({f"mark {key}": mark for key, mark in found.marks.items()}), [], ())
        failed = False
        if found.arrivals or ledger.rows(
            "SELECT 1 FROM held WHERE period < ? AND period > '0' LIMIT 1", ledger.get("newest period", "")
        ):
            with _watching(pipeline, journal, scratch, pinned) as watch:
                failed = _take_all(watch, found.arrivals, found.unfinished, do)
        journal.record(
            Entry(),
            [*_staleness(wanted, ledger.get("last data", pinned["at"]))],
            ["freshness", *["source"] * (not failed)],
        )
        for channel in {row["channel"] for row in delivery.pending(ledger)} & {*channels}:
            try:
                if channel == "block" and runner is untracked:
                    raise TransientError("Alerts reach monitoring.block only through Prefect.")
                do("deliver", f"send to the {channel}", partial(delivery.deliver, ledger, channel, wanted), "check")
            except RulemillError as error:
                log.warning("%s They are kept for the next check.", error)
        result = Monitored(workspace.find(pinned["run"]), journal.run, tuple(found.unfinished))
        if not result.report or ledger.rows(
            "SELECT 1 FROM batches WHERE run = ?1 UNION SELECT 1 FROM alerts WHERE run = ?1", journal.run
        ):
            do("report", "report", partial(write_report, pipeline, result.folder, scratch), "check")
        return result


def write_report(pipeline: Pipeline, baseline: Path, scratch: Path) -> None:
    from rulemill.report.page import write_monitoring

    write_monitoring(pipeline.config.name, Result(baseline), scratch)


def _take_all(watch: "Watch", arrivals: list[Arrival], unfinished: list[str], do: Callable) -> bool:
    """Returns whether a source could not be read for now."""
    failed = False
    for arrival in arrivals:
        try:
            outcome = do("check", f"check {arrival.name}", partial(watch.receive, arrival), "find")
        except ConfigError:
            raise
        except Exception as error:  # whatever is wrong with one batch must not block the next
            if not isinstance(error, RulemillError):
                log.exception("This is a bug in rulemill.")
            outcome = watch.refuse(arrival, error)
            failed |= not outcome.entry.state
        watch.commit(outcome)
        unfinished += [arrival.name] * outcome.unfinished
    for period in watch.complete_periods():
        watch.commit(do("check", f"check {period}", partial(watch.close, period), "find"))
    return failed


def _origin(pipeline: Pipeline, wanted: Monitoring, files: Sequence[Path]) -> Origin:
    config = pipeline.config
    if missing := next((file for file in files if not file.is_file()), None):
        raise DataError(f"There is no file at {missing}.")
    if files:
        return wanted.source if wanted.source and wanted.source.path else Origin(path=files[0])
    if not (wanted.source or wanted.watermark or config.time):
        raise ConfigError("needs a `source` for new records, or name some files on the command line.", ("monitoring",))
    return wanted.source or config.source


@contextmanager
def _watching(pipeline: Pipeline, journal: Journal, scratch: Path, pinned: dict[str, Any]) -> Iterator["Watch"]:
    from rulemill.items.tables import Tables  # a check that finds nothing new needs none of these
    from rulemill.monitoring.baseline import Baseline
    from rulemill.monitoring.watch import Watch

    workspace, wanted = workspace_of(pipeline.config), pipeline.config.monitoring or Monitoring()
    result = Result(workspace.find(pinned["run"]))
    with result.connect(history=()) as connection:
        if "items" not in (tables := Tables(connection)).names:
            raise DataError(f"Run {result.id} stopped too early to be a baseline.")
        baseline = Baseline(result.folder, tables, Dates(**pinned["dates"]), wanted.coverage, workspace.steps, scratch)
        if (wanted.period or wanted.baseline != Dates()) and not baseline.config.time:
            raise ConfigError(f"goes by dates, but run {result.id} has no column of `type: time`.", ("monitoring",))
        yield Watch(baseline, wanted, journal)


def _staleness(wanted: Monitoring, last: float) -> Iterator[Change]:
    if wanted.freshness is not None and (quiet := time.time() - last) > wanted.freshness:
        message = f"No new data has come for {duration(quiet)}, and the limit is {duration(wanted.freshness)}."
        yield Change("freshness", "new data", message)
