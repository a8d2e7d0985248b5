"""Telling new rows from those that were read before. Rows are known by their hashes."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulemill import sql
from rulemill.cleaning.encoded import matches, only, rewritten
from rulemill.errors import ConfigError
from rulemill.sources.extract import data_columns

TRAIL = 10_000  # a database's newest rows, which are read again in case one was slipped in among them


def hashes(rows: pa.Table) -> np.ndarray:
    """By MD5, since DuckDB's own hash may change with its version."""
    with sql.connect() as connection:
        connection.register("rows", rows.select(data_columns(rows)))
        query = "SELECT (md5_number(row(*COLUMNS(*))::VARCHAR) >> 65)::BIGINT FROM rows"
        return connection.sql(query).to_arrow_table()[0].to_numpy()


def as_stored(rows: pa.Table) -> pa.Table:
    """A workbook's rows without what its formats show, so that they are known again: 85% is 0.85, an error nothing."""
    for position, column in enumerate(rows.columns):
        if not pa.types.is_string(column.type):
            continue
        errors, percentages = matches(column, "^#.*[!?A]$"), matches(column, r"^-?[\d.]+%$")
        if not (errors.any() or percentages.any()):
            continue
        text = only(column.combine_chunks(), ~errors)
        text = rewritten(text, percentages, lambda cell: f"{float(cell[:-1]) / 100:.15g}")
        decimals = matches(text.drop_null(), r"^-?[\d.e-]+$").all() and matches(text, r"\.").any()
        with suppress(pa.ArrowInvalid):
            text = text.cast(pa.float64()) if decimals else text
        rows = rows.set_column(position, rows.column_names[position], text)
    return rows


def unseen(rows: np.ndarray, seen: Sequence[int] | np.ndarray) -> np.ndarray:
    """Of three equal rows of which two were seen, the last is new."""
    repeats, counts = pd.Series(rows).groupby(rows).cumcount(), pd.Series(seen, dtype="int64").value_counts()
    return repeats.to_numpy() >= counts.reindex(rows, fill_value=0).to_numpy()


def summary(rows: np.ndarray) -> dict:
    return {"count": len(rows), "digest": hashlib.sha256(rows.tobytes()).hexdigest()}


def known_start(rows: np.ndarray, summaries: Sequence[dict]) -> int:
    """How many rows a file begins with that made up the whole of an earlier one."""
    return next((own["count"] for own in summaries if summary(rows[: own["count"]]) == own), 0)


def past(rows: pa.Table, column: str, mark: dict | None) -> tuple[np.ndarray, dict | None]:
    """Which of a database's rows from a watermark on are new, and the next watermark.

    Rows are often entered late, so the watermark trails the top value, and notes the rows from there on as seen.
    Below the top, only a value that has gained rows can have new ones. So an edited row does not come again.
    """
    values, own, keys = rows[column], hashes(rows), hashes(rows.select([column]))
    texts = values.drop_null().cast(pa.string())
    dated = len(texts) > 0 and re.match(r"\d{4}-\d\d-\d\d", texts[0].as_py())
    if pa.types.is_string(values.type) and not dated:
        lengths = {*pc.utf8_length(texts).unique().to_pylist(), *([len(mark["top"])] if mark else [])}
        if len(lengths) > 1:
            raise ConfigError(
                f"is {column}, which the database holds as text of several lengths, so 10 sorts before 9. "
                "Cast it to a number in the query, or name another column.",
                ("monitoring", "watermark"),
            )
    new = unseen(own, mark["seen"] if mark else []) & np.isin(keys, keys[unseen(keys, mark["below"] if mark else [])])
    due = values.drop_null().filter(pc.less(texts, str(date.today() + timedelta(2)))) if dated else values.drop_null()
    if not len(due):
        return new, mark and mark | {"seen": own.tolist()}
    top, again = pc.max(due).as_py(), np.ones(len(rows), bool)
    moved = {"since": mark and mark["since"], "top": str(top)}
    if len(due) > TRAIL:
        value = pc.min(due.take(pc.top_k_unstable(due, TRAIL))).as_py()
        again = pc.greater_equal(values, value).fill_null(True).to_numpy()
        stored = value if isinstance(value, int | float) else str(value)
        moved["since"] = {"column": column, "value": stored, "kind": type(value).__name__}
    below = again & pc.less(values, top).fill_null(False).to_numpy()
    return new, moved | {"seen": own[again].tolist(), "below": keys[below].tolist()}
