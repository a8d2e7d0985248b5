"""A few words for a cluster of rules."""

import numpy as np

from rulemill.algorithms.mining.incidence import Sets
from rulemill.data.vocabulary import Vocabulary

TYPICAL = 0.7  # the share of a cluster's rules that must hold an item or group for it to stand for them
MOST_NAMES = 3


def label(antecedent: Sets, consequent: Sets, vocabulary: Vocabulary, nodes: list[dict], directed: bool) -> str:
    """Such as `pickling + worn rolls → rust / scale`. Where the distance ignores direction, so may the label."""
    levels = {node["node"]: node["level"] for node in nodes}
    names = {node["node"]: node["name"] for node in nodes if node["name"]}
    items = vocabulary.items
    own = items["node"].fillna(items["item"]).tolist()
    above = [[node] if path is None else [*path] for node, path in zip(own, items["above"], strict=True)]
    number = {node: position for position, node in enumerate(dict.fromkeys(n for path in above for n in path))}
    lineage = Sets.of(np.array([*map(len, above)]), np.array([number[node] for path in above for node in path]))

    nodes_in_order = sorted(
        (node for node in number if levels.get(node) != 1 or node in own), key=lambda n: (-levels.get(n, 0), n)
    )
    lineages = lineage.matrix(len(number))[:, [number[node] for node in nodes_in_order]]
    related = lineages.T @ lineages

    def words(sets: Sets) -> str:
        """The deepest nodes that most rules hold; failing that, the few that between them cover the most rules."""
        holds = (sets.matrix(len(own)) @ lineages > 0).tocsc()
        chosen: list[int] = []
        for node in np.flatnonzero(holds.mean(axis=0) >= TYPICAL).tolist():
            if not any(related[node, other] for other in chosen):
                chosen.append(node)
        left, joiner = np.full(len(sets), not chosen), " + " if chosen else " / "
        while left.mean() > 1 - TYPICAL and len(chosen) < MOST_NAMES:
            gains = left.astype(int) @ holds
            chosen.append(int((gains >= 0.9 * gains.max()).argmax()))
            left &= ~holds[:, [chosen[-1]]].toarray()[:, 0]
        shown = (names.get(nodes_in_order[node], nodes_in_order[node]) for node in chosen[:MOST_NAMES])
        return joiner.join(shown) + " / …" * bool(left.mean() > 1 - TYPICAL)

    if directed or np.bincount(consequent.items).max() >= TYPICAL * len(consequent):
        return f"{words(antecedent)} → {words(consequent)}"
    return f"with {words(antecedent.join(consequent))}"
