"""Cutting records into periods: new ones into batches, and the baseline's into stretches like a batch."""

import numpy as np

UNITS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30}  # in days
MOST, FEWEST = 1_100, 4  # periods of the baseline
_DAY = np.timedelta64(1, "D")


def starts(times: np.ndarray, unit: str, weekday: int = 0) -> np.ndarray:
    """When each time's period began. Weeks begin on Monday, unless another day is given."""
    if unit != "week":
        return times.astype(f"datetime64[{ {'hour': 'h', 'day': 'D', 'month': 'M'}[unit] }]")
    shift = (4 + weekday) * _DAY  # NumPy's weeks begin on a Thursday
    return (times - shift).astype("datetime64[W]") + shift


def phases(times: np.ndarray) -> np.ndarray:
    """How far into its year each known time lies, from 0 to under 1."""
    known = times[~np.isnat(times)]
    return (known - known.astype("datetime64[Y]")) / _DAY / 366


def shape(times: np.ndarray, records: int, period: str | None) -> tuple[str, int, int]:
    """What a batch is like: its unit of time if it has one, the weekday that it starts on, and its rough size."""
    size = max(step * 10**power for power in range(10) for step in (1, 2, 5) if step * 10**power <= max(records, 1))
    if period or not len(known := times[~np.isnat(times)]):
        return period or "", 0, size
    first, last = np.sort(known)[[len(known) // 100, -1 - len(known) // 100]]  # a stray date must not stretch it
    unit = min(UNITS, key=lambda unit: abs(np.log(UNITS[unit] / ((last - first) / _DAY + 1 / 24))))
    return unit, int((first.astype("datetime64[D]").astype(int) + 3) % 7) if unit == "week" else 0, size


def cuts(
    times: np.ndarray, files: np.ndarray, unit: str, weekday: int, size: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """Where the baseline's periods begin, and if it spans a year, their phases. Its records are in order of time.

    Without enough periods in time, the periods are its files, or else runs of records as long as the batch.
    """
    names, known = [*UNITS], times[~np.isnat(times)]
    wanted = names.index(unit) if unit else 2
    for name in [*names[wanted:], *names[:wanted][::-1]] if len(known) else ():
        labels = starts(times, name, weekday).astype(np.int64)
        found = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))
        if FEWEST <= len(found) <= MOST:
            middles = times[(found + np.append(found[1:], len(times))) // 2]
            months = np.bincount((phases(known) * 12).astype(int), minlength=12)
            seasonal = (months > 0).all() and np.ptp(known) >= 330 * _DAY
            return found, phases(np.where(np.isnat(middles), known[0], middles)) if seasonal else None
    if FEWEST <= len(found := np.flatnonzero(np.diff(files, prepend=-1))) <= MOST:
        return found, None
    return np.arange(0, len(times), max(min(size, len(times) // 8), len(times) // MOST + 1)), None
