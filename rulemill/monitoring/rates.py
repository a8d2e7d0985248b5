"""The rates that are watched."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from rulemill.algorithms.mining.incidence import Sets
from rulemill.monitoring import best
from rulemill.monitoring.traits import USUAL_ERROR, Trait, Traits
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
        traits, rates = self._traits, [*self._of_batches()]
        for item, row in self._items[(self._items["span"] == 1) & self._items["searched"].ne(False)].iterrows():
            is_class = row["column"] == traits.target
            words, sign = f"The share of records in which {self._phrase(item)}", self._sign(item)
            rates.append(
                Rate(
                    "grade" if is_class else "item",
                    item,
                    words,
                    [item],
                    self._has([item]),
                    sign,
                    self._topics([item]),
                    headline=is_class,
                )
            )
        covered = set()
        for rule in traits.rules:
            rates.append(
                self.confidence("confidence", rule["antecedent"], rule["consequent"], rule["rule_id"], rule["finding"])
            )
            if len(items := tuple(rule["antecedent"])) > 1 and items not in covered:
                covered.add(items)
                words, topics = (
                    f"The share of records in which {' and '.join(map(self._phrase, items))}",
                    self._topics(items),
                )
                signs = {self._sign(item) for item in items}
                sign = traits.polarity.get(rule["consequent"][0], signs.pop() if len(signs) == 1 else 0)
                rates.append(
                    Rate(
                        "coverage",
                        ", ".join(items),
                        words,
                        items,
                        self._has(items),
                        sign,
                        topics,
                        topics,
                        rule["rule_id"],
                    )
                )
        return rates

    def confidence(
        self, check: str, when: Sequence[str], then: Sequence[str], rule_id: str | None = None, headline: bool = False
    ) -> Rate:
        words = (
            f"When {' and '.join(map(self._phrase, when))}, the share in which {' and '.join(map(self._phrase, then))}"
        )
        subject, sign = f"{', '.join(when)} → {', '.join(then)}", self._traits.polarity.get(then[0], 0)
        topics = self._topics([*when, *then]), self._topics(when)
        return Rate(check, subject, words, then, [*when, *self._has(then)], sign, *topics, rule_id, headline)

    def _of_batches(self) -> Iterator[Rate]:
        traits, target = self._traits, frozenset(filter(None, [self._traits.target]))
        for name in traits.columns:
            if name not in target and name != traits.config.source.item and traits.config.source.layout != "baskets":
                yield Rate(
                    "missing",
                    name,
                    f"The share of records without {name}",
                    [("lacks", name)],
                    [("brings", name)],
                    1,
                    frozenset([name]),
                )
        if ranges := self._learned["ranges"]:
            words = (
                f"The share of records outside the ranges that hold {percent(self._learned['coverage'])} "
                f"of the best grade ({best.describe(ranges)})"
            )
            yield Rate(
                "outside",
                "best grade's ranges",
                words,
                [("outside", "")],
                [("ranged", "")],
                1,
                frozenset(ranges),
                headline=True,
            )
        if target and "rule_list" in traits.tables.names:
            words = "The share of records that the rule list grades wrongly"
            yield Rate("model error", GRADER, words, [("misgraded", "")], [("graded", "")], 1, target, headline=True)
        for name, error in self._learned["errors"].items():
            words = (
                f"The share of predictions of {name} that miss by over {error:.3g}, as {percent(1 - USUAL_ERROR)} did,"
            )
            yield Rate(
                "model error",
                name,
                words,
                [("missed", name)],
                [("predicted", name)],
                1,
                frozenset([name]),
                headline=True,
            )
        for grade in traits.applied.scale.grades.index[1:] if traits.applied.scale else ():
            words = f"The share of records whose risk is {grade} or worse"
            yield Rate(
                "risk", grade, words, [("risk", grade)], [("scored", "")], 1, frozenset(["(risk)"]), headline=True
            )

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
            if self._kinds[item] in ("range", "category"):
                topics |= {*self._traits.behind[item]}
            else:
                topics |= {item, *(self._items["below"][item] if self._traits.vocabulary.has_taxonomy else ())}
        return frozenset(topics)
