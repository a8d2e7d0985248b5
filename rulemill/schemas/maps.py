"""The tables of the steps distances and cluster."""

import math

import numpy as np
import pyarrow as pa
from pandas import Series

from rulemill.schemas.base import column, count, number, share, table, text
from rulemill.schemas.invariants import (
    agree,
    falling,
    invariant,
    null_together,
    numbered,
    ordered,
    single_row,
)

_DISTANCE = number("The distance.")
_CLUSTER = "From 1, the largest first."


@invariant
def pairs_form_a_matrix(a: Series, b: Series) -> bool:
    """The rows are the cells of a square matrix, row by row."""
    size = math.isqrt(len(a))
    if size**2 != len(a):
        return False
    names = b.array[:size]
    rows = (slice(start, start + size) for start in range(0, len(a), size))
    return all(
        (a.array[row] == name).all() and b.array[row].equals(names) for name, row in zip(names, rows, strict=True)
    )


@invariant
def distance_is_symmetric(distance: Series) -> bool:
    """`distance` is the same from `a` to `b` as from `b` to `a`."""
    return _symmetric(distance)


@invariant
def sides_are_symmetric(antecedent_distance: Series, consequent_distance: Series) -> bool:
    """The distances between antecedents, and between consequents, are the same both ways."""
    return _symmetric(antecedent_distance) and _symmetric(consequent_distance)


@invariant
def only_the_diagonal_is_zero(distance: Series) -> bool:
    """A node is at distance 0 from itself, and from no other."""
    matrix = _square(distance)
    return np.array_equal(matrix == 0, np.eye(len(matrix), dtype=bool))


@invariant
def units_make_falling_clusters(cluster: Series, rules: Series) -> bool:
    """Clusters are numbered from 1 without gaps, by the falling sum of their `rules`."""
    return _numbered_by_size(rules.groupby(cluster).sum())


@invariant
def rules_make_falling_clusters(cluster: Series) -> bool:
    """Clusters are numbered from 1 without gaps, by their falling number of rows."""
    return _numbered_by_size(cluster.value_counts().sort_index())


@invariant
def unit_has_one_cluster(unit: Series, cluster: Series) -> Series:
    """The rules of one unit are in one cluster."""
    return cluster.groupby(unit).nunique() == 1


def _square(cells: Series) -> np.ndarray:
    size = math.isqrt(len(cells))
    return cells.to_numpy().reshape(size, size)


def _symmetric(cells: Series) -> bool:
    matrix = _square(cells)
    return agree(matrix, matrix.T)


def _numbered_by_size(sizes: Series) -> bool:
    return np.array_equal(sizes.index, np.arange(1, len(sizes) + 1)) and sizes.is_monotonic_decreasing


TABLES = [
    table(
        "item_distances",
        "Every ordered pair of nodes. Of more than 2,000 nodes, only the 2,000 that most records hold.",
        pairs_form_a_matrix,
        ordered(0, "distance"),
        distance_is_symmetric,
        only_the_diagonal_is_zero,
        a=text("A node."),
        b=text("Another, or the same."),
        distance=_DISTANCE,
    ),
    table(
        "rule_distances",
        "Every ordered pair of mapped rules, if there are at most `clustering.matrix` of them.",
        pairs_form_a_matrix,
        ordered(0, "distance"),
        distance_is_symmetric,
        null_together("antecedent_distance", "consequent_distance"),
        ordered(0, "antecedent_distance"),
        ordered(0, "consequent_distance"),
        sides_are_symmetric,
        a=text("A rule's id."),
        b=text("Another, or the same."),
        distance=_DISTANCE,
        antecedent_distance=number("Between the two antecedents; null for `overlap`.", null=True),
        consequent_distance=number("Between the two consequents.", null=True),
    ),
    table(
        "map",
        "One row on the map. Its figures are null where there is too little to cluster.",
        single_row(),
        null_together("distance", "exact", "quantisation_error", "topographic_error"),
        ordered(0, "quantisation_error"),
        ordered(-1, "silhouette", 1),
        rules=count("Rules on it."),
        distance=text("The distance between them.", "average", "transport", "overlap", null=True),
        exact=column(pa.bool_(), "False where landmarks stood in for the rows of the distance matrix.", null=True),
        quantisation_error=number("The mean distance from a rule's row to its unit's weights.", null=True),
        topographic_error=share("The share of rules whose two nearest units are not neighbours.", null=True),
        silhouette=number("From -1 to 1, by the distance between rules; null for one cluster.", null=True),
        sentence=text("The same in words."),
    ),
    table(
        "map_units",
        "The hexagons of the map.",
        numbered("unit", start=0),
        ordered(0, "height"),
        units_make_falling_clusters,
        unit=count("From 0.", unique=True),
        x=number("Its centre. Neighbours are 1 apart."),
        y=number("Its centre."),
        height=number("The U-matrix: the mean distance from its weights to its neighbours'."),
        rules=count("Rules that are nearest to it."),
        cluster=count(_CLUSTER),
    ),
    table(
        "rule_clusters",
        "Where each mapped rule lies.",
        rules_make_falling_clusters,
        unit_has_one_cluster,
        rule_id=text("The rule.", unique=True),
        cluster=count(_CLUSTER),
        unit=count("Its hexagon."),
    ),
    table(
        "clusters",
        "The themes.",
        numbered("cluster"),
        falling("rules"),
        ordered("confirmed", "rules"),
        ordered(-1, "silhouette", 1),
        cluster=count(_CLUSTER, unique=True),
        label=text("The items, or the groups above them, that most of its rules hold."),
        rules=count("Its size."),
        confirmed=count("How many of those are confirmed."),
        coverage=share("The share of the mined records that hold both sides of one of its rules."),
        representative=text("The id of its most central rule."),
        silhouette=number("The mean of its rules'.", null=True),
        label_share=share("The share of its rules of which the label is true. Null if no label fits most.", null=True),
    ),
]
