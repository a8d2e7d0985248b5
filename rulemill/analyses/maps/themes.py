"""From rules to a map, and from the map's U-matrix to clusters."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import silhouette_samples

from rulemill.algorithms.threads import Cancel, steady_blas
from rulemill.analyses.maps.distances import Points, Space
from rulemill.analyses.maps.som import Map

SAMPLE = 2_000  # rules on which basins are merged and the map is measured
TRAINING = 20_000  # rules that train a map on landmarks, whose products are dense
MOST_CLUSTERS = 20  # where no count is given
SLACK = 0.15  # of the best silhouette. Among counts within it, the one before the steepest rise in merging cost wins.


@dataclass(frozen=True)
class Themes:
    """Clusters are numbered from 0, the largest first."""

    map: Map
    units: np.ndarray  # of each rule
    clusters: np.ndarray  # of each unit
    representatives: list[int]  # each cluster's rule with the least mean distance to its others
    silhouettes: list[float | None]
    silhouette: float | None
    quantisation_error: float
    topographic_error: float
    exact: bool


def find_themes(
    space: Space, grid: tuple[int, ...], epochs: int, count: int | None, seed: int, cancel: Cancel
) -> Themes:
    with steady_blas:
        points = space.points(seed)
        order = np.random.default_rng(seed).permutation(space.size)
        sample = np.sort(order[:SAMPLE])
        rows = points.mix[sample] @ points.basis
        som = Map(grid, rows)
        som.train(
            points if points.exact else Points(points.mix[np.sort(order[:TRAINING])], points.basis), epochs, cancel
        )
        units, errors = som.winners(points), (som.som.quantization_error(rows), som.som.topographic_error(rows))

    basins = _basins(som.ridges, np.unique(units), count or 0)
    sample = np.union1d(sample, np.unique(basins[units], return_index=True)[1])
    matrix = space.between(sample, sample)
    merges = [*_merges(matrix, basins[units[sample]], count or MOST_CLUSTERS)]
    np.fill_diagonal(matrix, 0)
    options = [merged[basins] for merged, _ in merges[: 1 if count else None]]
    scores = [_silhouettes(matrix, option[units[sample]]) for option in options]
    means = np.array([score.mean() for score in scores]).round(9)
    good = np.flatnonzero(means >= means.max() - SLACK * abs(means.max()))
    best = max(good, key=lambda option: (round(merges[option][1], 6), option))

    order = np.argsort(-np.bincount(options[best][units]), kind="stable")
    clusters = np.argsort(order)[options[best]]
    members = [np.flatnonzero(clusters[units[sample]] == cluster) for cluster in range(len(order))]
    central = [int(sample[own[matrix[np.ix_(own, own)].mean(axis=1).round(12).argmin()]]) for own in members]
    overall, *each = (
        scores[best][own].mean() if len(order) > 1 else None for own in (np.arange(len(sample)), *members)
    )
    return Themes(som, units, clusters, central, each, overall, *errors, points.exact)


def _basins(ridges: np.ndarray, occupied: np.ndarray, least: int) -> np.ndarray:
    """Each unit's basin of the U-matrix. Units drain over their lowest ridge, and empty basins into their neighbours.

    Where that leaves fewer basins than are asked for, each unit with rules is one.
    """
    size = len(ridges)
    drains = sparse.coo_array((np.ones(size), (np.arange(size), np.nanargmin(ridges, axis=1))), (size, size))
    basins = connected_components(drains, directed=False)[1]
    if len(np.unique(basins[occupied])) < least:
        basins = np.arange(size)
    reached = np.isin(basins, basins[occupied])
    while not reached.all():
        empty, border = np.flatnonzero(~reached), np.where(reached, ridges[~reached], np.nan)
        unit, neighbour = np.unravel_index(np.nanargmin(border), border.shape)
        basins[empty[unit]], reached[empty[unit]] = basins[neighbour], True
    return np.unique(basins, return_inverse=True)[1]


def _merges(matrix: np.ndarray, basins: np.ndarray, most: int) -> Iterator[tuple[np.ndarray, float]]:
    """Each basin's cluster, at each count from `most` down to 1, and the factor by which the next merge costs more
    than the last.

    The cost of a merge is Ward's, as Székely and Rizzo extend it to any distance. By the mean distance alone, a few
    stray rules would stay apart while whole families merge.
    """
    member = sparse.csr_array((np.ones(len(basins)), (basins, np.arange(len(basins)))))
    sums, sizes, clusters = member @ (member @ matrix).T, member.sum(axis=1), np.arange(member.shape[0])
    last = np.inf
    while len(sizes) > 1:
        means = sums / np.outer(sizes, sizes)
        costs = (2 * means - means.diagonal() - means.diagonal()[:, None]) / (1 / sizes + 1 / sizes[:, None])
        np.fill_diagonal(costs, np.inf)
        a, b = sorted(np.unravel_index(costs.round(9).argmin(), costs.shape))
        if len(sizes) <= most:
            yield clusters, costs[a, b] / last
        last = max(costs[a, b], 1e-9)
        sums[a] += sums[b]
        sums[:, a] += sums[:, b]
        sizes[a] += sizes[b]
        sums, sizes = np.delete(np.delete(sums, b, 0), b, 1), np.delete(sizes, b)
        clusters = np.where(clusters == b, a, clusters - (clusters > b))
    yield clusters, 0


def _silhouettes(matrix: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """0 where they are not defined, so that one cluster wins only if no split has any merit."""
    if not 1 < len(np.unique(clusters)) < len(clusters):
        return np.zeros(len(clusters))
    return silhouette_samples(matrix, clusters, metric="precomputed")
