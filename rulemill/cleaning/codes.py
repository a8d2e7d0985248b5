"""Codes that look like numbers: 007, the clauses 1.1 and 1.10, the lines 1A and 2A, and lists such as 101,103."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning.encoded import flags, matches

FEW = 10  # distinct values, which lose little by being categories
LOSES_DIGITS = r"^(0\d+|\d+E\d+|\d{16,})$"  # as a number, it would lose its zeros, its letter or its last digits
_PLAIN_OR_SCIENTIFIC = r"^(0|[1-9]\d{0,14}|[1-9]E\d+)$"  # 1E5 may well be a count
_FRACTION = r"^[-+]?\d*[.,]\d*[1-9]"


class CodesError(Exception):
    """The column is no numbers, though it may be meant as such. The argument says why not."""


def are_codes(values: pa.Array) -> bool:
    """Whether a column's distinct values are plainly codes. Raises CodesError if they only may be."""
    if matches(values, LOSES_DIGITS).any() and not matches(values, _FRACTION).any():
        if len(values) > FEW and matches(values, _PLAIN_OR_SCIENTIFIC).all():
            raise CodesError(f"has codes such as {values.filter(matches(values, 'E'))[0]}")
        return True
    for reason in (_clauses(values), _lists(values), _labels(values)):
        if reason:
            raise CodesError(reason)
    return False


def _clauses(values: pa.Array) -> str | None:
    """Clause 1.10 follows 1.9. Clauses are counted from 1, so none is 1.0 or 1.05, as measurements would be."""
    if matches(values, r"\.0").any():
        return None
    for long in values.filter(matches(values, r"^\d+\.\d+0$")).to_pylist():
        short = long.rstrip("0")
        if (len(values) <= FEW or long.endswith(".10")) and flags(pc.equal(values, short)).any():
            return f"has both {short} and {long}"
    return None


def _lists(values: pa.Array) -> str | None:
    """No measurement is either in the hundreds or in the hundreds of thousands, and never between."""
    several = matches(values, r"^\d+(,\d+)+$")
    if not several.any():
        return None
    three_digits = matches(values, r"^\d{3}(,\d{3})*$")
    alike = three_digits.all() and not several.all()
    no_numbers = several & matches(values, ",.*,") & ~matches(values, r"^\d{1,3}(,\d{2,3})*,\d{3}$")
    if alike or no_numbers.sum() > len(values) / FEW:
        return f"has lists such as {values.filter(several)[0]}"
    return None


def _labels(values: pa.Array) -> str | None:
    """Whole numbers with a capital letter, that are few or count from 1, are lines or bays and not amperes."""
    if not len(values) or not matches(values, r"^\d{1,4}[A-Z]$").all():
        return None
    numbers = np.unique([int(re.sub(r"\D", "", value)) for value in values.to_pylist()])
    if len(numbers) <= FEW or numbers[-1] == len(numbers):
        return f"has labels such as {values[0]}"
    return None
