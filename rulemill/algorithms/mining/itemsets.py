"""Frequent itemsets, kept as a prefix tree."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from rulemill.algorithms.mining import eclat
from rulemill.algorithms.mining.eclat import COUNT, LENGTH, PARENT, RANK
from rulemill.algorithms.mining.incidence import Baskets, Incidence, Sets
from rulemill.algorithms.threads import Cancel, kernel, parallel_map, ranges
from rulemill.errors import LimitError

MAX_ITEMSETS = 10_000_000
SAMPLED = 100  # the records that a barely frequent itemset has in a sample
SPARSE_BELOW = 0.05  # the share of set bits under which walking rows beats intersecting bitsets


def exact(share: float) -> Fraction:
    """A threshold as the user wrote it: 0.28 is 7/25, and a computed 21 / 303 is 7/101."""
    share = float(share)
    fraction = Fraction(share).limit_denominator(10**9)
    return fraction if math.isclose(fraction, share, rel_tol=1e-15) else Fraction(share)


def least_count(min_support: float, records: int) -> int:
    """The fewest records that reach a support. The threshold is inclusive."""
    return max(1, math.ceil(exact(min_support) * records))


@dataclass(frozen=True)
class Search:
    """What to look for. Items that share a number in `groups` are never combined."""

    min_count: int
    max_length: int | None = None
    groups: np.ndarray | None = None
    allowed: np.ndarray | None = None  # a boolean per item
    limit: int = MAX_ITEMSETS
    clashes: Any = None  # a sparse matrix of further pairs that are never combined
    parallel_map: Callable[..., list] = parallel_map  # what shares out the branches


@dataclass(frozen=True)
class Tree:
    """Itemsets as the nodes of `eclat`. The first nodes are the single items, whose parent is -1."""

    nodes: np.ndarray
    items: np.ndarray  # the item at each rank
    spans: list[tuple[int, int]]  # runs of the later nodes, each with no parent in another

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def counts(self) -> np.ndarray:
        return self.nodes[:, COUNT].astype(np.int64)

    def sets(self) -> Sets:
        """Every itemset spelled out, with its items in ascending order."""
        lengths = self.nodes[:, LENGTH]
        sets = Sets.of(lengths, np.empty(lengths.sum(), np.int32))
        sets.items[: len(self.items)] = self.items
        parallel_map(lambda span: _spell_out(self.nodes, span, self.items, sets.starts, sets.items), self.spans)
        return sets


class TooManyItemsets(Exception):
    """The search passed its limit."""


def frequent(data: Incidence, search: Search, cancel: Cancel) -> Tree:
    """Every itemset that at least `min_count` records hold. The order never depends on the threads."""
    counts = data.counts()
    if search.allowed is not None:
        counts = counts * search.allowed
    items = np.flatnonzero(counts >= search.min_count)
    items = items[np.argsort(counts[items], kind="stable")].astype(np.int32)
    counts, size = counts[items], len(items)
    max_length = min(search.max_length or size, size)
    singles = np.column_stack([np.full(size, -1), np.arange(size), counts, np.ones(size)]).astype(np.int32)
    if max_length < 2:
        return Tree(singles, items, [])

    words = np.empty((0, 0), np.uint64)
    index = (np.empty(0, np.int32), np.empty(0, np.uint32), np.empty(0, np.int64))
    if counts.sum() >= SPARSE_BELOW * size * data.records:
        words = data.bitsets(items).words
    elif isinstance(data, Baskets):
        index = eclat.index_rows(data.sets.starts, data.sets.items, data.renumbering(items), counts)
    else:
        rows = data.baskets(items).sets
        index = eclat.index_rows(rows.starts, rows.items, np.arange(size, dtype=np.int32), counts)

    groups = (items if search.groups is None else search.groups[items]).astype(np.int32)
    clashes = np.zeros(size + 1, np.int64), np.zeros(0, np.int32)
    if search.clashes is not None:
        among = search.clashes[items][:, items].sorted_indices()
        clashes = among.indptr.astype(np.int64), among.indices.astype(np.int32)
    room, least = np.array([search.limit - size]), search.min_count
    parts = search.parallel_map(
        lambda roots: eclat.search(words, index, counts, groups, clashes, roots, least, max_length, room, cancel.flag),
        ranges(size, per_core=12),
    )
    cancel.check()
    offsets = list(accumulate(map(len, parts), initial=size))
    if offsets[-1] > search.limit:
        raise TooManyItemsets
    nodes = np.empty((offsets[-1], 4), np.int32)
    nodes[:size] = singles
    parallel_map(lambda part: _append(nodes, offsets[part], parts[part]), range(len(parts)))
    return Tree(nodes, items, list(pairwise(offsets)))


def frequent_or_advise(data: Incidence, search: Search, cancel: Cancel, records: int, extra: int = 0) -> Tree:
    """As `frequent`, but a search past the limit is refused with settings that were tried and do fit.

    Support is a share of `records`, and the user's `max_length` counts `extra` more items than these sets.
    Many records take long to reach the limit, so a sample of them is asked first.
    """
    share = SAMPLED / search.min_count
    space = math.comb(data.size, min(search.max_length or data.size, data.size // 2, 10))
    sampling = share < 0.1 and data.records >= 100_000 and space > search.limit
    sample = data.select(np.random.default_rng(0).random(data.records) < share) if sampling else data

    def fits(min_count: int, max_length: int | None, margin: float) -> bool:
        """On a sample, the threshold is moved by three standard errors to the safe side."""
        min_count = round(min_count * share * (1 + margin)) if sampling else min_count
        try:
            frequent(sample, replace(search, min_count=min_count, max_length=max_length), cancel)
        except TooManyItemsets:
            return False
        return True

    if not sampling or fits(search.min_count, search.max_length, 0.3):
        with suppress(TooManyItemsets):
            return frequent(data, search, cancel)
    length, count = 1, 2 * search.min_count
    while length + 1 != search.max_length and fits(search.min_count, length + 1, -0.3):
        length += 1
    while count <= data.records and not fits(count, search.max_length, -0.3):
        count *= 2
    remedies = [f"max_length to {length + extra}"]
    if count <= data.counts().max():
        digits = 1 - math.floor(math.log10(count / records))
        remedies.append(f"min_support to {math.ceil(count / records * 10**digits) / 10**digits:g}")
    raise LimitError(
        f"These thresholds give more than {search.limit:,} frequent itemsets, which is the limit. "
        f"To fit, set {', or '.join(remedies)}."
    )


@kernel
def _append(nodes: np.ndarray, offset: int, part: np.ndarray) -> None:
    for row in range(len(part)):
        for column in range(4):
            nodes[offset + row, column] = part[row, column]
        parent = part[row, PARENT]
        nodes[offset + row, PARENT] = -1 - parent if parent < 0 else parent + offset


@kernel
def _spell_out(
    nodes: np.ndarray, span: tuple[int, int], items: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> None:
    for node in range(span[0], span[1]):
        item, source = items[nodes[node, RANK]], np.uint64(starts[nodes[node, PARENT]])
        last = np.uint64(starts[node + 1] - 1)
        for position in range(np.uint64(starts[node]), last):  # copy the parent, carrying the larger item on
            out[position], item = min(item, out[source]), max(item, out[source])
            source += np.uint64(1)
        out[last] = item
