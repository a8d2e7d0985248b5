"""Knowing rows again by their hashes. The ledger keeps these, so the way that they are made must never change."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill import sql
from rulemill.cleaning.encoded import matches, only, rewritten
from rulemill.sources.extract import data_columns

_CELL_ERROR = "^#.*[!?A]$"  # such as #REF!, #NAME? or #N/A
_PERCENTAGE = r"^-?[\d.]+%$"
_NUMBER = r"^-?[\d.e-]+$"


def hash_rows(rows: pa.Table) -> np.ndarray:
    """63 bits of each row's MD5, since DuckDB's own hash may change with its version."""
    with sql.connect() as connection:
        connection.register("rows", rows.select(data_columns(rows)))
        query = "SELECT (md5_number(row(*COLUMNS(*))::VARCHAR) >> 65)::BIGINT FROM rows"
        return connection.sql(query).to_arrow_table()[0].to_numpy()


def unseen(hashes: np.ndarray, seen: Sequence[int] | np.ndarray) -> np.ndarray:
    """A mask of the multiset difference: of three equal rows of which two were seen, the last is new."""
    earlier_copies = pd.Series(hashes).groupby(hashes).cumcount()
    times_seen = pd.Series(seen, dtype="int64").value_counts().reindex(hashes, fill_value=0)
    return earlier_copies.to_numpy() >= times_seen.to_numpy()


def fingerprint(hashes: np.ndarray) -> dict:
    """Of all of a file's rows, in their order."""
    return {"count": len(hashes), "digest": hashlib.sha256(hashes.tobytes()).hexdigest()}


def known_prefix(hashes: np.ndarray, fingerprints: Sequence[dict]) -> int:
    """How many rows a file begins with that made up the whole of an earlier one."""
    for earlier in fingerprints:
        if fingerprint(hashes[: earlier["count"]]) == earlier:
            return earlier["count"]
    return 0


def without_cell_formats(rows: pa.Table) -> pa.Table:
    """A workbook's rows by their bare values: 85% is 0.85, and an error is a gap."""
    for position, name in enumerate(rows.column_names):
        if pa.types.is_string(rows[position].type):
            rows = rows.set_column(position, name, _bare_values(rows[position]))
    return rows


def _bare_values(column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    errors = matches(column, _CELL_ERROR)
    percentages = matches(column, _PERCENTAGE)
    if not (errors.any() or percentages.any()):
        return column
    text = only(column.combine_chunks(), ~errors)
    text = rewritten(text, percentages, lambda cell: f"{float(cell[:-1]) / 100:.15g}")
    if matches(text.drop_null(), _NUMBER).all() and matches(text, r"\.").any():
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.float64())
    return text
