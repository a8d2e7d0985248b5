"""The format pass for a whole table."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.algorithms.threads import parallel_map
from rulemill.cleaning import column
from rulemill.cleaning.encoded import flags
from rulemill.cleaning.lists import as_lists
from rulemill.cleaning.numbers import UndecidedError
from rulemill.cleaning.parsed import Expected, Parsed
from rulemill.config.plan import Plan
from rulemill.errors import ConfigError
from rulemill.sources.baskets import LISTS

Loader = Callable[[str], pa.ChunkedArray]


def parse_all(names: list[str], load: Loader, plan: Plan, semicolons: bool) -> dict[str, Parsed | ConfigError]:
    """Each column, typed, or the reason why it is ambiguous. Columns are loaded one at a time, to save memory."""

    def parse(name: str, usual_decimal: str | None = None) -> Parsed | ConfigError | UndecidedError:
        settings, role = plan.column(name), plan.role(name)
        expected = Expected(name, settings, role, plan.decimal, usual_decimal, plan.learned.get(name))
        try:
            if plan.layout == "baskets" and name == plan.item:
                return _parse_baskets(load(name), expected)
            return column.parse(load(name), expected)
        except (UndecidedError, ConfigError) as error:
            return error
        finally:
            pa.default_memory_pool().release_unused()  # the allocator would keep every column's text

    first_tries = parallel_map(parse, names)
    proved = {parsed.decimal for parsed in first_tries if isinstance(parsed, Parsed) and parsed.decimal}
    results: dict[str, Parsed | ConfigError] = {}
    for name, result in zip(names, first_tries, strict=True):
        if isinstance(result, UndecidedError):
            result = parse(name, _usual_decimal(str(result), proved, plan, semicolons))
        results[name] = _undecided(name, str(result)) if isinstance(result, UndecidedError) else result
    return results


def _usual_decimal(example: str, proved: set[str], plan: Plan, semicolons: bool) -> str | None:
    """`1,234` and `1.234` are read as the other columns show, or else as a finished run's source did.

    With nothing to go by, a point is a decimal point, except in a file with semicolons, whose writer may well have
    meant thousands.
    """
    if proved:
        return min(proved) if len(proved) == 1 else None
    if plan.usual_decimal:
        return plan.usual_decimal
    return None if "," in example or semicolons else "."


def _undecided(name: str, example: str) -> ConfigError:
    return ConfigError(
        f"is needed: {example} in column {name} could be {example.replace(',', '.')} or "
        f"{re.sub('[.,]', '', example)}. Set it to the file's decimal mark, '.' or ','.",
        ("source", "decimal"),
    )


def _parse_baskets(raw: pa.ChunkedArray, expected: Expected) -> Parsed:
    """The items of all the lists are parsed as one column, then put back in their lists without the missing ones."""
    lists = pc.fill_null(as_lists(raw, known=expected.settings.map), pa.scalar([], LISTS))
    parsed = column.parse(pa.chunked_array([lists.flatten()]), expected)
    starts = lists.offsets.to_numpy() - lists.offsets[0].as_py()

    def rows_of(items: np.ndarray) -> np.ndarray:
        return np.searchsorted(starts, items, "right") - 1

    parsed.faults = [fault._replace(rows=rows_of(fault.rows)) for fault in parsed.faults]
    parsed.unreadable = [cells._replace(rows=rows_of(cells.rows)) for cells in parsed.unreadable]
    kept_before = np.concatenate([[0], np.cumsum(flags(parsed.values.is_valid()))]).astype(np.int32)
    parsed.values = pa.ListArray.from_arrays(kept_before[starts], parsed.values.drop_null())
    return parsed
