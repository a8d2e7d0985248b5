"""Cells that are not of their column's type. Each is listed, and keeps its text in a column beside the numbers.

Text that recurs among numbers, such as TNTC, is a state of its column: an item that rules can use.
"""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning.categories import SPREADSHEET_ERROR
from rulemill.cleaning.encoded import Encoded, flags, matches
from rulemill.cleaning.parsed import Parsed
from rulemill.config.plan import Learned
from rulemill.errors import DataError, listing
from rulemill.text import fold_value, plural

MOST_STATES = 20  # of one column


def cells_of(parsed: Parsed, learned: Learned | None) -> pa.Table:
    """A column's unreadable cells in order: their `position`, `value`, `reason` and any `state`."""
    parts = [
        pa.table({"position": cells.rows, "value": cells.texts, "reason": pa.repeat(cells.reason, len(cells.rows))})
        for cells in parsed.unreadable
    ]
    cells = pa.concat_tables(parts).sort_by("position")
    texts = Encoded(cells["value"])
    states = list(learned.states) if learned else _states(texts, parsed)
    spellings = {fold_value(state): state for state in states}
    state_of = [spellings.get(fold_value(text)) for text in texts.values.to_pylist()]
    return cells.append_column("state", texts.expand(pa.array(state_of, pa.string())))


def as_column(cells: pa.Table, rows: int) -> pa.Array:
    """Each row's unreadable text, and null where it has none."""
    places = np.full(rows, -1)
    places[cells["position"].to_numpy()] = np.arange(len(cells))
    return pc.coalesce(cells["state"], cells["value"]).take(pa.array(places, mask=places < 0))


def stop_if_mostly_unread(name: str, parsed: Parsed, cells: pa.Table, source_rows: pa.ChunkedArray) -> None:
    """Words may well outnumber the numbers. But figures that do, or words alone, mean that a setting is wrong."""
    was_read = len(parsed.values) - parsed.values.null_count
    figures = cells.filter(matches(cells["value"], r"\d") & ~matches(cells["value"], SPREADSHEET_ERROR))
    if was_read and len(figures) <= was_read:
        return
    cells = figures if was_read else cells
    [(reason, count)] = Counter(cells["reason"].to_pylist()).most_common(1)
    first = cells.filter(flags(pc.equal(cells["reason"], reason)))[:3]
    raise DataError(
        f"{name} {reason} in {plural(count, 'row')}, and can be read in only {was_read:,} (first at rows "
        f"{listing(source_rows.take(first['position']).to_pylist())}: {listing(map(repr, first['value'].to_pylist()))})"
        ". Check the column's `type`, `unit`, `format` and `map`, and source.decimal."
    )


def _states(texts: Encoded, parsed: Parsed) -> list[str]:
    """The commonest texts that recur, each in its commonest spelling. A spreadsheet's error is never one."""
    if not parsed.is_numeric or parsed.type == "id":
        return []
    counts = Counter(dict(zip(texts.values.to_pylist(), texts.counts.tolist(), strict=True)))
    errors = set(texts.values.filter(matches(texts.values, SPREADSHEET_ERROR)).to_pylist())
    spellings: dict[str, str] = {}
    totals: Counter[str] = Counter()
    for text, count in counts.most_common():
        if text not in errors:
            totals[spellings.setdefault(fold_value(text), text)] += count
    return [state for state, count in totals.most_common(MOST_STATES) if count > 1]
