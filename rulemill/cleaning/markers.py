"""Numbers and dates that instruments and databases write in place of a missing value, such as -999."""

import re

import numpy as np

FEWEST_OTHERS = 5  # distinct values, to show where the measurements lie
FAR, VERY_FAR = 2, 10  # times the spread of the others: for a value that recurs, and for one that does not
_MARKER = re.compile(r"-?(9{2,}(\.9+)?|99+0+|99+[78]|7{3,}|8{3,})|-(1|200|1000|(\d)\4{2,})|-?3276[678]|65535")
_PLACEHOLDERS = ("0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01", "9999-12-31")
_YEARS_APART = np.timedelta64(1000, "D")


def likely_markers(numbers: np.ndarray) -> dict[str, int]:
    """The values that look like markers and lie far outside all the others, each with its count."""
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers) or not (_is_marker(numbers.min()) or _is_marker(numbers.max())):
        return {}
    values, counts = np.unique(numbers, return_counts=True)
    low, high = 0, len(values)
    while low < high and _is_marker(values[low]):
        low += 1
    while low < high and _is_marker(values[high - 1]):
        high -= 1
    if high - low < FEWEST_OTHERS:
        return {}

    others = np.repeat(values[low:high], counts[low:high])
    spread = np.ptp(np.quantile(others, [0.1, 0.9])) or np.ptp(others)
    markers = {}
    for position in [*range(low), *range(high, len(values))]:
        value, count = values[position], int(counts[position])
        gap = max(others[0] - value, value - others[-1])
        only_negative = value < -1 and others[0] >= 0
        if only_negative or gap > spread * (FAR if count > 1 else VERY_FAR):
            markers[f"{value:.15g}"] = count
    return markers


def placeholder_dates(times: np.ndarray) -> dict[str, int]:
    """Dates that stand for none, where they lie years from all the rest, each with its count."""
    days = times[~np.isnat(times)].astype("datetime64[D]")
    placeholders = np.array(_PLACEHOLDERS, "datetime64[D]")
    suspect = np.isin(days, placeholders)
    if suspect.all():
        return {}
    values, counts = np.unique(days[suspect], return_counts=True)
    apart = [np.abs(days[~suspect] - day).min() > _YEARS_APART for day in values]
    return {str(day): int(count) for day, count in zip(values[apart], counts[apart], strict=True)}


def _is_marker(value: float) -> bool:
    return bool(_MARKER.fullmatch(f"{value:.15g}"))
