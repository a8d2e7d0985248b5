"""A few words for a cluster of rules."""

from typing import Any, NamedTuple

import numpy as np

from rulemill.algorithms.mining.incidence import Sets
from rulemill.data.vocabulary import Vocabulary
from rulemill.language import _

TYPICAL = 0.7  # the share of a cluster's rules that must hold an item or group for it to stand for them
MOST = 0.6  # a label must be true of more than this share of a cluster's rules
MOST_NAMES = 3  # on one side of a label
NEARLY_AS_MANY = 0.9  # a deeper node is preferred if it covers this share of the rules that the best one does
ROOT_LEVEL = 1


class _Description(NamedTuple):
    words: str
    fits: np.ndarray  # whether it is true of each set


def label(
    antecedent: Sets, consequent: Sets, vocabulary: Vocabulary, nodes: list[dict], directed: bool
) -> tuple[str, float | None]:
    """Such as `pickling + worn rolls → rust / scale`, and the share of the rules of which that is true.

    It says less, one side or no direction, until it is true of most. `nodes` are the rows of any `taxonomy_nodes`.
    """
    namer = _Namer(vocabulary, nodes)
    when, then, either = map(namer.describe, (antecedent, consequent, antecedent.join(consequent)))
    options = [_Description(_("with %(items)s", items=either.words), either.fits)]
    has_typical_consequent = np.bincount(consequent.items).max() >= TYPICAL * len(consequent)
    if directed or has_typical_consequent:
        options = [
            _Description(f"{when.words} → {then.words}", when.fits & then.fits),
            _Description(_("various → %(items)s", items=then.words), then.fits),
            _Description(_("%(items)s → various", items=when.words), when.fits),
            *options,
        ]
    for words, fits in options:
        if fits.mean() > MOST:
            return words, float(fits.mean())
    return _("mixed rules"), None


class _Namer:
    """Describes sets of items by the taxonomy's nodes, which it numbers from the deepest.

    An item that is in no taxonomy is a node of its own.
    """

    def __init__(self, vocabulary: Vocabulary, nodes: list[dict]) -> None:
        levels = {node["node"]: node["level"] for node in nodes}
        names = {node["node"]: node["name"] for node in nodes if node["name"]}
        items = vocabulary.items
        item_nodes = items["node"].fillna(items["item"]).tolist()
        lineages = [
            [node] if above is None else list(above) for node, above in zip(item_nodes, items["above"], strict=True)
        ]
        all_nodes = {node for lineage in lineages for node in lineage}
        # The root is above everything, so it says nothing, unless it is an item itself.
        telling = [node for node in all_nodes if levels.get(node) != ROOT_LEVEL or node in item_nodes]
        deepest_first = sorted(telling, key=lambda node: (-levels.get(node, 0), node))

        self._names = [names.get(node, node) for node in deepest_first]
        self._is_under = _indicator_matrix(lineages, deepest_first)  # a row per item and a column per node
        self._shared_items = self._is_under.T @ self._is_under  # of each two nodes

    def describe(self, sets: Sets) -> _Description:
        """The deepest nodes that most sets hold; failing that, the few that between them cover the most sets."""
        item_count = self._is_under.shape[0]
        holds = (sets.matrix(item_count) @ self._is_under > 0).tocsc()  # a row per set and a column per node
        return self._typical(holds) or self._alternatives(holds)

    def _typical(self, holds: Any) -> _Description | None:
        """Nodes that most sets hold together. Of those that have an item in common, only the deepest."""
        typical: list[int] = []
        fits = np.ones(holds.shape[0], bool)
        for node in np.flatnonzero(holds.mean(axis=0) >= TYPICAL).tolist():
            together = fits & holds[:, [node]].toarray().ravel()
            is_new = not any(self._shared_items[node, deeper] for deeper in typical)
            if is_new and together.mean() >= TYPICAL and len(typical) < MOST_NAMES:
                typical.append(node)
                fits = together
        return _Description(" + ".join(self._names[node] for node in typical), fits) if typical else None

    def _alternatives(self, holds: Any) -> _Description:
        """A greedy cover of most of the sets, or of as many as a few names reach."""
        names: list[str] = []
        covered = np.zeros(holds.shape[0], bool)
        while covered.mean() < TYPICAL and len(names) < MOST_NAMES:
            gains = (~covered).astype(int) @ holds
            node = np.flatnonzero(gains >= NEARLY_AS_MANY * gains.max())[0]
            names.append(self._names[node])
            covered |= holds[:, [node]].toarray().ravel()
        return _Description(" / ".join(names), covered)


def _indicator_matrix(lineages: list[list[str]], nodes: list[str]) -> Any:
    """A sparse matrix with a 1 where a lineage, the row, has one of the nodes, the column."""
    column_of = {node: column for column, node in enumerate(nodes)}
    rows = [[column_of[node] for node in lineage if node in column_of] for lineage in lineages]
    lengths = np.array([len(row) for row in rows])
    columns = np.array([column for row in rows for column in row])
    return Sets.of(lengths, columns).matrix(len(nodes))
