"""The features of a dataset that the config lets a finding use."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from rulemill.algorithms.threads import parallel_map
from rulemill.analyses.causes.features import Categories, Feature, Flag, Scale, names_of
from rulemill.config.analysis import Side
from rulemill.config.variables import Key
from rulemill.data.conditions import Blank, Measure, Period, Range, Word
from rulemill.data.dataset import Dataset
from rulemill.data.items import why_unmined
from rulemill.report.section import grouped
from rulemill.text import fold

MOST_ITEMS = 500  # events, counts and groups; the commonest are taken
MOST_CODES = 32  # whole numbers with no more values than this may be codes, such as machines, so sets are tried too
_REQUIRE = ("mining", "antecedent", "require")


@dataclass(frozen=True)
class Candidates:
    dataset: Dataset
    side: Side  # `mining.antecedent`
    binned: Collection[str]  # the columns whose bins the config fixes
    time: str | None

    def features(self, barred: Collection[str | None]) -> list[Feature]:
        """A column of which the config names single items gives just its items."""
        vocabulary = self.dataset.vocabulary
        permitted = vocabulary.permitted(self.side, "antecedent")
        required = self._items((term for term in self.side.require if not self.column_named(term)), _REQUIRE)
        by_item = vocabulary.of_kind("event", "count", "group")
        items_of = vocabulary.items[vocabulary.single].groupby("column").groups
        whole_columns = []
        for name in filter(self._is_usable, self.dataset.columns):
            items = items_of.get(name)
            if items is None:
                if self._is_permitted_by_name(name):
                    whole_columns.append(name)
            elif permitted[items].all() and not required[items].any():
                whole_columns.append(name)
            else:
                by_item = by_item | vocabulary.items.index.isin(items)
        by_column = parallel_map(lambda name: [] if name in barred else list(self._of_column(name)), whole_columns)
        features = [feature for features in by_column for feature in features] + self._of_items(permitted & by_item)
        return [feature for feature in features if not any(column in barred for column in feature.columns)]

    def column_named(self, term: str) -> str | None:
        return next((name for name in self.dataset.columns if fold(name) == fold(term)), None)

    def names(self, term: str, key: Key) -> frozenset[str]:
        """A term of the config, as the column or the items that it means."""
        if column := self.column_named(term):
            return frozenset([column])
        return frozenset(self.dataset.vocabulary.items["item"][self._items([term], key)])

    def required(self, features: list[Feature]) -> list[frozenset[Feature]]:
        terms = [self.names(term, _REQUIRE) for term in self.side.require]
        return [frozenset(feature for feature in features if names_of(feature) & names) for names in terms]

    @cached_property
    def _bins(self) -> dict[str, list[dict]]:
        return grouped(self.dataset.tables.rows("bins"), "column")

    def _is_usable(self, name: str) -> bool:
        column = self.dataset.columns[name]
        is_mined = column["type"] in ("number", "category") and not why_unmined(self.dataset, column)
        return name == self.time or (is_mined and name != self.dataset.layout.item)

    def _items(self, terms: Iterable[str], key: Key) -> np.ndarray:
        return self.dataset.vocabulary.matching(terms, key)

    def _is_permitted_by_name(self, column: str) -> bool:
        """For a column without items: the time, or one that varies only in the holdout."""
        side = self.side
        if column in map(self.column_named, side.bar) or side.under or side.level:
            return False
        return not side.allow or column in map(self.column_named, side.allow + side.require)

    def _of_column(self, name: str) -> Iterator[Feature]:
        self.dataset.cancel.check()
        records = self.dataset.records
        kind = self.dataset.columns[name]["type"]
        if kind == "category":
            codes, values = records.categories(name)
            if len(values) > 1:
                yield from Categories.of(name, codes, values)
        else:
            yield from self._of_numbers(name, kind)
        if kind == "time" or not records.column(name).null_count:
            return
        words = [Word(name, word) for word in self.dataset.states.get(name, ())]
        without_a_value: list[Blank | Word] = [Blank(name), *words]
        for condition in without_a_value:
            holders = condition.holds(records)
            if holders.any() and not holders.all():
                yield Flag.of(condition, holders)

    def _of_numbers(self, name: str, kind: str) -> Iterator[Feature]:
        records = self.dataset.records
        values = records.numbers(name)
        whole = pa.types.is_integer(records.column(name).type)
        if name in self.binned:
            if bins := self._bins.get(name):
                everything = Range(Measure(name), closed=bins[0]["closed"], whole=whole)
                edges = np.array([row["lower"] for row in bins[1:]])
                yield Scale.on_bins(values, everything, edges, supervised=bins[0]["method"] == "supervised")
            return
        scale = Scale.on_grid(values, Period(Measure(name)) if kind == "time" else Range(Measure(name), whole=whole))
        if scale.size > 1:
            yield scale
        if whole and 3 < scale.size <= MOST_CODES:
            yield from Categories.of(name, *records.categories(name))

    def _of_items(self, wanted: np.ndarray) -> list[Feature]:
        vocabulary = self.dataset.vocabulary
        commonest = vocabulary.items["count"][wanted].nlargest(MOST_ITEMS).index.sort_values()
        may_be_absent = vocabulary.of_kind("event", "count", "group") & ~self._items(self.side.require, _REQUIRE)
        return [
            Flag.of(
                vocabulary.condition(item), self.dataset.incidence.holding(vocabulary.only(item)), may_be_absent[item]
            )
            for item in commonest
        ]
