"""Gradient-boosted trees for a probability (Friedman, 2001), with Newton steps as in XGBoost (Chen and Guestrin, 2016).

They grow on the search's one-byte codes. scikit-learn's take several times as long, and keep their trees private.

A tree is a heap: the children of node k are 2k + 1, for the records that pass its test, and 2k + 2. The test is
`code <= cut` for an ordered input, and `code == cut` for any other.
"""

import math
from typing import NamedTuple

import numpy as np

from rulemill.algorithms.threads import kernel

DEPTH = 6
NODES = 2 ** (DEPTH + 1) - 1
LEAF = -1  # in place of an input
UNKNOWN = -1  # the code of a value that the trees have learned nothing about
CODES = 256
LEARNING_RATE = 0.2
RIDGE = 3.0  # added to a node's weight, which shrinks the steps of small nodes
FEWEST_RECORDS = 5  # in a leaf
TRIED_SHARE = 0.2  # of the inputs, at each node
FEWEST_TRIED = 3


class Inputs(NamedTuple):
    codes: np.ndarray  # a row per input, and a column per record
    sizes: np.ndarray  # the number of codes of each
    ordered: np.ndarray


class Trees(NamedTuple):
    """Each array has a row per tree and a column per node."""

    inputs: np.ndarray
    cuts: np.ndarray
    values: np.ndarray  # what the tree would add to the log-odds if it ended there


def leaves(count: int) -> Trees:
    """Trees that add nothing."""
    return Trees(np.full((count, NODES), LEAF, np.int32), np.zeros((count, NODES), np.int32), np.zeros((count, NODES)))


def joined(parts: list[Trees]) -> Trees:
    return Trees(*map(np.concatenate, zip(leaves(0), *parts, strict=True)))


def boost(
    inputs: Inputs, cases: np.ndarray, is_training: np.ndarray, log_odds: np.ndarray, count: int, seed: int
) -> Trees:
    """Grow some more trees on the training records, and add their values to the `log_odds` of all the records."""
    trees = leaves(count)
    random = np.random.default_rng(seed)
    tried = max(math.ceil(TRIED_SHARE * len(inputs.sizes)), FEWEST_TRIED)
    records = np.flatnonzero(is_training).astype(np.uint32)  # unsigned, which spares Numba's check for a negative index
    for tree in range(count):
        probabilities = 1 / (1 + np.exp(-log_odds))
        residuals = cases - probabilities
        weights = probabilities * (1 - probabilities)
        candidates = random.integers(len(inputs.sizes), size=(NODES // 2, tried))
        _grow(trees, tree, inputs, records.copy(), residuals, weights, candidates, log_odds)
    return trees


@kernel
def _grow(
    trees: Trees,
    tree: int,
    inputs: Inputs,
    records: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    candidates: np.ndarray,
    log_odds: np.ndarray,
) -> None:
    """Fill in one tree, and add it to the `log_odds`. `candidates` has a row of inputs for each node to try."""
    starts = np.zeros(NODES, np.int64)  # each node has a stretch of `records`
    stops = np.zeros(NODES, np.int64)
    stops[0] = len(records)
    histogram = np.zeros(3 * CODES)  # by code: the residuals, the weights and the records
    for node in range(NODES):
        inside = records[starts[node] : stops[node]]
        residual = 0.0
        weight = 0.0
        for record in inside:
            residual += residuals[record]
            weight += weights[record]
        trees.values[tree, node] = LEARNING_RATE * residual / (weight + RIDGE)
        if node >= len(candidates) or len(inside) < 2 * FEWEST_RECORDS:
            continue

        best_gain = residual * residual / (weight + RIDGE)
        for candidate in candidates[node]:
            for cell in range(3 * inputs.sizes[candidate]):
                histogram[cell] = 0
            codes = inputs.codes[candidate]
            for record in inside:
                cell = 3 * codes[record]
                histogram[cell] += residuals[record]
                histogram[cell + 1] += weights[record]
                histogram[cell + 2] += 1
            passing_residual = passing_weight = passing = 0.0
            for cut in range(inputs.sizes[candidate]):
                if not inputs.ordered[candidate]:
                    passing_residual = passing_weight = passing = 0.0
                passing_residual += histogram[3 * cut]
                passing_weight += histogram[3 * cut + 1]
                passing += histogram[3 * cut + 2]
                if FEWEST_RECORDS <= passing <= len(inside) - FEWEST_RECORDS:
                    rest = residual - passing_residual
                    gain = passing_residual * passing_residual / (passing_weight + RIDGE)
                    gain += rest * rest / (weight - passing_weight + RIDGE)
                    if gain > best_gain:
                        best_gain = gain
                        trees.inputs[tree, node] = candidate
                        trees.cuts[tree, node] = cut

        chosen = trees.inputs[tree, node]
        if chosen != LEAF:
            passed = _partition(inside, inputs.codes[chosen], trees.cuts[tree, node], inputs.ordered[chosen])
            starts[2 * node + 1] = starts[node]
            stops[2 * node + 1] = starts[node] + passed
            starts[2 * node + 2] = starts[node] + passed
            stops[2 * node + 2] = stops[node]

    nodes = np.zeros(len(log_odds), np.int64)
    for _ in range(DEPTH):  # a level for all the records at a time, so that no step waits for the one before
        for record in range(len(nodes)):
            node = nodes[record]
            tested = trees.inputs[tree, node]
            if tested != LEAF:
                passes = _passes(inputs.codes[tested, record], trees.cuts[tree, node], inputs.ordered[tested])
                nodes[record] = 2 * node + 2 - passes
    for record in range(len(nodes)):
        log_odds[record] += trees.values[tree, nodes[record]]


@kernel
def _passes(code: int, cut: int, is_ordered: bool) -> bool:
    return (code == cut) | (is_ordered & (code < cut))


@kernel
def _partition(records: np.ndarray, codes: np.ndarray, cut: int, is_ordered: bool) -> int:
    """Move the records that pass a test to the front, and count them."""
    passed = 0
    for position in range(len(records)):
        record = records[position]
        records[position] = records[passed]
        records[passed] = record
        passed += _passes(codes[record], cut, is_ordered)
    return passed


@kernel
def contributions(trees: Trees, codes: np.ndarray, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What each input adds to each record's log-odds, beyond the roots' values; and how much is left open, by record.

    A step from a node to its child is credited to the node's input (Saabas, 2014). At an UNKNOWN code the record stops,
    and the difference between the two children is left open.
    """
    records = codes.shape[1]
    added = np.zeros(codes.shape)
    left_open = np.zeros(records)
    nodes = np.zeros(records, np.int64)
    for tree in range(len(trees.values)):
        values = trees.values[tree]
        for record in range(records):
            nodes[record] = 0
        for level in range(DEPTH):
            for record in range(records):
                node = nodes[record]
                tested = trees.inputs[tree, node]
                has_stopped = node < (1 << level) - 1
                if tested == LEAF or has_stopped:
                    continue
                code = codes[tested, record]
                if code == UNKNOWN:
                    left_open[record] += abs(values[2 * node + 1] - values[2 * node + 2])
                    continue
                child = 2 * node + 2 - _passes(code, trees.cuts[tree, node], ordered[tested])
                added[tested, record] += values[child] - values[node]
                nodes[record] = child
    return added, left_open
