"""What Excel's number formats make of a number: a date, a duration, a percentage or a padded code."""

import re
from collections.abc import Callable
from datetime import datetime, time, timedelta
from functools import partial

from rulemill.sources.books.sheet import Cell, percentage, text_of

NumberFormat = Callable[[float], Cell]
EPOCH_1900 = datetime(1899, 12, 30)
EPOCH_1904 = datetime(1904, 1, 1)
_FALSE_LEAP_DAY = 60  # Excel counts a 29 February 1900
_MILLISECONDS_A_DAY = 86_400_000

# The formats that a file names only by number (ECMA-376, 18.8.30), each as a code of the same kind.
_DATE_IDS = [*range(14, 23), 45, 47]
BUILT_IN = {9: "0%", 10: "0%", 46: "[h]:mm:ss"} | dict.fromkeys(_DATE_IDS, "yyyy-mm-dd")

_LITERAL = re.compile(r'"[^"]*"|[\\_*].')
_ELAPSED = re.compile(r"\[(h+|m+|s+)\]")
_BRACKETED = re.compile(r"\[[^\]]*\]")  # a colour, a locale or a condition


def number_format(code: str, epoch: datetime) -> NumberFormat | None:
    """The function for a format code such as `0.0%`, or None if it shows the number as a number."""
    symbols = _LITERAL.sub("", code).split(";")[0].lower()
    if _ELAPSED.search(symbols):
        return _duration
    symbols = _BRACKETED.sub("", symbols)
    if re.search("[dmyhs]", symbols):
        return partial(_timestamp, epoch=epoch)
    if "%" in symbols:
        return percentage
    if re.search(r'\\%|" ?%"', code):  # a quoted sign does not multiply by 100
        return lambda number: f"{text_of(number)}%"
    if re.fullmatch("00+", symbols):
        return partial(_padded, digits=len(symbols))
    return None


def _duration(days: float) -> Cell:
    try:
        return timedelta(milliseconds=round(days * _MILLISECONDS_A_DAY))
    except OverflowError:
        return days


def _timestamp(days: float, epoch: datetime) -> Cell:
    """A number that can be no date stays a number."""
    if days < 0:
        return days
    try:
        timestamp = epoch + timedelta(milliseconds=round(days * _MILLISECONDS_A_DAY))
    except OverflowError:
        return days
    if days < 1:
        return timestamp.time()
    if epoch == EPOCH_1900 and days < _FALSE_LEAP_DAY:
        timestamp += timedelta(days=1)
    return timestamp.date() if timestamp.time() == time() else timestamp


def _padded(number: float, digits: int) -> Cell:
    return text_of(number).zfill(digits) if number >= 0 and number.is_integer() else number
