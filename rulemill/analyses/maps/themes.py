"""From rules to a self-organising map, and from the map to clusters of rules, which are called themes."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import silhouette_samples

from rulemill.algorithms.steady import steady_blas
from rulemill.algorithms.threads import Cancel
from rulemill.analyses.maps.basins import Partition, ward_partitions, watershed
from rulemill.analyses.maps.distances import Points, Space
from rulemill.analyses.maps.som import Map

SAMPLE = 2_000  # rules on which basins are merged and the map is measured
TRAINING = 20_000  # rules that train a map on landmarks, whose products are dense
MOST_CLUSTERS = 20  # where no count is given
SLACK = 0.15  # the share by which a partition's silhouette may fall short of the best

# Values that agree to this many decimals are a tie, so that rounding errors do not decide.
SILHOUETTE_DECIMALS = 9
COST_RISE_DECIMALS = 6
DISTANCE_DECIMALS = 12


@dataclass(frozen=True)
class Themes:
    """Clusters are numbered from 0, the largest first. A lone cluster has no silhouette."""

    map: Map
    units: np.ndarray  # of each rule
    clusters: np.ndarray  # of each unit
    representatives: list[int]  # each cluster's medoid: the rule with the least mean distance to its others
    silhouettes: list[float | None]  # of each cluster
    silhouette: float | None
    quantisation_error: float
    topographic_error: float
    exact: bool  # whether the map learned from all the distances, and not only those to landmarks


def find_themes(
    space: Space, grid: tuple[int, ...], epochs: int, count: int | None, seed: int, cancel: Cancel
) -> Themes:
    """Map the rules, cut the map into basins, and merge those into `count` clusters, or as many as fit best."""
    shuffled = np.random.default_rng(seed).permutation(space.size)
    sample = np.sort(shuffled[:SAMPLE])
    with steady_blas:
        points = space.points(seed)
        sample_points = points.mix[sample] @ points.basis
        rule_map = Map(grid, sample_points)
        rule_map.train(_training_points(points, shuffled), epochs, cancel)
        units = rule_map.winners(points)
        quantisation_error = rule_map.som.quantization_error(sample_points)
        topographic_error = rule_map.som.topographic_error(sample_points)

    basin_of_unit = watershed(rule_map.ridges, occupied=np.unique(units), fewest=count or 0)
    basin_of_rule = basin_of_unit[units]
    _, first_of_each_basin = np.unique(basin_of_rule, return_index=True)
    sample = np.union1d(sample, first_of_each_basin)
    distances = space.between(sample, sample)
    partitions = list(ward_partitions(distances, basin_of_rule[sample], most=count or MOST_CLUSTERS))
    if count:
        partitions = partitions[:1]
    np.fill_diagonal(distances, 0)  # by the average distance, a rule is some way from itself
    partition, silhouettes = _best_partition(partitions, distances, basin_of_rule[sample])

    cluster_of_unit = _largest_first(partition.clusters[basin_of_unit], units)
    cluster_of_sampled = cluster_of_unit[units[sample]]
    members_by_cluster = [np.flatnonzero(cluster_of_sampled == cluster) for cluster in np.unique(cluster_of_unit)]
    several = len(members_by_cluster) > 1
    return Themes(
        map=rule_map,
        units=units,
        clusters=cluster_of_unit,
        representatives=[int(sample[_medoid(distances, members)]) for members in members_by_cluster],
        silhouettes=[silhouettes[members].mean() if several else None for members in members_by_cluster],
        silhouette=silhouettes.mean() if several else None,
        quantisation_error=quantisation_error,
        topographic_error=topographic_error,
        exact=points.exact,
    )


def _training_points(points: Points, shuffled: np.ndarray) -> Points:
    if points.exact:
        return points
    drawn = np.sort(shuffled[:TRAINING])
    return Points(mix=points.mix[drawn], basis=points.basis)


def _best_partition(
    partitions: list[Partition], distances: np.ndarray, basins: np.ndarray
) -> tuple[Partition, np.ndarray]:
    """The partition to use, and each rule's silhouette in it.

    Among those whose mean silhouette is near the best, it is the one before the steepest rise in the cost of merging.
    A tie goes to the one with fewer clusters, which comes later.
    """
    silhouettes = [_silhouettes(distances, partition.clusters[basins]) for partition in partitions]
    means = np.array([of_rules.mean() for of_rules in silhouettes]).round(SILHOUETTE_DECIMALS)
    near_best = np.flatnonzero(means >= means.max() - SLACK * abs(means.max()))
    best = max(reversed(near_best), key=lambda position: round(partitions[position].cost_rise, COST_RISE_DECIMALS))
    return partitions[best], silhouettes[best]


def _silhouettes(distances: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Each rule's. They are 0 where not defined, so that one cluster wins only if no split has any merit."""
    if not 1 < len(np.unique(clusters)) < len(clusters):
        return np.zeros(len(clusters))
    return silhouette_samples(distances, clusters, metric="precomputed")


def _largest_first(cluster_of_unit: np.ndarray, unit_of_rule: np.ndarray) -> np.ndarray:
    """Each unit's cluster, renumbered from the one with the most rules."""
    sizes = np.bincount(cluster_of_unit[unit_of_rule])
    by_size = np.argsort(-sizes, kind="stable")
    ranks = np.argsort(by_size)
    return ranks[cluster_of_unit]


def _medoid(distances: np.ndarray, members: np.ndarray) -> int:
    mean_distances = distances[np.ix_(members, members)].mean(axis=1)
    return members[mean_distances.round(DISTANCE_DECIMALS).argmin()]
