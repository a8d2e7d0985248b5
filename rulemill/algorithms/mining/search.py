"""Mining rules under constraints, with thresholds that are given, chosen, or replaced by a top k."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rulemill.algorithms.mining import engines
from rulemill.algorithms.mining.fuzzy import Fuzzy, crisp
from rulemill.algorithms.mining.incidence import Incidence, Sets
from rulemill.algorithms.mining.itemsets import (
    Search,
    TooManyItemsets,
    exact,
    frequent,
    frequent_or_advise,
    least_count,
)
from rulemill.algorithms.mining.rules import Itemsets, Rules, at_least, rule_hashes, set_hashes
from rulemill.algorithms.threads import Cancel, parallel_map
from rulemill.defaults import LEAST_ODDS_RATIO
from rulemill.errors import LimitError

MAX_RULES = 5_000_000
FEWEST = 5  # records behind a rule, where no support is given
BUDGET = 100_000  # itemsets, where no support is given
TOP_BUDGET = 2_000_000


@dataclass(frozen=True)
class Side:
    """Booleans per item: what may stand on one side of a rule, and groups of which one each must."""

    allowed: np.ndarray
    required: list[np.ndarray] = field(default_factory=list)

    def admits(self, sets: Sets) -> np.ndarray:
        admitted = ~sets.holds_any(~self.allowed)
        for choice in self.required:
            admitted &= sets.holds_any(choice)
        return admitted


@dataclass(frozen=True)
class Thresholds:
    """What was applied to the rules that conclude one item, or to all (-1)."""

    consequent: int
    min_count: int
    min_confidence: float | None
    max_length: int | None


@dataclass(frozen=True)
class Miner:
    """With `by_class`, each allowed consequent is searched for on its own records, at its own thresholds."""

    hashes: np.ndarray
    groups: np.ndarray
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
        found = list(self._by_class(data, min_count) if self.by_class else self._any_consequent(data, min_count))
        if self.weights is not None:  # a weighted support is at most the plain one, which the search pruned by
            found = [
                (
                    rules.take(
                        self.weight(rules) * rules.count >= self._least(used.min_count, data.records, min_count)
                    ),
                    used,
                )
                for rules, used in found
            ]
        _check_size(sum(len(rules) for rules, _ in found))
        return Rules.concatenate([rules for rules, _ in found]), [thresholds for _, thresholds in found]

    def top(self, data: Incidence | Fuzzy, count: int, measure: str, min_lift: float) -> tuple[Rules, list[Thresholds]]:
        """The best rules by a measure, found by halving the support until lower ones cannot compete.

        Support bounds itself and leverage, which makes those exact. For the other measures the search ends
        at FEWEST records, or at the lowest support that stays within TOP_BUDGET.
        """
        miner = replace(self, min_confidence=self.min_confidence or 0)
        floor = least_count(self.min_support, data.records) if self.min_support else min(FEWEST, data.records)
        best: tuple[Rules, list[Thresholds]] = Rules.concatenate([]), []
        min_count = 2 * data.records
        while min_count > floor:
            min_count = max(floor, min_count // 2)
            try:
                rules, thresholds = miner.rules(data, min_count)
            except (TooManyItemsets, LimitError):
                break
            rules = rules.take(reaches_lift(rules, min_lift))
            scores = rules.measures()[measure]
            order = np.lexsort((self.ids(rules), -rules.count, -scores))[:count]
            best = rules.take(order), thresholds
            if (
                measure in ("support", "leverage")
                and len(order) == count
                and scores[order[-1]] >= min_count / data.records
            ):
                break
        return best

    def weight(self, rules: Rules) -> np.ndarray:
        """The mean weight of each rule's items."""
        assert self.weights is not None
        items = rules.antecedent.join(rules.consequent)
        return items.matrix(len(self.weights)) @ self.weights / items.lengths

    def ids(self, rules: Rules) -> np.ndarray:
        return rule_hashes(set_hashes(rules.antecedent, self.hashes), set_hashes(rules.consequent, self.hashes))

    def itemsets(self, data: Incidence | Fuzzy) -> Itemsets:
        search = Search(0, self.max_length, self.groups, self.antecedent.allowed | self.consequent.allowed)
        return self._frequent(data, search, data.records, None, math.ceil(data.records / 1000), BUDGET)[0]

    def _by_class(self, data: Incidence | Fuzzy, min_count: int | None) -> Iterator[tuple[Rules, Thresholds]]:
        counts, focus = data.counts(), self._focus(data)
        classes = np.flatnonzero(self.consequent.admits(Sets.singles(np.arange(data.size))) & (counts > 0))
        for label in classes.tolist():
            cases = data.select(focus & data.holding(np.arange(data.size) == label))
            allowed = self.antecedent.allowed & (self.groups != self.groups[label])
            search = Search(0, self.max_length and self.max_length - 1, self.groups, allowed)
            start, budget = math.ceil(counts[label] / 50), BUDGET // min(len(classes), 4)
            found, search = self._frequent(cases, search, data.records, min_count, start, budget, extra=1)
            admitted = self.antecedent.admits(found.sets)
            antecedent, hits = found.sets.take(admitted), found.counts[admitted]
            covered, each = data.count(antecedent, self.cancel), np.ones(len(hits), np.int64)
            rules = Rules(
                antecedent, Sets.singles(each * label), hits, covered, each * counts[label], each * data.records
            )
            least = (
                self.min_confidence if self.min_confidence is not None else _above_base(counts[label] / data.records)
            )
            thresholds = Thresholds(label, search.min_count, float(least), search.max_length and search.max_length + 1)
            yield rules.take(at_least(hits, covered, exact(float(least)))), thresholds

    def _any_consequent(self, data: Incidence | Fuzzy, min_count: int | None) -> Iterator[tuple[Rules, Thresholds]]:
        focus = self._focus(data)
        search = Search(0, self.max_length, self.groups, self.antecedent.allowed | self.consequent.allowed)
        cases = data if focus.all() else data.select(focus)
        found, search = self._frequent(cases, search, data.records, min_count, math.ceil(data.records / 1000), BUDGET)
        if not focus.all():
            found = Itemsets(found.sets, data.count(found.sets, self.cancel))
        left, right, counts = (self.antecedent.admits(found.sets), self.consequent.admits(found.sets), found.counts)
        parts, total = [], 0
        for whole, rest, part in found.splits(self.hashes, self.max_consequent, self.cancel):
            if self.min_confidence is None:
                kept = counts[whole] / counts[rest] >= _above_base(counts[part] / data.records)
            else:
                kept = at_least(counts[whole], counts[rest], exact(self.min_confidence))
            whole, rest, part = (column[kept & left[rest] & right[part]] for column in (whole, rest, part))
            _check_size(total := total + len(whole))
            sides, records = (found.sets.take(rest), found.sets.take(part)), np.full(len(whole), data.records)
            parts.append(Rules(*sides, counts[whole], counts[rest], counts[part], records))
        yield (Rules.concatenate(parts), Thresholds(-1, search.min_count, self.min_confidence, search.max_length))

    def _focus(self, data: Incidence | Fuzzy) -> np.ndarray:
        """The records that hold every required item. No other record can support a rule."""
        focus = np.ones(data.records, bool)
        for choice in self.antecedent.required + self.consequent.required:
            focus &= data.holding(choice)
        return focus

    def _frequent(
        self,
        data: Incidence | Fuzzy,
        search: Search,
        records: int,
        min_count: int | None,
        start: int,
        budget: int,
        extra: int = 0,
    ) -> tuple[Itemsets, Search]:
        """Without a support, it rises from `start` until the budget is met; past a quarter, the length falls."""
        graded, data, search = data, crisp(data), replace(search, clashes=self.clashes, parallel_map=self.parallel_map)
        if min_count:
            search = replace(search, min_count=min_count, limit=TOP_BUDGET)
            tree = frequent(data, search, self.cancel)
        elif self.min_support:
            search = replace(search, min_count=least_count(self.min_support, records))
            tree = frequent_or_advise(data, search, self.cancel, records, extra)
        else:
            start = max(start, min(FEWEST, math.ceil(data.records / 4)), 1)
            search = replace(search, min_count=start, limit=budget)
            while True:
                try:
                    tree = frequent(data, search, self.cancel)
                    break
                except TooManyItemsets:
                    if 4 * search.min_count > data.records and (search.max_length or 99) > 2:
                        search = replace(search, min_count=start, max_length=min(search.max_length or 7, 7) - 1)
                    else:
                        search = replace(search, min_count=math.ceil(1.3 * search.min_count))
        found = engines.itemsets(tree, data, search, self.algorithm, self.cancel)
        if isinstance(graded, Fuzzy):
            degrees = graded.count(found.sets, self.cancel)
            kept = degrees >= self._least(search.min_count, records, min_count)
            found = Itemsets(found.sets.take(kept), degrees[kept])
        return found, search

    def _least(self, searched: int, records: int, asked: int | None) -> float:
        """The threshold for sums of degrees, which need not be whole and may be a rounding error short."""
        given = self.min_support and (not asked or asked == least_count(self.min_support, records))
        return (self.min_support * records if given and self.min_support else searched) * (1 - 1e-12)


def reaches_lift(rules: Rules, min_lift: float) -> np.ndarray:
    return at_least(rules.count * rules.records, rules.antecedent_count * rules.consequent_count, exact(min_lift))


def _above_base(base: np.ndarray | float) -> np.ndarray:
    """The confidence whose odds are LEAST_ODDS_RATIO times the base rate's."""
    return np.asarray(LEAST_ODDS_RATIO * base / (1 + (LEAST_ODDS_RATIO - 1) * base))


def _check_size(rules: int) -> None:
    if rules > MAX_RULES:
        raise LimitError(
            f"These thresholds give more than {MAX_RULES:,} rules, which is the limit. Raise min_support or "
            "min_confidence, lower max_length, or leave min_support at auto, which always fits."
        )
