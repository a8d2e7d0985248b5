"""A fuzzy taxonomy, after Li, Kong, Wang and Liu: a DAG under one root, whose edges have memberships."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from rulemill.errors import ConfigError, LimitError

ROOT = "(root)"  # joins the top nodes, where there are several
MAX_LEVELS = 20

Edges = Mapping[tuple[str, str], float]  # from (parent, child) to the membership


class Path(NamedTuple):
    """From an ancestor down to a node: the best path's weakest membership, and the shortest path's length."""

    degree: float
    length: float


def rooted(edges: Edges, given: Mapping[str, int]) -> tuple[dict[tuple[str, str], float], dict[str, int]]:
    """The edges under one root, and each node's level, parents first. The root is level 1."""
    children = {child for _, child in edges}
    tops = [*dict.fromkeys(parent for parent, _ in edges if parent not in children)]
    joined = dict(edges)
    if len(tops) > 1 or any(given.get(top, 1) > 1 for top in tops):
        joined = {(ROOT, top): 1.0 for top in tops} | joined
    parents: dict[str, list[str]] = {}
    for parent, child in joined:
        parents.setdefault(child, []).append(parent)
    try:
        order = [*TopologicalSorter(parents).static_order()]
    except CycleError as error:
        cycle = " → ".join(error.args[1])
        raise ConfigError(f"has a cycle: {cycle}. Remove one of these edges.", ("taxonomy",)) from None
    levels: dict[str, int] = {}
    for node in order:
        least, above = max(((levels[parent] + 1, parent) for parent in parents.get(node, ())), default=(1, ""))
        levels[node] = given.get(node, least)
        if levels[node] < least:
            raise ConfigError(
                f"is {levels[node]}, but its parent {above} is at level {least - 1}. It must be at least {least}.",
                ("taxonomy", "levels", node),
            )
        if levels[node] > MAX_LEVELS:
            raise LimitError(f"{node} is at level {levels[node]} of the taxonomy, and the limit is {MAX_LEVELS}.")
    return joined, levels


def edge_lengths(edges: Edges, levels: Mapping[str, int], gaps: Sequence[float]) -> dict[tuple[str, str], float]:
    """The gaps between the two levels, added up, over the membership."""
    deepest = max(levels.values())
    if gaps and len(gaps) != deepest - 1:
        raise ConfigError(f"has {len(gaps)} values, but {deepest} levels need {deepest - 1}.", ("taxonomy", "gaps"))
    depth = [0, 0, *np.cumsum(gaps or [(deepest - level) / 10 for level in range(1, deepest)]).tolist()]
    return {(a, b): (depth[levels[b]] - depth[levels[a]]) / membership for (a, b), membership in edges.items()}


def ancestors(edges: Mapping[tuple[str, str], Path], levels: Mapping[str, int]) -> dict[str, dict[str, Path]]:
    """For each node, the paths from all that are above it, and from itself."""
    found = {node: {node: Path(1, 0)} for node in levels}
    for (parent, child), edge in sorted(edges.items(), key=lambda entry: levels[entry[0][1]]):
        for above, path in found[parent].items():
            best = found[child].get(above, Path(0, np.inf))
            found[child][above] = Path(
                max(best.degree, min(path.degree, edge.degree)), min(best.length, path.length + edge.length)
            )
    return found


def distances(paths: Sequence[Mapping[str, Path]]) -> np.ndarray:
    """Between some nodes, given their ancestors: the shortest pair of downward paths from a common one.

    That is not the undirected shortest path, which could pass through a child that two groups share.
    """
    below: dict[str, dict[int, float]] = {}
    for node, own in enumerate(paths):
        for ancestor, path in own.items():
            below.setdefault(ancestor, {})[node] = path.length
    matrix = np.full((len(paths), len(paths)), np.inf)
    for nodes in below.values():
        cells, lengths = np.ix_([*nodes], [*nodes]), np.array([*nodes.values()])
        matrix[cells] = np.minimum(matrix[cells], lengths[:, None] + lengths)
    return matrix
