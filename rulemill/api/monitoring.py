"""Keeping watch."""

from pathlib import Path

from rulemill import machine
from rulemill.api.pipeline import prefect_flows
from rulemill.config.loader import load
from rulemill.flows import monitoring
from rulemill.store.results import Monitored


@machine.faults()
def monitor(config: str | Path, *files: str | Path, track: bool = True) -> Monitored:
    """Check the given files, or else whatever is new at `monitoring.source`, against the baseline.

    The result's history tables, such as `alerts`, hold only the rows of this call.
    """
    pipeline, paths = load(config), [Path(file).absolute() for file in files]
    if not track:
        return monitoring.monitor(pipeline, paths)
    with prefect_flows(["monitoring.watch"]) as tracked:
        return tracked.monitor(pipeline, paths)


@machine.faults()
def baseline(config: str | Path, run: str | None = None) -> str:
    """Pin the run that monitoring compares with, by default the latest, and return its id."""
    with monitoring.journal_of(pipeline := load(config)) as (journal, scratch):
        return monitoring.pin(pipeline, journal, scratch, run)["run"]


@machine.faults()
def accept(config: str | Path, alert: str) -> str:
    """End an open alert by taking its new level for the usual one, and return its subject."""
    with monitoring.journal_of(load(config)) as (journal, _):
        return journal.accept(alert).subject
