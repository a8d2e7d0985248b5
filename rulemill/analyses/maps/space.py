"""Stored rules as a space with a distance, for the steps that map them and for finding a rule's neighbours."""

from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.algorithms.mining.incidence import Bitsets, Sets
from rulemill.analyses.maps.distances import Average, Overlap, Space, Transport
from rulemill.analyses.taxonomy import paths as taxonomy
from rulemill.config.layout import Layout
from rulemill.config.maps import Clustering
from rulemill.data.tables import Tables
from rulemill.data.vocabulary import Vocabulary
from rulemill.errors import ConfigError, LimitError

ENOUGH_CONFIRMED = 20
MAX_RULES, MAX_ITEMS = 500_000, 10_000


def mapped_rules(tables: Tables, clustering: Clustering) -> pa.Table:
    confirmed = tables.table("rules", where="verdict = 'confirmed'")
    enough = clustering.rules == "confirmed" or (clustering.rules == "auto" and len(confirmed) >= ENOUGH_CONFIRMED)
    rules = confirmed if enough else tables.table("rules")
    if len(rules) > MAX_RULES:
        raise LimitError(
            f"{len(rules):,} rules are to be mapped, and the limit is {MAX_RULES:,}. Raise the thresholds."
        )
    return rules


def node_distances(tables: Tables, nodes: list[str]) -> np.ndarray:
    edges = {
        (e["parent"], e["child"]): taxonomy.Path(e["membership"], e["length"]) for e in tables.rows("taxonomy_edges")
    }
    above = taxonomy.ancestors(edges, {row["node"]: row["level"] for row in tables.rows("taxonomy_nodes")})
    return taxonomy.distances([above[node] for node in nodes])


class RuleSpace:
    """Its items are only those that the rules hold, numbered from 0."""

    def __init__(self, tables: Tables, layout: Layout, clustering: Clustering, rules: pa.Table) -> None:
        self._tables, self._layout, self._weights = tables, layout, clustering.sides
        automatic = "average" if "taxonomy_nodes" in tables.names else "overlap"
        self.distance = automatic if clustering.distance == "auto" else clustering.distance
        self._vocabulary = Vocabulary(tables.frame("items"))
        sides = [self._vocabulary.sets(rules[side]) for side in ("antecedent", "consequent")]
        self._used = np.unique(np.concatenate([side.items for side in sides]))
        if len(self._used) > MAX_ITEMS:
            raise LimitError(f"The rules hold {len(self._used):,} items, and a map's limit is {MAX_ITEMS:,}.")
        self.items = Vocabulary(self._vocabulary.items.iloc[self._used])
        self.antecedent, self.consequent = (Sets.of(s.lengths, np.searchsorted(self._used, s.items)) for s in sides)
        self.union = self.antecedent.join(self.consequent)

    @cached_property
    def mined(self) -> Bitsets:
        data = self._vocabulary.encode(self._tables.records(self._layout))
        return data.bitsets(self._used).select(self._tables.part("mined"))

    def whole(self) -> Space:
        if self.distance == "overlap":
            return Overlap(self.mined, self.union, self._tables.cancel)
        return self._by_items([(weight, getattr(self, side)) for side, weight in self._weights if weight])

    def sides(self) -> dict[str, Space]:
        """The distances between itemsets that a rule's distance is made of."""
        sides = () if self.distance == "overlap" else ("antecedent", "consequent")
        return {side: self._by_items([(1, getattr(self, side))]) for side in sides}

    def _by_items(self, sides: list[tuple[float, Sets]]) -> Space:
        distances = node_distances(self._tables, self.items.items["node"].tolist())
        return (
            Average(distances, sides)
            if self.distance == "average"
            else Transport(distances, sides, self._tables.cancel)
        )


def nearest(tables: Tables, layout: Layout, clustering: Clustering, rule_id: str, count: int) -> pd.DataFrame:
    """Among all the rules, whether they are mapped or not."""
    if (
        "rules" not in tables.names
        or (rule := pc.index((rules := tables.table("rules"))["rule_id"], rule_id).as_py()) < 0
    ):
        raise ConfigError(f"There is no rule {rule_id} in this run. The table `rules` has the ids.")
    distances = (
        RuleSpace(tables, layout, clustering, rules).whole().between(np.arange(len(rules)), np.array([rule]))[:, 0]
    )
    order = np.argsort(distances.round(12), kind="stable")
    order = order[order != rule][: max(count, 0)]
    shown = rules.select(["rule_id", "antecedent", "consequent", "confidence", "lift", "verdict"]).take(order)
    return pd.DataFrame({"distance": distances[order]} | shown.to_pydict())
