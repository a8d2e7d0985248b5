"""Records that hold items to a degree.

A record holds a group to the highest degree among its items, and a set to the lowest among its members. A sum of
such minima is a weighted sum of plain counts, one for each distinct degree, so the crisp miner serves.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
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
        return np.sum([step * layer.counts() for step, layer in self._layers()], axis=0)

    def count(self, sets: Sets, cancel: Cancel) -> np.ndarray:
        total = np.zeros(len(sets))
        for step, layer in self._layers():
            total += step * layer.count(sets, cancel)
        return total

    def holding(self, items: np.ndarray) -> np.ndarray:
        return self.crisp.holding(items)

    def select(self, chosen: np.ndarray) -> "Fuzzy":
        return Fuzzy(self.members.select(chosen), self.degrees)

    def _layers(self) -> Iterator[tuple[float, Incidence]]:
        cuts = np.union1d(self.degrees.data, [1])
        for step, cut in zip(np.diff(cuts, prepend=0), cuts, strict=True):
            yield step, self.crisp if cut == cuts[0] else self.members.widened(self.degrees >= cut)


def crisp(data: Incidence | Fuzzy) -> Incidence:
    return data.crisp if isinstance(data, Fuzzy) else data
