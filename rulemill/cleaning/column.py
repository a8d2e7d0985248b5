"""The format pass for one column: work out its type, and give its values that type."""

import re
from collections import Counter
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning import durations, numbers, times
from rulemill.cleaning.categories import merge_spellings
from rulemill.cleaning.words import Parsed, Words, flags, matches, only
from rulemill.config.columns import Column
from rulemill.errors import ConfigError, listing
from rulemill.text import fold, tidy

# What the config uses a column for: the target, items of events or baskets, or a key of records or groups.
Role = Literal["target", "item", "key"] | None

MAX_TARGET_LEVELS = 10
_NO_CATEGORY = r"^(?i:n/a|#n/a|null|nan|--?|—|\?|\\n|<na>)$"  # NA and none may be a region and an answer
_NO_FIGURE = r"^(?i:n\.?/?a\.?|#n/a|null|nan|nat|none|nil|missing|[-—–]+|[?./]|\\n|<na>|无|空|缺测|缺失)$"
_UNTIDY = r"[^ -~]|^ | $|  "
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|serial|index|row|uuid)$|[a-z](Id|ID)$|^(?i:no\.?|nr\.?|#)$|序号|编号")
_DATE_NAME = re.compile(
    r"(^|[\W_])(?i:day|date|datum|datetime|timestamp)($|[\W_])|[a-z]Date$|日期"
    r"|(^|[\W_])(?i:[a-z]+[a-df-z]ed|made|built|taken|sent|due)([\W_](?i:at|on)|At|On)$"  # not `speed` or `led`
)
_CODE_NAME = re.compile(r"(^|[\W_])(?i:code|zip|zipcode|postcode)$|[a-z]Code$|代码|编码")


def parse(name: str, raw: pa.ChunkedArray, column: Column, role: Role, mark: str | None, hint: str | None) -> Parsed:
    """`mark` is the configured decimal mark, and `hint` the one that other columns show."""
    kind = raw.type.value_type if pa.types.is_dictionary(raw.type) else raw.type
    if column.type == "ignore":
        return Parsed("ignore", raw)
    if pa.types.is_duration(kind) or pa.types.is_interval(kind):
        raw, kind = durations.as_text(raw), pa.string()
        column = column.model_copy(update={"type": column.type or "number"})
    if pa.types.is_nested(kind) or "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType):
        text = pa.chunked_array([[None if v is None else str(v) for v in raw.to_pylist()]], pa.string())
        if not (role or column.type):
            return Parsed("ignore", text, note="holds neither numbers nor text")
        raw = text
    if column.type is None and _is_serial_dates(name, raw):
        column = column.model_copy(update={"type": "time"})
    declared = column.type in ("number", "count")
    may_be_number = declared or (column.type is None and role not in ("item", "key"))

    stored = pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_integer(kind)
    parsed = None
    if may_be_number and not column.map:
        parsed = numbers.stored(raw) if stored else numbers.plain(raw.cast(pa.string()), mark, declared)
    if parsed is None:
        if pa.types.is_timestamp(kind):
            raw = raw.cast(times.TIME, safe=False)
        words = Words(raw.cast(pa.string()).fill_null("") if "" in column.map else raw.cast(pa.string()))
        parsed = _parse_words(name, words, column, role, may_be_number, "." if stored else mark, hint)
    if parsed.type == "number":
        _finish_numbers(name, parsed, column, role)
    parsed.repairs = +parsed.repairs
    return parsed


def _parse_words(
    name: str, words: Words, column: Column, role: Role, may_be_number: bool, mark: str | None, hint: str | None
) -> Parsed:
    if not column.exact:
        words.repair("spaces or full-width characters", matches(words.values, _UNTIDY), tidy)
    same = str if column.exact else fold
    for repair, table in (("mapped", column.map), ("missing marker", dict.fromkeys(column.missing))):
        if changes := {same(old): new for old, new in table.items()}:
            words.repair(repair, words.present, lambda value, to=changes: to.get(same(value), value))  # type: ignore[misc]
    words.values = only(words.values, flags(pc.not_equal(words.values, "")))

    written, marked = words.values, matches(words.values, _NO_FIGURE)
    words.values, parsed = only(written, ~marked), None
    if column.type == "time" or (column.type is None and role not in ("item", "target")):
        parsed = times.read(words, name, column.type == "time", column.format)
    if parsed is None and may_be_number:
        declared = column.type is not None
        parsed = durations.read(words, declared, column.unit) or numbers.read(words, declared, column.unit, mark, hint)
    if parsed is None:
        marked = matches(written, _NO_CATEGORY) & ~_real_values(written, column)
        marked &= not column.exact
        words.values = only(written, ~marked)
        parsed = _parse_names(name, words, column, role)
    parsed.repairs += words.repairs + Counter({"missing marker": words.total(marked)})
    return parsed


def _real_values(values: pa.Array, column: Column) -> np.ndarray:
    """The markers that are no markers here: those allowed, and `-` beside `+`."""
    signs = ["-", "--"] if matches(values, r"^\++$").any() else []
    return flags(pc.is_in(values, pa.array([*signs, *column.allowed], pa.string())))


def _parse_names(name: str, words: Words, column: Column, role: Role) -> Parsed:
    distinct, rows = pc.count_distinct(words.values).as_py(), words.total(words.present)
    unique = distinct == rows > 2 or (rows >= 20 and distinct > 0.9 * rows)
    inferred = column.type is None and role is None and unique and not column.allowed
    if not (column.type == "id" or inferred or column.exact or (role == "key" and distinct > 10_000)):
        merge_spellings(words, name, [*column.allowed, *filter(None, column.map.values())])
    kind = column.type or ("id" if inferred or role == "key" else "category")
    parsed = Parsed(kind, words.expand(words.values), note="has a different value in each row" if inferred else None)
    if column.allowed:
        allowed = pa.array(column.allowed if column.exact else [*map(tidy, column.allowed)])
        strange = words.present & ~flags(pc.is_in(words.values, allowed))
        parsed.faults.append((words.rows(strange), f"is not one of {listing(column.allowed)}"))
    return parsed


def _finish_numbers(name: str, parsed: Parsed, column: Column, role: Role) -> None:
    """Apply the markers and limits, and notice numbers that are really names."""
    values = parsed.values.to_numpy(zero_copy_only=False)
    marked = np.isin(values, _floats(column.missing))
    parsed.repairs["missing marker"] += int(marked.sum() + np.isnan(values).sum()) - parsed.values.null_count
    parsed.faults.append((np.flatnonzero(np.isinf(values) & ~marked), "is infinite"))
    absent = marked | ~np.isfinite(values)
    least = 0 if column.type == "count" and column.min is None else column.min
    for limit, beyond, word in ((least, np.less, "below"), (column.max, np.greater, "above")):
        if limit is not None:
            parsed.faults.append((np.flatnonzero(beyond(values, limit) & ~absent), f"is {word} {limit:.15g}"))
    if column.allowed:
        strange = ~np.isin(values, _floats(column.allowed)) & ~absent
        parsed.faults.append((np.flatnonzero(strange), f"is not one of {listing(column.allowed)}"))

    present = values[~absent] if absent.any() else values
    whole = all((part == np.rint(part)).all() for part in (present[:100], present))
    whole = whole and len(present) > 0 and np.abs(present).max() < 2**53
    stored = np.where(absent, 0, values).astype(np.int64) if whole else values
    parsed.values = pa.array(stored, mask=absent if absent.any() else None)
    if role == "target":
        few = all(len(np.unique(part)) <= MAX_TARGET_LEVELS for part in (present[:1000], present))
        parsed.type = "category" if few and column.bins is None else "number"
    elif column.type:
        parsed.type = column.type
    elif whole and _is_serial(name, present):
        parsed.type, parsed.note = "id", "is a serial number"
    elif whole and (0 <= present.min() < present.max() == 1 or _ID_NAME.search(name) or _CODE_NAME.search(name)):
        parsed.type = "category"


def _is_serial_dates(name: str, raw: pa.ChunkedArray) -> bool:
    """A spreadsheet's day numbers from 1982 to 2064, or yyyymmdd, under a name that says they are dates."""
    if not _DATE_NAME.search(name):
        return False
    head = raw[:1000].cast(pa.string()).drop_null()
    return bool(len(head) and matches(head, r"^([3-5]\d{4}([.,]\d+)?|(19|20)\d\d[01]\d[0-3]\d)$").all())


def _is_serial(name: str, values: np.ndarray) -> bool:
    """Whole numbers, all different, that count the rows or are named like an id."""
    counts_rows = len(values) >= 5 and np.ptp(values) < 1.5 * len(values)
    counts_rows |= len(values) >= 100 and bool((np.diff(values) > 0).all())
    return bool(counts_rows or _ID_NAME.search(name)) and len(np.unique(values)) > 0.98 * len(values)


def _floats(texts: tuple[str, ...]) -> list[float]:
    spelled = (text.replace(",", ".") for text in texts)
    return [float(text) for text in spelled if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|-?inf", text)]


def undecided(name: str, example: str) -> ConfigError:
    return ConfigError(
        f"is needed: {example} in column {name} could be {example.replace(',', '.')} or "
        f"{re.sub('[.,]', '', example)}. Set it to the file's decimal mark, '.' or ','.",
        ("source", "decimal"),
    )
