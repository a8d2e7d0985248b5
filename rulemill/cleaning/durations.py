"""Times of day and durations, as numbers of hours or minutes."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning.words import Parsed, Words, flags, matches

FEWEST_CLOCKS = 31  # distinct values; fewer, such as the starts of shifts, are categories
_CLOCK = r"^(?P<a>\d{1,5}):(?P<b>[0-5]\d)(?::(?P<c>[0-5]\d(?:\.\d+)?))? ?(?i:(?P<half>[ap])m)?$"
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


def _clocks(words: Words, declared: bool, unit: str | None) -> Parsed | None:
    """1:30 is 1.5 of its first part's unit. That is minutes where 59:10 stands beside 1:02:03, as on a stopwatch."""
    parts = pc.extract_regex(words.values, _CLOCK)
    found = flags(parts.is_valid())
    if found.sum() < FEWEST_CLOCKS and not declared:
        return None
    a, b, c, half = (part.filter(found).to_pandas() for part in parts.flatten())
    first, short = a.astype(int).where(half == "", a.astype(int) % 12 + 12 * (half.str.lower() == "p")), c == ""
    values = first + b.astype(int) / 60 + c.replace("", "0").astype(float) / 3600
    stopwatch = unit == "min" or first[~short].max() < first[short].max() < 60
    hours = values.where(~(short & stopwatch), values / 60)
    unit = unit or ("min" if stopwatch else None if short.all() else "h")
    return _numbers(words, found, hours * (60 if unit == "min" else 1), unit, "1:30", "1:30 read as 1.5")


def _spelled(words: Words, unit: str | None) -> Parsed | None:
    """2h 30m, in minutes unless hours are wanted. A column of single parts, such as 5 m, may be no time at all."""
    found = matches(words.values, _SPELLED)
    if not matches(words.values, f"^{_PART}{{2,}}$").any() and not (
        unit in ("h", "min") and found[words.present].all()
    ):
        return None
    minutes = np.array(
        [
            sum(float(number) * _MINUTES[word[0].lower()] for number, word in re.findall(_PART, value))
            for value in words.values.filter(found).to_pylist()
        ]
    )
    unit = unit if unit == "h" else "min"
    return _numbers(words, found, minutes / (60 if unit == "h" else 1), unit, "1h 30m", f"duration read in {unit}")


def _numbers(words: Words, found: np.ndarray, numbers: np.ndarray, unit: str | None, like: str, repair: str) -> Parsed:
    values = np.zeros(len(found))
    values[found] = np.round(numbers, 5)
    faults = [(words.rows(words.present & ~found), f"is not a time such as {like}")]
    repairs = Counter({repair: words.total(found)})
    return Parsed("number", words.expand(pa.array(values, mask=~found)), faults, repairs, unit=unit)
