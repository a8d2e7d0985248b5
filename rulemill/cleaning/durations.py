"""Times of day and durations, as numbers of hours or minutes."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning.words import Parsed, Words, flags, matches

FEWEST_CLOCKS = 31  # distinct values; fewer, such as the starts of shifts, are categories
OPEN = "h:m or m:s"  # the unit of a column that does not show which
_CLOCK = (
    r"^(?:(?P<days>\d+) days?,? )?(?P<a>\d{1,5}):(?P<b>[0-5]\d)(?::(?P<c>[0-5]\d(?:\.\d+)?))? ?(?i:(?P<half>[ap])m)?$"
)
_PART = r"(?i:(\d+(?:\.\d+)?) ?(days?|d|hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s),? ?)"
_SPELLED = rf"^({_PART}+|0)$"
_MINUTES = {"d": 1440, "h": 60, "m": 1, "s": 1 / 60}


def read(words: Words, declared: bool, unit: str | None) -> Parsed | None:
    """The column as numbers, or None if it does not look like times. `unit` is the configured one."""
    sample = pa.array(words.sample(), pa.string())
    if 2 * matches(sample, _CLOCK).sum() > len(sample):
        return _clocks(words, declared, unit)
    if 2 * matches(sample, _SPELLED).sum() > len(sample):
        return _spelled(words, unit)
    return None


def as_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """The durations or intervals of a typed file, as hours and seconds."""
    if pa.types.is_interval(values.type):
        spans = (v and (30 * v.months + v.days) * 86_400 + v.nanoseconds / 1e9 for v in values.to_pylist())
        seconds = pa.chunked_array([pa.array(spans, pa.float64())])
    else:
        seconds = pa.chunked_array([pa.array(values.to_pandas().dt.total_seconds(), pa.float64())])
    return pc.binary_join_element_wise("0h ", seconds.cast(pa.decimal128(24, 6)).cast(pa.string()), "s", "")


def _clocks(words: Words, declared: bool, unit: str | None) -> Parsed | None:
    """The unit tells whether 1:30 is hours or minutes. Where nothing shows that, it is 1.5 of an open unit."""
    parts = pc.extract_regex(words.values, _CLOCK)
    found = flags(parts.is_valid())
    if found.sum() < FEWEST_CLOCKS and not declared:
        return None
    days, a, b, c, half = (part.filter(found).to_pandas() for part in parts.flatten())
    first, short = a.astype(int).where(half == "", a.astype(int) % 12 + 12 * (half.str.lower() == "p")), c == ""
    first += 24 * days.replace("", "0").astype(int)
    values = (first + b.astype(int) / 60 + c.replace("", "0").astype(float) / 3600).to_numpy()
    most = first[short].max()
    if not unit and first[~short].max() < most and 24 < most < 60:
        unit = "min"  # 59:10 beside 1:02:03, as on a stopwatch
    elif not unit:
        unit = OPEN if short.all() and not (20 <= most <= 24 or (half != "").any()) else "h"
    if unit == OPEN:
        found[found], values = short, values[short]
    values = np.where(short, values, 60 * values) if unit == "min" else values
    return _numbers(words, found, values, unit, "1:30", "1:30 read as 1.5")


def _spelled(words: Words, unit: str | None) -> Parsed | None:
    """2h 30m, in hours; or in minutes, if none has hours. Single parts alone, such as 5 m, may be no times at all."""
    found, several = matches(words.values, _SPELLED), matches(words.values, f"^{_PART}{{2,}}$").any()
    if unit not in (None, "h", "min") or not (several or (unit and found[words.present].all())):
        return None
    unit = unit or ("h" if matches(words.values, r"(?i)\d ?[dh]").any() else "min")
    minutes = [
        sum(float(number) * _MINUTES[word[0].lower()] for number, word in re.findall(_PART, value))
        for value in words.values.filter(found).to_pylist()
    ]
    return _numbers(words, found, np.array(minutes) / _MINUTES[unit[0]], unit, "1h 30m", f"duration read in {unit}")


def _numbers(words: Words, found: np.ndarray, numbers: np.ndarray, unit: str | None, like: str, repair: str) -> Parsed:
    values = np.zeros(len(found))
    values[found] = np.round(numbers, 7)
    faults = [(words.rows(words.present & ~found), f"is not a time such as {like}")]
    repairs = Counter({repair: words.total(found)})
    return Parsed("number", words.expand(pa.array(values, mask=~found)), faults, repairs, unit=unit)
