"""From the confirmed rules to a few that each tell something new, by a greedy weighted cover of the cases."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Bitsets, Sets

SAME_RECORDS = 0.5  # the Jaccard index from which two rules count as covering the same records
LEAST_NEW = 0.3  # the share of a rule's cases that earlier findings must have left unexplained


@dataclass(frozen=True)
class Finding:
    rule: int
    new_cases: int  # its hits that no earlier finding with the same consequent has


@dataclass(frozen=True)
class _Coverage:
    """A rule's records, as bitsets."""

    covered: np.ndarray  # those that hold its antecedent
    hits: np.ndarray  # those that hold its consequent as well

    def resembles(self, other: _Coverage) -> bool:
        return _jaccard(self.covered, other.covered) >= SAME_RECORDS or _jaccard(self.hits, other.hits) >= SAME_RECORDS


class Shortlist:
    """A rule's worth is its `margin`, the lower confidence bound above the base rate, times its new cases."""

    def __init__(self, data: Bitsets, antecedent: Sets, consequent: Sets, margin: np.ndarray, hits: np.ndarray) -> None:
        self._data = data
        self._antecedent = antecedent
        self._consequent = consequent
        self._margin = margin
        self._hits = hits
        self._chosen: list[_Coverage] = []
        self._explained: dict[bytes, np.ndarray] = {}  # by consequent, the hits of the findings so far

    def by_turns(self, groups: list[np.ndarray], count: int) -> list[Finding]:
        """The groups of `mining.per` choose in turn from their own rules. The result is in order of group.

        Every group has a first turn. Later turns end once there are `count` findings in all.
        """
        queues = [self._best_first(rules) for rules in groups]
        by_group: list[list[Finding]] = [[] for _ in groups]
        for turn in range(count):
            for findings, queue in zip(by_group, queues, strict=True):
                if (turn == 0 or len(self._chosen) < count) and (finding := next(queue, None)):
                    findings.append(finding)
        return [finding for findings in by_group for finding in findings]

    def _best_first(self, rules: np.ndarray) -> Iterator[Finding]:
        """Choose the rule of most worth, each time that one is asked for.

        This is the lazy greedy algorithm: worth only falls as others are chosen, so a rule is reassessed only when it
        reaches the top of the heap.
        """
        heap = [(-self._margin[rule] * self._hits[rule], rule) for rule in rules.tolist()]
        heapq.heapify(heap)
        while heap:
            _, rule = heapq.heappop(heap)
            coverage = self._coverage(rule)
            if any(coverage.resembles(chosen) for chosen in self._chosen):
                continue
            consequent = self._consequent[rule].tobytes()
            explained = self._explained.get(consequent, np.zeros_like(coverage.hits))
            new_cases = bits.count(coverage.hits & ~explained)
            if new_cases < LEAST_NEW * self._hits[rule]:
                continue
            reassessed = (-self._margin[rule] * new_cases, rule)
            if heap and reassessed > heap[0]:
                heapq.heappush(heap, reassessed)
                continue
            self._explained[consequent] = explained | coverage.hits
            self._chosen.append(coverage)
            yield Finding(rule=rule, new_cases=new_cases)

    def _coverage(self, rule: int) -> _Coverage:
        covered = self._data.all_of(self._antecedent[rule])
        cases = self._data.all_of(self._consequent[rule])
        return _Coverage(covered=covered, hits=covered & cases)


def _jaccard(a: np.ndarray, b: np.ndarray) -> float:
    """The records in both bitsets, as a share of those in either."""
    return bits.count(a & b) / max(bits.count(a | b), 1)
