"""Rules together with every simpler rule below them, down to the one with no antecedent at all."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from rulemill.algorithms.mining.incidence import Incidence, Sets
from rulemill.algorithms.mining.rules import distinct, rule_hashes, set_hashes
from rulemill.algorithms.threads import Cancel


@dataclass(frozen=True)
class Lattice:
    """Nodes are numbered from the longest antecedents to the empty ones."""

    antecedent: Sets
    consequent: Sets
    ids: np.ndarray
    simpler: np.ndarray  # beside `antecedent.items`: the node without that item
    base: np.ndarray  # the node with the same consequent and no antecedent
    given: np.ndarray  # the node of each rule that it was built from
    hashes: np.ndarray

    @classmethod
    def of(cls, antecedent: Sets, consequent: Sets, hashes: np.ndarray) -> Self:
        lengths, bare = antecedent.lengths, set_hashes(consequent, hashes)
        ids = rule_hashes(set_hashes(antecedent, hashes), bare)
        given, start = np.zeros(len(ids), np.int64), 0
        levels, simpler = [], []
        # What the level above leads to: each one's id, its items, and a given rule with its consequent.
        below = (ids[:0], np.zeros((0, lengths.max(initial=0)), np.int32), given[:0])
        for length in range(lengths.max(initial=0), -1, -1):
            own = np.flatnonzero(lengths == length)
            matrix = antecedent.items[antecedent.starts[own, None] + np.arange(length)]
            level = [np.concatenate(pair) for pair in zip(below, (ids[own], matrix, own), strict=True)]
            numbers, first = distinct(level[0])
            simpler.append(start + numbers[: len(below[0])])
            given[own] = start + numbers[len(below[0]) :]
            level_ids, matrix, rule = (column[first] for column in level)
            levels.append((level_ids, np.full(len(first), length), matrix.ravel(), rule))
            start += len(first)
            if length:
                others = np.array([np.delete(np.arange(length), place) for place in range(length)])
                shorter = matrix[:, others].reshape(matrix.size, length - 1)
                below = ((level_ids[:, None] - hashes[matrix]).ravel(), shorter, np.repeat(rule, length))
        node_ids, node_lengths, items, rule = map(np.concatenate, zip(*levels, strict=True))
        roots = len(node_ids) - len(levels[-1][0])
        base = roots + pd.Index(bare[rule[roots:]]).get_indexer(bare[rule])
        sets = Sets.of(node_lengths, items)
        return cls(sets, consequent.take(rule), node_ids, np.concatenate(simpler), base, given, hashes)

    def count(self, data: Incidence, cancel: Cancel) -> tuple[np.ndarray, np.ndarray]:
        """For each node, the records that hold its antecedent, and those that hold its consequent as well."""
        sets = Sets.concatenate([self.antecedent, self.antecedent.join(self.consequent)])
        numbers, first = distinct(set_hashes(sets, self.hashes))
        counts, filled = np.full(len(first), data.records), sets.lengths[first] > 0
        counts[filled] = data.count(sets.take(first[filled]), cancel)
        covered, hits = np.split(counts[numbers], 2)
        return covered, hits

    def comparisons(self, nodes: np.ndarray) -> Sets:
        """For each node, the nodes that it must beat: its base first, then each with one item fewer."""
        return Sets.singles(self.base[nodes]).join(Sets(self.antecedent.starts, self.simpler).take(nodes))

    def best_below(self, confidence: np.ndarray) -> np.ndarray:
        """For each node, the most confident one whose antecedent is a smaller, non-empty part of its own, or -1."""
        lengths, best = self.antecedent.lengths, np.full(len(self.ids), -1)
        confidence = np.append(confidence, -1)
        for length in range(2, lengths.max(initial=0) + 1):
            nodes = np.flatnonzero(lengths == length)
            parents = self.simpler[self.antecedent.starts[nodes, None] + np.arange(length)]
            options = np.hstack([best[parents], parents])  # a tie goes to the simpler
            best[nodes] = options[np.arange(len(nodes)), confidence[options].argmax(axis=1)]
        return best
