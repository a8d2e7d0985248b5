"""The clean rows, seen as records whatever their layout."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.config.layout import Layout
from rulemill.sources.extract import ROW, unread_name


def codes(values: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """A number for each value, in order of first appearance and -1 for null, and the distinct values."""
    coded = pc.dictionary_encode(values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values)
    return coded.indices.fill_null(-1).to_numpy(), coded.dictionary


@dataclass
class Records:
    load: Callable[[str], pa.ChunkedArray]  # a column of the rows
    rows: int
    layout: Layout
    fills: dict[str, str] = field(default_factory=dict)
    names: Collection[str] = ()  # of the columns

    def __len__(self) -> int:
        return len(self.first_rows)

    @cached_property
    def of_row(self) -> np.ndarray:
        """Each row's record. Records are numbered in order of first appearance."""
        numbers = np.zeros(self.rows, np.int64) if self.layout.record else np.arange(self.rows)
        for name in self.layout.record:
            numbers = codes(pa.array(numbers * (self.rows + 1) + codes(self.load(name))[0]))[0].astype(np.int64)
        return numbers

    @cached_property
    def first_rows(self) -> np.ndarray:
        if not self.layout.record:
            return np.arange(self.rows)
        return np.flatnonzero(np.diff(np.maximum.accumulate(self.of_row), prepend=-1))

    def column(self, name: str, earliest: bool = False) -> pa.ChunkedArray:
        """A value per record. Where a record's rows disagree it is missing, unless the earliest is wanted."""
        values = self.load(name)
        if self.layout.record:
            grouped = pa.table({"record": self.of_row, "value": values}).group_by("record", use_threads=False)
            ends = grouped.aggregate([("value", "min"), ("value", "max")]).sort_by("record")
            values = ends["value_min"]
            values = values if earliest else pc.if_else(pc.equal(values, ends["value_max"]), values, None)
        if name in self.fills:
            whole = pa.types.is_integer(values.type) and not self.fills[name].lstrip("-").isdecimal()
            values = values.cast(pa.float64()) if whole else values
            filled = values.fill_null(pa.scalar(self.fills[name]).cast(values.type))
            values = pc.if_else(self.unread(name).is_null(), filled, values)
        return values

    def unread(self, name: str) -> pa.ChunkedArray:
        """Each record's text, where a column has a cell that is not of its type."""
        if unread_name(name) in self.names:
            return self.column(unread_name(name))
        return pa.chunked_array([pa.nulls(len(self), pa.string())])

    def gaps(self, name: str) -> np.ndarray:
        """Whether each record's cell is missing, as opposed to unreadable."""
        return pc.and_(self.column(name).is_null(), self.unread(name).is_null()).to_numpy()

    def labels(self, id_column: str | None) -> pa.ChunkedArray:
        """What to call each record: its key, else its id, else its row."""
        names = [*filter(None, self.layout.record or [id_column])]
        parts = [self.load(name).take(self.first_rows).cast(pa.string()) for name in names or [ROW]]
        return pc.binary_join_element_wise(*([] if names else ["row"]), *parts, " ", null_handling="replace")

    def numbers(self, name: str) -> np.ndarray:
        """A float per record, NaN where it is missing."""
        return self.column(name).cast(pa.float64()).to_numpy()

    def categories(self, name: str) -> tuple[np.ndarray, list[str]]:
        numbers, distinct = codes(self.column(name))
        return numbers, distinct.cast(pa.string()).to_pylist()

    def states(self, name: str) -> tuple[np.ndarray, list[str]]:
        """As `categories`, for the words among a column's numbers."""
        numbers, distinct = codes(self.unread(name))
        return numbers, distinct.to_pylist()

    def events(self) -> tuple[np.ndarray, np.ndarray, list[str], np.ndarray]:
        """The entries of events or baskets: their records, their numbers, the names for those, and their counts."""
        values, records = self.load(self.layout.item or "").combine_chunks(), self.of_row
        if self.layout.kind == "baskets":
            values, records = values.flatten(), pc.list_parent_indices(values).to_numpy()
        numbers, distinct = codes(values)
        amounts = (
            self.load(self.layout.count).cast(pa.float64()).to_numpy()
            if self.layout.count
            else np.ones(len(numbers), np.int8)
        )
        present = (numbers >= 0) & (amounts > 0)
        return records[present], numbers[present], distinct.cast(pa.string()).to_pylist(), amounts[present]
