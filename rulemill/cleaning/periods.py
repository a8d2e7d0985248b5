"""Months, quarters and weeks, each as its first day."""

import re
from contextlib import suppress
from datetime import date

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_SPELLINGS = (
    rf"{_YEAR} ?年 ?(?P<month>\d\d?) ?月份?",
    rf"{_YEAR}[-/M](?P<month>\d\d)",
    rf"(?P<month>\d\d)/{_YEAR}",
    rf"(?P<name>{'|'.join(MONTHS)})[a-z]*[-. ]+{_YEAR}",
    rf"{_YEAR}[-/ 年]?Q(?P<quarter>[1-4])",
    rf"Q(?P<quarter>[1-4])[-/ ]{_YEAR}",
    rf"{_YEAR} ?年第?(?P<quarter>[1-4一二三四])季度",
    rf"{_YEAR}-?W(?P<week>\d\d)",
)
ANY = "(?i)^(" + "|".join(re.sub(r"\?P<\w+>", "", spelling) for spelling in _SPELLINGS) + ")$"


def first_day(text: str) -> str | None:
    """As 2009-04-01, or None if there is no such period."""
    match = next(filter(None, (re.fullmatch(spelling, text, re.I) for spelling in _SPELLINGS)))
    parts, year = match.groupdict(), int(match["year"])
    with suppress(ValueError):
        if "week" in parts:
            return date.fromisocalendar(year, int(parts["week"]), 1).isoformat()
        if "quarter" in parts:
            month = 3 * ("1234一二三四".index(parts["quarter"]) % 4) + 1
        elif "name" in parts:
            month = MONTHS.index(parts["name"].lower()) + 1
        else:
            month = int(parts["month"])
        return date(year, month, 1).isoformat()
    return None
