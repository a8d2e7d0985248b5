"""The rows that release 0.1.0 took. It knew them by hashes of their cells as read, which must be made in its way."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill import sql
from rulemill.cleaning.encoded import matches, only, rewritten
from rulemill.monitoring import hashing
from rulemill.monitoring.arrivals import Arrival
from rulemill.sources import files
from rulemill.sources.extract import data_columns
from rulemill.store.ledger import Ledger

_CELL_ERROR = "^#.*[!?A]$"  # such as #REF!, #NAME? or #N/A
_PERCENTAGE = r"^-?[\d.]+%$"
_NUMBER = r"^-?[\d.e-]+$"


def taken_by_release(arrival: Arrival, rows: pa.Table, order_column: str, ledger: Ledger) -> np.ndarray:
    """None are, once the source has been read by a later release."""
    checkpoint = arrival.checkpoint
    if "seen" in (checkpoint.get("watermark") or {}):
        return _taken_from_database(rows, order_column, checkpoint["watermark"])
    if "rows" in checkpoint or (arrival.predecessors and not checkpoint):
        return _taken_from_file(arrival, rows, np.frombuffer(ledger.version(arrival.key), np.int64))
    return np.zeros(len(rows), bool)


def _taken_from_database(rows: pa.Table, column: str, watermark: dict) -> np.ndarray:
    """`seen` has the hashes of the newest rows, and `below` those of their values that were below the top."""
    values = hash_rows(rows.select([column]))
    is_seen = ~_unseen(hash_rows(rows), watermark["seen"])
    has_gained = np.isin(values, values[_unseen(values, watermark["below"])])
    taken = is_seen | ~has_gained
    if watermark["since"]:  # a query that cannot be narrowed also gives the rows before the newest
        taken |= pc.less(rows[column], pc.min(rows[column].filter(is_seen))).fill_null(False).to_numpy()
    return taken


def _taken_from_file(arrival: Arrival, rows: pa.Table, last_version: np.ndarray) -> np.ndarray:
    """Of a file that grew, the first rows. Of one that was written anew, those that it had."""
    if arrival.origin.path and files.kind_of(arrival.origin.path) == "workbook":
        rows = _without_cell_formats(rows)
    hashes = hash_rows(rows)
    for earlier in [arrival.checkpoint["rows"]] if arrival.checkpoint else arrival.predecessors:
        if hashlib.sha256(hashes[: earlier["count"]].tobytes()).hexdigest() == earlier["digest"]:
            return np.arange(len(rows)) < earlier["count"]
    return ~_unseen(hashes, last_version)


def hash_rows(rows: pa.Table) -> np.ndarray:
    """63 bits of each row's MD5, since DuckDB's own hash may change with its version."""
    with sql.connect() as connection:
        connection.register("rows", rows.select(data_columns(rows)))
        query = "SELECT (md5_number(row(*COLUMNS(*))::VARCHAR) >> 65)::BIGINT FROM rows"
        return connection.sql(query).to_arrow_table()[0].to_numpy()


def _unseen(hashes: np.ndarray, seen: Sequence[int] | np.ndarray) -> np.ndarray:
    """Of three equal rows of which two were seen, the last."""
    return hashing.equal_before(hashes) >= hashing.equal_among(hashes, np.array(seen, np.int64))


def _without_cell_formats(rows: pa.Table) -> pa.Table:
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
