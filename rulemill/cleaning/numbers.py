"""Numbers as people write them: either decimal mark, thousands separators, units and accountants' minus."""

import re
import unicodedata
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning import bounds, codes, units
from rulemill.cleaning.encoded import Encoded, flags, matches, only, rewritten
from rulemill.cleaning.parsed import Expected, Parsed

HEAD = 500  # rows that show whether the quick way is worth trying
FEW_LEVELS = 10
_EXPONENT = r"([eE][-+]?\d+)?"
_BARE = rf"^[-+]?[.,]?\d[\d.,]*{_EXPONENT}$"
_WITH_POINT = rf"^[-+]?((\d+|[1-9]\d{{0,2}}(,\d{{2,3}})*,\d{{3}})(\.\d*)?|\.\d+){_EXPONENT}$"
_WITH_COMMA = rf"^[-+]?((\d+|[1-9]\d{{0,2}}(\.\d{{3}})+)(,\d*)?|,\d+){_EXPONENT}$"
_EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_POWER = re.compile(r"^(?:([-\d.,]+) ?[×x*·] ?)?10([⁻⁺]?[⁰¹²³⁴-⁹]+|\^[-+]?\d+)")
_DECORATED = re.compile(
    r"(?P<open>\()?(?P<sign>[-+])? ?(?P<money>[$€£¥])? ?(?P<late_sign>-)?"
    rf"(?P<digits>(\d{{1,3}}([ ']\d{{3}})+([.,]\d+)?|[.,]?\d[\d.,]*){_EXPONENT})"
    r"(?P<last_sign>-)?(?(open)\))(?P<unit> ?[^\d\s.,+\-/:()<>~][^\s,()<>~+]{0,11})?"
)


class UndecidedError(Exception):
    """Every mark in the column could be a decimal mark or a thousands separator. The argument is an example."""


class _Parts(NamedTuple):
    """Of each distinct value."""

    bound: np.ndarray  # see `bounds.split`
    digits: pa.Array  # with their sign and marks; null where the value is no number
    unit: np.ndarray  # with any space before it
    decorated: np.ndarray  # whether it had more than those digits


def stored(values: pa.ChunkedArray) -> Parsed | None:
    """A column that its file holds as numbers, unless they are integers too long for a float."""
    if values.type == pa.float32() or pa.types.is_decimal(values.type):
        values = values.cast(pa.string())  # so that 0.1 stays 0.1
    try:
        return Parsed("number", values.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def plain(text: pa.ChunkedArray, expected: Expected) -> Parsed | None:
    """The quick way, for a column that is nothing but numbers with one decimal mark and no doubt about it."""
    head = text[:HEAD].drop_null().combine_chunks()
    certain = ~matches(head, _EITHER_MARK)
    marks = {mark for mark in ".," if (flags(pc.match_substring(head, mark)) & certain).any()}
    if len(marks) > 1 or not matches(head, _BARE).all():
        return None
    mark = marks.pop() if marks else None
    if mark and expected.decimal not in (None, mark):
        return None
    if mark != "." and _holds(text, b"."):
        return None
    try:
        values = (pc.replace_substring(text, ",", ".") if mark == "," else text).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    if not expected.declared and _may_be_codes(text, head, mark):
        return None
    commas = pc.sum(pc.match_substring(text, ",")).as_py() if mark == "," else 0
    return Parsed("number", values, repairs=Counter({"decimal comma": commas}), decimal=mark)


def _holds(text: pa.ChunkedArray, character: bytes) -> bool:
    return any(character in chunk.buffers()[2].to_pybytes() for chunk in text.chunks if chunk.buffers()[2])


def _may_be_codes(text: pa.ChunkedArray, head: pa.Array, mark: str | None) -> bool:
    """A quick look that spares most columns the full one of `codes`."""
    if mark == ".":
        return not matches(head, r"\.0").any() and pc.any(pc.ends_with(text, "0")).as_py()
    if mark == ",":
        return False
    suspects = pc.or_(pc.starts_with(text, "0"), pc.greater(pc.binary_length(text), 15))
    return _holds(text, b"E") or bool(matches(text.filter(suspects), codes.LOSES_DIGITS).any())


def read(column: Encoded, expected: Expected) -> Parsed | None:
    """The column as numbers, or None if it is not declared so and does not look so."""
    sample = _split(column.sample()).digits
    if not expected.declared and sample.null_count > 2 / 3 * len(sample):
        return None
    parts = _split(column.values)
    if not expected.declared and not _looks_numeric(column, parts):
        return None

    is_number, by_comma, mark = _decimal_marks(column, parts.digits, expected)
    with_point = pc.replace_substring(parts.digits, ",", "")
    from_comma = pc.replace_substring(pc.replace_substring(parts.digits, ".", ""), ",", ".")
    text = only(pc.if_else(by_comma, from_comma, with_point), is_number)
    numbers = bounds.stand_ins(parts.bound, text).cast(pa.float64()).to_numpy(zero_copy_only=False)
    bare_units = np.strings.strip(parts.unit)
    scaled = units.on_one_scale(numbers, bare_units, column.counts, bounds.is_censored(parts.bound), expected)

    unreadable = column.unreadable(column.present & ~is_number, "is not a number")
    for reason, refused in scaled.refused.items():
        unreadable += column.unreadable(refused, reason)
    has_point, has_comma = (flags(pc.match_substring(parts.digits, sign)) for sign in ".,")
    repairs = {
        "decimal comma": by_comma & has_comma,
        "thousands separator removed": np.where(by_comma, has_point, has_comma),
        "sign or digit grouping": parts.decorated & (parts.unit == ""),
        **{repair: parts.bound == bound for bound, repair in bounds.REPAIRS.items()},
        **scaled.repairs,
    }
    was_read = ~np.isnan(scaled.numbers)
    return Parsed(
        "number",
        column.expand(pa.array(scaled.numbers, mask=~was_read)),
        unreadable,
        repairs=Counter({name: column.total(mask & was_read) for name, mask in repairs.items()}),
        decimal=mark,
        unit=scaled.unit,
    )


def _split(values: pa.Array) -> _Parts:
    bound, limits = bounds.split(values)
    decorated = flags(values.is_valid()) & ~matches(limits, _BARE)
    written = limits.filter(decorated).to_pylist()
    parts = {value: _digits_and_unit(value) for value in written}
    unit = np.full(len(values), "", "U13")
    unit[decorated] = [parts[value][1] for value in written]
    return _Parts(bound, rewritten(limits, decorated, lambda value: parts[value][0]), unit, decorated)


def _digits_and_unit(value: str) -> tuple[str | None, str]:
    """From ($1 200.5) to -1200.5 and $."""
    value = _POWER.sub(lambda power: f"{power[1] or 1}e{power[2].lstrip('^')}", value)
    if re.search("\\d ?[¹²³⁰-₉¼-¾⅐-⅞]", value):  # normalising would make more digits of these
        return None, ""
    value = re.sub("[−–—]", "-", unicodedata.normalize("NFKC", value)).replace("’", "'")
    match = _DECORATED.fullmatch(value)
    if not match:
        return None, ""
    negative = match["open"] or "-" in (match["sign"], match["late_sign"], match["last_sign"])
    digits = re.sub("[ ']", "", match["digits"])
    if negative:
        digits = f"-{digits}"
    money, unit = match["money"] or "", match["unit"] or ""
    if money and unit.strip() in ("k", "K"):
        return f"{digits}e3", money
    if money and re.fullmatch(" ?[A-Z]{3}", unit):  # $5 USD
        return digits, money
    return digits, money + unit


def _looks_numeric(column: Encoded, parts: _Parts) -> bool:
    """Words leave a column of many numbers numeric. A few levels such as 1, 2, 3 and `4+` or `>3` are categories."""
    written = set(parts.unit[parts.decorated])
    known = {unit for unit in written if units.is_known(unit.strip())}
    letters = {unit for unit in written if re.fullmatch("[A-Za-z]", unit)}
    if len(letters) > 1:  # 2A, 3F and 4L are codes
        known -= letters
    numeric = matches(parts.digits, f"{_WITH_POINT}|{_WITH_COMMA}") & np.isin(parts.unit, ["", *known])
    exact = numeric & ~bounds.is_censored(parts.bound)
    many_levels = exact.sum() > FEW_LEVELS
    if not many_levels:
        numeric = exact
    if not numeric.any() or codes.are_codes(column.values.filter(flags(parts.digits.is_valid()))):
        return False

    words = column.present & ~numeric
    number_rows, word_rows = column.total(numeric), column.total(words)
    if word_rows <= max(1, 0.02 * number_rows):
        return number_rows > word_rows
    if many_levels:
        return number_rows >= word_rows or numeric.sum() > FEW_LEVELS * max(2, words.sum())
    return number_rows >= 3 * word_rows and 2 * numeric.sum() > number_rows


def _decimal_marks(column: Encoded, digits: pa.Array, expected: Expected) -> tuple[np.ndarray, np.ndarray, str | None]:
    """Which values are numbers, which of those have a decimal comma, and the mark that the column proves."""
    fits = {".": matches(digits, _WITH_POINT), ",": matches(digits, _WITH_COMMA)}
    proof = {".": column.total(fits["."] & ~fits[","]), ",": column.total(fits[","] & ~fits["."])}
    proved = expected.decimal or next((mark for mark in proof if proof[mark] > 0.9 * sum(proof.values())), None)
    doubtful = matches(digits, _EITHER_MARK)
    if doubtful.any() and not proved and (any(proof.values()) or not expected.usual_decimal):
        raise UndecidedError(column.values.filter(doubtful)[0].as_py())
    is_number = fits[expected.decimal] if expected.decimal else fits["."] | fits[","]
    by_comma = fits[","] if (proved or expected.usual_decimal) == "," else fits[","] & ~fits["."]
    return is_number, by_comma, proved
