"""Numbers as people write them: either decimal mark, thousands separators, units and accountants' minus."""

import re
import unicodedata
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning import bounds
from rulemill.cleaning.words import Parsed, Words, flags, matches, only, rewritten

_EXPONENT = r"([eE][-+]?\d+)?"
_BARE = rf"^[-+]?[.,]?\d[\d.,]*{_EXPONENT}$"
_WITH_MARK = {
    ".": rf"^[-+]?((\d+|[1-9]\d{{0,2}}(,\d{{2,3}})*,\d{{3}})(\.\d*)?|\.\d+){_EXPONENT}$",
    ",": rf"^[-+]?((\d+|[1-9]\d{{0,2}}(\.\d{{3}})+)(,\d*)?|,\d+){_EXPONENT}$",
}
_EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_CODE = r"^(0\d+|\d+E\d+|\d{16,})$"  # a number would lose the zeros or digits of these
_POWER = re.compile(r"^(?:([-\d.,]+) ?[×x*·] ?)?10([⁻⁺]?[⁰¹²³⁴-⁹]+)")
_DRESSED = re.compile(
    r"(?P<open>\()?(?P<sign>[-+])? ?(?P<money>[$€£¥])? ?(?P<late_sign>-)?"
    rf"(?P<digits>(\d{{1,3}}([ ']\d{{3}})+([.,]\d+)?|[.,]?\d[\d.,]*){_EXPONENT})"
    r"(?P<last_sign>-)?(?(open)\))(?P<unit> ?[^\d\s.,+\-/:()<>~][^\s,()<>~+]{0,11})?"
)
# Without a declared type, only these make `5 kg` a number, so that `04L` and `3rd` stay codes.
_UNIT = re.compile(
    r"[%‰$€£¥]|°[CF]?|pp[mbt]|dB(A)?|rpm|psi|atm|mmHg|min|hrs?|hours?|days?|pcs|lbs?|oz|ft|in|kt|NTU|EUR|USD"
    r"|[pnμumcdhkKMG]?(m|g|s|t|h|[lL]|A|V|Wh?|Hz|Pa|N|Nm|J|F|Ω|[oO]hm|bar|mol|K|C|S|Sv|Bq)[23]?(/\w{1,4})?"
    r"|[度元米克吨天件个次]|[厘毫千]米|公[斤里]|千克|小时|分钟"
)


class UndecidedError(Exception):
    """Every mark in the column could be a decimal mark or a thousands separator. The argument is an example."""


def stored(values: pa.ChunkedArray) -> Parsed | None:
    """A column that its file holds as numbers, unless they are integers too long for a float."""
    if values.type == pa.float32() or pa.types.is_decimal(values.type):
        values = values.cast(pa.string())  # so that 0.1 stays 0.1
    try:
        return Parsed("number", values.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def plain(text: pa.ChunkedArray, mark: str | None, declared: bool) -> Parsed | None:
    """The quick way, for a column that is nothing but numbers with one decimal mark and no doubt about it."""
    head = text[:500].drop_null().combine_chunks()
    shown = {m for m in ".," if (flags(pc.match_substring(head, m)) & ~matches(head, _EITHER_MARK)).any()}
    if len(shown) > 1 or not matches(head, _BARE).all():
        return None
    proved = shown.pop() if shown else None
    if (mark and proved and mark != proved) or (proved != "." and _holds(text, b".")):
        return None
    try:
        values = (pc.replace_substring(text, ",", ".") if proved == "," else text).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    if not declared and _has_codes(text, values):
        return None
    commas = pc.sum(pc.match_substring(text, ",")).as_py() if proved == "," else 0
    return Parsed("number", values, repairs=Counter({"decimal comma": commas}), decimal=proved)


def _holds(text: pa.ChunkedArray, character: bytes) -> bool:
    return any(character in chunk.buffers()[2].to_pybytes() for chunk in text.chunks if chunk.buffers()[2])


def _has_codes(text: pa.ChunkedArray, values: pa.ChunkedArray) -> bool:
    numbers = values.to_numpy()
    whole = (numbers == np.floor(numbers)) & (numbers != 0)
    text, numbers = text.filter(whole), numbers[whole]
    if not _holds(text, b"E"):
        text = text.filter(flags(pc.starts_with(text, "0")) | (numbers >= 1e15))
    return bool(matches(text, _CODE).any())


def read(words: Words, declared: bool, wanted: str | None, mark: str | None, hint: str | None) -> Parsed | None:
    """The column as numbers, or None if it is not declared so and does not look so.

    `wanted` and `mark` are the configured unit and decimal mark. `hint` settles only what the column leaves open.
    """
    sample = bounds.split(pa.array(words.sample(), pa.string()))[1]
    if not declared and 3 * sum(_undress(value) is not None for value in sample.to_pylist()) < len(sample):
        return None
    present, (signs, written) = words.present, bounds.split(words.values)
    dressed = present & ~matches(written, _BARE)
    parts = {value: _undress(value) or (None, "") for value in written.filter(dressed).to_pylist()}
    text = rewritten(written, dressed, lambda value: parts[value][0])
    units = np.full(len(text), "", object)
    units[dressed] = [parts[value][1] for value in written.filter(dressed).to_pylist()]
    if not declared:
        known = _known_units(set(units[dressed]))
        text = only(text, np.array([unit.strip() in known for unit in units], bool) if parts else present)
    units[dressed] = [unit.strip() for unit in units[dressed]]

    fits = {m: matches(text, pattern) for m, pattern in _WITH_MARK.items()}
    numeric = fits[mark] if mark else fits["."] | fits[","]
    if not declared and not _mostly_numbers(words, text, fits["."] | fits[","], ~np.isin(signs, ["", "±"])):
        return None
    proof = {m: words.total(fits[m] & ~fits[other]) for m, other in (".,", ",.")}
    proved = mark or next((m for m in proof if proof[m] > 0.9 * sum(proof.values())), None)
    doubtful = matches(text, _EITHER_MARK)
    if doubtful.any() and not proved and (any(proof.values()) or not hint):
        raise UndecidedError(words.values.filter(doubtful)[0].as_py())
    by_comma = fits[","] & (~fits["."] | ((proved or hint) == ","))
    points = pc.replace_substring(text, ",", "")
    commas = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    values = bounds.stand_ins(signs, only(pc.if_else(by_comma, commas, points), numeric)).cast(pa.float64())

    tally: Counter[str] = Counter()
    for own, count in zip(units[numeric & dressed], words.counts[numeric & dressed], strict=True):
        tally[own] += count * bool(own)
    unit = unicodedata.normalize("NFKC", wanted) if wanted else max(+tally, key=tally.__getitem__, default=None)
    foreign = numeric & (units != "") & (units != unit)
    if unit and not wanted and _is_doubtful(unit, values, numeric & (units == unit), numeric, words):
        unit, foreign = None, numeric & (units != "")
    has = {m: numeric & flags(pc.match_substring(text, m)) for m in ".,"}
    repairs = {
        "decimal comma": by_comma & has[","],
        "thousands separator removed": np.where(by_comma, has["."], has[","]),
        "unit removed": numeric & (units == unit),
        "sign or digit grouping": numeric & dressed & (units == ""),
    } | {repair: numeric & (signs == sign) for sign, repair in bounds.REPAIRS.items()}
    return Parsed(
        "number",
        words.expand(only(values, ~foreign)),
        [
            (words.rows(present & ~numeric), "is not a number"),
            (words.rows(foreign), f"is not in {unit}" if unit else "has a unit that others lack (`unit` accepts it)"),
        ],
        Counter({name: words.total(mask) for name, mask in repairs.items()}),
        decimal=proved,
        unit=unit,
    )


def _undress(value: str) -> tuple[str, str] | None:
    """A bare number with its sign in front, and its unit with any space before it."""
    value = _POWER.sub(lambda power: f"{power[1] or 1}e{power[2]}", value)
    if re.search("\\d ?[¹²³⁰-₉¼-¾⅐-⅞]", value):  # normalising would make more digits of these
        return None
    match = _DRESSED.fullmatch(re.sub("[−–—]", "-", unicodedata.normalize("NFKC", value)).replace("’", "'"))
    if not match:
        return None
    negative = match["open"] or "-" in (match["sign"], match["late_sign"], match["last_sign"])
    return "-" * bool(negative) + re.sub("[ ']", "", match["digits"]), match["money"] or match["unit"] or ""


def _known_units(written: set[str]) -> set[str]:
    """A single letter stuck to the digits is a unit only if it is the only one: 2A, 3F and 4L are codes."""
    known = {unit for unit in written if _UNIT.fullmatch(unit.strip())}
    letters = {unit for unit in written if re.fullmatch("[A-Za-z]", unit)}
    return {"", *(unit.strip() for unit in (known - letters if len(letters) > 1 else known))}


def _is_doubtful(unit: str, values: pa.Array, with_unit: np.ndarray, numeric: np.ndarray, words: Words) -> bool:
    """Among bare numbers, 5k may be thousands and 69S a latitude, and 12% may be the others' 0.12."""
    bare = numeric & ~with_unit
    if unit == "%" and bare.any():
        return pc.max(values.filter(bare)).as_py() <= 1 < pc.max(values.filter(with_unit)).as_py()
    return bool(re.fullmatch("[kA-UW-Z万千亿]", unit)) and words.total(with_unit) < words.total(bare)


def _mostly_numbers(words: Words, text: pa.Array, numeric: np.ndarray, bounded: np.ndarray) -> bool:
    """A stray word leaves a column numeric. A few levels such as 1, 2, 3 and `4+` or `>3` are categories."""
    numeric = numeric if (numeric & ~bounded).sum() > 10 else numeric & ~bounded
    numbers, strays = words.total(numeric), words.total(words.present & ~numeric)
    if matches(only(text, numeric), _CODE).any() or not numbers:
        return False
    if strays <= max(1, 0.02 * numbers):
        return numbers > strays
    if numeric.sum() > 10 * max(2, (words.present & ~numeric).sum()):  # however common the few words are
        return True
    return numbers >= (strays if numeric.sum() > 10 else 3 * strays) and numeric.sum() > min(10, numbers / 2)
