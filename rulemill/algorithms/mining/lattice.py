"""Rules together with every simpler rule below them, down to the one with no antecedent at all."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from rulemill.algorithms.mining.incidence import Incidence, Sets
from rulemill.algorithms.mining.rules import distinct, rule_hashes, set_hashes
from rulemill.algorithms.threads import Cancel


class _Level(NamedTuple):
    """Rules whose antecedents have one length."""

    ids: np.ndarray
    items: np.ndarray  # a row per antecedent
    origin: np.ndarray  # for each, a given rule with the same consequent

    def take(self, chosen: np.ndarray) -> _Level:
        return _Level(self.ids[chosen], self.items[chosen], self.origin[chosen])

    def followed_by(self, other: _Level) -> _Level:
        return _Level(
            ids=np.concatenate([self.ids, other.ids]),
            items=np.concatenate([self.items, other.items]),
            origin=np.concatenate([self.origin, other.origin]),
        )

    def parents(self, hashes: np.ndarray) -> _Level:
        """Each rule without each of its items in turn. Many come up more than once."""
        length = self.items.shape[1]
        other_places = np.array([np.delete(np.arange(length), place) for place in range(length)])
        return _Level(
            ids=(self.ids[:, None] - hashes[self.items]).ravel(),
            items=self.items[:, other_places].reshape(self.items.size, length - 1),
            origin=np.repeat(self.origin, length),
        )


@dataclass(frozen=True)
class Lattice:
    """A node is a rule, and its parents are the same rule with one item fewer in the antecedent.

    Nodes are numbered from the longest antecedents to the empty ones.
    """

    antecedent: Sets
    consequent: Sets
    ids: np.ndarray
    simpler: np.ndarray  # beside `antecedent.items`: the parent without that item
    base: np.ndarray  # the node with the same consequent and no antecedent
    given: np.ndarray  # the node of each rule that it was built from
    hashes: np.ndarray  # per item

    @classmethod
    def of(cls, antecedent: Sets, consequent: Sets, hashes: np.ndarray) -> Self:
        """The lattice below the given rules, built a level at a time."""
        lengths = antecedent.lengths
        longest = lengths.max(initial=0)
        consequent_hashes = set_hashes(consequent, hashes)
        ids = rule_hashes(set_hashes(antecedent, hashes), consequent_hashes)

        levels = []
        simpler = []
        given = np.zeros(len(ids), np.int64)
        first_node = 0
        parents = _Level(ids=ids[:0], items=np.zeros((0, longest), np.int32), origin=given[:0])
        for length in range(longest, -1, -1):
            rules = np.flatnonzero(lengths == length)
            items = antecedent.items[antecedent.starts[rules, None] + np.arange(length)]
            candidates = parents.followed_by(_Level(ids=ids[rules], items=items, origin=rules))
            numbers, first_of_each = distinct(candidates.ids)
            parent_nodes, rule_nodes = np.split(first_node + numbers, [len(parents.ids)])
            simpler.append(parent_nodes)
            given[rules] = rule_nodes

            level = candidates.take(first_of_each)
            levels.append(level)
            first_node += len(level.ids)
            if length:
                parents = level.parents(hashes)

        origin = np.concatenate([level.origin for level in levels])
        node_lengths = np.concatenate([np.full(len(level.ids), level.items.shape[1]) for level in levels])
        node_items = np.concatenate([level.items.ravel() for level in levels])
        bases = pd.Index(consequent_hashes[levels[-1].origin])
        first_base = len(origin) - len(bases)
        return cls(
            antecedent=Sets.of(node_lengths, node_items),
            consequent=consequent.take(origin),
            ids=np.concatenate([level.ids for level in levels]),
            simpler=np.concatenate(simpler),
            base=first_base + bases.get_indexer(consequent_hashes[origin]),
            given=given,
            hashes=hashes,
        )

    def count(self, data: Incidence, cancel: Cancel) -> tuple[np.ndarray, np.ndarray]:
        """For each node, the records that hold its antecedent, and those that hold its consequent as well."""
        sets = Sets.concatenate([self.antecedent, self.antecedent.join(self.consequent)])
        numbers, first_of_each = distinct(set_hashes(sets, self.hashes))
        counts = np.full(len(first_of_each), data.records)  # every record holds the empty set
        has_items = sets.lengths[first_of_each] > 0
        counts[has_items] = data.count(sets.take(first_of_each[has_items]), cancel)
        covered, hits = np.split(counts[numbers], 2)
        return covered, hits

    def comparisons(self, nodes: np.ndarray) -> Sets:
        """For each node, the nodes that it must beat: its base first, then its parents."""
        parents = Sets(self.antecedent.starts, self.simpler).take(nodes)
        return Sets.singles(self.base[nodes]).join(parents)

    def best_below(self, confidence: np.ndarray) -> np.ndarray:
        """For each node, the most confident one whose antecedent is a smaller, non-empty part of its own, or -1."""
        lengths = self.antecedent.lengths
        best = np.full(len(self.ids), -1)
        confidence = np.append(confidence, -1)  # so that node -1 loses to any other
        for length in range(2, lengths.max(initial=0) + 1):
            nodes = np.flatnonzero(lengths == length)
            parents = self.simpler[self.antecedent.starts[nodes, None] + np.arange(length)]
            candidates = np.hstack([best[parents], parents])  # a tie goes to the simpler
            winners = confidence[candidates].argmax(axis=1)
            best[nodes] = candidates[np.arange(len(nodes)), winners]
        return best
