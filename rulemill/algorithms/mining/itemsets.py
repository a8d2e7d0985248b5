"""Frequent itemsets, kept as a prefix tree."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from rulemill.algorithms.mining import eclat
from rulemill.algorithms.mining.eclat import COUNT, LENGTH, NODE_COLUMNS, PARENT, RANK
from rulemill.algorithms.mining.incidence import Baskets, Incidence, Sets
from rulemill.algorithms.threads import Cancel, kernel, parallel_map, ranges

MAX_ITEMSETS = 10_000_000
SPARSE_BELOW = 0.05  # the share of set bits under which walking rows beats intersecting bitsets
JOBS_PER_CORE = 12  # branches differ much in size, so many small jobs share them out more evenly
LARGEST_DENOMINATOR = 10**9  # of a threshold that a user may have meant as a fraction
FLOAT_PRECISION = 1e-15


def exact(share: float) -> Fraction:
    """A threshold as the user wrote it: 0.28 is 7/25, and a computed 21 / 303 is 7/101."""
    share = float(share)
    fraction = Fraction(share).limit_denominator(LARGEST_DENOMINATOR)
    if math.isclose(fraction, share, rel_tol=FLOAT_PRECISION):
        return fraction
    return Fraction(share)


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
    limit: int = MAX_ITEMSETS  # on the number of itemsets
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
    items, counts = _ranked_items(data, search)
    singles = _single_nodes(counts)
    max_length = min(search.max_length or len(items), len(items))
    if max_length < 2:
        return Tree(singles, items, spans=[])

    parts = _search_branches(data, search, items, counts, max_length, cancel)
    offsets = list(accumulate(map(len, parts), initial=len(singles)))
    if offsets[-1] > search.limit:
        raise TooManyItemsets
    nodes = np.empty((offsets[-1], NODE_COLUMNS), np.int32)
    nodes[: len(singles)] = singles
    parallel_map(lambda part: _append(nodes, offsets[part], parts[part]), range(len(parts)))
    return Tree(nodes, items, spans=list(pairwise(offsets)))


def _ranked_items(data: Incidence, search: Search) -> tuple[np.ndarray, np.ndarray]:
    """The allowed, frequent items from rare to common, and their counts."""
    counts = data.counts()
    if search.allowed is not None:
        counts = np.where(search.allowed, counts, 0)
    items = np.flatnonzero(counts >= search.min_count)
    items = items[np.argsort(counts[items], kind="stable")]
    return items.astype(np.int32), counts[items]


def _single_nodes(counts: np.ndarray) -> np.ndarray:
    nodes = np.empty((len(counts), NODE_COLUMNS), np.int32)
    nodes[:, PARENT] = -1
    nodes[:, RANK] = np.arange(len(counts))
    nodes[:, COUNT] = counts
    nodes[:, LENGTH] = 1
    return nodes


def _search_branches(
    data: Incidence, search: Search, items: np.ndarray, counts: np.ndarray, max_length: int, cancel: Cancel
) -> list[np.ndarray]:
    """The nodes of two items or more, as an array for each range of first items."""
    words, index = _dense_or_sparse(data, items, counts)
    groups = (items if search.groups is None else search.groups[items]).astype(np.int32)
    clashes = _clashes_by_rank(search.clashes, items)
    min_count = search.min_count
    room = np.array([search.limit - len(items)])

    def search_below(roots: tuple[int, int]) -> np.ndarray:  # Dask may pickle this, so it leaves out `search`
        return eclat.search(words, index, counts, groups, clashes, roots, min_count, max_length, room, cancel.flag)

    parts = search.parallel_map(search_below, ranges(len(items), per_core=JOBS_PER_CORE))
    cancel.check()
    return parts


def _dense_or_sparse(data: Incidence, items: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, eclat.RowIndex]:
    """The ranked items as bitsets or as indexed rows, whichever is quicker to search. The other is empty."""
    if counts.sum() >= SPARSE_BELOW * len(items) * data.records:
        no_index = (np.empty(0, np.int32), np.empty(0, np.uint32), np.empty(0, np.int64))
        return data.bitsets(items).words, no_index
    if isinstance(data, Baskets):
        rows = data.sets
        ranks = data.renumbering(items)
    else:
        rows = data.baskets(items).sets
        ranks = np.arange(len(items), dtype=np.int32)
    no_words = np.empty((0, 0), np.uint64)
    return no_words, eclat.index_rows(rows.starts, rows.items, ranks, counts)


def _clashes_by_rank(clashes: Any, items: np.ndarray) -> eclat.Clashes:
    if clashes is None:
        return np.zeros(len(items) + 1, np.int64), np.zeros(0, np.int32)
    by_rank = clashes[items][:, items].sorted_indices()
    return by_rank.indptr.astype(np.int64), by_rank.indices.astype(np.int32)


@kernel
def _append(nodes: np.ndarray, offset: int, part: np.ndarray) -> None:
    """Copy a result of `eclat.search` into the tree, where every parent is a position in `nodes`."""
    for row in range(len(part)):
        for column in range(NODE_COLUMNS):
            nodes[offset + row, column] = part[row, column]
        parent = part[row, PARENT]
        nodes[offset + row, PARENT] = -1 - parent if parent < 0 else parent + offset


@kernel
def _spell_out(
    nodes: np.ndarray, span: tuple[int, int], items: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> None:
    """Write each node's items: its parent's, which are written already, with its last item inserted in order."""
    for node in range(span[0], span[1]):
        carried = items[nodes[node, RANK]]
        source = np.uint64(starts[nodes[node, PARENT]])
        last = np.uint64(starts[node + 1] - 1)
        for position in range(np.uint64(starts[node]), last):
            inherited = out[source]
            out[position] = min(carried, inherited)
            carried = max(carried, inherited)
            source += np.uint64(1)
        out[last] = carried
