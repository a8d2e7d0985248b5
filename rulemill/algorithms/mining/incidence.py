"""Which records hold which items, in a dense form and a sparse one. Items are numbered from 0."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from rulemill.algorithms.mining import bits
from rulemill.algorithms.threads import Cancel, kernel, parallel_map, ranges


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
        starts = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=starts[1:])
        return cls(starts, np.require(items, np.int32, ["C", "W"]))

    @classmethod
    def singles(cls, items: np.ndarray) -> Self:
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
        shifts = np.repeat(self.starts[:-1][chosen] - (np.cumsum(lengths) - lengths), lengths)
        return self.of(lengths, self.items[shifts + np.arange(len(shifts))])

    def join(self, other: Self) -> Self:
        """Each set followed by the items of its counterpart."""
        places = np.repeat(self.starts[1:], other.lengths)
        return self.of(self.lengths + other.lengths, np.insert(self.items, places, other.items))

    def with_item(self, item: int) -> Self:
        """Each of the ascending sets with one more item, in its place."""
        places = self.starts[:-1] + self.keep(self.items < item).lengths
        return self.of(self.lengths + 1, np.insert(self.items, places, item))

    def keep(self, kept: np.ndarray) -> Self:
        """The same sets with only some of their items. `kept` lies beside `items`."""
        return type(self)(np.concatenate([[0], np.cumsum(kept)])[self.starts], self.items[kept])

    def holds_any(self, chosen: np.ndarray) -> np.ndarray:
        """Whether each set has an item for which `chosen` is true."""
        return self.keep(chosen[self.items]).lengths > 0 if chosen.any() else np.zeros(len(self), bool)

    def matrix(self, size: int, values: np.ndarray | None = None) -> Any:
        """A sparse matrix with a row per set and a column per item, filled with each set's value or with 1."""
        from scipy import sparse

        cells = np.ones(len(self.items)) if values is None else np.repeat(values, self.lengths)
        return sparse.csr_array((cells, self.items, self.starts), (len(self), size), copy=True)

    def to_arrow(self, labels: pa.Array | None = None) -> pa.Array:
        """A list per set, of the items' labels or else their numbers."""
        values = pa.array(self.items) if labels is None else labels.take(self.items)
        return pa.ListArray.from_arrays(self.starts.astype(np.int32), values)


@dataclass(frozen=True)
class Bitsets:
    """A bitset of records per item."""

    words: np.ndarray
    records: int

    @property
    def size(self) -> int:
        return len(self.words)

    def counts(self) -> np.ndarray:
        return np.array([*map(bits.count, self.words)], np.int64)

    def holding(self, items: np.ndarray) -> np.ndarray:
        """Whether each record holds any of the items for which `items` is true."""
        return bits.unpack(np.bitwise_or.reduce(self.words[items], axis=0), self.records)

    def all_of(self, items: np.ndarray) -> np.ndarray:
        """The bitset of the records that hold every one of the items."""
        return np.bitwise_and.reduce(self.words[items], axis=0)

    def select(self, chosen: np.ndarray) -> "Bitsets":
        """Only the records where `chosen` is true."""
        records, mask, rows = int(chosen.sum()), bits.pack(chosen), np.arange(self.size)
        out = np.zeros((self.size, bits.width(records)), np.uint64)
        parallel_map(lambda r: bits.compress(self.words, rows[r[0] : r[1]], mask, out[r[0] :]), ranges(self.size))
        return Bitsets(out, records)

    def bitsets(self, items: np.ndarray) -> "Bitsets":
        """Only the given items, renumbered in that order."""
        return Bitsets(self.words[items], self.records)

    def widened(self, members: Any) -> "Bitsets":
        """A record holds an item if it holds it or any in that item's row of the sparse matrix `members`."""
        words, rows = self.words.copy(), Sets(members.indptr, members.indices)
        for item in np.flatnonzero(rows.lengths):
            words[item] |= np.bitwise_or.reduce(self.words[rows[item]])
        return Bitsets(words, self.records)

    def baskets(self, items: np.ndarray) -> "Baskets":
        """Only the given items, renumbered in that order."""
        return Baskets(Sets(*_rows_of_bits(self.words, items, self.records)), len(items))

    def count(self, sets: Sets, cancel: Cancel) -> np.ndarray:
        """For each set, none of them empty, the number of records that hold all its items."""
        parts = parallel_map(
            lambda r: bits.count_sets(self.words, sets.starts[r[0] : r[1] + 1], sets.items, cancel.flag),
            ranges(len(sets)),
        )
        cancel.check()
        return np.concatenate([np.zeros(0, np.int64), *parts])


@dataclass(frozen=True)
class Baskets:
    """A set of items per record. An item that is listed twice counts once."""

    sets: Sets
    size: int

    @property
    def records(self) -> int:
        return len(self.sets)

    def counts(self) -> np.ndarray:
        return _count_items(self.sets.starts, self.sets.items, self.size)

    def holding(self, items: np.ndarray) -> np.ndarray:
        return self.sets.holds_any(items)

    def select(self, chosen: np.ndarray) -> "Baskets":
        return Baskets(self.sets.take(chosen), self.size)

    def widened(self, members: Any) -> "Baskets":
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
        return Bitsets(words[:-1], self.records)

    def count(self, sets: Sets, cancel: Cancel) -> np.ndarray:
        used, renumbered = np.unique(sets.items, return_inverse=True)
        sets = Sets(sets.starts, renumbered.astype(np.int32))
        counts = np.zeros(len(sets), np.int64)
        step = 64 * bits.BLOCK - 1  # bitsets of all the records at once could fill the memory
        for low in range(0, self.records, step):
            part = Baskets(Sets(self.sets.starts[low : low + step + 1], self.sets.items), self.size)
            counts += part.bitsets(used).count(sets, cancel)
        return counts


Incidence = Bitsets | Baskets


def renumbered(*families: Sets) -> tuple[np.ndarray, list[Sets]]:
    """The items that occur in some sets, ascending, and the sets with each item as its position among those."""
    used = np.unique(np.concatenate([sets.items for sets in families]))
    return used, [Sets.of(sets.lengths, np.searchsorted(used, sets.items)) for sets in families]


def labels(data: Incidence, classes: np.ndarray) -> np.ndarray:
    """For each record, the position in `classes` of the item that it holds, or -1."""
    found = np.full(data.records, -1)
    for label, row in enumerate(data.bitsets(classes).words):
        found[bits.unpack(row, data.records)] = label
    return found


def holding_all(data: Incidence, items: np.ndarray) -> np.ndarray:
    """Whether each record holds every one of the items."""
    return bits.unpack(np.bitwise_and.reduce(data.bitsets(items).words), data.records)


@kernel
def _count_items(starts: np.ndarray, items: np.ndarray, size: int) -> np.ndarray:
    counts = np.zeros(size, np.int64)
    last_seen = np.full(size, -1, np.int32)
    for record in range(len(starts) - 1):
        for position in range(np.uint64(starts[record]), np.uint64(starts[record + 1])):
            item = np.uint32(items[position])
            counts[item] += last_seen[item] != record
            last_seen[item] = record
    return counts


@kernel
def _set_bits(starts: np.ndarray, items: np.ndarray, numbers: np.ndarray, words: np.ndarray) -> None:
    for record in range(len(starts) - 1):
        bit = bits.ONE << np.uint64(record & 63)
        for position in range(starts[record], starts[record + 1]):
            words[numbers[items[position]], record >> 6] |= bit


@kernel
def _rows_of_bits(words: np.ndarray, chosen: np.ndarray, records: int) -> tuple[np.ndarray, np.ndarray]:
    starts = np.zeros(records + 2, np.int64)
    items = np.empty(0, np.int32)
    for filling in (False, True):  # first measure each row, then fill it
        for number in range(len(chosen)):
            for w in range(words.shape[1]):
                word = words[chosen[number], w]
                while word:
                    record = 64 * w + bits.popcount(~word & (word - bits.ONE))
                    word &= word - bits.ONE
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
