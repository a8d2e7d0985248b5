"""Dates and times in their many spellings."""

import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning import offsets, periods
from rulemill.cleaning.encoded import Encoded, flags, matches, only, rewritten
from rulemill.cleaning.parsed import Expected, Parsed
from rulemill.errors import ConfigError

TIME = pa.timestamp("us")
MOST_UNREADABLE = 0.2  # of the cells of a column that is not declared
_YEAR_FIRST = r"^(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?)(?:日 ?| |T|$)"
_YEAR_LAST = r"^(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?P<year>\d{4}|\d\d)(?:,? |$)"
_MONTH = f"({'|'.join(periods.MONTHS)})[a-z]*"
_NAMED = rf"(?i)^(\w+,? )?(\d\d?(st|nd|rd|th)?[-./ ]*{_MONTH}|{_MONTH}\.? \d\d?(st|nd|rd|th)?[, ])[-./, ]*\d\d"
_END_OF_DAY = r"([ T日])24([:.]00(?:[:.]00(?:\.0+)?)?)$"
_LAYOUTS = ("ISO8601", "%Y-%m-%d %I:%M:%S %p", "%Y-%m-%d %I:%M %p", "%Y-%m-%d %H.%M.%S")
# By their digits, the seconds in each step and the origin: a spreadsheet's days, and Unix seconds or milliseconds.
_COUNTED = {5: (86400, "1899-12-30"), 10: (1, "1970"), 13: (0.001, "1970")}


class _Order(NamedTuple):
    """Of the day and the month, in dates that end with the year."""

    name: str | None = None
    doubt: str | None = None


def read(column: Encoded, expected: Expected) -> Parsed | None:
    """The column as times, or None if it is not declared so and does not look so."""
    if not expected.declared and not _looks_like_dates(column.sample()):
        return None
    if not expected.settings.format:
        with suppress(pa.ArrowInvalid):
            return Parsed("time", column.expand(column.values.cast(TIME)), unit=expected.unit)

    local = offsets.split(column.values, column.counts, expected.unit)
    is_period = matches(local.times, periods.ANY)
    ends_day = matches(local.times, _END_OF_DAY)
    text = pc.replace_substring_regex(local.times, _END_OF_DAY, r"\100\2") if ends_day.any() else local.times
    times, order = _parse(rewritten(text, is_period, periods.first_day), expected)
    times += local.shifts + ends_day * np.timedelta64(1, "D")

    unread = column.present & np.isnat(times)
    if not expected.declared and column.total(unread) > max(1, MOST_UNREADABLE * column.total(column.present)):
        return None
    if order.doubt:
        raise ConfigError(order.doubt, ("columns", expected.name, "format"))
    was_read = ~np.isnat(times)
    usual = matches(column.values, r"^\d{4}-\d\d-\d\d")
    repairs = {
        "date spelling": 0 if expected.settings.format else column.total(was_read & ~usual & ~is_period),
        "period read as its first day": column.total(was_read & is_period),
        "24:00 read as the next midnight": column.total(was_read & ends_day),
        f"converted to {local.clock}": column.total(was_read & (local.shifts.astype(int) != 0)),
    }
    return Parsed(
        "time",
        column.expand(pa.array(times, TIME)),
        column.unreadable(unread, "is not a date or time"),
        repairs=Counter(repairs),
        unit=local.clock,
        date_order=order.name,
    )


def are_compact_dates(numbers: np.ndarray) -> bool:
    """Whether whole numbers are all dates such as 20240131, which three or more measurements never are."""
    if not 19000101 <= numbers.min() <= numbers.max() <= 20991231:
        return False
    distinct = np.unique(numbers).astype(np.int64).astype(str)
    return len(distinct) > 2 and bool(pd.to_datetime(distinct, format="%Y%m%d", errors="coerce").notna().all())


def _looks_like_dates(sample: pa.Array) -> bool:
    dates = sum(matches(sample, shape).sum() for shape in (_YEAR_FIRST, _YEAR_LAST, _NAMED))
    starts = [periods.first_day(text) for text in sample.filter(matches(sample, periods.ANY)).to_pylist()]
    if all(starts):  # beside 2009-13, 2009-12 is a code or a season
        dates += len(starts)
    return 2 * dates > len(sample)


def _parse(text: pa.Array, expected: Expected) -> tuple[np.ndarray, _Order]:
    """Each spelling in turn reads what the earlier ones have left. NaT remains where none can."""
    times = np.full(len(text), "NaT", "datetime64[us]")
    pattern = expected.settings.format
    if pattern:
        try:
            _fill(times, text, re.sub(" ?(%z|%Z|Z)$", "", pattern))  # the offsets are off already
        except (ValueError, re.error) as error:
            raise ConfigError(f"is not a strptime pattern: {error}.", ("columns", expected.name, "format")) from None
    text = only(text, np.isnat(times))
    order = _order(text, pattern)
    year_first = _with_year_first(text, order)
    shape = r"^\d{4}(-\d|$|\d{4}$)" if expected.declared else r"^\d{4}-\d"
    for layout in _LAYOUTS:
        _fill(times, only(year_first, matches(year_first, shape)), layout)
    _fill(times, only(text, matches(text, _NAMED)), "mixed")
    if expected.declared:
        _fill_counted(times, text)
    return times, order


def _fill(times: np.ndarray, text: pa.Array, layout: str) -> None:
    todo = np.isnat(times) & flags(text.is_valid())
    if todo.any():
        read = pd.to_datetime(text.filter(todo).to_pandas(), format=layout, errors="coerce", utc=True)
        times[todo] = read.dt.tz_localize(None).dt.as_unit("us").to_numpy()


def _fill_counted(times: np.ndarray, text: pa.Array) -> None:
    for digits, (seconds, origin) in _COUNTED.items():
        todo = np.isnat(times) & matches(text, rf"^\d{{{digits}}}([.,]\d+)?$")
        steps = pc.replace_substring(text.filter(todo), ",", ".").cast(pa.float64()).to_numpy()
        times[todo] = np.datetime64(origin, "us") + np.round(steps * seconds * 1000).astype("m8[ms]")


def _order(text: pa.Array, pattern: str | None) -> _Order:
    """A number above 12 shows which is the day. Dates with points have the day first."""
    if pattern and "%d" in pattern and "%m" in pattern:
        given = "day first" if pattern.index("%d") < pattern.index("%m") else "month first"
        return _Order(given if matches(text, _YEAR_LAST).any() else None)
    parts = pc.extract_regex(text, _YEAR_LAST).drop_null()
    if not len(parts):
        return _Order()
    first, second, year = (parts.field(name).cast(pa.int32()).to_numpy() for name in ("first", "second", "year"))
    day_first = ((first > 12) & (second <= 12)).any()
    month_first = ((second > 12) & (first <= 12)).any()

    mark = parts.field("mark")[0].as_py()
    example = text.filter(matches(text, _YEAR_LAST))[0].as_py()
    years = "%Y" if year.max() > 99 else "%y"
    choices = f"'%d{mark}%m{mark}{years}' or '%m{mark}%d{mark}{years}'"
    doubt = None
    if day_first and month_first:
        doubt = f"is needed: some dates put the day first and some the month. Set it to {choices}."
    elif day_first and years == "%y" and len(set(first)) < len(set(year)):
        doubt = f"is needed: {example} could start with the year. Set it to '%y{mark}%m{mark}%d', {choices}."
    elif not day_first and not month_first and mark != "." and (first != second).any():
        doubt = f"is needed: {example} could start with the day or the month. Set it to {choices}."
    return _Order("month first" if month_first else "day first", doubt)


def _with_year_first(text: pa.Array, order: _Order) -> pa.Array:
    """Numeric dates as year-month-day. A year of two digits is from 1970 to 2069."""
    if order.name:
        reordered = r"\4-\1-\3 " if order.name == "month first" else r"\4-\3-\1 "
        text = pc.replace_substring_regex(text, _YEAR_LAST, reordered)
        text = pc.replace_substring_regex(text, r"^([0-6]\d-\d+-\d+ )", r"20\1")
        text = pc.replace_substring_regex(text, r"^([7-9]\d-\d+-\d+ )", r"19\1")
    text = pc.replace_substring_regex(text, _YEAR_FIRST, r"\1-\2-\3 ")
    text = pc.replace_substring_regex(text, r"上午 ?([\d:]+)$", r"\1 AM")
    text = pc.replace_substring_regex(text, r"下午 ?([\d:]+)$", r"\1 PM")
    return pc.utf8_rtrim_whitespace(text)
