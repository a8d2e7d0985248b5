"""The tables of the steps taxonomy, distances and cluster."""

import math

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas import Series

from rulemill.analyses.taxonomy.paths import MAX_LEVELS
from rulemill.schemas.base import column, count, flag, number, share, table, text
from rulemill.schemas.invariants import (
    agree,
    falling,
    implies,
    invariant,
    null_together,
    numbered,
    one_row_per,
    ordered,
    single_row,
)

_DISTANCE = number("The distance.")
_CLUSTER = "From 1, the largest first."


@invariant
def root_comes_first(level: Series) -> bool:
    """The first node is at level 1, and all others are below it."""
    return level.iloc[0] == 1 and (level.iloc[1:] > 1).all()


@invariant
def unlisted_nodes_are_deepest(level: Series, listed: Series, lacking: Series) -> Series:
    """An unlisted node is at the deepest level, and only such a node is `lacking`."""
    return implies(~listed, level == level.max()) & implies(lacking, ~listed)


@invariant
def edges_have_one_root(parent: Series, child: Series) -> bool:
    """Exactly one parent is no node's child."""
    return parent[~parent.isin(child)].nunique() == 1


@invariant
def children_lie_below_parents(parent: Series, child: Series, membership: Series, length: Series) -> bool:
    """Each edge leads down by `length` × `membership`, which is above 0, and all paths to a node lead equally far."""
    gap = (length * membership).to_numpy()
    numbers, nodes = pd.factorize(pd.concat([parent, child]))
    parents, children = np.split(numbers, 2)
    depth = np.zeros(len(nodes))
    for _ in range(MAX_LEVELS):  # each round settles one more level
        depth[children] = depth[parents] + gap
    return (gap > 0).all() and agree(depth[children], depth[parents] + gap)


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
        "taxonomy_nodes",
        "The nodes, parents first. Several top nodes are joined under `(root)`.",
        root_comes_first,
        unlisted_nodes_are_deepest,
        node=text("Its name.", unique=True),
        name=text("What sentences call it.", null=True),
        level=count("The root is 1."),
        weight=share("How much it matters."),
        listed=flag("Whether the taxonomy has it. Other items hang from the root, at the deepest level."),
        lacking=flag("An unlisted item of a kind that the taxonomy is about."),
    ),
    table(
        "taxonomy_edges",
        "The edges.",
        one_row_per("parent", "child"),
        edges_have_one_root,
        children_lie_below_parents,
        parent=text("The group."),
        child=text("Its member."),
        membership=share("How far the child belongs."),
        length=number("The gap between their levels, over the membership."),
    ),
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
    ),
]
