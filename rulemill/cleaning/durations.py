"""Times of day and durations, as numbers of hours or minutes."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning.codes import CodesError
from rulemill.cleaning.encoded import Encoded, flags, matches
from rulemill.cleaning.parsed import Expected, Parsed

FEWEST_CLOCKS = 31  # distinct values; fewer, such as the starts of shifts, are categories
OPEN_UNIT = "h:m or m:s"  # of a column that does not show which
_CLOCK = (
    r"^(?:(?P<days>\d+) days?,? )?(?P<first>\d{1,5}):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d(?:\.\d+)?))?"
    r" ?(?i:(?P<half>[ap])m)?$"
)
_RATIO = r"^1:[1-9]\d*$"
_PART = r"(?i:(\d+(?:\.\d+)?) ?(days?|d|hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s),? ?)"
_SPELLED_OUT = rf"^(-?{_PART}+|0)$"
_MINUTES = {"d": 1440, "h": 60, "m": 1, "s": 1 / 60}


def read(column: Encoded, expected: Expected) -> Parsed | None:
    """The column as numbers, or None if it does not look like times."""
    sample = column.sample()
    if 2 * matches(sample, _CLOCK).sum() > len(sample):
        return _read_clocks(column, expected)
    if 2 * matches(sample, _SPELLED_OUT).sum() > len(sample):
        return _read_spelled_out(column, expected.unit)
    return None


def as_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """The durations or intervals of a typed file, as hours and seconds. A month counts as 30 days."""
    if pa.types.is_interval(values.type):
        spans = values.to_pylist()
        seconds = [span and (30 * span.months + span.days) * 86_400 + span.nanoseconds / 1e9 for span in spans]
    else:
        seconds = values.to_pandas().dt.total_seconds()
    signed = pa.array(seconds, pa.float64())
    hours = pc.if_else(pc.less(signed, 0), "-0h ", "0h ")
    text = pc.abs(signed).cast(pa.decimal128(24, 6)).cast(pa.string())
    return pa.chunked_array([pc.binary_join_element_wise(hours, text, "s", "")])


def _read_clocks(column: Encoded, expected: Expected) -> Parsed | None:
    """The unit tells whether 1:30 is hours or minutes. Where nothing shows that, it is 1.5 of an open unit."""
    parts = pc.extract_regex(column.values, _CLOCK)
    is_clock = flags(parts.is_valid())
    if not expected.declared and is_clock.sum() < FEWEST_CLOCKS:
        return None
    if not expected.declared and matches(column.values.filter(is_clock), _RATIO).all():
        raise CodesError(f"has ratios such as {column.values.filter(is_clock)[0]}")

    days, first, second, third, half = (part.filter(is_clock).to_pandas() for part in parts.flatten())
    twelve_hour = (half != "").to_numpy()
    two_parts = (third == "").to_numpy()
    whole = first.astype(int).to_numpy()
    whole = np.where(twelve_hour, whole % 12 + 12 * (half.str.lower() == "p"), whole)
    whole += 24 * days.replace("", "0").astype(int).to_numpy()
    values = whole + (second.astype(int) / 60 + third.replace("", "0").astype(float) / 3600).to_numpy()

    unit = expected.unit or _unit_of_clocks(whole, two_parts, twelve_hour.any())
    if unit == OPEN_UNIT:  # a value of three parts is in hours, which the others may not be
        is_clock[is_clock] = two_parts
        values = values[two_parts]
    elif unit == "min":
        values = np.where(two_parts, values, 60 * values)
    return _parsed(column, is_clock, values, unit, example="1:30", repair="1:30 read as 1.5")


def _unit_of_clocks(whole: np.ndarray, two_parts: np.ndarray, twelve_hour: bool) -> str:
    longest = whole[two_parts].max(initial=0)
    if two_parts.all():
        return "h" if twelve_hour or 20 <= longest <= 24 else OPEN_UNIT  # times of day run to the evening
    if 24 < longest < 60 and whole[~two_parts].max() < longest:  # 59:10 beside 1:02:03, as on a stopwatch
        return "min"
    return "h"


def _read_spelled_out(column: Encoded, unit: str | None) -> Parsed | None:
    """2h 30m, in hours; or in minutes, if none has hours. Single parts alone, such as 5 m, may be no times at all."""
    is_duration = matches(column.values, _SPELLED_OUT)
    several_parts = matches(column.values, f"^-?{_PART}{{2,}}$").any()
    if unit not in (None, "h", "min") or not (several_parts or (unit and is_duration[column.present].all())):
        return None
    unit = unit or ("h" if matches(column.values, r"(?i)\d ?[dh]").any() else "min")
    minutes = [_minutes(value) for value in column.values.filter(is_duration).to_pylist()]
    values = np.array(minutes) / _MINUTES[unit[0]]
    return _parsed(column, is_duration, values, unit, example="1h 30m", repair=f"duration read in {unit}")


def _minutes(duration: str) -> float:
    size = sum(float(number) * _MINUTES[word[0].lower()] for number, word in re.findall(_PART, duration))
    return -size if duration.startswith("-") else size


def _parsed(column: Encoded, was_read: np.ndarray, numbers: np.ndarray, unit: str, example: str, repair: str) -> Parsed:
    values = np.zeros(len(was_read))
    values[was_read] = np.round(numbers, 7)
    return Parsed(
        "number",
        column.expand(pa.array(values, mask=~was_read)),
        column.unreadable(column.present & ~was_read, f"is not a time such as {example}"),
        repairs=Counter({repair: column.total(was_read)}),
        unit=unit,
    )
