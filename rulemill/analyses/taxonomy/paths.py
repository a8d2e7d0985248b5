"""A fuzzy taxonomy, after Li, Kong, Wang and Liu: a DAG under one root, whose edges have memberships."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from rulemill.config.maps import MAX_LEVELS
from rulemill.errors import ConfigError, LimitError

ROOT = "(root)"  # joins the top nodes, where there are several
GAP_DIVISOR = 10  # with L levels, the paper's gap from level d to the next is (L - d) / 10

Edges = Mapping[tuple[str, str], float]  # from (parent, child) to the membership


class Path(NamedTuple):
    """From an ancestor down to a node: the best path's weakest membership, and the shortest path's length."""

    degree: float
    length: float


NO_PATH = Path(degree=0, length=np.inf)


def rooted(edges: Edges, given: Mapping[str, int]) -> tuple[dict[tuple[str, str], float], dict[str, int]]:
    """The edges under one root, and each node's level, parents first.

    The root is level 1. Unless its level is `given`, a node is one level below its deepest parent.
    """
    children = {child for _, child in edges}
    tops = list(dict.fromkeys(parent for parent, _ in edges if parent not in children))
    needs_root = len(tops) > 1 or any(given.get(top, 1) > 1 for top in tops)
    root_edges = {(ROOT, top): 1.0 for top in tops} if needs_root else {}
    all_edges = root_edges | dict(edges)
    return all_edges, _levels(all_edges, given)


def _levels(edges: Edges, given: Mapping[str, int]) -> dict[str, int]:
    parents: dict[str, list[str]] = {}
    for parent, child in edges:
        parents.setdefault(child, []).append(parent)
    levels: dict[str, int] = {}
    for node in _parents_first(parents):
        parent_levels = [(levels[parent], parent) for parent in parents.get(node, ())]
        parent_level, deepest_parent = max(parent_levels, default=(0, ""))
        least = parent_level + 1
        level = given.get(node, least)
        if level < least:
            raise ConfigError(
                f"is {level}, but its parent {deepest_parent} is at level {parent_level}. It must be at least {least}.",
                ("taxonomy", "levels", node),
            )
        if level > MAX_LEVELS:
            raise LimitError(f"{node} is at level {level} of the taxonomy, and the limit is {MAX_LEVELS}.")
        levels[node] = level
    return levels


def _parents_first(parents: Mapping[str, list[str]]) -> list[str]:
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        cycle = " → ".join(error.args[1])
        raise ConfigError(f"has a cycle: {cycle}. Remove one of these edges.", ("taxonomy",)) from None


def edge_lengths(edges: Edges, levels: Mapping[str, int], gaps: Sequence[float]) -> dict[tuple[str, str], float]:
    """An edge's length is the sum of the gaps between the levels that it spans, over its membership.

    `gaps` run from the root down. If there are none, they are the paper's.
    """
    deepest = max(levels.values())
    if not gaps:
        gaps = [(deepest - level) / GAP_DIVISOR for level in range(1, deepest)]
    if len(gaps) != deepest - 1:
        raise ConfigError(f"has {len(gaps)} values, but {deepest} levels need {deepest - 1}.", ("taxonomy", "gaps"))
    depth_of_level = dict(enumerate([0, *np.cumsum(gaps).tolist()], start=1))
    lengths = {}
    for (parent, child), membership in edges.items():
        drop = depth_of_level[levels[child]] - depth_of_level[levels[parent]]
        lengths[parent, child] = drop / membership
    return lengths


def ancestors(edges: Mapping[tuple[str, str], Path], levels: Mapping[str, int]) -> dict[str, dict[str, Path]]:
    """For each node, the paths from all that are above it, and from itself."""
    paths_to = {node: {node: Path(degree=1, length=0)} for node in levels}
    top_down = sorted(edges, key=lambda edge: levels[edge[1]])  # so a parent's paths are complete before they are used
    for parent, child in top_down:
        edge = edges[parent, child]
        for ancestor, to_parent in paths_to[parent].items():
            degree = min(to_parent.degree, edge.degree)
            length = to_parent.length + edge.length
            known = paths_to[child].get(ancestor, NO_PATH)
            paths_to[child][ancestor] = Path(degree=max(known.degree, degree), length=min(known.length, length))
    return paths_to


def distances(paths: Sequence[Mapping[str, Path]]) -> np.ndarray:
    """Between some nodes, given their ancestors: the shortest pair of downward paths from a common one.

    That is not the undirected shortest path, which could pass through a child that two groups share.
    """
    lengths_from: dict[str, dict[int, float]] = {}  # from each ancestor to the nodes below it
    for node, paths_to_node in enumerate(paths):
        for ancestor, path in paths_to_node.items():
            lengths_from.setdefault(ancestor, {})[node] = path.length
    matrix = np.full((len(paths), len(paths)), np.inf)
    for length_by_node in lengths_from.values():
        nodes = list(length_by_node)
        lengths = np.array(list(length_by_node.values()))
        pairs = np.ix_(nodes, nodes)
        matrix[pairs] = np.minimum(matrix[pairs], lengths[:, None] + lengths)
    return matrix
