"""Which rates a baseline has, and their words."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from rulemill.data.conditions import Blank
from rulemill.monitoring import best_ranges
from rulemill.monitoring.calibration import Calibration
from rulemill.monitoring.indicators import EVERY_RECORD, Flag, Indicator
from rulemill.monitoring.measurements import figure
from rulemill.monitoring.rates import RULE_LIST, UNKNOWN, Rate
from rulemill.monitoring.watchlist import ADVERSE, Watchlist, basic_items
from rulemill.text import percent

MOST_CATEGORIES = 200  # the commonest, within which the defects are watched


class RateCatalogue:
    """Defines the rates of one baseline."""

    def __init__(self, watchlist: Watchlist, calibration: Calibration) -> None:
        self._watchlist = watchlist
        self._calibration = calibration
        self._items = watchlist.vocabulary.items.set_index("item")
        self._kinds = self._items["kind"].to_dict() | dict.fromkeys(watchlist.conditions, "condition")
        self._phrase = cache(self._in_a_phrase)
        classes = self._items["column"][watchlist.of_targets(watchlist.vocabulary) & watchlist.vocabulary.single]
        self._classes = classes.map(classes.value_counts()).to_dict()  # by class, how many its target has

    def standing_rates(self) -> list[Rate]:
        """Those that every batch is checked for."""
        items = self._items.index[basic_items(self._watchlist.vocabulary)]
        confidences = [
            self.confidence("confidence", rule["antecedent"], rule["consequent"], rule["rule_id"], rule["finding"])
            for rule in self._watchlist.rules
        ]
        return [
            *self._missing_rates(),
            *self._model_rates(),
            *self._levels(),
            *(self._support([item], self._item_sign(item)) for item in items),
            *{rate.subject: rate for rate in [*self._defects_by_category(), *confidences]}.values(),
            *self._defects_by_site(),
            *self._coverages(),
        ]

    def confidence(
        self,
        check: str,
        antecedent: Sequence[str],
        consequent: Sequence[str],
        rule_id: str | None = None,
        headline: bool = False,
    ) -> Rate:
        return Rate(
            check=check,
            subject=f"{', '.join(antecedent)} → {', '.join(consequent)}",
            description=f"When {self._in_words(antecedent)}, the share in which {self._in_words(consequent)}",
            hit=consequent,
            among=[*antecedent, *self._observable(consequent)],
            sign=self._consequent_sign(consequent[0]),
            topics=self._topics([*antecedent, *consequent]),
            conditions=self._topics(antecedent),
            rule_id=rule_id,
            headline=headline,
        )

    def _support(self, items: Sequence[str], sign: int) -> Rate:
        classes = self._classes.get(items[0]) if len(items) == 1 else None
        is_class = classes is not None
        return Rate(
            check="grade" if is_class else "item",
            subject=", ".join(items),
            description=f"The share of records in which {self._in_words(items)}",
            hit=items,
            among=self._observable(items),
            sign=sign,
            topics=self._topics(items),
            headline=is_class,
            of_target=is_class,
            mirrored=classes == 2,
        )

    def _defects_by_category(self) -> list[Rate]:
        """A rise in one district may never show in the overall rate, nor in any one batch."""
        is_class = self._items.index.isin(self._classes)
        categories = self._items["count"][(self._items["kind"] == "category") & ~is_class]
        return [
            self.confidence("confidence", [category], [defect])
            for defect in self._defects()
            for category in categories.nlargest(MOST_CATEGORIES).index
        ]

    def _defects_by_site(self) -> Iterator[Rate]:
        column = self._watchlist.config.validation.group or ""
        for defect in self._defects():
            for site in self._watchlist.sites:
                yield Rate(
                    check="confidence",
                    subject=f"{column}={site} → {defect}",
                    description=f"When {column} is {site}, the share in which {self._phrase(defect)}",
                    hit=[defect],
                    among=[Flag("site", site), *self._observable([defect])],
                    sign=self._consequent_sign(defect),
                    topics=self._topics([defect]) | {column},
                    conditions=frozenset([column]),
                )

    def _defects(self) -> list[str]:
        """The adverse classes, and the rarer class of each target that has two and names neither."""
        signs = self._watchlist.class_signs
        unnamed = self._items.loc[
            [item for item, classes in self._classes.items() if classes == 2 and item not in signs]
        ]
        rarer = unnamed.groupby("column")["count"].idxmin()
        return [*(item for item, sign in signs.items() if sign == ADVERSE), *rarer]

    def _levels(self) -> Iterator[Rate]:
        """The centre and the spread of each measurement."""
        for column, usual in self._calibration.thresholds.measurements.items():
            is_target = column in self._watchlist.targets
            centre = Rate(
                check="level",
                subject=column,
                description=f"The share of records in which {column} is above {figure(usual.middle)}",
                hit=[Flag("above", column)],
                among=[Flag("measured", column)],
                sign=self._calibration.level_signs[column],
                topics=frozenset([column]),
                headline=is_target,
                of_target=is_target,
            )
            yield centre
            usual_range = f"{figure(usual.lower)} to {figure(usual.upper)}"
            yield replace(
                centre,
                subject=f"spread of {column}",
                description=f"The share of records in which {column} is outside its usual range of {usual_range}",
                hit=[Flag("unusual", column)],
            )

    def _coverages(self) -> Iterable[Rate]:
        """The support of each antecedent that is more than a basic item, which has its rate already."""
        basic = set(self._items.index[basic_items(self._watchlist.vocabulary)])
        coverages: dict[tuple[str, ...], Rate] = {}
        for rule in self._watchlist.rules:
            antecedent = rule["antecedent"]
            if (len(antecedent) == 1 and antecedent[0] in basic) or tuple(antecedent) in coverages:
                continue
            item_signs = {self._item_sign(item) for item in antecedent}
            shared_sign = item_signs.pop() if len(item_signs) == 1 else UNKNOWN
            support = self._support(antecedent, self._watchlist.class_signs.get(rule["consequent"][0], shared_sign))
            coverages[tuple(antecedent)] = replace(
                support, check="coverage", conditions=support.topics, rule_id=rule["rule_id"]
            )
        return coverages.values()

    def _missing_rates(self) -> Iterator[Rate]:
        """More gaps are for the worse, unless a column is mostly blank, as one of ticks or defects is."""
        item_column = self._watchlist.dataset.layout.item
        for column in self._watchlist.columns:
            if column != item_column:
                yield Rate(
                    check="missing",
                    subject=column,
                    description=f"The share of records without {column}",
                    hit=[Flag("missing", column)],
                    among=[Flag("supplied", column)],
                    sign=UNKNOWN if column in self._calibration.sparse_columns else ADVERSE,
                    topics=frozenset([column]),
                )

    def _model_rates(self) -> Iterator[Rate]:
        """Of the best grade's ranges, the rule list, the networks and the risk scale."""
        watchlist, thresholds = self._watchlist, self._calibration.thresholds
        if thresholds.ranges:
            held = percent(self._calibration.coverage)
            ranges = best_ranges.describe(thresholds.ranges)
            yield _adverse_headline(
                check="outside",
                subject="best grade's ranges",
                share_of=f"records outside the ranges that hold {held} of the best grade ({ranges})",
                hit=Flag("outside"),
                among=Flag("has ranges"),
                topics=thresholds.ranges,
            )
        if watchlist.classifier:
            yield _adverse_headline(
                check="model error",
                subject=RULE_LIST,
                share_of="records that the rule list grades wrongly",
                hit=Flag("misclassified"),
                among=Flag("classified"),
                topics=[watchlist.classifier.target],
            )
        for target, error in thresholds.large_errors.items():
            yield _adverse_headline(
                check="model error",
                subject=target,
                share_of=f"predictions of {target} that miss by over {error:.3g}",
                hit=Flag("mispredicted", target),
                among=Flag("predicted", target),
                topics=[target],
            )
        for grade in watchlist.risk_grades[1:]:
            yield _adverse_headline(
                check="risk",
                subject=grade,
                share_of=f"records whose risk is {grade} or worse",
                hit=Flag("risk", grade),
                among=Flag("has risk"),
                topics=["(risk)"],
            )

    def _in_a_phrase(self, item: str) -> str:
        if condition := self._watchlist.conditions.get(item):
            return self._watchlist.all_items.describe(condition)
        return self._watchlist.vocabulary.phrase(self._items.index.get_loc(item))

    def _in_words(self, items: Sequence[str]) -> str:
        return " and ".join(self._phrase(item) for item in items)

    def _item_sign(self, item: str) -> int:
        """A class has its own sign, and an item that of the classes it goes with. Other counts are of defects."""
        if sign := self._watchlist.class_signs.get(item) or self._calibration.item_signs.get(item):
            return sign
        return ADVERSE if self._kinds[item] in ("event", "count", "group") else UNKNOWN

    def _consequent_sign(self, item: str) -> int:
        """That of a class. Without a target, more of an event or a count is worse."""
        if self._watchlist.targets:
            return self._watchlist.class_signs.get(item, UNKNOWN)
        return self._item_sign(item)

    def _observable(self, items: Sequence[str]) -> list[Indicator]:
        """The indicators of the records for which it is known whether they hold the items."""
        flags = []
        for item in items:
            kind = "supplied" if isinstance(self._watchlist.conditions.get(item), Blank) else "present"
            flags += [Flag(kind, column) for column in self._watchlist.columns_of_item[item]]
        return [EVERY_RECORD, *dict.fromkeys(flags)]

    def _topics(self, items: Sequence[str]) -> frozenset[str]:
        """A column's bins and values rise and fall against each other, and a group with its members."""
        topics: set[str] = set()
        for item in items:
            if self._kinds[item] in ("range", "category", "state", "condition"):
                topics.update(self._watchlist.columns_of_item[item])
                continue
            topics.add(item)
            if self._watchlist.vocabulary.has_taxonomy:
                topics.update(self._items["below"][item])
        return frozenset(topics)


def _adverse_headline(check: str, subject: str, share_of: str, hit: Flag, among: Flag, topics: Iterable[str]) -> Rate:
    return Rate(
        check=check,
        subject=subject,
        description=f"The share of {share_of}",
        hit=[hit],
        among=[among],
        sign=ADVERSE,
        topics=frozenset(topics),
        headline=True,
    )
