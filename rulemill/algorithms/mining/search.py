"""Mining rules under constraints, with thresholds that are given, chosen, or replaced by a top k."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rulemill.algorithms.mining import engines
from rulemill.algorithms.mining.advice import frequent_or_advise
from rulemill.algorithms.mining.fuzzy import Fuzzy, crisp
from rulemill.algorithms.mining.incidence import Incidence, Sets
from rulemill.algorithms.mining.itemsets import (
    MAX_ITEMSETS,
    Search,
    TooManyItemsets,
    Tree,
    exact,
    frequent,
    least_count,
)
from rulemill.algorithms.mining.rules import ROUNDING, Itemsets, Rules, at_least, rule_hashes, set_hashes
from rulemill.algorithms.threads import Cancel, parallel_map
from rulemill.defaults import LEAST_ODDS_RATIO
from rulemill.errors import LimitError

MAX_RULES = 5_000_000
TOP_BUDGET = 2_000_000  # itemsets, in each search for the top rules
BOUNDED_BY_SUPPORT = ("support", "leverage")  # the measures that never exceed a rule's support
ANY_CONSEQUENT = -1

# Where no support is given, it starts low and rises until the itemsets fit a budget.
BUDGET = 100_000  # itemsets
MOST_BUDGET_SHARES = 4  # classes share the budget, but none gets less than a quarter of it
START_ONE_IN = 1000  # of all the records
CLASS_START_ONE_IN = 50  # of a class's records
FEWEST = 5  # records behind a rule
SUPPORT_GROWTH = 1.3  # from one try to the next
HIGHEST_SUPPORT = 0.25  # past this, the length falls instead
LONGEST_SHORTENED = 6  # what a greater length, or an unlimited one, falls to


@dataclass(frozen=True)
class Side:
    """Booleans per item: what may stand on one side of a rule, and groups of which one each must."""

    allowed: np.ndarray
    required: list[np.ndarray] = field(default_factory=list)

    def admits(self, sets: Sets) -> np.ndarray:
        """Whether each set may be this side of a rule."""
        admitted = ~sets.holds_any(~self.allowed)
        for choice in self.required:
            admitted &= sets.holds_any(choice)
        return admitted


@dataclass(frozen=True)
class Thresholds:
    """What was applied to the rules that conclude one item, or to all (ANY_CONSEQUENT)."""

    consequent: int
    min_count: int
    min_confidence: float | None
    max_length: int | None


@dataclass(frozen=True)
class Miner:
    """With `by_class`, each allowed consequent is searched for on its own records, at its own thresholds."""

    hashes: np.ndarray  # per item
    groups: np.ndarray  # per item; those that share a number are never combined
    antecedent: Side
    consequent: Side
    cancel: Cancel
    by_class: bool = False
    min_support: float | None = None
    min_confidence: float | None = None
    max_length: int | None = 4
    max_consequent: int = 1
    algorithm: str = "bitset"
    clashes: Any = None  # a sparse matrix of the pairs of items that share a descendant
    weights: np.ndarray | None = None  # per item, at most 1
    parallel_map: Callable[..., list] = parallel_map

    def rules(self, data: Incidence | Fuzzy, min_count: int | None = None) -> tuple[Rules, list[Thresholds]]:
        """The rules, and the thresholds of each search that was made. `min_count` overrides `min_support`."""
        searches = list(self._by_class(data, min_count)) if self.by_class else [self._any_consequent(data, min_count)]
        parts = []
        for rules, thresholds in searches:
            if self.weights is not None:  # a weighted support is at most the plain one, which the search pruned by
                least = self._least_sum(thresholds.min_count, data.records, min_count)
                rules = rules.take(self.weight(rules) * rules.count >= least)
            parts.append(rules)
        _check_size(sum(map(len, parts)))
        return Rules.concatenate(parts), [thresholds for _, thresholds in searches]

    def top(self, data: Incidence | Fuzzy, count: int, measure: str, min_lift: float) -> tuple[Rules, list[Thresholds]]:
        """The best rules by a measure, found by halving the support until lower ones cannot compete.

        Support bounds itself and leverage, which makes those exact. For the other measures the search ends
        at FEWEST records, or at the lowest support that stays within TOP_BUDGET.
        """
        miner = replace(self, min_confidence=self.min_confidence or 0)
        floor = least_count(self.min_support, data.records) if self.min_support else min(FEWEST, data.records)
        best = Rules.concatenate([])
        thresholds: list[Thresholds] = []
        min_count = 2 * data.records  # so that the first search asks for every record
        while min_count > floor:
            min_count = max(floor, min_count // 2)
            try:
                rules, thresholds = miner.rules(data, min_count)
            except TooManyItemsets, LimitError:
                break
            rules = rules.take(reaches_lift(rules, min_lift))
            scores = rules.measures()[measure]
            leaders = np.lexsort((self.ids(rules), -rules.count, -scores))[:count]  # by score, then count, then id
            best = rules.take(leaders)
            unbeatable = len(leaders) == count and scores[leaders[-1]] >= min_count / data.records
            if measure in BOUNDED_BY_SUPPORT and unbeatable:
                break
        return best, thresholds

    def weight(self, rules: Rules) -> np.ndarray:
        """The mean weight of each rule's items."""
        assert self.weights is not None
        items = rules.antecedent.join(rules.consequent)
        return items.matrix(len(self.weights)) @ self.weights / items.lengths

    def ids(self, rules: Rules) -> np.ndarray:
        return rule_hashes(set_hashes(rules.antecedent, self.hashes), set_hashes(rules.consequent, self.hashes))

    def itemsets(self, data: Incidence | Fuzzy) -> Itemsets:
        """The frequent sets of the items that may stand on either side."""
        itemsets, _ = self._frequent(data, self._either_side(data.records), records=data.records, min_count=None)
        return itemsets

    def _by_class(self, data: Incidence | Fuzzy, min_count: int | None) -> Iterator[tuple[Rules, Thresholds]]:
        """A search for each class. What is frequent among its records is an antecedent of it."""
        counts = data.counts()
        items = np.arange(data.size)
        classes = np.flatnonzero(self.consequent.admits(Sets.singles(items)) & (counts > 0))
        eligible = self._eligible(data)
        for label in classes.tolist():
            cases = data.select(eligible & data.holding(items == label))
            search = Search(
                min_count=math.ceil(counts[label] / CLASS_START_ONE_IN),
                max_length=self.max_length - 1 if self.max_length else None,
                groups=self.groups,
                allowed=self.antecedent.allowed & (self.groups != self.groups[label]),
                limit=BUDGET // min(len(classes), MOST_BUDGET_SHARES),
            )
            itemsets, search = self._frequent(cases, search, records=data.records, min_count=min_count, extra=1)
            rules = self._concluding(label, counts[label], itemsets, data)

            min_confidence = self.min_confidence
            if min_confidence is None:
                min_confidence = float(_above_base(counts[label] / data.records))
            confident = at_least(rules.count, rules.antecedent_count, exact(min_confidence))
            thresholds = Thresholds(
                consequent=label,
                min_count=search.min_count,
                min_confidence=float(min_confidence),
                max_length=search.max_length + 1 if search.max_length else None,
            )
            yield rules.take(confident), thresholds

    def _concluding(self, label: int, class_count: float, itemsets: Itemsets, data: Incidence | Fuzzy) -> Rules:
        """The rules to one class, from the itemsets of that class's records."""
        admitted = self.antecedent.admits(itemsets.sets)
        antecedent = itemsets.sets.take(admitted)
        return Rules(
            antecedent=antecedent,
            consequent=Sets.singles(np.full(len(antecedent), label)),
            count=itemsets.counts[admitted],
            antecedent_count=data.count(antecedent, self.cancel),
            consequent_count=np.full(len(antecedent), class_count),
            records=np.full(len(antecedent), data.records),
        )

    def _any_consequent(self, data: Incidence | Fuzzy, min_count: int | None) -> tuple[Rules, Thresholds]:
        """One search, whose itemsets are then split into rules."""
        eligible = self._eligible(data)
        cases = data if eligible.all() else data.select(eligible)
        search = self._either_side(data.records)
        itemsets, search = self._frequent(cases, search, records=data.records, min_count=min_count)
        if not eligible.all():  # one side of a rule also occurs in the other records
            itemsets = Itemsets(itemsets.sets, data.count(itemsets.sets, self.cancel))
        thresholds = Thresholds(
            consequent=ANY_CONSEQUENT,
            min_count=search.min_count,
            min_confidence=self.min_confidence,
            max_length=search.max_length,
        )
        return self._split(itemsets, data.records), thresholds

    def _split(self, itemsets: Itemsets, records: int) -> Rules:
        """Every split of an itemset into two sides that are admitted, and confident enough."""
        counts = itemsets.counts
        may_be_antecedent = self.antecedent.admits(itemsets.sets)
        may_be_consequent = self.consequent.admits(itemsets.sets)
        parts = []
        total = 0
        for whole, antecedent, consequent in itemsets.splits(self.hashes, self.max_consequent, self.cancel):
            if self.min_confidence is None:
                confident = counts[whole] / counts[antecedent] >= _above_base(counts[consequent] / records)
            else:
                confident = at_least(counts[whole], counts[antecedent], exact(self.min_confidence))
            kept = np.flatnonzero(confident & may_be_antecedent[antecedent] & may_be_consequent[consequent])
            total += len(kept)
            _check_size(total)
            rules = Rules(
                antecedent=itemsets.sets.take(antecedent[kept]),
                consequent=itemsets.sets.take(consequent[kept]),
                count=counts[whole[kept]],
                antecedent_count=counts[antecedent[kept]],
                consequent_count=counts[consequent[kept]],
                records=np.full(len(kept), records),
            )
            parts.append(rules)
        return Rules.concatenate(parts)

    def _eligible(self, data: Incidence | Fuzzy) -> np.ndarray:
        """The records that hold every required item. No other record can support a rule."""
        eligible = np.ones(data.records, bool)
        for choice in self.antecedent.required + self.consequent.required:
            eligible &= data.holding(choice)
        return eligible

    def _either_side(self, records: int) -> Search:
        """The search among all the items that a rule may have."""
        return Search(
            min_count=math.ceil(records / START_ONE_IN),
            max_length=self.max_length,
            groups=self.groups,
            allowed=self.antecedent.allowed | self.consequent.allowed,
            limit=BUDGET,
        )

    def _frequent(
        self, cases: Incidence | Fuzzy, search: Search, *, records: int, min_count: int | None, extra: int = 0
    ) -> tuple[Itemsets, Search]:
        """The frequent itemsets of some of the `records`, and the search that gave them.

        The count and the limit in `search` apply only if neither `min_count` nor `min_support` is given. A rule has
        `extra` more items than these sets.
        """
        crisp_cases = crisp(cases)
        search = replace(search, clashes=self.clashes, parallel_map=self.parallel_map)
        if min_count:
            search = replace(search, min_count=min_count, limit=TOP_BUDGET)
            tree = frequent(crisp_cases, search, self.cancel)
        elif self.min_support:
            search = replace(search, min_count=least_count(self.min_support, records), limit=MAX_ITEMSETS)
            tree = frequent_or_advise(crisp_cases, search, self.cancel, records, extra)
        else:
            tree, search = _within_budget(crisp_cases, search, self.cancel)
        itemsets = engines.itemsets(tree, crisp_cases, search, self.algorithm, self.cancel)
        if isinstance(cases, Fuzzy):
            degrees = cases.count(itemsets.sets, self.cancel)
            kept = degrees >= self._least_sum(search.min_count, records, min_count)
            itemsets = Itemsets(itemsets.sets.take(kept), degrees[kept])
        return itemsets, search

    def _least_sum(self, searched_count: int, records: int, asked_count: int | None) -> float:
        """The threshold for sums of degrees or weights, which need not be whole and may be a rounding error short."""
        threshold: float = searched_count
        if self.min_support and (not asked_count or asked_count == least_count(self.min_support, records)):
            threshold = self.min_support * records  # the count that was searched for is this, rounded up
        return threshold * (1 - ROUNDING)


def reaches_lift(rules: Rules, min_lift: float) -> np.ndarray:
    """Whether each rule's lift is at least `min_lift`, exactly."""
    return at_least(rules.count * rules.records, rules.antecedent_count * rules.consequent_count, exact(min_lift))


def _within_budget(data: Incidence, search: Search, cancel: Cancel) -> tuple[Tree, Search]:
    """Raise the count until the itemsets fit the limit. Past HIGHEST_SUPPORT, start again with shorter ones."""
    fewest = min(FEWEST, math.ceil(HIGHEST_SUPPORT * data.records))
    first_count = max(search.min_count, fewest, 1)
    search = replace(search, min_count=first_count)
    while True:
        with suppress(TooManyItemsets):
            return frequent(data, search, cancel), search
        shorter = min(search.max_length - 1, LONGEST_SHORTENED) if search.max_length else LONGEST_SHORTENED
        if search.min_count > HIGHEST_SUPPORT * data.records and shorter >= 2:
            search = replace(search, min_count=first_count, max_length=shorter)
        else:
            search = replace(search, min_count=math.ceil(SUPPORT_GROWTH * search.min_count))


def _above_base(base_rate: np.ndarray | float) -> np.ndarray:
    """The confidence whose odds are LEAST_ODDS_RATIO times the base rate's."""
    return np.asarray(LEAST_ODDS_RATIO * base_rate / (1 + (LEAST_ODDS_RATIO - 1) * base_rate))


def _check_size(rules: int) -> None:
    if rules > MAX_RULES:
        raise LimitError(
            f"These thresholds give more than {MAX_RULES:,} rules, which is the limit. Raise min_support or "
            "min_confidence, lower max_length, or leave min_support at auto, which always fits."
        )
