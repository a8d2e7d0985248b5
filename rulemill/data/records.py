"""The clean rows, seen as records whatever their layout."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.config.layout import Layout
from rulemill.sources.extract import ROW, unread_name


def codes(values: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """A number for each value, in order of first appearance and -1 for null, and the distinct values."""
    coded = pc.dictionary_encode(values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values)
    return coded.indices.fill_null(-1).to_numpy(), coded.dictionary


class Events(NamedTuple):
    """The entries of events or baskets."""

    records: np.ndarray  # of each entry
    codes: np.ndarray  # of each entry: its position in `values`
    values: list[str]
    counts: np.ndarray  # of each entry


@dataclass
class Records:
    """A record is a row, or with events, the rows that share a key."""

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
        if not self.layout.record:
            return np.arange(self.rows)
        records = np.zeros(self.rows, np.int64)
        for name in self.layout.record:
            values, _ = codes(self.load(name))
            records = codes(pa.array(records * (self.rows + 1) + values))[0].astype(np.int64)
        return records

    @cached_property
    def first_rows(self) -> np.ndarray:
        if not self.layout.record:
            return np.arange(self.rows)
        return np.flatnonzero(np.diff(np.maximum.accumulate(self.of_row), prepend=-1))

    def column(self, name: str, earliest: bool = False) -> pa.ChunkedArray:
        """A value per record. Where a record's rows disagree it is missing, unless the earliest is wanted."""
        values = self.load(name)
        if self.layout.record:
            values = self._of_each_record(values, earliest)
        return self._filled(name, values) if name in self.fills else values

    def _of_each_record(self, values: pa.ChunkedArray, earliest: bool) -> pa.ChunkedArray:
        firsts = values.take(self.first_rows)
        if firsts.take(self.of_row).equals(values):  # as is usual, and far quicker to tell than to group them
            return firsts
        grouped = pa.table({"record": self.of_row, "value": values}).group_by("record", use_threads=False)
        ends = grouped.aggregate([("value", "min"), ("value", "max")]).sort_by("record")
        least = ends["value_min"]
        return least if earliest else pc.if_else(pc.equal(least, ends["value_max"]), least, None)

    def _filled(self, name: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
        """A cell that could not be read is no gap, and is not filled."""
        fill = self.fills[name]
        if pa.types.is_integer(values.type) and not fill.lstrip("-").isdecimal():
            values = values.cast(pa.float64())
        filled = values.fill_null(pa.scalar(fill).cast(values.type))
        return pc.if_else(self.unread(name).is_null(), filled, values)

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
        names = self.layout.record or ([id_column] if id_column else [])
        words = [self.load(name).take(self.first_rows).cast(pa.string()) for name in names or [ROW]]
        if not names:
            words.insert(0, "row")
        return pc.binary_join_element_wise(*words, " ", null_handling="replace")

    def numbers(self, name: str) -> np.ndarray:
        """A float per record, NaN where it is missing. A time is in microseconds since 1970."""
        values = self.column(name)
        if pa.types.is_timestamp(values.type):
            return values.cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy()
        return values.cast(pa.float64()).to_numpy()

    def categories(self, name: str) -> tuple[np.ndarray, list[str]]:
        numbers, distinct = codes(self.column(name))
        return numbers, distinct.cast(pa.string()).to_pylist()

    def states(self, name: str) -> tuple[np.ndarray, list[str]]:
        """As `categories`, for the words among a column's numbers."""
        numbers, distinct = codes(self.unread(name))
        return numbers, distinct.to_pylist()

    def events(self) -> Events:
        """Those with an item, and with a count above 0."""
        values, records = self.load(self.layout.item or "").combine_chunks(), self.of_row
        if self.layout.kind == "baskets":
            records = pc.list_parent_indices(values).to_numpy()
            values = values.flatten()
        numbers, distinct = codes(values)
        counts = np.ones(len(numbers), np.int8)
        if self.layout.count:
            counts = self.load(self.layout.count).cast(pa.float64()).to_numpy()
        present = (numbers >= 0) & (counts > 0)
        return Events(records[present], numbers[present], distinct.cast(pa.string()).to_pylist(), counts[present])
