"""The format pass for one column: work out its type from its values and the config, and give them that type."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning import categories, durations, numbers, times
from rulemill.cleaning.codes import CodesError
from rulemill.cleaning.encoded import Encoded, flags, matches, only
from rulemill.cleaning.parsed import Expected, Fault, Parsed, Unreadable
from rulemill.config.columns import ColumnType
from rulemill.errors import listing
from rulemill.text import fold_value, tidy

MAX_TARGET_LEVELS = 10
_MISSING_FIGURE = r"^(?i:n\.?/?a\.?|#n/a|null|nan|nat|none|nil|missing|[-—–]+|[?./]|\\n|<na>|无|空|缺测|缺失)$"
_UNTIDY = r"[^ -~]|^ | $|  "


def parse(raw: pa.ChunkedArray, expected: Expected) -> Parsed:
    if expected.settings.type == "ignore":
        return Parsed("ignore", raw)
    kind = raw.type.value_type if pa.types.is_dictionary(raw.type) else raw.type
    if pa.types.is_duration(kind) or pa.types.is_interval(kind):
        raw = durations.as_text(raw)
        expected = _declared(expected, expected.settings.type or "number")
    elif pa.types.is_timestamp(kind):
        raw = raw.cast(pa.timestamp("us", kind.tz), safe=False)
    elif pa.types.is_nested(kind) or "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType):
        raw = pa.chunked_array([[None if value is None else str(value) for value in raw.to_pylist()]], pa.string())
        if not (expected.role or expected.declared):
            return Parsed("ignore", raw, note="holds neither numbers nor text")

    stored_numbers = pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_integer(kind)
    if stored_numbers:
        expected = replace(expected, decimal=".")
    parsed = None
    if _may_be_number(expected) and not expected.settings.map and not (expected.learned and expected.learned.had_units):
        parsed = numbers.stored(raw) if stored_numbers else numbers.plain(raw.cast(pa.string()), expected)
    parsed = parsed or _parse_text(raw.cast(pa.string()), expected)
    if parsed.type == "number":
        present = _finish_numbers(parsed, expected)
        _infer_from_numbers(parsed, present, expected)
        if parsed.type == "time":
            return parse(raw, _declared(expected, "time"))
        blank = expected.settings.map.get("")
        if parsed.type == "category" and blank and not _floats((blank,)):  # such as 1, or `none` for a blank
            return parse(raw, _declared(expected, "category"))
    parsed.repairs = +parsed.repairs
    return parsed


def _declared(expected: Expected, kind: ColumnType) -> Expected:
    return replace(expected, settings=expected.settings.model_copy(update={"type": kind}))


def _may_be_number(expected: Expected) -> bool:
    if expected.declared:
        return expected.settings.type in ("number", "count")
    return expected.role not in ("item", "key")


def _may_be_time(expected: Expected) -> bool:
    if expected.declared:
        return expected.settings.type == "time"
    return expected.role not in ("item", "target")


def _parse_text(text: pa.ChunkedArray, expected: Expected) -> Parsed:
    column = _with_replacements(text, expected)
    written = column.values
    missing = matches(written, _MISSING_FIGURE)
    column.values = only(written, ~missing)
    parsed, doubt = None, None
    try:
        if _may_be_time(expected):
            parsed = times.read(column, expected)
        if not parsed and _may_be_number(expected):
            parsed = durations.read(column, expected) or numbers.read(column, expected)
    except CodesError as error:
        doubt = str(error)
    if parsed:
        parsed.repairs["missing marker"] += column.total(missing)
    else:
        column.values = written
        parsed = categories.read(column, expected)
    if doubt:
        parsed.note = f"{doubt}, so it was not read as numbers"
        parsed.doubtful = True
    parsed.repairs += column.repairs
    return parsed


def _with_replacements(text: pa.ChunkedArray, expected: Expected) -> Encoded:
    """The values tidied, and with the config's `map` and `missing` applied."""
    settings = expected.settings
    column = Encoded(text.fill_null("") if "" in settings.map else text)
    if not settings.exact:
        column.repair("spaces or full-width characters", matches(column.values, _UNTIDY), tidy)
    key = str if settings.exact else fold_value
    if replacements := {key(old): new for old, new in settings.map.items()}:
        column.repair("mapped", column.present, lambda value: replacements.get(key(value), value))
    if markers := {key(marker) for marker in settings.missing}:
        column.repair("missing marker", column.present, lambda value: None if key(value) in markers else value)
    column.values = only(column.values, flags(pc.not_equal(column.values, "")))
    return column


def _finish_numbers(parsed: Parsed, expected: Expected) -> np.ndarray:
    """Apply the config's markers and limits, and store whole numbers as such. Returns the numbers that remain."""
    values = parsed.values.to_numpy(zero_copy_only=False)
    marked = np.isin(values, _floats(expected.settings.missing))
    parsed.repairs["missing marker"] += int(marked.sum() + np.isnan(values).sum()) - parsed.values.null_count
    infinite = np.flatnonzero(np.isinf(values) & ~marked)
    if len(infinite):
        parsed.unreadable.append(Unreadable(infinite, pa.array(values[infinite]).cast(pa.string()), "is not a number"))
    absent = marked | ~np.isfinite(values)
    parsed.faults += _beyond_limits(values, absent, expected)

    present = values[~absent] if absent.any() else values
    if _are_whole(present):
        values = np.where(absent, 0, values).astype(np.int64)
    parsed.values = pa.array(values, mask=absent if absent.any() else None)
    return present


def _beyond_limits(values: np.ndarray, absent: np.ndarray, expected: Expected) -> list[Fault]:
    settings, broken = expected.settings, {}
    least = 0 if settings.type == "count" and settings.min is None else settings.min
    if least is not None:
        broken[f"is below {least:.15g}"] = values < least
    if settings.max is not None:
        broken[f"is above {settings.max:.15g}"] = values > settings.max
    if settings.allowed:
        broken[f"is not one of {listing(settings.allowed)}"] = ~np.isin(values, _floats(settings.allowed))
    return [Fault(np.flatnonzero(rows & ~absent), expected.name, reason) for reason, rows in broken.items()]


def _infer_from_numbers(parsed: Parsed, present: np.ndarray, expected: Expected) -> None:
    """Notice numbers that are no measurements: a target's grades, dates, serial numbers and 0/1 flags."""
    if expected.role == "target":
        few = all(len(np.unique(part)) <= MAX_TARGET_LEVELS for part in (present[:1000], present))
        parsed.type = "category" if few and expected.settings.bins is None else "number"
    elif expected.settings.type:
        parsed.type = expected.settings.type
    elif not pa.types.is_integer(parsed.values.type):
        return
    elif times.are_compact_dates(present):
        parsed.type = "time"
    elif _are_serial_numbers(present) and not parsed.unit:
        parsed.type = "id"
        parsed.note = "is a serial number"
    elif present.min() == 0 and present.max() == 1:
        parsed.type = "category"


def _are_whole(numbers: np.ndarray) -> bool:
    """The first few settle it for most columns."""
    whole = all((part == np.rint(part)).all() for part in (numbers[:100], numbers))
    return whole and len(numbers) > 0 and np.abs(numbers).max() < 2**53


def _are_serial_numbers(numbers: np.ndarray) -> bool:
    """Nearly all different, and either with few gaps or rising all the way."""
    dense = len(numbers) >= 5 and np.ptp(numbers) < 1.5 * len(numbers)
    rising = len(numbers) >= 100 and (np.diff(numbers) > 0).all()
    return bool(dense or rising) and len(np.unique(numbers)) > 0.98 * len(numbers)


def _floats(texts: tuple[str, ...]) -> list[float]:
    spelled = (text.replace(",", ".") for text in texts)
    return [float(text) for text in spelled if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|-?inf", text)]
