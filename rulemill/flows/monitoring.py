"""One check of one dataset for new batches."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from rulemill import machine
from rulemill.config.loader import Pipeline
from rulemill.config.monitoring import Dates, Monitoring
from rulemill.config.source import Origin
from rulemill.errors import ConfigError, DataError, MachineError, RulemillError, TransientError
from rulemill.flows.analysis import analyse, workspace_of
from rulemill.flows.runner import Runner, Work, log, untracked
from rulemill.monitoring import delivery
from rulemill.monitoring.arrivals import Survey, survey
from rulemill.monitoring.change import Change
from rulemill.monitoring.episodes import PASSING
from rulemill.monitoring.journal import Journal
from rulemill.results.stored import Monitored, Result
from rulemill.store.ledger import Entry, Ledger
from rulemill.store.workspace import MONITORING_REPORT, MOVE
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

    def do(name: str, label: str, call: Callable[[], Any], *needs: str) -> Any:
        policy = config.policy("deliver" if name == "deliver" else "monitor")

        @machine.faults(workspace.folder, MOVE)
        def attempt() -> Any:
            return within(policy.timeout, call, label)

        return runner([Work(name, label, attempt, policy, needs)])[0]

    channels = delivery.channels(wanted, runner is not untracked)
    with journal_of(pipeline, channels) as (journal, scratch), _alerts_shown_on_fault(journal):
        origin = _origin(pipeline, wanted, files)
        if not (pinned := ledger.get("baseline")):
            run = workspace.latest() or analyse(pipeline, None, False, runner).name
            pinned = do("baseline", "pin the baseline", partial(pin, pipeline, journal, scratch, run), "report")
            log.info("Pinned run %s as the baseline", run)
        elif Dates(**pinned["dates"]) != wanted.baseline:
            log.warning("monitoring.baseline has changed. It takes effect with `rulemill baseline`.")

        find = partial(survey, pipeline, origin, files, ledger.marks(), wanted.settle)
        found, settled = do("find", "find new data", find, "baseline"), [*PASSING]
        postponed: list[MachineError] = []
        if found.arrivals or journal.complete_periods(wanted.period):
            with _watching(pipeline, journal, scratch, pinned) as watch:
                if not _take_all(watch, found, do, postponed):
                    settled.remove("source")
        entry = Entry({f"mark {key}": mark for key, mark in found.marks.items()})
        entry.versions = dict.fromkeys(found.gone if found.arrivals and not postponed else ())
        journal.record(entry, [*_troubles(found, ledger, wanted, pinned["at"])], settled)

        _deliver(journal, wanted, do)
        result = Monitored(workspace.find(pinned["run"]), journal.run, tuple(found.unfinished))
        if result.eventful or not result.report:
            do("report", "report", partial(_write_report, config.name, Result(result.folder), scratch), "check")
        if postponed:
            raise postponed[0]
        return result


@contextmanager
def _alerts_shown_on_fault(journal: Journal) -> Iterator[None]:
    """The batches before a fault stay checked, so no later check would tell of their alerts."""
    try:
        yield
    except Exception:
        with suppress(RulemillError):
            for alert in journal.ledger.rows("SELECT batch, message FROM alerts WHERE run = ?", journal.run):
                log.warning("Alert in %r: %r", alert["batch"], alert["message"])
        raise


def _deliver(journal: Journal, wanted: Monitoring, do: Callable) -> None:
    for channel in sorted({row["channel"] for row in delivery.pending(journal.ledger)} & {*journal.channels}):
        try:
            if channel == "block" and "event" not in journal.channels:
                raise TransientError("Alerts reach monitoring.block only through Prefect.")
            do("deliver", f"send to the {channel}", partial(delivery.deliver, journal.ledger, channel, wanted), "check")
        except MachineError:
            raise
        except RulemillError as error:
            log.warning("%s They are kept for the next check.", error)


def _write_report(name: str, baseline: Result, scratch: Path) -> None:
    """The baseline's report, led by what monitoring has seen."""
    from rulemill.analyses.gathered import report
    from rulemill.monitoring.section import section

    with baseline.connect(history=()) as connection:
        page = report(name, connection, first=[section(baseline.ledger)])
    (scratch / MONITORING_REPORT).write_text(page, "utf-8")
    (scratch / MONITORING_REPORT).replace(baseline.ledger.folder / MONITORING_REPORT)


def _take_all(watch: "Watch", found: Survey, do: Callable, postponed: list[MachineError]) -> bool:
    """Returns whether every source could be reached. A batch that the machine fails on is added to `postponed`."""
    reached = True
    for arrival in found.arrivals:
        try:
            outcome = do("check", f"check {arrival.name}", partial(watch.receive, arrival), "find")
        except ConfigError:
            raise
        except MachineError as error:  # nothing is recorded, so the next check finds it again
            postponed.append(MachineError(f"{arrival.name} is left for the next check. {error}"))
            reached = False
            continue
        except Exception as error:  # whatever is wrong with one batch must not block the next
            if not isinstance(error, RulemillError):
                log.exception("This is a bug in rulemill.")
            outcome = watch.refuse(arrival, error)
            reached &= bool(outcome.entry.state)
        watch.commit(outcome)
        found.unfinished += [arrival.name] * outcome.unfinished
    for period in watch.journal.complete_periods(watch.wanted.period):
        watch.commit(do("check", f"check {period}", partial(watch.close, period), "find"))
    return reached


def _origin(pipeline: Pipeline, wanted: Monitoring, files: Sequence[Path]) -> Origin:
    config = pipeline.config
    if missing := next((file for file in files if not file.is_file()), None):
        raise DataError(f"There is no file at {missing}.")
    if files:
        return wanted.source if wanted.source and wanted.source.path else Origin(path=files[0])
    return wanted.source or config.source


@contextmanager
def _watching(pipeline: Pipeline, journal: Journal, scratch: Path, pinned: dict[str, Any]) -> Iterator["Watch"]:
    from rulemill.data.tables import Tables  # a check that finds nothing new needs none of these
    from rulemill.monitoring.baseline import Baseline
    from rulemill.monitoring.watch import Watch

    workspace, wanted = workspace_of(pipeline.config), pipeline.config.monitoring or Monitoring()
    result = Result(workspace.find(pinned["run"]))
    with result.connect(history=()) as connection:
        if "items" not in (tables := Tables(connection)).names:
            raise DataError(f"Run {result.id} stopped too early to be a baseline.")
        baseline = Baseline(
            result.id,
            result.pipeline(pipeline),
            tables,
            Dates(**pinned["dates"]),
            wanted.coverage,
            workspace.steps,
            scratch,
        )
        if (wanted.period or wanted.baseline != Dates()) and not baseline.config.time:
            raise ConfigError(f"goes by dates, but run {result.id} has no column of `type: time`.", ("monitoring",))
        yield Watch(baseline, wanted, journal)


def _troubles(found: Survey, ledger: Ledger, wanted: Monitoring, pinned: float) -> Iterator[Change]:
    """What is wrong with the source as a whole, for as long as it stays so."""
    for key, mark in ledger.marks().items():
        if mark.get("unreadable") and key not in found.gone:
            yield Change("unreadable", Path(key).name, mark["unreadable"])
    if found.absent and found.gone:
        yield Change("source", str(found.absent), f"The folder {found.absent} is gone.")
    elif found.absent:
        log.warning("There is no folder %s yet. Check monitoring.source, if that is a surprise.", found.absent)
    if wanted.freshness is not None and (quiet := time.time() - ledger.get("last data", pinned)) > wanted.freshness:
        message = f"No new data has come for {duration(quiet)}, and the limit is {duration(wanted.freshness)}."
        yield Change("freshness", "new data", message)
