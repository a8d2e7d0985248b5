"""Telling new rows from those that were read before. Each function also gives the mark for the next time."""

import hashlib
import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill import sql
from rulemill.errors import ConfigError
from rulemill.sources.extract import data_columns


def appended(rows: pa.Table, mark: dict | None) -> tuple[np.ndarray, dict]:
    """Of a file that only grew, the added rows; of any other, all."""
    hashes = _hashes(rows)

    def start(count: int) -> dict:
        return {"count": count, "digest": hashlib.sha256(hashes[:count].tobytes()).hexdigest()}

    known = mark["count"] if mark and start(mark["count"]) == mark else 0
    return np.arange(len(rows)) >= known, start(len(rows))


def past(rows: pa.Table, column: str, mark: dict | None, all_new: bool = False) -> tuple[np.ndarray, dict | None]:
    """The rows past a watermark. More may yet come with its very value, so it notes which of those it has seen."""
    values, new = rows[column], np.full(len(rows), mark is None or all_new)
    if (top := pc.max(values).as_py()) is None:
        return new, mark
    if isinstance(top, str) and not re.match(r"\d{4}-\d\d|\D", top):
        raise ConfigError(
            f"is {column}, whose text, such as {top}, does not sort in order. Name a number or a time.",
            ("monitoring", "watermark"),
        )
    level = pa.scalar(mark["value"]).cast(values.type, safe=False).as_py() if mark else None
    if mark and not all_new:
        new, seen = _holds(pc.greater(values, level)), Counter(mark["seen"])
        ties = np.flatnonzero(_holds(pc.equal(values, level)))
        for row, own in zip(ties, _hashes(rows.take(ties)).tolist(), strict=True):
            new[row], seen[own] = seen[own] < 1, seen[own] - 1
    if mark and top < level:
        return new, mark
    at_top = _hashes(rows.filter(new & _holds(pc.equal(values, top)))).tolist()
    value = {"value": top if isinstance(top, int | float) else str(top), "kind": type(top).__name__}
    return new, value | {"column": column, "seen": (mark["seen"] if mark and top == level else []) + at_top}


def _holds(condition: pa.ChunkedArray) -> np.ndarray:
    return np.array(condition.fill_null(False))


def _hashes(rows: pa.Table) -> np.ndarray:
    """By MD5, since DuckDB's own hash may change with its version."""
    with sql.connect() as connection:
        connection.register("rows", rows.select(data_columns(rows)))
        query = "SELECT (md5_number(row(*COLUMNS(*))::VARCHAR) >> 65)::BIGINT FROM rows"
        return connection.sql(query).to_arrow_table()[0].to_numpy()
