"""Cutting a map into the basins of its U-matrix, and merging those into clusters."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

COST_DECIMALS = 9  # costs that agree this far are a tie, so that rounding errors do not decide
LEAST_COST = 1e-9  # stands in for a merge that costs nothing, which cannot be divided by


@dataclass(frozen=True)
class Partition:
    clusters: np.ndarray  # of each basin
    cost_rise: float  # the factor by which the next merge costs more than the last; 0 if either is lacking


def watershed(ridges: np.ndarray, occupied: np.ndarray, fewest: int) -> np.ndarray:
    """Each unit's basin, numbered from 0. A unit drains over its lowest ridge.

    Every basin has one of the `occupied` units, which hold rules. Where there would be under `fewest` basins, each
    occupied unit gets its own.
    """
    size = len(ridges)
    units = np.arange(size)
    outlets = np.nanargmin(ridges, axis=1)
    drains = sparse.coo_array((np.ones(size), (units, outlets)), shape=(size, size))
    _, basins = connected_components(drains, directed=False)
    if len(np.unique(basins[occupied])) < fewest:
        basins = units
    _flood_empty(basins, ridges, occupied)
    _, numbered = np.unique(basins, return_inverse=True)
    return numbered


def _flood_empty(basins: np.ndarray, ridges: np.ndarray, occupied: np.ndarray) -> None:
    """Hand the units of the basins without rules to their neighbours, one at a time, over the lowest ridge first."""
    settled = np.isin(basins, basins[occupied])
    while not settled.all():
        unsettled = np.flatnonzero(~settled)
        border = np.where(settled, ridges[unsettled], np.nan)
        position, neighbour = np.unravel_index(np.nanargmin(border), border.shape)
        unit = unsettled[position]
        basins[unit] = basins[neighbour]
        settled[unit] = True


def ward_partitions(distances: np.ndarray, basins: np.ndarray, most: int) -> Iterator[Partition]:
    """Merge the cheapest pair again and again, and yield the partitions from `most` clusters down to 1.

    `distances` are between rules, and `basins` has each rule's basin.
    """
    rules = np.arange(len(basins))
    membership = sparse.csr_array((np.ones(len(rules)), (basins, rules)))
    sums = membership @ (membership @ distances).T  # of the distances between the rules of each two clusters
    sizes = membership.sum(axis=1)
    clusters = np.arange(len(sizes))
    last_cost = np.inf
    while len(sizes) > 1:
        costs = _ward_costs(sums, sizes)
        cheapest = np.unravel_index(costs.round(COST_DECIMALS).argmin(), costs.shape)
        kept, absorbed = sorted(cheapest)
        cost = costs[kept, absorbed]
        if len(sizes) <= most:
            yield Partition(clusters=clusters, cost_rise=cost / last_cost)
        last_cost = max(cost, LEAST_COST)

        sums[kept] += sums[absorbed]
        sums[:, kept] += sums[:, absorbed]
        sums = np.delete(sums, absorbed, axis=0)
        sums = np.delete(sums, absorbed, axis=1)
        sizes[kept] += sizes[absorbed]
        sizes = np.delete(sizes, absorbed)
        clusters = np.where(clusters == absorbed, kept, clusters)
        clusters[clusters > absorbed] -= 1
    yield Partition(clusters=clusters, cost_rise=0)


def _ward_costs(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The cost of merging each two clusters: Ward's, as Székely and Rizzo extend it to any distance.

    With d the mean distance between rules, it is (2 d(A, B) - d(A, A) - d(B, B)) / (1/|A| + 1/|B|). By the mean
    distance alone, a few stray rules would stay apart while whole families merge.
    """
    means = sums / np.outer(sizes, sizes)
    within = means.diagonal()
    costs = (2 * means - within - within[:, None]) / (1 / sizes + 1 / sizes[:, None])
    np.fill_diagonal(costs, np.inf)
    return costs
