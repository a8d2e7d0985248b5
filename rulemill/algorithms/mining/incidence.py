"""Which records hold which items, in a dense form and a sparse one. Items are numbered from 0."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
lazy from scipy import sparse

from rulemill.algorithms.mining import bits
from rulemill.algorithms.threads import Cancel, kernel, parallel_map, ranges

# Baskets are counted as one block of bitsets at a time, since those of all the records could fill the memory.
RECORDS_AT_ONCE = bits.WORD * bits.BLOCK - 1


@dataclass(frozen=True)
class Sets:
    """Many sets of items: set i is `items[starts[i]:starts[i + 1]]`."""

    starts: np.ndarray
    items: np.ndarray

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, position: int | np.integer) -> np.ndarray:
        return self.items[self.starts[position] : self.starts[position + 1]]

    @classmethod
    def of(cls, lengths: np.ndarray, items: np.ndarray) -> Self:
        """From each set's length, and all their items in a row."""
        starts = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=starts[1:])
        return cls(starts, np.require(items, np.int32, ["C", "W"]))

    @classmethod
    def singles(cls, items: np.ndarray) -> Self:
        """A set of one for each item."""
        return cls.of(np.ones(len(items), np.int64), items)

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        lengths = np.concatenate([part.lengths for part in parts])
        return cls.of(lengths, np.concatenate([part.items for part in parts]))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def take(self, chosen: np.ndarray) -> Self:
        """The sets at the given positions, or where a mask is true."""
        lengths = self.lengths[chosen]
        old_starts = self.starts[:-1][chosen]
        new_starts = np.cumsum(lengths) - lengths
        shifts = np.repeat(old_starts - new_starts, lengths)
        return self.of(lengths, self.items[shifts + np.arange(len(shifts))])

    def join(self, other: Self) -> Self:
        """Each set followed by the items of its counterpart."""
        places = np.repeat(self.starts[1:], other.lengths)
        return self.of(self.lengths + other.lengths, np.insert(self.items, places, other.items))

    def with_item(self, item: int) -> Self:
        """Each of the ascending sets with one more item, in its place."""
        smaller_items = self.keep(self.items < item)
        places = self.starts[:-1] + smaller_items.lengths
        return self.of(self.lengths + 1, np.insert(self.items, places, item))

    def keep(self, kept: np.ndarray) -> Self:
        """The same sets with only some of their items. `kept` lies beside `items`."""
        kept_before = np.concatenate([[0], np.cumsum(kept)])
        return type(self)(kept_before[self.starts], self.items[kept])

    def holds_any(self, chosen: np.ndarray) -> np.ndarray:
        """Whether each set has an item for which `chosen` is true."""
        if not chosen.any():
            return np.zeros(len(self), bool)
        return self.keep(chosen[self.items]).lengths > 0

    def matrix(self, size: int, values: np.ndarray | None = None) -> Any:
        """A sparse matrix with a row per set and a column per item, filled with each set's value or with 1."""
        cells = np.ones(len(self.items)) if values is None else np.repeat(values, self.lengths)
        return sparse.csr_array((cells, self.items, self.starts), shape=(len(self), size), copy=True)

    def to_arrow(self, labels: pa.Array | None = None) -> pa.Array:
        """A list per set, of the items' labels or else their numbers."""
        values = pa.array(self.items) if labels is None else labels.take(self.items)
        return pa.ListArray.from_arrays(self.starts.astype(np.int32), values)


@dataclass(frozen=True)
class Bitsets:
    """The dense form: a bitset of records per item, a row of `words` each."""

    words: np.ndarray
    records: int

    @property
    def size(self) -> int:
        """The number of items."""
        return len(self.words)

    def counts(self) -> np.ndarray:
        """For each item, the number of records that hold it."""
        return np.array([bits.count(row) for row in self.words], np.int64)

    def holding(self, items: np.ndarray) -> np.ndarray:
        """Whether each record holds any of the items for which `items` is true."""
        return bits.unpack(np.bitwise_or.reduce(self.words[items], axis=0), self.records)

    def all_of(self, items: np.ndarray) -> np.ndarray:
        """The bitset of the records that hold every one of the items."""
        return np.bitwise_and.reduce(self.words[items], axis=0)

    def select(self, chosen: np.ndarray) -> Bitsets:
        """Only the records where `chosen` is true."""
        records = int(chosen.sum())
        mask = bits.pack(chosen)
        words = np.zeros((self.size, bits.width(records)), np.uint64)

        def compress(span: tuple[int, int]) -> None:
            low, high = span
            bits.compress(self.words, np.arange(low, high), mask, words[low:high])

        parallel_map(compress, ranges(self.size))
        return Bitsets(words, records)

    def bitsets(self, items: np.ndarray) -> Bitsets:
        """Only the given items, renumbered in that order."""
        return Bitsets(self.words[items], self.records)

    def widened(self, members: Any) -> Bitsets:
        """A record holds an item if it holds it or any in that item's row of the sparse matrix `members`."""
        words = self.words.copy()
        members_of = Sets(members.indptr, members.indices)
        for item in np.flatnonzero(members_of.lengths):
            words[item] |= np.bitwise_or.reduce(self.words[members_of[item]])
        return Bitsets(words, self.records)

    def baskets(self, items: np.ndarray) -> Baskets:
        """Only the given items, renumbered in that order."""
        starts, numbers = _rows_of_bits(self.words, items, self.records)
        return Baskets(Sets(starts, numbers), len(items))

    def count(self, sets: Sets, cancel: Cancel) -> np.ndarray:
        """For each set, none of them empty, the number of records that hold all its items."""

        def count_span(span: tuple[int, int]) -> np.ndarray:
            low, high = span
            return bits.count_sets(self.words, sets.starts[low : high + 1], sets.items, cancel.flag)

        parts = parallel_map(count_span, ranges(len(sets)))
        cancel.check()
        return np.concatenate([np.zeros(0, np.int64), *parts])


@dataclass(frozen=True)
class Baskets:
    """The sparse form: a set of items per record. An item that is listed twice counts once.

    The methods that it shares with `Bitsets` mean the same.
    """

    sets: Sets
    size: int

    @property
    def records(self) -> int:
        return len(self.sets)

    def counts(self) -> np.ndarray:
        return _count_items(self.sets.starts, self.sets.items, self.size)

    def holding(self, items: np.ndarray) -> np.ndarray:
        return self.sets.holds_any(items)

    def select(self, chosen: np.ndarray) -> Baskets:
        return Baskets(self.sets.take(chosen), self.size)

    def widened(self, members: Any) -> Baskets:
        held = self.sets.matrix(self.size)
        held += held @ members.T
        return Baskets(Sets.of(np.diff(held.indptr), held.indices), self.size)

    def renumbering(self, items: np.ndarray) -> np.ndarray:
        """Each item's position in `items`, or `len(items)` where it has none."""
        numbers = np.full(self.size, len(items), np.int32)
        numbers[items] = np.arange(len(items))
        return numbers

    def bitsets(self, items: np.ndarray) -> Bitsets:
        words = np.zeros((len(items) + 1, bits.width(self.records)), np.uint64)
        _set_bits(self.sets.starts, self.sets.items, self.renumbering(items), words)
        return Bitsets(words[:-1], self.records)  # the last row took the other items

    def count(self, sets: Sets, cancel: Cancel) -> np.ndarray:
        used, (itemsets,) = renumbered(sets)
        counts = np.zeros(len(sets), np.int64)
        for low in range(0, self.records, RECORDS_AT_ONCE):
            starts = self.sets.starts[low : low + RECORDS_AT_ONCE + 1]
            part = Baskets(Sets(starts, self.sets.items), self.size)
            counts += part.bitsets(used).count(itemsets, cancel)
        return counts


Incidence = Bitsets | Baskets


def renumbered(*families: Sets) -> tuple[np.ndarray, list[Sets]]:
    """The items that occur in some sets, ascending, and the sets with each item as its position among those."""
    used = np.unique(np.concatenate([sets.items for sets in families]))
    return used, [Sets.of(sets.lengths, np.searchsorted(used, sets.items)) for sets in families]


def labels(data: Incidence, classes: np.ndarray) -> np.ndarray:
    """For each record, the position in `classes` of the item that it holds, or -1."""
    positions = np.full(data.records, -1)
    for label, row in enumerate(data.bitsets(classes).words):
        positions[bits.unpack(row, data.records)] = label
    return positions


def holding_all(data: Incidence, items: np.ndarray) -> np.ndarray:
    """Whether each record holds every one of the items."""
    if isinstance(data, Baskets):
        data = data.bitsets(items)
        items = np.arange(len(items))
    return bits.unpack(data.all_of(items), data.records)


@kernel
def _count_items(starts: np.ndarray, items: np.ndarray, size: int) -> np.ndarray:
    counts = np.zeros(size, np.int64)
    last_seen = np.full(size, -1, np.int32)  # per item, the latest record with it, so that a repeat adds nothing
    for record in range(len(starts) - 1):
        for position in range(np.uint64(starts[record]), np.uint64(starts[record + 1])):
            item = np.uint32(items[position])
            counts[item] += last_seen[item] != record
            last_seen[item] = record
    return counts


@kernel
def _set_bits(starts: np.ndarray, items: np.ndarray, numbers: np.ndarray, words: np.ndarray) -> None:
    for record in range(len(starts) - 1):
        bit = bits.ONE << np.uint64(record & bits.BIT_MASK)
        for position in range(starts[record], starts[record + 1]):
            words[numbers[items[position]], record >> bits.WORD_SHIFT] |= bit


@kernel
def _rows_of_bits(words: np.ndarray, chosen: np.ndarray, records: int) -> tuple[np.ndarray, np.ndarray]:
    """The `starts` and `items` of a set per record, by a counting sort: one pass measures the sets, one fills them.

    While filling, `starts[record + 1]` is the record's next free place, so it ends as the next record's start.
    """
    starts = np.zeros(records + 2, np.int64)
    items = np.empty(0, np.int32)
    for filling in (False, True):
        for number in range(len(chosen)):
            for w in range(words.shape[1]):
                word = words[chosen[number], w]
                while word:
                    lowest_bit = bits.popcount(~word & (word - bits.ONE))
                    word &= word - bits.ONE  # clears that bit
                    record = bits.WORD * w + lowest_bit
                    if filling:
                        items[starts[record + 1]] = number
                        starts[record + 1] += 1
                    else:
                        starts[record + 2] += 1
        if not filling:
            for record in range(records):
                starts[record + 2] += starts[record + 1]
            items = np.empty(starts[-1], np.int32)
    return starts[:-1], items
