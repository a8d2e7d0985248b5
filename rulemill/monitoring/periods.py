"""Cutting records into periods: new ones into batches, and the baseline's into stretches like a batch."""

from typing import NamedTuple

import numpy as np

DAYS_IN = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30}
DEFAULT_UNIT = "week"  # of the baseline's periods, for a batch without times
FEWEST_PERIODS = 4  # to estimate the variation between them
MOST_PERIODS = 1_100  # three years of days; more would slow the fit
FEWEST_RUNS = 8  # where the periods are only runs of records
LEAST_SEASONAL_SPAN = np.timedelta64(330, "D")

_DAY = np.timedelta64(1, "D")
_NUMPY_UNITS = {"hour": "h", "day": "D", "month": "M"}
_EPOCH_WEEKDAY = 3  # NumPy counts days and weeks from a Thursday


class BatchShape(NamedTuple):
    """What the baseline's periods are to be like."""

    unit: str | None  # of time
    weekday: int  # that a week starts on; Monday is 0
    size: int  # roughly, in records


class Periods(NamedTuple):
    first_records: np.ndarray
    phases: np.ndarray | None = None  # of their middles, if the records span a year


def starts(times: np.ndarray, unit: str, weekday: int = 0) -> np.ndarray:
    """When each time's period began. Weeks begin on Monday, unless another day is given."""
    if unit != "week":
        return times.astype(f"datetime64[{_NUMPY_UNITS[unit]}]")
    offset = (7 - _EPOCH_WEEKDAY + weekday) * _DAY
    return (times - offset).astype("datetime64[W]") + offset


def known(times: np.ndarray) -> np.ndarray:
    return times[~np.isnat(times)]


def phases(times: np.ndarray) -> np.ndarray:
    """How far into its year each known time lies, from 0 to under 1."""
    times = known(times)
    return (times - times.astype("datetime64[Y]")) / _DAY / 366


def batch_shape(times: np.ndarray, records: int, period: str | None) -> BatchShape:
    """Its unit is the configured `period`, or else the one that is nearest to its span, by their ratio."""
    size = _round_down(records)
    times = known(times)
    if period or not len(times):
        return BatchShape(period, weekday=0, size=size)

    trimmed = len(times) // 100  # at each end, so that a stray date does not stretch the span
    first, last = np.sort(times)[[trimmed, -1 - trimmed]]
    days = (last - first) / _DAY + DAYS_IN["hour"]
    unit = min(DAYS_IN, key=lambda unit: abs(np.log(DAYS_IN[unit] / days)))
    weekday = int(first.astype("datetime64[D]").astype(int) + _EPOCH_WEEKDAY) % 7
    return BatchShape(unit, weekday=weekday if unit == "week" else 0, size=size)


def cut_baseline(times: np.ndarray, files: np.ndarray, shape: BatchShape) -> Periods:
    """Cut records that are in order of time: by time if that gives enough periods, else by file, else into runs."""
    if by_time := _cut_by_time(times, shape):
        return by_time

    first_of_files = _first_of_runs(files)
    if FEWEST_PERIODS <= len(first_of_files) <= MOST_PERIODS:
        return Periods(first_of_files)

    longest = len(times) // FEWEST_RUNS
    shortest = len(times) // MOST_PERIODS + 1
    length = max(min(shape.size, longest), shortest)
    return Periods(np.arange(0, len(times), length))


def _cut_by_time(times: np.ndarray, shape: BatchShape) -> Periods | None:
    """By the batch's unit if possible, else by a longer one, else by a shorter one."""
    if np.isnat(times).all():
        return None
    units = list(DAYS_IN)
    preferred = units.index(shape.unit or DEFAULT_UNIT)
    for unit in [*units[preferred:], *reversed(units[:preferred])]:
        first_records = _first_of_runs(starts(times, unit, shape.weekday).astype(np.int64))
        if FEWEST_PERIODS <= len(first_records) <= MOST_PERIODS:
            return Periods(first_records, _middle_phases(times, first_records))
    return None


def _middle_phases(times: np.ndarray, first_records: np.ndarray) -> np.ndarray | None:
    """None unless every month was seen, since no less will show the seasonality."""
    dated = known(times)
    by_month = np.bincount((phases(dated) * 12).astype(int), minlength=12)
    if not by_month.all() or np.ptp(dated) < LEAST_SEASONAL_SPAN:
        return None
    ends = np.append(first_records[1:], len(times))
    middles = times[(first_records + ends) // 2]
    return phases(np.where(np.isnat(middles), dated[0], middles))


def _first_of_runs(labels: np.ndarray) -> np.ndarray:
    """Where each run of equal labels begins."""
    return np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))


def _round_down(records: int) -> int:
    """To 1, 2 or 5 times a power of ten, so that batches of about one size share a fitted model."""
    round_sizes = (step * 10**power for power in range(10) for step in (1, 2, 5))
    return max(size for size in round_sizes if size <= max(records, 1))
