"""Stored rules as a space with a distance, for mapping them and for finding a rule's neighbours."""

from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.algorithms.mining.incidence import Bitsets, Sets, renumbered
from rulemill.analyses.maps.distances import Average, Overlap, Space, Transport
from rulemill.analyses.taxonomy.model import Hierarchy
from rulemill.config.maps import Clustering
from rulemill.data.conditions import of_row
from rulemill.data.dataset import Dataset
from rulemill.data.vocabulary import Vocabulary
from rulemill.errors import ConfigError, LimitError

ENOUGH_CONFIRMED = 20
MAX_RULES, MAX_ITEMS = 500_000, 10_000
DIGITS = 12  # to which distances are compared, so that rounding does not break ties
_SHOWN = ["rule_id", "antecedent", "consequent", "confidence", "lift", "verdict"]


def mapped_rules(dataset: Dataset, clustering: Clustering) -> pa.Table:
    rules = _mined_rules(dataset)
    confirmed = rules.filter(pc.equal(rules["verdict"], "confirmed"))
    if clustering.rules == "confirmed" or (clustering.rules == "auto" and len(confirmed) >= ENOUGH_CONFIRMED):
        rules = confirmed
    if len(rules) > MAX_RULES:
        raise LimitError(
            f"{len(rules):,} rules are to be mapped, and the limit is {MAX_RULES:,}. Raise the thresholds."
        )
    return rules


def _mined_rules(dataset: Dataset) -> pa.Table:
    """The others are findings, whose conditions are no items."""
    rules = dataset.tables.table("rules", [*_SHOWN, "origin"])
    return rules.filter(pc.equal(rules["origin"], "mined")).select(_SHOWN)


class RuleSpace:
    """Its vocabulary has only the items that the rules hold."""

    def __init__(self, dataset: Dataset, clustering: Clustering, rules: pa.Table) -> None:
        self._dataset = dataset
        self._weights = clustering.sides
        self.distance: str = clustering.distance
        if clustering.distance == "auto":
            self.distance = "average" if "taxonomy_nodes" in dataset.tables.names else "overlap"
        sides = (dataset.vocabulary.sets(rules[side]) for side in ("antecedent", "consequent"))
        self._items, (self.antecedent, self.consequent) = renumbered(*sides)
        if len(self._items) > MAX_ITEMS:
            raise LimitError(f"The rules hold {len(self._items):,} items, and a map's limit is {MAX_ITEMS:,}.")
        self.union = self.antecedent.join(self.consequent)
        self.vocabulary = Vocabulary(dataset.vocabulary.items.iloc[self._items])

    @cached_property
    def training(self) -> Bitsets:
        return self._dataset.incidence.bitsets(self._items).select(self._dataset.split.training)

    def whole(self) -> Space:
        """δ1·D(unions) + δ2·D(antecedents) + δ3·D(consequents), or the overlap of the rules' records."""
        if self.distance == "overlap":
            return Overlap(self.training, self.union, self._dataset.cancel)
        return self._by_items([(weight, getattr(self, side)) for side, weight in self._weights if weight])

    def sides(self) -> dict[str, Space]:
        """The distances between itemsets that a rule's distance is made of."""
        if self.distance == "overlap":
            return {}
        return {side: self._by_items([(1, getattr(self, side))]) for side in ("antecedent", "consequent")}

    def _by_items(self, sides: list[tuple[float, Sets]]) -> Space:
        distances = Hierarchy.load(self._dataset.tables).distances(self.vocabulary.items["node"].tolist())
        if self.distance == "average":
            return Average(distances, sides)
        return Transport(distances, sides, self._dataset.cancel)


def nearest(dataset: Dataset, clustering: Clustering, rule_id: str, count: int) -> pd.DataFrame:
    """Among all the mined rules, whether they are mapped or not."""
    if "rules" not in dataset.tables.names or pc.index(dataset.tables.column("rules", "rule_id"), rule_id).as_py() < 0:
        raise ConfigError(f"There is no rule {rule_id} in this run. The table `rules` has the ids.")
    rules = _mined_rules(dataset)
    rule = pc.index(rules["rule_id"], rule_id).as_py()
    if rule < 0:
        distances = _from_a_finding(dataset, rules, rule_id)
    else:
        distances = RuleSpace(dataset, clustering, rules).whole().between(np.arange(len(rules)), np.array([rule]))[:, 0]
    order = np.argsort(distances.round(DIGITS), kind="stable")
    order = order[order != rule][: max(count, 0)]
    return pd.DataFrame({"distance": distances[order]} | rules.take(order).to_pydict())


def _from_a_finding(dataset: Dataset, rules: pa.Table, rule_id: str) -> np.ndarray:
    """By overlap, and on all the records as it was found. Its conditions have no place in a taxonomy."""
    vocabulary, held = dataset.vocabulary, dataset.incidence
    [rank] = [finding["rank"] for finding in dataset.tables.rows("findings") if finding["rule_id"] == rule_id]
    parts = [of_row(row) for row in dataset.tables.rows("conditions") if row["rank"] == rank]
    inside = np.logical_and.reduce([vocabulary.meeting(part, dataset.records, held) for part in parts])
    items = vocabulary.sets(rules["antecedent"]).join(vocabulary.sets(rules["consequent"]))
    shared = held.select(inside).count(items, dataset.cancel)
    return 1 - shared / (held.count(items, dataset.cancel) + inside.sum() - shared)
