"""One check of one dataset for new batches.

A check that finds nothing new must be quick, so what needs a numerical library is imported only once it is needed.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from rulemill import machine
from rulemill.config.loader import Pipeline
from rulemill.config.monitoring import Dates, Monitoring
from rulemill.config.source import Origin
from rulemill.errors import ConfigError, DataError, MachineError, RulemillError
from rulemill.flows.analysis import analyse, workspace_of
from rulemill.flows.delivering import send_pending
from rulemill.flows.runner import Runner, Work, log, untracked
from rulemill.monitoring import delivery
from rulemill.monitoring.arrivals import Arrival, Survey, survey
from rulemill.monitoring.change import Change
from rulemill.monitoring.episodes import SOURCE_CHECKS
from rulemill.monitoring.journal import Journal
from rulemill.result.stored import Monitored, Result
from rulemill.store.ledger import Entry, Ledger
from rulemill.store.workspace import MONITORING_REPORT, MOVE
from rulemill.tasks.execute import within
from rulemill.text import duration
lazy from rulemill.analyses.gathered import report
lazy from rulemill.monitoring.baseline import Baseline
lazy from rulemill.monitoring.section import section
lazy from rulemill.monitoring.watch import Watch
lazy from rulemill.store.tables import StoredTables


@contextmanager
def journal_of(pipeline: Pipeline, channels: Sequence[str] = ()) -> Iterator[tuple[Journal, Path]]:
    """The dataset's journal and a scratch folder, for one caller at a time. With overrides, it is that of a copy."""
    workspace = workspace_of(pipeline.config)
    try:
        with workspace.start() as scratch, FileLock(workspace.folder / "monitoring.lock"):
            ledger = workspace.trial_ledger(scratch.name) if pipeline.overrides else workspace.ledger
            config = None if pipeline.overrides else pipeline.path  # a trial's alerts have no next step
            yield Journal(ledger, pipeline.config.name, scratch.name, channels, config), scratch
    except ConfigError as error:
        raise pipeline.places.locate(error) from None


def pin(pipeline: Pipeline, journal: Journal, scratch: Path, run: str | None) -> dict[str, Any]:
    """Make a run the baseline, by default the latest. It is tried as one before it replaces the old one."""
    pinned = {
        "run": workspace_of(pipeline.config).find(run).name,
        "dates": _settings(pipeline).baseline.model_dump(mode="json"),
        "at": time.time(),
    }
    with _watching(pipeline, journal, scratch, pinned):
        journal.pin(pinned)
    return pinned


def monitor(pipeline: Pipeline, files: Sequence[Path] = (), runner: Runner = untracked) -> Monitored:
    """Check the given files, or else whatever is new at the source, and deliver the alerts unless it is a trial."""
    channels = [] if pipeline.overrides else delivery.channels(_settings(pipeline), tracked=runner is not untracked)
    with journal_of(pipeline, channels) as (journal, scratch), _alerts_shown_on_fault(journal):
        return _Check(pipeline, journal, scratch, runner).run(files)


class _Check:
    """The stages of one call of `monitor`."""

    def __init__(self, pipeline: Pipeline, journal: Journal, scratch: Path, runner: Runner) -> None:
        self.pipeline = pipeline
        self.settings = _settings(pipeline)
        self.workspace = workspace_of(pipeline.config)
        self.journal = journal
        self.ledger = journal.ledger
        self.scratch = scratch
        self.runner = runner
        self.unfinished: list[str] = []  # the files that are still being written
        self.postponed: list[MachineError] = []  # for the batches that the machine failed on
        self.source_reached = True

    def run(self, files: Sequence[Path]) -> Monitored:
        origin = self._origin(files)
        pinned = self._pinned_baseline()
        find = partial(survey, self.pipeline, origin, files, self.ledger.marks(), self.settings.settle)
        surveyed: Survey = self._do("find", "find new data", find, after="baseline")
        self.unfinished += surveyed.unfinished
        self._record_touched(surveyed)

        if surveyed.arrivals or self._complete_periods():
            with _watching(self.pipeline, self.journal, self.scratch, pinned) as watch:
                watch.remember(surveyed.taken_by_release)
                for arrival in surveyed.arrivals:
                    self._check_arrival(watch, arrival)
                for period in self._complete_periods():
                    watch.commit(self._do("check", f"check {period}", partial(watch.close, period), after="find"))
        self._record_source(surveyed, pinned_at=pinned["at"])
        if not self.pipeline.overrides:
            send_pending(self.journal, self.settings, self._do, tracked=self.runner is not untracked)

        result = Monitored(
            self.workspace.find(pinned["run"]),
            run=self.journal.run,
            unfinished=tuple(self.unfinished),
            missing_folder=surveyed.missing_folder,
            trial=bool(self.pipeline.overrides),
            config_file=Path(self.pipeline.path),
        )
        if result.eventful or not result.report:
            self._do("report", "report", partial(write_report, self.pipeline, self.ledger, self.scratch), after="check")
        if self.postponed:
            raise self.postponed[0]
        return result

    def _do(self, name: str, label: str, call: Callable[[], Any], after: str) -> Any:
        """Do one piece of work, with its policy's timeout and retries."""
        policy = self.pipeline.config.policy("deliver" if name == "deliver" else "monitor")

        @machine.faults(self.workspace.folder, MOVE)
        def attempt() -> Any:
            return within(policy.timeout, call, label)

        return self.runner([Work(name, label, attempt, policy, needs=(after,))])[0]

    def _complete_periods(self) -> list[str]:
        waiting = None if self.settings.period else self.ledger.get("waiting")  # a batch that expects late rows
        return [period for period in self.journal.complete_periods(self.settings.period) if period != waiting]

    def _origin(self, files: Sequence[Path]) -> Origin:
        """Where to look. For files that are given, it only says how they are read."""
        source = self.settings.source
        if not files:
            return source or self.pipeline.config.source
        for file in files:
            if not file.is_file():
                raise DataError(f"There is no file at {file}.")
        return source if source and source.path else Origin(path=files[0])

    def _pinned_baseline(self) -> dict[str, Any]:
        """The first check pins the latest run, and makes one if there is none."""
        if pinned := self.ledger.get("baseline"):
            if Dates(**pinned["dates"]) != self.settings.baseline:
                log.warning("monitoring.baseline has changed. It takes effect with `rulemill baseline`.")
            return pinned
        run = self.workspace.latest() or analyse(self.pipeline, None, False, self.runner).name
        pin_run = partial(pin, self.pipeline, self.journal, self.scratch, run)
        pinned = self._do("baseline", "pin the baseline", pin_run, after="report")
        log.info("Pinned run %s as the baseline", run)
        return pinned

    def _check_arrival(self, watch: Watch, arrival: Arrival) -> None:
        """Whatever is wrong with one batch must not block the next."""
        try:
            outcome = self._do("check", f"check {arrival.name}", partial(watch.receive, arrival), after="find")
        except ConfigError:
            raise
        except MachineError as error:  # nothing is recorded, so the next check finds it again
            self.postponed.append(MachineError(f"{arrival.name} is left for the next check. {error}"))
            self.source_reached = False
            return
        except Exception as error:
            if not isinstance(error, RulemillError):
                log.exception("This is a bug in rulemill.")
            outcome = watch.refuse(arrival, error)
        watch.commit(outcome)
        if outcome.unreachable:
            self.source_reached = False
        if outcome.unfinished:
            self.unfinished.append(arrival.name)

    def _record_touched(self, surveyed: Survey) -> None:
        entry = Entry()
        for key, checkpoint in surveyed.touched.items():
            entry.set_checkpoint(key, checkpoint)
        if surveyed.touched:
            self.ledger.commit(entry)

    def _record_source(self, surveyed: Survey, pinned_at: float) -> None:
        """Commit what concerns the source as a whole, and no one batch."""
        entry = Entry()
        if surveyed.arrivals and not self.postponed:
            entry.versions = dict.fromkeys(surveyed.gone)  # forget their rows' places
        complete = set(SOURCE_CHECKS)
        if not self.source_reached:
            complete.remove("source")
        self.journal.record(entry, list(self._source_faults(surveyed, pinned_at)), complete)

    def _source_faults(self, surveyed: Survey, pinned_at: float) -> Iterator[Change]:
        """Each is reported for as long as it lasts."""
        for key, checkpoint in self.ledger.marks().items():
            if checkpoint.get("unreadable") and key not in surveyed.gone:
                yield Change("unreadable", Path(key).name, checkpoint["unreadable"])

        folder = surveyed.missing_folder
        if folder and any(_lies_in(self.pipeline.folder / key, folder) for key in surveyed.gone):
            yield Change("source", str(folder), f"The folder {folder} is gone.")

        if (limit := self.settings.freshness) is not None:
            silence = time.time() - self.ledger.get("last data", pinned_at)
            if silence > limit:
                message = f"No new data has come for {duration(silence)}, and the limit is {duration(limit)}."
                yield Change("freshness", "new data", message)


def write_report(pipeline: Pipeline, ledger: Ledger, scratch: Path) -> None:
    """The baseline's report, led by what monitoring has seen."""
    folder = workspace_of(pipeline.config).find(ledger.get("baseline")["run"])
    baseline = Result(folder, config_file=Path(pipeline.path))
    with baseline.connect(history=()) as connection:
        page = report(pipeline.config.name, connection, first=[section(ledger)])
    draft = scratch / MONITORING_REPORT
    draft.write_text(page, "utf-8")
    draft.replace(ledger.folder / MONITORING_REPORT)


def _settings(pipeline: Pipeline) -> Monitoring:
    return pipeline.config.monitoring or Monitoring()


def _lies_in(file: Path, folder: Path) -> bool:
    return file.resolve().is_relative_to(folder.resolve())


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


@contextmanager
def _watching(pipeline: Pipeline, journal: Journal, scratch: Path, pinned: dict[str, Any]) -> Iterator[Watch]:
    """Open the pinned run as a baseline."""
    workspace = workspace_of(pipeline.config)
    settings = _settings(pipeline)
    result = Result(workspace.find(pinned["run"]), config_file=Path(pipeline.path))
    with result.connect(history=()) as connection:
        tables = StoredTables(connection)
        if "items" not in tables.names:
            raise DataError(f"Run {result.id} stopped too early to be a baseline.")
        baseline = Baseline(
            run_id=result.id,
            run=result.pipeline,
            tables=tables,
            dates=Dates(**pinned["dates"]),
            coverage=settings.coverage,
            steps=workspace.steps,
            scratch=scratch,
        )
        if (settings.period or settings.baseline != Dates()) and not baseline.config.time:
            raise ConfigError(f"goes by dates, but run {result.id} has no column of `type: time`.", ("monitoring",))
        yield Watch(baseline, settings, journal)
