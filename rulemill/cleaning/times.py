"""Dates and times in their many spellings. A time with an offset from UTC is converted to UTC."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning.words import Parsed, Words, flags, matches, only
from rulemill.errors import ConfigError

TIME = pa.timestamp("us")
_YEAR_FIRST = r"^(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?)(?:日 ?| |T|$)"
_YEAR_LAST = r"^(?P<a>\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)[-/.](?P<year>\d{4}|\d\d)(?:,? |$)"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NAMED = rf"(?i)^(\w+,? )?(\d\d?(st|nd|rd|th)?[-./ ]*{_MONTH}|{_MONTH}\.? \d\d?(st|nd|rd|th)?[, ])[-./, ]*\d\d"
_OFFSET = r"\d:\d\d(:[\d.]+)? ?[-+](0[1-9]|1\d|00:?[1-9])"


def read(words: Words, name: str, declared: bool, pattern: str | None) -> Parsed | None:
    """The column as times, or None if it is not declared so and does not look so."""
    sample = pa.array(words.sample(), pa.string())
    dated = sum(matches(sample, shape).sum() for shape in (_YEAR_FIRST, _YEAR_LAST, _NAMED))
    if not declared and dated <= len(sample) / 2:
        return None
    try:
        if not pattern:
            return Parsed("time", words.expand(words.values.cast(TIME)))
    except pa.ArrowInvalid:
        pass

    times = pd.Series(pd.NaT, range(len(words.values)), "datetime64[us]")
    if pattern:
        try:
            _fill(times, words.values, pattern)
        except (ValueError, re.error) as error:
            raise ConfigError(f"is not a strptime pattern: {error}.", ("columns", name, "format")) from None
    left = only(words.values, times.isna().to_numpy())
    text, order, doubt = _year_first(left, pattern)
    for layout in ("ISO8601", "%Y-%m-%d %I:%M:%S %p", "%Y-%m-%d %I:%M %p", "%Y-%m-%d %H.%M.%S"):
        _fill(times, only(text, matches(text, r"^\d{4}(-\d|$|\d{4}$)") & (declared | matches(text, "-"))), layout)
    _fill(times, only(left, matches(left, _NAMED)), "mixed")
    if declared:
        _fill_counted(times, left)

    unread = words.present & times.isna().to_numpy()
    if not declared and words.total(unread) > max(1, 0.2 * words.total(words.present)):
        return None
    if doubt:
        raise ConfigError(doubt, ("columns", name, "format"))
    read = words.present & ~unread
    repairs = {
        "date spelling": words.total(read & flags(left.is_valid()) & ~matches(left, r"^\d{4}-\d\d-\d\d")),
        "converted to UTC": words.total(read & matches(words.values, _OFFSET)),
    }
    faults = [(words.rows(unread), "is not a date or time")]
    return Parsed("time", words.expand(pa.array(times, TIME)), faults, Counter(repairs), date_order=order)


def _fill(times: pd.Series, text: pa.Array, layout: str) -> None:
    """Fill the gaps in `times` with what the layout can read."""
    todo = times.isna().to_numpy() & flags(text.is_valid())
    if todo.any():
        read = pd.to_datetime(text.filter(todo).to_pandas(), format=layout, errors="coerce", utc=True)
        times[todo] = read.dt.tz_localize(None).dt.as_unit("us").to_numpy()


def _fill_counted(times: pd.Series, text: pa.Array) -> None:
    """A spreadsheet's days since 1899, and Unix seconds or milliseconds."""
    for digits, seconds, origin in ((5, 86400, "1899-12-30"), (10, 1, "1970"), (13, 0.001, "1970")):
        todo = times.isna().to_numpy() & matches(text, rf"^\d{{{digits}}}([.,]\d+)?$")
        counts = pc.replace_substring(text.filter(todo), ",", ".").cast(pa.float64()).to_numpy()
        times[todo] = np.datetime64(origin, "us") + np.round(counts * seconds * 1000).astype("m8[ms]")


def _year_first(text: pa.Array, pattern: str | None) -> tuple[pa.Array, str | None, str | None]:
    """Numeric dates as year-month-day, the order that was found, and any doubt about that order."""
    parts = pc.extract_regex(text, _YEAR_LAST).drop_null()
    order = doubt = None
    if len(parts):
        a, b, year = (parts.field(name).cast(pa.int32()).to_numpy() for name in ("a", "b", "year"))
        mark, example = parts.field("mark")[0].as_py(), text.filter(matches(text, _YEAR_LAST))[0].as_py()
        years = "%Y" if year.max() > 99 else "%y"
        day_first, month_first = ((a > 12) & (b <= 12)).sum(), ((b > 12) & (a <= 12)).sum()
        choices = f"'%d{mark}%m{mark}{years}' or '%m{mark}%d{mark}{years}'"
        if pattern and "%d" in pattern and "%m" in pattern:
            day_first = pattern.index("%d") < pattern.index("%m")
            month_first = not day_first
        elif day_first and month_first:
            doubt = f"is needed: some dates put the day first and some the month. Set it to {choices}."
        elif day_first and years == "%y" and len(set(a)) < len(set(year)):
            doubt = f"is needed: {example} could start with the year. Set it to '%y{mark}%m{mark}%d', {choices}."
        elif not day_first and not month_first and mark != "." and (a != b).any():
            doubt = f"is needed: {example} could start with the day or the month. Set it to {choices}."
        order = "month first" if month_first > day_first else "day first"
        text = pc.replace_substring_regex(text, _YEAR_LAST, r"\4-\1-\3 " if order == "month first" else r"\4-\3-\1 ")
        for century, short in (("20", "[0-6]"), ("19", "[7-9]")):
            text = pc.replace_substring_regex(text, rf"^({short}\d-\d+-\d+ )", rf"{century}\1")
    text = pc.replace_substring_regex(text, _YEAR_FIRST, r"\1-\2-\3 ")
    return pc.utf8_rtrim_whitespace(text), order, doubt
