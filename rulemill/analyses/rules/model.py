"""Mining association rules on the training records (Agrawal and Srikant, 1994)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from rulemill.algorithms.mining.fuzzy import Fuzzy
from rulemill.algorithms.mining.incidence import Incidence, Sets
from rulemill.algorithms.mining.rules import Rules, hexadecimal, set_hashes
from rulemill.algorithms.mining.search import Miner, Thresholds, reaches_lift
from rulemill.analyses.rules.search_space import Group, SearchSpace
from rulemill.config.analysis import Mining, Top
from rulemill.data.dataset import Dataset
from rulemill.schemas import Checked
from rulemill.schemas.rules import count_agrees_with_confidence, support_of

CURVE_POINTS = 25


class GroupRules(NamedTuple):
    """What was mined in one group."""

    rules: Rules
    thresholds: list[Thresholds]
    records: int
    counts: np.ndarray  # of the records that hold each rule to any degree
    weights: np.ndarray  # the mean weight of each rule's items; NaN without weights


@dataclass(frozen=True)
class AssociationRules:
    space: SearchSpace
    training: Incidence | Fuzzy
    by_group: list[GroupRules]

    @classmethod
    def fit(cls, dataset: Dataset, mining: Mining, on_cluster: Callable | None = None) -> Self:
        """`on_cluster` is like `parallel_map`. It shares out the groups, or else the branches of the one search."""
        space = SearchSpace(dataset, mining)
        training = space.vocabulary.encode_with_degrees(dataset.records).select(dataset.split.training)
        miner = space.miner
        if on_cluster and len(space.groups) == 1:
            miner = replace(miner, parallel_map=on_cluster)
        search = partial(_search, miner, training, mining.top, mining.min_lift)
        mapped = on_cluster if on_cluster and len(space.groups) > 1 else map
        return cls(space, training, list(mapped(search, space.groups)))

    def tables(self) -> dict[str, Any]:
        mining = self.space.mining
        rules = Rules.concatenate([group.rules for group in self.by_group])
        measures = rules.measures()
        lifted = reaches_lift(rules, mining.min_lift)
        tables = {
            "thresholds": self._thresholds(),
            "support_curve": _curve(measures["support"], lifted if mining.min_lift else measures["lift"] > 1),
            "rules": self._rules(rules, measures, lifted),
        }
        if mining.itemsets:
            tables["itemsets"] = self._itemsets(mining.itemsets)
        return tables

    def _thresholds(self) -> list[dict]:
        mining, names = self.space.mining, self.space.vocabulary.names
        return [
            {
                "group": group.name,
                "consequent": names[used.consequent].as_py() if used.consequent >= 0 else None,
                "min_count": used.min_count,
                "min_support": mining.min_support or used.min_count / mined.records,
                "min_confidence": used.min_confidence,
                "max_length": used.max_length,
                "chosen": mining.min_support is None or mining.min_confidence is None,
            }
            for group, mined in zip(self.space.groups, self.by_group, strict=True)
            for used in mined.thresholds
        ]

    def _rules(self, rules: Rules, measures: dict[str, np.ndarray], lifted: np.ndarray) -> Checked:
        """Those that reach `min_lift`, by falling lift."""
        ids, names = self.space.miner.ids(rules), self.space.vocabulary.names
        order = np.lexsort((ids, -rules.count, -measures["lift"]))
        order = order[lifted[order]]
        groups = np.repeat(np.arange(len(self.by_group)), [len(group.rules) for group in self.by_group])
        weights = np.concatenate([group.weights for group in self.by_group])
        columns = {name: values[order] for name, values in measures.items()} | {
            "rule_id": hexadecimal(ids[order]),
            "antecedent": rules.antecedent.take(order).to_arrow(names),
            "consequent": rules.consequent.take(order).to_arrow(names),
            "count": np.concatenate([group.counts for group in self.by_group])[order],
            "weighted_support": (measures["support"] * weights)[order],
            "group": pa.array([group.name for group in self.space.groups], pa.string()).take(groups[order]),
            "origin": pa.repeat("mined", len(order)),
        }
        fuzzy = isinstance(self.training, Fuzzy)
        checks = [support_of(rules.records[order], fuzzy)]
        if not fuzzy:
            checks.append(count_agrees_with_confidence)
        return Checked(columns, checks)

    def _itemsets(self, kind: str) -> Checked:
        miner = self.space.miner
        itemsets = miner.itemsets(self.training)
        closed, maximal = itemsets.closed_and_maximal(miner.hashes, miner.cancel)
        wanted = {"frequent": np.ones(len(closed), bool), "closed": closed, "maximal": maximal}[kind]
        order = np.lexsort((set_hashes(itemsets.sets, miner.hashes), -itemsets.counts))
        order = order[wanted[order]]
        columns = {
            "items": itemsets.sets.take(order).to_arrow(self.space.vocabulary.names),
            "count": _holders(self.training, itemsets.sets, itemsets.counts, miner)[order],
            "support": itemsets.counts[order] / self.training.records,
            "closed": closed[order],
            "maximal": maximal[order],
        }
        return Checked(columns, [support_of(self.training.records, isinstance(self.training, Fuzzy))])


def _search(miner: Miner, data: Incidence | Fuzzy, top: Top | None, min_lift: float, group: Group) -> GroupRules:
    """The rules of one group, whose item then joins their antecedents."""
    if group.item is not None:
        data = data.select(data.holding(np.arange(data.size) == group.item))
    if not data.records:
        return GroupRules(Rules.concatenate([]), [], 0, np.zeros(0, np.int64), np.zeros(0))
    rules, thresholds = miner.top(data, top.count, top.by, min_lift) if top else miner.rules(data)
    counts = rules.count
    if isinstance(data, Fuzzy):
        counts = _holders(data, rules.antecedent.join(rules.consequent), counts, miner)
    weights = np.full(len(rules), np.nan) if miner.weights is None else miner.weight(rules)
    if group.item is not None:
        rules = replace(rules, antecedent=rules.antecedent.with_item(group.item))
    return GroupRules(rules, thresholds, data.records, counts, weights)


def _holders(data: Incidence | Fuzzy, sets: Sets, counts: np.ndarray, miner: Miner) -> np.ndarray:
    """The records that hold each set to any degree. Fuzzy `counts` are sums of degrees instead."""
    return data.crisp.count(sets, miner.cancel) if isinstance(data, Fuzzy) else counts


def _curve(support: np.ndarray, lifted: np.ndarray) -> dict[str, np.ndarray]:
    """The number of rules against the support threshold, with the filter on lift and without (He, Liu and Zhang)."""
    thresholds = support
    if len(support):
        least, most = support.min(), support.max()
        thresholds = np.unique(np.geomspace(least, most, CURVE_POINTS).clip(least, most))

    def reaching(values: np.ndarray) -> np.ndarray:
        return len(values) - np.searchsorted(np.sort(values), thresholds)

    return {"min_support": thresholds, "rules": reaching(support), "rules_with_lift": reaching(support[lifted])}
