"""Records that hold items to a degree.

A record holds a group to the highest degree among its items, and a set to the lowest among its members. A sum of
such minima is a weighted sum of plain counts, one for each distinct degree, so the crisp miner serves:

    count(set) = Σ (αᵢ - αᵢ₋₁) · (the records that hold every item of the set to a degree of at least αᵢ)

The αᵢ are the distinct degrees, ascending from α₀ = 0. What is held to at least a degree is called its alpha-cut.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from rulemill.algorithms.mining.incidence import Incidence, Sets
from rulemill.algorithms.threads import Cancel


@dataclass(frozen=True)
class Fuzzy:
    """Counts are sums of degrees. `degrees` is a sparse matrix with a row per group and a column per member."""

    members: Incidence
    degrees: Any

    @property
    def size(self) -> int:
        return self.members.size

    @property
    def records(self) -> int:
        return self.members.records

    @cached_property
    def crisp(self) -> Incidence:
        """What each record holds to any degree. Its counts bound the fuzzy ones."""
        return self.members.widened(self.degrees)

    def counts(self) -> np.ndarray:
        return np.sum([step * cut.counts() for step, cut in self._alpha_cuts()], axis=0)

    def count(self, sets: Sets, cancel: Cancel) -> np.ndarray:
        total = np.zeros(len(sets))
        for step, cut in self._alpha_cuts():
            total += step * cut.count(sets, cancel)
        return total

    def holding(self, items: np.ndarray) -> np.ndarray:
        return self.crisp.holding(items)

    def select(self, chosen: np.ndarray) -> Fuzzy:
        return Fuzzy(self.members.select(chosen), self.degrees)

    def _alpha_cuts(self) -> Iterator[tuple[float, Incidence]]:
        """For each distinct degree, its step up from the one before, and its alpha-cut."""
        levels = np.union1d(self.degrees.data, [1])
        yield levels[0], self.crisp
        for lower, level in pairwise(levels):
            yield level - lower, self.members.widened(self.degrees >= level)


def crisp(data: Incidence | Fuzzy) -> Incidence:
    """What each record holds to any degree."""
    return data.crisp if isinstance(data, Fuzzy) else data
