"""Keeping watch."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

lazy import pyarrow.parquet

from rulemill import machine
from rulemill.api.pipeline import prefect_flows
from rulemill.config.loader import load
from rulemill.flows import monitoring
from rulemill.result.stored import Monitored
from rulemill.store.keys import file_digest
lazy from rulemill.sources import frames


@machine.faults()
def monitor(config: str | Path, *files: Any, track: bool = True, overrides: Sequence[str] = ()) -> Monitored:
    """Check the given files or frames, or else whatever is new at `monitoring.source`, against the baseline.

    The result's history tables, such as `alerts`, hold only the rows of this call. `overrides`, each as
    key=value, make the check a trial: it uses up no batch, and stores and sends no alert.
    """
    pipeline = load(config, overrides)
    with ExitStack() as cleanup:
        folder = cache(lambda: cleanup.enter_context(machine.temporary_folder()))
        paths = [_as_file(batch, folder) for batch in files]
        if not track:
            return monitoring.monitor(pipeline, paths)
        with prefect_flows(["monitoring.watch"]) as tracked:
            return tracked.monitor(pipeline, paths)


def _as_file(batch: Any, folder: Callable[[], Path]) -> Path:
    """Monitoring knows a batch by its file, so a frame becomes one for the while, named after its content."""
    if isinstance(batch, str | os.PathLike):
        return Path(batch).absolute()
    draft = folder() / frames.NAME
    pyarrow.parquet.write_table(frames.as_arrow(batch), draft)
    return draft.replace(f"{draft}-{file_digest(draft)[:8]}")


@machine.faults()
def baseline(config: str | Path, run: str | None = None) -> str:
    """Pin the run that monitoring compares with, by default the latest, and return its id."""
    with monitoring.journal_of(pipeline := load(config)) as (journal, scratch):
        pinned = monitoring.pin(pipeline, journal, scratch, run)
        monitoring.write_report(pipeline, journal.ledger, scratch)
    return pinned["run"]


@machine.faults()
def accept(config: str | Path, alert: str) -> str:
    """End an open alert by taking its new level for the usual one, and return its subject."""
    with monitoring.journal_of(pipeline := load(config)) as (journal, scratch):
        episode = journal.accept(alert)
        monitoring.write_report(pipeline, journal.ledger, scratch)
    return episode.subject
