"""Breiman's random forest, for features that are true or false.

A tree grows as in scikit-learn's `RandomForestClassifier`: on a bootstrap sample, by Gini impurity, with the square
root of the items tried at each node. But a split on an item needs only a count, so it is several times faster.

Throughout, `indicators` has a row per item and a column per record.
"""

import math
from typing import NamedTuple

import numpy as np

from rulemill.algorithms.threads import chunks, kernel, parallel_map

NO_SPLIT = -1  # in place of an item, at a leaf
INDEX = np.uint32  # of records and classes; being unsigned, it spares Numba's check for a negative index


class Tree(NamedTuple):
    """Each array has an entry per node, breadth first. A node's first child has the records that hold its item."""

    items: np.ndarray  # what the node splits on
    shares: np.ndarray  # of each class, among the node's training records


class Forest(NamedTuple):
    trees: list[Tree]
    out_of_bag_votes: np.ndarray  # as `votes` gives, for the training records, from the trees that did not draw each

    def votes(self, indicators: np.ndarray) -> np.ndarray:
        """For each record and class, the sum of the class's shares in the leaves that the record reaches."""
        votes = np.zeros((indicators.shape[1], self.out_of_bag_votes.shape[1]))

        def vote(span: tuple[int, int]) -> None:
            for tree in self.trees:
                _add_votes(tree, indicators, np.arange(*span, dtype=INDEX), votes)

        parallel_map(vote, chunks(len(votes)))
        return votes


def fit_forest(indicators: np.ndarray, labels: np.ndarray, trees: int, leaf_size: int, seed: int) -> Forest:
    """`labels` are numbered from 0. A leaf has at least `leaf_size` distinct records."""
    records = len(labels)
    classes = int(labels.max()) + 1

    def grow(random: np.random.Generator) -> tuple[Tree, np.ndarray]:
        draws = np.bincount(random.integers(records, size=records), minlength=records)
        in_bag = np.flatnonzero(draws).astype(INDEX)
        most_nodes = 2 * max(len(in_bag) // leaf_size, 1)
        tree = Tree(
            items=np.full(most_nodes, NO_SPLIT),
            shares=np.zeros((most_nodes, classes), np.float32),
        )
        _grow(tree, _Sample(indicators, labels.astype(INDEX), draws), in_bag, leaf_size, random)
        return tree, np.flatnonzero(draws == 0).astype(INDEX)

    grown = parallel_map(grow, np.random.default_rng(seed).spawn(trees))
    votes = np.zeros((records, classes))
    for tree, out_of_bag in grown:  # in order, so that the sums round alike on any number of cores
        _add_votes(tree, indicators, out_of_bag, votes)
    return Forest(trees=[tree for tree, _ in grown], out_of_bag_votes=votes)


class _Sample(NamedTuple):
    """A bootstrap sample."""

    indicators: np.ndarray
    labels: np.ndarray
    draws: np.ndarray  # how often each record was drawn


@kernel
def _grow(tree: Tree, sample: _Sample, records: np.ndarray, leaf_size: int, random: np.random.Generator) -> None:
    """Fill in a tree that starts as a single leaf."""
    classes = tree.shares.shape[1]
    candidates = np.arange(len(sample.indicators))
    totals = np.zeros(classes, np.int64)
    members = [records]  # of each node; the loop goes on to the nodes that it appends
    for node, inside in enumerate(members):
        size = _count_classes(sample, inside, totals)
        for label in range(classes):
            tree.shares[node, label] = totals[label] / size
        is_pure = totals[sample.labels[inside[0]]] == size
        if is_pure or len(inside) < 2 * leaf_size:
            continue
        item = _best_split(sample, inside, totals, candidates, leaf_size, random)
        if item != NO_SPLIT:
            tree.items[node] = item
            holders = _partition(inside, sample.indicators[item])
            members.append(inside[:holders])
            members.append(inside[holders:])


@kernel
def _best_split(
    sample: _Sample,
    records: np.ndarray,
    totals: np.ndarray,
    candidates: np.ndarray,
    leaf_size: int,
    random: np.random.Generator,
) -> int:
    """The best of some items drawn from `candidates`. More are drawn as long as none varies among the records."""
    best_item = NO_SPLIT
    best_purity = 0.0
    any_varies = False
    with_item = np.zeros(len(totals), np.int64)
    for tried in range(len(candidates)):
        if any_varies and tried >= int(math.sqrt(len(candidates))):
            break
        # A step of the Fisher-Yates shuffle.
        drawn = tried + int(random.random() * (len(candidates) - tried))
        item = candidates[drawn]
        candidates[drawn] = candidates[tried]
        candidates[tried] = item

        holders = _partition(records, sample.indicators[item])
        any_varies |= 0 < holders < len(records)
        if leaf_size <= holders <= len(records) - leaf_size:
            _count_classes(sample, records[:holders], with_item)
            purity = _purity(with_item, totals)
            if purity > best_purity:
                best_purity = purity
                best_item = item
    return best_item


@kernel
def _count_classes(sample: _Sample, records: np.ndarray, counts: np.ndarray) -> int:
    """Fill `counts` with how often the records of each class were drawn, and return the sum."""
    counts[:] = 0
    size = 0
    for record in records:
        counts[sample.labels[record]] += sample.draws[record]
        size += sample.draws[record]
    return size


@kernel
def _purity(with_item: np.ndarray, totals: np.ndarray) -> float:
    """The sum over both sides of a split of size times (1 - Gini impurity), from the counts of each class."""
    size_with = 0
    size_without = 0
    squares_with = 0
    squares_without = 0
    for label in range(len(totals)):
        without_item = totals[label] - with_item[label]
        size_with += with_item[label]
        size_without += without_item
        squares_with += with_item[label] ** 2
        squares_without += without_item**2
    return squares_with / size_with + squares_without / size_without


@kernel
def _add_votes(tree: Tree, indicators: np.ndarray, records: np.ndarray, votes: np.ndarray) -> None:
    """Send the records down a tree, and add the shares in each one's leaf to its row of `votes`."""
    members = [records]  # as in `_grow`, so the nodes come in the same order
    for node, inside in enumerate(members):
        if tree.items[node] == NO_SPLIT:
            for record in inside:
                for label in range(votes.shape[1]):
                    votes[record, label] += tree.shares[node, label]
        else:
            holders = _partition(inside, indicators[tree.items[node]])
            members.append(inside[:holders])
            members.append(inside[holders:])


@kernel
def _partition(records: np.ndarray, holds: np.ndarray) -> int:
    """Move the records that hold an item to the front, and count them. It has no branch to mispredict."""
    holders = 0
    for position in range(len(records)):
        record = records[position]
        records[position] = records[holders]
        records[holders] = record
        holders += holds[record]
    return holders
