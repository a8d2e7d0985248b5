"""The format pass for a whole table."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.algorithms.threads import spread
from rulemill.cleaning import column as single
from rulemill.cleaning.numbers import UndecidedError
from rulemill.cleaning.words import Parsed, flags
from rulemill.config.plan import Plan
from rulemill.errors import ConfigError
from rulemill.sources.baskets import LISTS, as_lists

Loader = Callable[[str], pa.ChunkedArray]


def parse_all(names: list[str], load: Loader, plan: Plan, semicolons: bool) -> dict[str, Parsed | ConfigError]:
    """Each column, typed, or the reason why it is ambiguous. Columns are loaded one at a time, to save memory.

    `1,234` and `1.234` are read as the other columns show. With nothing to go by, a point is a decimal
    point, except in a file with semicolons, whose writer may well have meant thousands.
    """

    def parse(name: str, hint: str | None = None) -> Any:
        try:
            if plan.layout == "baskets" and name == plan.item:
                return _parse_baskets(name, load(name), plan)
            role: Any = plan.role(name)
            return single.parse(name, load(name), plan.column(name), role, plan.decimal, hint)
        except (UndecidedError, ConfigError) as error:
            return error
        finally:
            pa.default_memory_pool().release_unused()  # the allocator would keep every column's text

    results = dict(zip(names, spread(parse, names), strict=True))
    shown = {result.decimal for result in results.values() if isinstance(result, Parsed) and result.decimal}
    for name, result in results.items():
        if isinstance(result, UndecidedError):
            usual = "." if "," not in str(result) and not semicolons and not shown else None
            usual = usual if shown else plan.usual_decimal or usual
            result = parse(name, next(iter(shown)) if len(shown) == 1 else usual)
            results[name] = single.undecided(name, str(result)) if isinstance(result, UndecidedError) else result
    return results


def _parse_baskets(name: str, raw: pa.ChunkedArray, plan: Plan) -> Parsed:
    lists = pc.fill_null(as_lists(raw).combine_chunks(), pa.scalar([], LISTS))
    parsed = single.parse(name, pa.chunked_array([lists.flatten()]), plan.column(name), "item", None, None)
    offsets = lists.offsets.to_numpy() - lists.offsets[0].as_py()
    kept = np.concatenate([[0], np.cumsum(flags(parsed.values.is_valid()))]).astype(np.int32)
    parsed.faults = [(np.searchsorted(offsets, rows, "right") - 1, reason) for rows, reason in parsed.faults]
    parsed.values = pa.ListArray.from_arrays(kept[offsets], parsed.values.drop_null())
    return parsed
