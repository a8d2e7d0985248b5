"""From the confirmed rules to a few that each tell something new."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Bitsets, Sets

SAME_RECORDS = 0.5  # the Jaccard index from which two rules count as covering the same records
LEAST_NEW = 0.3  # the share of a rule's cases that earlier findings must have left unexplained


@dataclass(frozen=True)
class Finding:
    rule: int
    new_cases: int


class Shortlist:
    """A rule's worth is its lower confidence bound above the base rate, times the cases it newly explains."""

    def __init__(self, data: Bitsets, antecedent: Sets, consequent: Sets, margin: np.ndarray, hits: np.ndarray) -> None:
        self._data, self._antecedent, self._consequent = data, antecedent, consequent
        self._margin, self._hits = margin, hits
        self._chosen: list[tuple[np.ndarray, np.ndarray]] = []  # the records and the hits of each finding
        self._explained: dict[bytes, np.ndarray] = {}

    def by_turns(self, classes: list[np.ndarray], quotas: list[int], count: int) -> list[Finding]:
        """The classes choose in turn from their own rules. The result is grouped by class."""
        streams = [self._best_first(rules) for rules in classes]
        found: list[list[Finding]] = [[] for _ in classes]
        for turn in range(count):
            for own, rules, stream, quota in zip(found, classes, streams, quotas, strict=True):
                if turn < quota and (not turn or len(self._chosen) < count) and (best := next(stream, None)):
                    own.append(best)
                elif not turn:  # one machine may cause two kinds of defect
                    own += islice(self._best_first(rules, fold=False), 1)
        return [finding for own in found for finding in own]

    def _best_first(self, rules: np.ndarray, fold: bool = True) -> Iterator[Finding]:
        """Worth only falls as others are chosen, so a rule is reassessed only when it reaches the top."""
        heap = [(-self._margin[rule] * self._hits[rule], rule) for rule in rules.tolist()]
        heapq.heapify(heap)
        while heap:
            _, rule = heapq.heappop(heap)
            label, covered = (self._consequent[rule].tobytes(), self._records(self._antecedent, rule))
            hits = covered & self._records(self._consequent, rule)
            if fold and any(max(_jaccard(covered, c), _jaccard(hits, h)) >= SAME_RECORDS for c, h in self._chosen):
                continue
            explained = self._explained.get(label, np.zeros_like(hits))
            new = bits.count(hits & ~explained)
            if new < LEAST_NEW * self._hits[rule]:
                continue
            if heap and (entry := (-self._margin[rule] * new, rule)) > heap[0]:
                heapq.heappush(heap, entry)
                continue
            self._explained[label] = explained | hits
            self._chosen.append((covered, hits))
            yield Finding(rule, new)

    def _records(self, sets: Sets, rule: int) -> np.ndarray:
        return np.bitwise_and.reduce(self._data.words[sets[rule]], axis=0)


def _jaccard(a: np.ndarray, b: np.ndarray) -> float:
    return bits.count(a & b) / max(bits.count(a | b), 1)
