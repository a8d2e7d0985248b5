"""Telling new rows from those that were read before. Rows are known by their hashes."""

import hashlib
import re
from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulemill import sql
from rulemill.errors import ConfigError
from rulemill.sources.extract import data_columns


def hashes(rows: pa.Table) -> np.ndarray:
    """By MD5, since DuckDB's own hash may change with its version."""
    with sql.connect() as connection:
        connection.register("rows", rows.select(data_columns(rows)))
        query = "SELECT (md5_number(row(*COLUMNS(*))::VARCHAR) >> 65)::BIGINT FROM rows"
        return connection.sql(query).to_arrow_table()[0].to_numpy()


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

    Rows at its very value, without one, or dated in the future come again next time, so it notes them as seen.
    """
    values, own = rows[column], hashes(rows)
    texts = values.drop_null().cast(pa.string())
    dated = len(texts) > 0 and re.match(r"\d{4}-\d\d-\d\d", texts[0].as_py())
    if pa.types.is_string(values.type) and not dated:
        lengths = {*pc.utf8_length(texts).unique().to_pylist(), *([len(mark["value"])] if mark else [])}
        if len(lengths) > 1:
            raise ConfigError(
                f"is {column}, which the database holds as text of several lengths, so 10 sorts before 9. "
                "Cast it to a number in the query, or name another column.",
                ("monitoring", "watermark"),
            )
    new = unseen(own, mark["seen"] if mark else [])
    due = values.drop_null().filter(pc.less(texts, str(date.today() + timedelta(2)))) if dated else values
    if (top := pc.max(due).as_py()) is None:
        return new, mark and mark | {"seen": own.tolist()}
    again = pc.greater_equal(values, top).fill_null(True).to_numpy()
    value = {"value": top if isinstance(top, int | float) else str(top), "kind": type(top).__name__}
    return new, value | {"column": column, "seen": own[again].tolist()}
