"""What a reader returns."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rulemill.errors import LimitError
from rulemill.text import trim

ROW, FILE = "source_row", "source_file"
DECODED_TEXT = "decoded text"  # the decision that follows a detected code page, with a sample
MAX_COLUMNS = 5_000
MAX_CELL = 131_072  # characters; the same as the limit of Python's csv module


class Rejected(NamedTuple):
    """A row that is no record: a fault, or something harmless such as a footer."""

    source_row: int
    reason: str
    original: str
    fault: bool
    source_file: str | None = None


class Decision(NamedTuple):
    """Something that was worked out about a file. Where a config key overrides it, `name` is that key."""

    name: str
    value: str
    source_file: str | None = None

    def __str__(self) -> str:
        return f"{self.name} {self.value}"


@dataclass
class Extract:
    """`table` ends with the column ROW, and then FILE if it came from several files or sheets."""

    table: pa.Table
    rejected: list[Rejected] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return data_columns(self.table)

    @property
    def traces(self) -> list[str]:
        """The columns that lead back to the source."""
        return [name for name in (ROW, FILE) if name in self.table.column_names]

    @property
    def is_renumbered(self) -> bool:
        """Whether ROW counts the rows of a query's result, and so no longer leads back to the source."""
        return any(decision.name == ROW for decision in self.decisions)

    def tables(self) -> dict[str, Any]:
        return {"reading": [decision._asdict() for decision in self.decisions]}

    def column(self, name: str) -> pa.ChunkedArray:
        return self.table[name]

    def take(self, rows: np.ndarray) -> pa.Table:
        """The rows at some ascending positions."""
        return self.table.take(rows)

    @property
    def guessed_encoding(self) -> str | None:
        """A code page that was detected, and so may be wrong."""
        pairs = pairwise(self.decisions)
        return next((encoding.value for encoding, sample in pairs if sample.name == DECODED_TEXT), None)

    @property
    def semicolons(self) -> bool:
        return any(decision[:2] == ("separator", "semicolon") for decision in self.decisions)


def unread_name(name: str) -> str:
    """The column of `clean` that keeps the text of another's unreadable cells."""
    return f"{name} (unread)"


def data_columns(table: pa.Table) -> list[str]:
    return [name for name in table.column_names if name not in (ROW, FILE)]


def numbered(table: pa.Table, rows: np.ndarray | None = None) -> pa.Table:
    """A table with usable column names and its row numbers, which count from 1 unless given."""
    check_width(table.num_columns)
    rows = np.arange(1, len(table) + 1) if rows is None else rows
    return table.rename_columns(unique_names(table.column_names)).append_column(ROW, pa.array(rows, pa.int64()))


def unique_names(names: Iterable[str]) -> list[str]:
    """Trimmed names that SQL can tell apart: a blank becomes column_3, and a repeat gets _2."""
    taken, unique = {ROW, FILE}, []
    for position, written in enumerate(names, 1):
        name = base = trim(written) or f"column_{position}"
        repeat = 1
        while name.casefold() in taken:
            repeat += 1
            name = f"{base}_{repeat}"
        taken.add(name.casefold())
        unique.append(name)
    return unique


def joined(parts: list[Any]) -> pa.ChunkedArray:
    """The parts of a column as one, in a type that holds them all; text if nothing else does."""
    try:
        return pa.concat_tables([pa.table([part], ["_"]) for part in parts], promote_options="permissive")[0]
    except pa.ArrowException:
        texts = [pa.table([part.cast(pa.string())], ["_"]) for part in parts]
        return pa.concat_tables(texts)[0] if parts else pa.chunked_array([], pa.string())


def stacked(parts: list[pa.Table]) -> pa.Table:
    """With the columns of all the parts. Where a part lacks one, it has gaps."""
    names = dict.fromkeys(name for part in parts for name in part.column_names)
    columns = {}
    for name in names:
        columns[name] = joined([part[name] if name in part.column_names else pa.nulls(len(part)) for part in parts])
    return pa.table(columns)


def as_json(rows: pa.Table) -> list[str]:
    """Each row's values, for the quarantine."""
    records = rows.select(data_columns(rows)).to_pylist()
    return [json.dumps(record, ensure_ascii=False, default=str) for record in records]


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise LimitError(
            f"There are {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "For that many items, use the layout `events` or `baskets`."
        )
