"""How far apart rules are, and points that stand in for the rows of their distance matrix."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse

from rulemill.algorithms.mining.incidence import Bitsets, Sets, holding_all
from rulemill.algorithms.mining.rules import distinct, item_hashes, set_hashes
from rulemill.algorithms.threads import Cancel, chunks, parallel_map
from rulemill.analyses.maps import transport

LANDMARKS = 400  # rules that stand in for the columns of a larger distance matrix
MOST_DIMENSIONS = 1_500  # of the exact embedding, whose eigendecomposition takes cubic time
SETS_PER_JOB = 256  # few enough that transport costs are shared among the cores, and can be cancelled soon


@dataclass(frozen=True)
class Points:
    """The rows of `mix @ basis`. They are never multiplied out, so a sparse `mix` makes for quick products."""

    mix: Any  # an array or a sparse array, with a row per point
    basis: np.ndarray
    exact: bool = True  # whether they are exactly as far apart as the rows of the distance matrix

    def __len__(self) -> int:
        return self.mix.shape[0]


class Space(ABC):
    """Some rules, numbered from 0, with a distance between them."""

    size: int

    @abstractmethod
    def between(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """A part of the distance matrix."""

    def points(self, seed: int) -> Points:
        """Each rule's distances to some random landmark rules, scaled to stand for its distances to all."""
        shuffled = np.random.default_rng(seed).permutation(self.size)
        landmarks = np.sort(shuffled[:LANDMARKS])
        scale = np.sqrt(self.size / len(landmarks))
        return Points(
            mix=self.between(np.arange(self.size), landmarks),
            basis=scale * np.eye(len(landmarks)),
            exact=self.size <= LANDMARKS,
        )


class Average(Space):
    """The weighted sum, over some sides of the rules, of the mean distance between their items.

    `distances` are those between items. Each of the `sides` is a weight, and that side's items for every rule.
    """

    def __init__(self, distances: np.ndarray, sides: Sequence[tuple[float, Sets]]) -> None:
        _, first_side = sides[0]
        self.size = len(first_side)
        self._item_distances = distances
        # A rule's row of shares has 1/k for each of the k items on that side.
        self._sides = [(weight, sets.matrix(len(distances), 1 / sets.lengths)) for weight, sets in sides]

    def between(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        distances = np.zeros((len(rows), len(columns)))
        for weight, shares in self._sides:
            items_to_columns = weight * (shares[columns] @ self._item_distances).T
            distances += shares[rows] @ items_to_columns
        return distances

    def points(self, seed: int) -> Points:
        """An exact embedding, with a dimension for each item on each side.

        The distance matrix is F M F', where F has the shares of all the sides, and M their weighted item distances in
        blocks. With F'F = R'R, the rows of F M R' are exactly as far apart as the matrix's rows.
        """
        items_by_side = [np.unique(shares.indices) for _, shares in self._sides]
        if sum(len(items) for items in items_by_side) > MOST_DIMENSIONS:
            return super().points(seed)
        share_blocks = []
        distance_blocks = []
        for (weight, shares), items in zip(self._sides, items_by_side, strict=True):
            share_blocks.append(shares[:, items])
            distance_blocks.append(weight * self._item_distances[np.ix_(items, items)])
        all_shares = sparse.hstack(share_blocks, format="csr")  # F
        item_distances = linalg.block_diag(*distance_blocks)  # M
        eigenvalues, eigenvectors = np.linalg.eigh((all_shares.T @ all_shares).toarray())
        root = eigenvectors * np.sqrt(eigenvalues.clip(min=0))  # R'
        return Points(mix=all_shares, basis=item_distances @ root)


class Transport(Space):
    """As `Average`, but with the earth mover's distance: the least cost of moving one side's items onto the other's."""

    def __init__(self, distances: np.ndarray, sides: Sequence[tuple[float, Sets]], cancel: Cancel) -> None:
        _, first_side = sides[0]
        self.size = len(first_side)
        self._item_distances = distances
        self._cancel = cancel
        hashes = item_hashes(str(item) for item in range(len(distances)))
        self._sides = [(weight, sets, set_hashes(sets, hashes)) for weight, sets in sides]

    def between(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        distances = np.zeros((len(rows), len(columns)))
        for weight, sets, hashes in self._sides:
            # Many rules share a side, which is then solved once.
            set_of_row, distinct_rows = distinct(hashes[rows])
            set_of_column, distinct_columns = distinct(hashes[columns])
            costs = self._costs(sets.take(rows[distinct_rows]), sets.take(columns[distinct_columns]))
            for low, high in chunks(len(rows)):
                distances[low:high] += weight * costs[set_of_row[low:high]][:, set_of_column]
        return distances

    def _costs(self, left: Sets, right: Sets) -> np.ndarray:
        """From each set on the left to each on the right."""
        costs = np.empty((len(left), len(right)))
        longest = max(left.lengths.max(), right.lengths.max())

        def fill_rows(span: tuple[int, int]) -> None:
            self._cancel.check()
            low, high = span
            some_left = (left.starts[low : high + 1], left.items)
            costs[low:high] = transport.costs(self._item_distances, some_left, (right.starts, right.items), longest)

        parallel_map(fill_rows, chunks(len(left), SETS_PER_JOB))
        return costs


class Overlap(Space):
    """1 - the Jaccard index of the records that hold all of two rules' items (Strehl, Gupta and Ghosh)."""

    def __init__(self, data: Bitsets, items: Sets, cancel: Cancel) -> None:
        self.size = len(items)
        self._data = data
        self._items = items
        self._cancel = cancel
        self._counts = data.count(items, cancel)

    def between(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        distances = np.empty((len(rows), len(columns)))
        items_of_rows = self._items.take(rows)

        def fill_column(position: int) -> None:
            rule = columns[position]
            records_of_rule = self._data.select(holding_all(self._data, self._items[rule]))
            intersection = records_of_rule.count(items_of_rows, self._cancel)
            union = self._counts[rows] + self._counts[rule] - intersection
            distances[:, position] = 1 - intersection / union

        parallel_map(fill_column, range(len(columns)))
        return distances
