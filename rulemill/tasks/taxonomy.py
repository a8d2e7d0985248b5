"""Place the items in the taxonomy, and make an item of each group above them."""

import pandas as pd

from rulemill.analyses.taxonomy.edges import Declared, declared
from rulemill.analyses.taxonomy.paths import ROOT, Path, ancestors, edge_lengths, rooted
from rulemill.config.layout import Layout
from rulemill.config.maps import Taxonomy
from rulemill.data.vocabulary import GROUPS, Vocabulary
from rulemill.errors import ConfigError, listing
from rulemill.tasks.job import Job


def run(job: Job, layout: Layout, target: str | None, taxonomy: Taxonomy) -> None:
    items = job.table("items").to_pylist()
    given = declared(taxonomy, [item["item"] for item in items])
    edges, levels = rooted(given.edges, given.levels)
    root, deepest, listed = next(iter(levels)), max(levels.values()), set(levels)
    if taxonomy.roll_up and not 1 < taxonomy.roll_up <= deepest:
        raise ConfigError(f"is {taxonomy.roll_up}, but must be from 2 to {deepest}.", ("taxonomy", "roll_up"))
    _place(items, given, listed, target)
    for node in (item["node"] for item in items if item["node"] not in listed):
        edges[root, node], levels[node] = 1, deepest
    lengths = edge_lengths(edges, levels, taxonomy.gaps)
    above = ancestors({edge: Path(edges[edge], lengths[edge]) for edge in edges}, levels)
    below: dict[str, dict[str, float]] = {}
    for node in filter(listed.__contains__, levels):
        for ancestor, path in above[node].items():
            below.setdefault(ancestor, {})[node] = path.degree

    held, names = {item["node"] for item in items}, {item["item"] for item in items}
    items += [
        {"item": node, "node": node, "column": GROUPS, "kind": "group", "span": 1}
        for node, members in below.items()
        if node != ROOT and node not in names and len(members) > 1 and held.intersection(members)
    ]
    for item in items:
        node = item["node"]
        members = below.get(node, {node: 1}) if item["item"] == node else {node: 1}
        item |= {"below": [*members], "degrees": [*members.values()], "level": levels[node]}
        item["above"] = [*above[node]] if node in listed else [node]
        item |= {"weight": given.weights.get(node), "name": given.names.get(node)}
        item["searched"] = True
        if taxonomy.roll_up:
            rolled = any(levels[ancestor] == taxonomy.roll_up for ancestor in above[node] if ancestor != node)
            item["searched"] = not rolled and (levels[node] == taxonomy.roll_up or item["kind"] != "group")
    items.sort(key=lambda item: item["item"])
    counts = Vocabulary(pd.DataFrame(items)).encode(job.records(layout)).select(job.part("mined")).counts()
    job.write("items", [item | {"count": n} for item, n in zip(items, counts, strict=True)])

    placed = {item["column"] for item in items if item["node"] in listed}
    lacking = {item["node"] for item in items if item["kind"] == "count" or item["column"] in placed} - listed
    job.write(
        "taxonomy_nodes",
        [
            {"node": node, "level": level, "name": given.names.get(node), "lacking": node in lacking}
            | {"weight": given.weights.get(node, 1.0), "listed": node in listed}
            for node, level in levels.items()
        ],
    )
    job.write(
        "taxonomy_edges",
        [{"parent": a, "child": b, "membership": edges[a, b], "length": lengths[a, b]} for a, b in edges],
    )


def _place(items: list[dict], given: Declared, nodes: set[str], target: str | None) -> None:
    """An item is the node of its name; `defect=rust` may also be the node `rust`. The target is no node's member."""
    for item in items:
        by_value = item["kind"] == "category" and item["column"] != target and item["item"] not in nodes
        item["node"] = node if by_value and (node := given.node(item["value"])) in nodes else item["item"]
        if item["column"] == target and item["item"] in nodes:
            raise ConfigError(f"has {item['item']}, a class of the target. Group those by `map`.", ("taxonomy",))
    if not any(item["node"] in nodes for item in items):
        raise ConfigError(
            f"names none of the items. It has {listing(sorted(nodes - {ROOT}))}; "
            f"the items are {listing(item['item'] for item in items)}.",
            ("taxonomy",),
        )
