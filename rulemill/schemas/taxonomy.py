"""The tables of the step taxonomy, which also completes `items`."""

import numpy as np
import pandas as pd
from pandas import Series

from rulemill.config.maps import MAX_LEVELS
from rulemill.schemas.base import count, flag, number, share, table, text
from rulemill.schemas.invariants import (
    agree,
    implies,
    invariant,
    one_row_per,
)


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
        "descriptions",
        "With `taxonomy.descriptions`: the items that the file describes.",
        item=text("The item.", unique=True),
        description=text("What its code means."),
    ),
]
