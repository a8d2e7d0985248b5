"""Placing the items in the taxonomy, and making an item of each group above them."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from rulemill.analyses.taxonomy import paths
from rulemill.analyses.taxonomy.edges import Declared, declared
from rulemill.analyses.taxonomy.paths import ROOT, Path
from rulemill.config.maps import Taxonomy
from rulemill.data.dataset import Dataset
from rulemill.data.tables import Tables
from rulemill.data.vocabulary import GROUPS, Vocabulary
from rulemill.errors import ConfigError, listing


@dataclass(frozen=True)
class Hierarchy:
    """The nodes under one root, parents first, and the edges from parent to child."""

    levels: dict[str, int]
    edges: dict[tuple[str, str], Path]

    @classmethod
    def load(cls, tables: Tables) -> Self:
        levels = {node["node"]: node["level"] for node in tables.rows("taxonomy_nodes")}
        edges = tables.rows("taxonomy_edges")
        return cls(
            levels, {(edge["parent"], edge["child"]): Path(edge["membership"], edge["length"]) for edge in edges}
        )

    def ancestors(self) -> dict[str, dict[str, Path]]:
        return paths.ancestors(self.edges, self.levels)

    def distances(self, nodes: list[str]) -> Any:
        ancestors = self.ancestors()
        return paths.distances([ancestors[node] for node in nodes])


@dataclass(frozen=True)
class FuzzyTaxonomy:
    hierarchy: Hierarchy
    given: Declared
    listed: set[str]  # the nodes that the user named. Other items hang from the root, at the deepest level.
    items: list[dict]  # the table `items`, with the groups and each item's place

    @classmethod
    def fit(cls, dataset: Dataset, taxonomy: Taxonomy) -> Self:
        items = dataset.tables.rows("items")
        given = declared(taxonomy, [item["item"] for item in items])
        memberships, levels = paths.rooted(given.edges, given.levels)
        root, deepest, listed = next(iter(levels)), max(levels.values()), set(levels)
        if taxonomy.roll_up and not 1 < taxonomy.roll_up <= deepest:
            raise ConfigError(f"is {taxonomy.roll_up}, but must be from 2 to {deepest}.", ("taxonomy", "roll_up"))
        _assign_nodes(items, given, listed, dataset.split.targets)
        for item in items:
            if item["node"] not in listed:
                memberships[root, item["node"]] = 1
                levels[item["node"]] = deepest
        lengths = paths.edge_lengths(memberships, levels, taxonomy.gaps)
        hierarchy = Hierarchy(levels, {edge: Path(memberships[edge], lengths[edge]) for edge in memberships})

        items = _with_groups(items, hierarchy, listed, taxonomy.roll_up)
        for item in items:
            item |= {"weight": given.weights.get(item["node"]), "name": given.names.get(item["node"])}
        held = Vocabulary(pd.DataFrame(items)).encode(dataset.records)
        counts = held.select(dataset.split.training).counts()
        return cls(hierarchy, given, listed, [item | {"count": n} for item, n in zip(items, counts, strict=True)])

    def tables(self) -> dict[str, Any]:
        covered_columns = {item["column"] for item in self.items if item["node"] in self.listed}
        expected = {item["node"] for item in self.items if item["kind"] == "count" or item["column"] in covered_columns}
        nodes = [
            {
                "node": node,
                "name": self.given.names.get(node),
                "level": level,
                "weight": self.given.weights.get(node, 1.0),
                "listed": node in self.listed,
                "lacking": node in expected and node not in self.listed,
            }
            for node, level in self.hierarchy.levels.items()
        ]
        edges = [
            {"parent": parent, "child": child, "membership": edge.degree, "length": edge.length}
            for (parent, child), edge in self.hierarchy.edges.items()
        ]
        return {"items": self.items, "taxonomy_nodes": nodes, "taxonomy_edges": edges}


def _assign_nodes(items: list[dict], given: Declared, nodes: set[str], targets: tuple[str, ...]) -> None:
    """An item is the node of its name; `defect=rust` may also be the node `rust`. A target is no node's member."""
    for item in items:
        item["node"] = item["item"]
        if item["column"] in targets and item["item"] in nodes:
            raise ConfigError(f"has {item['item']}, a class of the target. Group those by `map`.", ("taxonomy",))
        by_value = item["kind"] == "category" and item["column"] not in targets and item["item"] not in nodes
        if by_value and given.node(item["value"]) in nodes:
            item["node"] = given.node(item["value"])
    if not any(item["node"] in nodes for item in items):
        raise ConfigError(
            f"names none of the items. It has {listing(sorted(nodes - {ROOT}))}; "
            f"the items are {listing(item['item'] for item in items)}.",
            ("taxonomy",),
        )


def _with_groups(items: list[dict], hierarchy: Hierarchy, listed: set[str], roll_up: int | None) -> list[dict]:
    """The items, and one for each node above some of them, each with what lies above and below it."""
    levels, ancestors = hierarchy.levels, hierarchy.ancestors()
    members: dict[str, dict[str, float]] = {}  # by node: itself and all below it, each with its degree
    for node in filter(listed.__contains__, levels):
        for ancestor, path in ancestors[node].items():
            members.setdefault(ancestor, {})[node] = path.degree

    names, in_use = {item["item"] for item in items}, {item["node"] for item in items}
    groups = [
        {"item": node, "node": node, "column": GROUPS, "kind": "group", "span": 1}
        for node, below in members.items()
        if node != ROOT and node not in names and len(below) > 1 and not in_use.isdisjoint(below)
    ]
    for item in items + groups:
        node = item["node"]
        below = members[node] if item["item"] == node and node in members else {node: 1}
        item["below"] = list(below)
        item["degrees"] = list(below.values())
        item["level"] = levels[node]
        item["above"] = list(ancestors[node]) if node in listed else [node]
        rolled_up = any(levels[ancestor] == roll_up for ancestor in ancestors[node] if ancestor != node)
        other_level = item["kind"] == "group" and roll_up not in (None, levels[node])
        item["searched"] = not (rolled_up or other_level)
    return sorted(items + groups, key=lambda item: item["item"])
