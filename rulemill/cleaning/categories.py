"""Categories and identifiers: one spelling for each value."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning.encoded import Encoded, flags, matches, only
from rulemill.cleaning.parsed import Expected, Fault, Parsed
from rulemill.config.columns import Column
from rulemill.errors import LimitError, listing
from rulemill.text import fold_value, tidy

MAX_DISTINCT = 500_000
MOST_MERGED_KEYS = 10_000  # more distinct keys than this were made by a program, which spells them alike
YES = ("true", "yes", "y", "1", "1.0", "是", "✓", "✔", "√")
NO = ("false", "no", "n", "0", "0.0", "否", "✗", "✘")
SPREADSHEET_ERROR = r"^#([A-Z/0_]+[!?]|GETTING_DATA)$"  # such as #REF!; but #N/A is how a sheet says missing
WITH_POINT = r"^\d+\.\d+$"
_MISSING = r"^(?i:n/a|#n/a|null|nan|--?|—|\?|\\n|<na>)$"  # NA and none may be a region and an answer
_GENERATED_KEY = re.compile(r"(?=.*\d)(?=.*[a-zA-Z])[\w-]{10,}")  # in which case matters


def read(column: Encoded, expected: Expected) -> Parsed:
    settings = expected.settings
    unreadable = []
    if not settings.exact:
        column.repair("missing marker", _is_missing(column.values, settings), lambda _: None)
        errors = matches(column.values, SPREADSHEET_ERROR)
        unreadable = column.unreadable(errors, "is a spreadsheet's error")
        column.values = only(column.values, ~errors)
        if expected.role == "key" or settings.type == "id":
            _drop_points(column, expected)

    distinct = pc.count_distinct(column.values).as_py()
    undescribed = not (expected.declared or expected.role or settings.allowed)
    unique = undescribed and _is_unique(distinct, column.total(column.present))
    many_keys = expected.role == "key" and distinct > MOST_MERGED_KEYS
    if not (settings.type == "id" or settings.exact or unique or many_keys):
        _merge_spellings(column, expected.name, [*settings.allowed, *filter(None, settings.map.values())])

    inferred = "id" if unique or expected.role == "key" else "category"
    parsed = Parsed(settings.type or inferred, column.expand(column.values), unreadable)
    if unique:
        parsed.note = "has a different value in each row"
    if settings.allowed:
        allowed = settings.allowed if settings.exact else [tidy(value) for value in settings.allowed]
        strange = column.present & ~flags(pc.is_in(column.values, pa.array(allowed)))
        parsed.faults.append(Fault(column.rows(strange), expected.name, f"is not one of {listing(settings.allowed)}"))
    return parsed


def _is_missing(values: pa.Array, settings: Column) -> np.ndarray:
    """The usual markers, but for those that the config allows, and `-` in a column that also has `+`."""
    real = list(settings.allowed)
    if matches(values, r"^\++$").any():
        real += ["-", "--"]
    return matches(values, _MISSING) & ~flags(pc.is_in(values, pa.array(real, pa.string())))


def _drop_points(column: Encoded, expected: Expected) -> None:
    """Whole numbers are saved as 17.0 if their column has a blank. That is the key 17, unless there is a 17.1."""
    has_point = matches(column.values, WITH_POINT)
    is_whole = matches(column.values, r"^\d+\.0$")
    if is_whole.any() and (is_whole == has_point).all() and not (expected.learned and expected.learned.had_points()):
        column.repair("other spelling", is_whole, lambda value: value.removesuffix(".0"))


def _is_unique(distinct: int, rows: int) -> bool:
    return distinct == rows > 2 or (rows >= 20 and distinct > 0.9 * rows)


def _merge_spellings(column: Encoded, name: str, preferred: Iterable[str]) -> None:
    """Give the spellings of one value, such as Y and yes, the config's spelling or else the commonest."""
    if len(column.values) > MAX_DISTINCT:
        raise LimitError(
            f"{name} has {len(column.values):,} distinct values, and the limit is {MAX_DISTINCT:,}. "
            "If it names records and not items, declare it with `type: id`."
        )
    counts: Counter[str] = Counter()
    for value, count in zip(column.values.to_pylist(), column.counts.tolist(), strict=True):
        if value is not None:
            counts[value] += count
    keys = {value: value if _GENERATED_KEY.fullmatch(value) else fold_value(value) for value in counts}
    answers = dict.fromkeys(YES, YES[0]) | dict.fromkeys(NO, NO[0])
    if len(set(keys.values()) - answers.keys()) > 1:  # among other values, N may be north
        answers = {}
    keys = {value: answers.get(key, key) for value, key in keys.items()}

    spellings = {answers.get(fold_value(value), fold_value(value)): tidy(value) for value in preferred}
    for value in sorted(counts, key=lambda value: (-counts[value], len(value), value.isupper(), value)):
        spellings.setdefault(keys[value], value)
    column.repair("other spelling", column.present, lambda value: spellings[keys[value]])
