"""How far apart rules are, and points that stand in for the rows of their distance matrix."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from rulemill.algorithms.mining.incidence import Bitsets, Sets, holding_all
from rulemill.algorithms.mining.rules import distinct, item_hashes, set_hashes
from rulemill.algorithms.threads import Cancel, chunks, parallel_map
from rulemill.analyses.maps import transport

LANDMARKS = 400
MOST_DIMENSIONS = 1_500  # of the exact embedding


@dataclass(frozen=True)
class Points:
    """The rows of `mix @ basis`. They are never multiplied out, so a sparse `mix` makes for quick products."""

    mix: Any
    basis: np.ndarray
    exact: bool = True

    def __len__(self) -> int:
        return self.mix.shape[0]


class Space(ABC):
    """Some rules, numbered from 0."""

    size: int

    @abstractmethod
    def between(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """A part of the distance matrix."""

    def points(self, seed: int) -> Points:
        """Of many rules, only the distances to a random few, scaled to stand for all."""
        landmarks = np.sort(np.random.default_rng(seed).permutation(self.size)[:LANDMARKS])
        mix = self.between(np.arange(self.size), landmarks)
        return Points(mix, np.sqrt(self.size / len(landmarks)) * np.eye(len(landmarks)), self.size <= LANDMARKS)


class Average(Space):
    """The weighted sum, over some sides of the rules, of the mean distance between their items."""

    def __init__(self, distances: np.ndarray, sides: Sequence[tuple[float, Sets]]) -> None:
        self.size, self._distances = len(sides[0][1]), distances
        self._sides = [(weight, sets.matrix(len(distances), 1 / sets.lengths)) for weight, sets in sides]

    def between(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        found = np.zeros((len(rows), len(columns)))
        for weight, shares in self._sides:
            found += shares[rows] @ (weight * (shares[columns] @ self._distances).T)
        return found

    def points(self, seed: int) -> Points:
        """The matrix is F M F', with F the shares and M the item distances. With F'F = R'R, the rows of F M R' are
        exactly as far apart as the matrix's rows, in no more dimensions than F has columns."""
        used = [np.unique(shares.indices) for _, shares in self._sides]
        if sum(map(len, used)) > MOST_DIMENSIONS:
            return super().points(seed)
        pairs = [*zip(self._sides, used, strict=True)]
        mix = sparse.hstack([shares[:, own] for (_, shares), own in pairs], "csr")
        between = sparse.block_diag([weight * self._distances[np.ix_(own, own)] for (weight, _), own in pairs])
        values, vectors = np.linalg.eigh((mix.T @ mix).toarray())
        return Points(mix, between.toarray() @ (vectors * np.sqrt(values.clip(0))))


class Transport(Space):
    """As `Average`, but with the least cost of moving one side's items onto the other's."""

    def __init__(self, distances: np.ndarray, sides: Sequence[tuple[float, Sets]], cancel: Cancel) -> None:
        self.size, self._distances, self._cancel = len(sides[0][1]), distances, cancel
        hashes = item_hashes(map(str, range(len(distances))))
        self._sides = [(weight, sets, set_hashes(sets, hashes)) for weight, sets in sides]

    def between(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        found = np.zeros((len(rows), len(columns)))
        for weight, sets, hashes in self._sides:  # many rules share a side, which is then solved once
            (of_row, left), (of_column, right) = distinct(hashes[rows]), distinct(hashes[columns])
            costs = self._costs(sets.take(rows[left]), sets.take(columns[right]))
            for low, high in chunks(len(rows)):
                found[low:high] += weight * costs[of_row[low:high]][:, of_column]
        return found

    def _costs(self, left: Sets, right: Sets) -> np.ndarray:
        costs, longest = np.empty((len(left), len(right))), max(left.lengths.max(), right.lengths.max())

        def fill(span: tuple[int, int]) -> None:
            self._cancel.check()
            part = left.starts[span[0] : span[1] + 1], left.items
            costs[slice(*span)] = transport.costs(self._distances, part, (right.starts, right.items), longest)

        parallel_map(fill, chunks(len(left), 256))
        return costs


class Overlap(Space):
    """1 - the Jaccard index of the records that hold all of two rules' items (Strehl, Gupta and Ghosh)."""

    def __init__(self, data: Bitsets, items: Sets, cancel: Cancel) -> None:
        self.size, self._data, self._items, self._cancel = len(items), data, items, cancel
        self._counts = data.count(items, cancel)

    def between(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        found, sets = np.empty((len(rows), len(columns))), self._items.take(rows)

        def fill(position: int) -> None:
            rule = columns[position]
            shared = self._data.select(holding_all(self._data, self._items[rule])).count(sets, self._cancel)
            found[:, position] = 1 - shared / (self._counts[rows] + self._counts[rule] - shared)

        parallel_map(fill, range(len(columns)))
        return found
