"""The rates that are watched."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from rulemill.algorithms.mining.incidence import Sets
from rulemill.config.layout import Layout
from rulemill.monitoring import best
from rulemill.monitoring.traits import Trait, Traits
from rulemill.text import percent

RECORD, GRADER = ("record", ""), "rule list"


@dataclass(frozen=True)
class Rate:
    """The share of the records with the traits `among` that also have those of `hit`."""

    check: str
    subject: str
    words: str
    hit: Sequence[Trait]
    among: Sequence[Trait]
    sign: int  # 1 if a rise is for the worse, -1 if a fall is, 0 if that is not known
    topics: frozenset[str] = frozenset()  # the columns or items that it is about
    conditions: frozenset[str] = frozenset()  # for a rule, those of its antecedent
    rule_id: str | None = None
    headline: bool = False  # it has a larger share of alpha, and a control chart

    @property
    def sides(self) -> list[list[str]]:
        """The items among its traits."""
        return [[trait for trait in side if isinstance(trait, str)] for side in (self.among, self.hit)]

    def without_antecedent(self) -> "Rate":
        return replace(self, among=[trait for trait in self.among if not isinstance(trait, str)])

    def direction(self, side: int) -> str:
        """The rule list also errs more when there are fewer defects than it expects, so that alone is no bad news."""
        return "changed" if side > 0 and self.subject == GRADER else ("changed", "worse", "better")[self.sign * side]


def sets(rates: Sequence[Rate], numbers: Mapping[Trait, int]) -> tuple[Sets, Sets]:
    """The traits of each rate's hits, and of its records."""
    sides = [[*rate.hit, *rate.among] for rate in rates], [rate.among for rate in rates]
    hit, among = (
        Sets.of(np.array([*map(len, s)], int), np.array([numbers[t] for own in s for t in own], int)) for s in sides
    )
    return hit, among


class Rates:
    def __init__(self, traits: Traits, learned: dict[str, Any]) -> None:
        self._traits, self._learned, self._items = traits, learned, traits.vocabulary.items.set_index("item")
        self._kinds = self._items["kind"].to_dict()
        self._phrase = cache(lambda item: traits.vocabulary.phrase(self._items.index.get_loc(item)))

    def all(self) -> list[Rate]:
        items = self._items[(self._items["span"] == 1) & self._items["searched"].ne(False)]
        rates = [*self._of_batches(), *(self._share([item], self._sign(item)) for item in items.index)]
        coverages = {}
        for rule in self._traits.rules:
            when, then = rule["antecedent"], rule["consequent"]
            rates.append(self.confidence("confidence", when, then, rule["rule_id"], rule["finding"]))
            if len(when) > 1 and tuple(when) not in coverages:
                signs = {*map(self._sign, when)}
                sign = self._traits.polarity.get(then[0], signs.pop() if len(signs) == 1 else 0)
                share = self._share(when, sign)
                coverages[tuple(when)] = replace(
                    share, check="coverage", conditions=share.topics, rule_id=rule["rule_id"]
                )
        return [*rates, *coverages.values()]

    def confidence(
        self, check: str, when: Sequence[str], then: Sequence[str], rule_id: str | None = None, headline: bool = False
    ) -> Rate:
        words = f"When {self._words(when)}, the share in which {self._words(then)}"
        subject, sign = f"{', '.join(when)} → {', '.join(then)}", self._traits.polarity.get(then[0], 0)
        topics = self._topics([*when, *then]), self._topics(when)
        return Rate(check, subject, words, then, [*when, *self._has(then)], sign, *topics, rule_id, headline)

    def _share(self, items: Sequence[str], sign: int) -> Rate:
        is_class = len(items) == 1 and self._traits.behind[items[0]] == [self._traits.target]
        check, words = "grade" if is_class else "item", f"The share of records in which {self._words(items)}"
        return Rate(
            check, ", ".join(items), words, items, self._has(items), sign, self._topics(items), headline=is_class
        )

    def _of_batches(self) -> Iterator[Rate]:
        """Those for which a rise is plainly bad, unless it is in the gaps of a column of ticks or defects."""
        traits = self._traits

        def rate(check: str, subject: str, words: str, hit: Trait, among: Trait, topics: Iterable[str]) -> Rate:
            words, headline = f"The share of {words}", check != "missing"
            return Rate(check, subject, words, [hit], [among], 1, frozenset(topics), headline=headline)

        for name in traits.columns:
            if name != Layout.of(traits.config.source).item:
                gaps = rate("missing", name, f"records without {name}", ("lacks", name), ("brings", name), [name])
                yield replace(gaps, sign=0) if name in self._learned["sparse"] else gaps
        if ranges := self._learned["ranges"]:
            held = percent(self._learned["coverage"])
            words = f"records outside the ranges that hold {held} of the best grade ({best.describe(ranges)})"
            yield rate("outside", "best grade's ranges", words, ("outside", ""), ("ranged", ""), ranges)
        if traits.target and "rule_list" in traits.tables.names:
            words = "records that the rule list grades wrongly"
            yield rate("model error", GRADER, words, ("misgraded", ""), ("graded", ""), [traits.target])
        for name, error in self._learned["errors"].items():
            words = f"predictions of {name} that miss by over {error:.3g}"
            yield rate("model error", name, words, ("missed", name), ("predicted", name), [name])
        for grade in traits.applied.scale.grades.index[1:] if traits.applied.scale else ():
            words = f"records whose risk is {grade} or worse"
            yield rate("risk", grade, words, ("risk", grade), ("scored", ""), ["(risk)"])

    def _words(self, items: Sequence[str]) -> str:
        return " and ".join(map(self._phrase, items))

    def _sign(self, item: str) -> int:
        """A class has its own meaning, and an item that of the classes it goes with. Other counts are of defects."""
        known = self._traits.polarity.get(item) or self._learned["signs"].get(item)
        return known or int(self._kinds[item] in ("event", "count", "group"))

    def _has(self, items: Sequence[str]) -> list[Trait]:
        return [*dict.fromkeys([RECORD, *(("has", name) for item in items for name in self._traits.behind[item])])]

    def _topics(self, items: Sequence[str]) -> frozenset[str]:
        """A column's bins and values rise and fall against each other, and a group with its members."""
        topics: set[str] = set()
        for item in items:
            if self._kinds[item] in ("range", "category", "state"):
                topics |= {*self._traits.behind[item]}
            else:
                topics |= {item, *(self._items["below"][item] if self._traits.vocabulary.has_taxonomy else ())}
        return frozenset(topics)
