"""Single values that are beyond the user's limits, or far outside all experience."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rulemill.config.monitoring import Limit, Monitoring
from rulemill.data.records import Records
from rulemill.errors import ConfigError, listing, suggest
from rulemill.monitoring import budget
from rulemill.monitoring.baseline import Baseline
from rulemill.monitoring.change import Change
from rulemill.monitoring.measurements import figure
from rulemill.sources.extract import ROW
from rulemill.text import plural


@dataclass(frozen=True)
class Breach:
    """What one check found in one column."""

    change: Change
    offenders: list[dict]  # rows of the table `outside`


def validate_limits(baseline: Baseline, limits: Mapping[str, Limit]) -> None:
    numeric = [name for name in baseline.dataset.columns if baseline.dataset.is_numeric(name)]
    for column in limits:
        if column not in numeric:
            message = f"is not a column of numbers in run {baseline.id}. {suggest(column, numeric)}"
            raise ConfigError(message.strip(), ("monitoring", "limits", column))


def breaches(baseline: Baseline, settings: Monitoring, records: Records) -> Iterator[Breach]:
    """Every row is looked at, since the rows of one record may have different values."""
    for column, limit in settings.limits.items():
        if column in records.names:
            lower = -np.inf if limit.min is None else limit.min
            upper = np.inf if limit.max is None else limit.max
            yield _breach(baseline, records, "limit", column, (lower, upper), f"beyond its limit ({_bounds(limit)})")

    measurements = baseline.calibration.thresholds.measurements
    for column, usual in measurements.items():
        if column in records.names:
            fences = usual.fences(settings.alpha * budget.OTHER_TESTS / (2 * len(measurements) * records.rows))
            seen = f"{figure(usual.lowest[0])} to {figure(usual.highest[0])}"
            yield _breach(baseline, records, "level", column, fences, f"far outside all that the baseline saw ({seen})")


def _breach(
    baseline: Baseline, records: Records, check: str, column: str, bounds: tuple[float, float], where: str
) -> Breach:
    values = records.load(column).cast(pa.float64(), safe=False).to_numpy()
    lower, upper = bounds
    rows = np.flatnonzero((values < lower) | (values > upper))
    excess = np.maximum(lower - values[rows], values[rows] - upper)
    rows = rows[np.argsort(-excess, kind="stable")]

    offenders = _offenders(baseline, records, rows, {"columns": column, "check": check, "kept": True})
    named = [f"{figure(value)} ({row['record']})" for value, row in zip(values[rows], offenders, strict=True)]
    found = f"{plural(len(rows), 'row')}: {listing(named)}" if len(rows) else "no row"
    change = Change(
        check=check,
        subject=column if check == "limit" else f"extremes of {column}",
        message=f"{column} is {where} in {found}.",
        direction="worse" if check == "limit" else "changed",
        topics=frozenset([f"(values of {column})"]),
        flagged=len(rows) > 0,
        level=[len(rows)],  # with a level, accepting the alert does not silence the next
    )
    return Breach(change, offenders)


def _offenders(baseline: Baseline, records: Records, rows: np.ndarray, constants: dict) -> list[dict]:
    if not len(rows):
        return []
    labels = records.labels(baseline.dataset.id_column).take(records.of_row[rows]).to_pylist()
    source_rows = records.load(ROW).take(rows).to_pylist()
    return [{ROW: row, "record": label} | constants for row, label in zip(source_rows, labels, strict=True)]


def _bounds(limit: Limit) -> str:
    bounds = {"at least": limit.min, "at most": limit.max}
    return " and ".join(f"{words} {figure(bound)}" for words, bound in bounds.items() if bound is not None)
