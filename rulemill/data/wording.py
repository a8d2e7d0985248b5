"""Conditions in words."""

import math
from collections.abc import Mapping

from rulemill.data.binning import number
from rulemill.data.conditions import Among, Blank, Condition, Period, Present, Range, Word, moment


def phrase(condition: Condition, names: Mapping[str, str]) -> str:
    """As in `voltage is below 1`. `names` has what a taxonomy calls some items."""
    match condition:
        case Period():
            return f"{condition.measure.name} is {period(condition)}"
        case Range() if condition.item in names:
            return f"{names[condition.item]} is present"
        case Range():
            return f"{condition.measure.name} is {_range(condition)}"
        case Present():
            return f"{names.get(condition.name, condition.name)} is {'absent' if condition.negated else 'present'}"
        case Among():
            values = [names.get(f"{condition.column}={value}", value) for value in condition.values]
        case Word():
            values = [condition.word]
        case Blank():
            values = ["blank"]
    *others, last = values
    alternatives = f"{', '.join(others)} or {last}" if others else last
    return f"{condition.column} is {'not ' if condition.negated else ''}{alternatives}"


def period(span: Period) -> str:
    if span.lower == -math.inf:
        return f"before {moment(span.upper)}"
    if span.upper == math.inf:
        return f"from {moment(span.lower)} on"
    return f"from {moment(span.lower)} until {moment(span.upper)}"


def _range(limits: Range) -> str:
    lower, upper = number(limits.lower), number(limits.upper)
    if limits.closed == "right":
        if limits.lower == -math.inf:
            return f"at most {upper}"
        return f"above {lower}" if limits.upper == math.inf else f"above {lower} up to {upper}"
    if limits.lower == -math.inf:
        return f"below {upper}"
    if limits.upper == math.inf:
        return f"at least {lower}"
    first, last = math.ceil(limits.lower), math.ceil(limits.upper) - 1
    if limits.whole and first <= last:
        return str(first) if first == last else f"from {first} to {last}"
    return f"from {lower} to under {upper}"
