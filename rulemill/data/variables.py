"""What a model can take in or predict: numeric columns, and how often a record has an item.

A network can take in columns of categories too.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy import sparse

from rulemill.config.variables import Key
from rulemill.data.records import Records
from rulemill.data.vocabulary import Vocabulary
from rulemill.errors import ConfigError, suggest
from rulemill.text import fold

BLANK = ""  # the category of an empty cell


class Variables:
    """Those of a run. An item that is a group counts its members, each times its degree."""

    def __init__(self, vocabulary: Vocabulary, numeric_columns: list[str]) -> None:
        self.vocabulary = vocabulary
        self.numeric_columns = numeric_columns
        self.is_counted = vocabulary.of_kind("event", "count", "group")
        self.counts = {name: item for item, name in vocabulary.items["item"][self.is_counted].items()}  # item numbers

    def __contains__(self, name: str) -> bool:
        return name in self.counts or name in self.numeric_columns

    @cached_property
    def category_columns(self) -> list[str]:
        """Those that vary and are stored as text. Flags and grades are among the numeric columns."""
        columns = self.vocabulary.items["column"][self.vocabulary.of_kind("category")].unique()
        return [name for name in columns if name not in self]

    def find(self, name: str, key: Key) -> str:
        """A variable by the name that the config gives it under `key`."""
        return _spelled(name, [*self.numeric_columns, *self.counts], "numeric column, event or group", key)

    def find_input(self, name: str, key: Key) -> str:
        """As `find`, but it may be a column of categories."""
        names = [*self.category_columns, *self.numeric_columns, *self.counts]
        return _spelled(name, names, "numeric column, category that varies, event or group", key)

    def columns_behind(self, names: Sequence[str]) -> list[str]:
        """The columns that it takes to work out some variables."""
        items = self.vocabulary.items["item"].isin(names).to_numpy() & self.is_counted
        columns = [name for name in names if name not in self.counts]
        return list(dict.fromkeys([*self.vocabulary.columns_behind(items), *columns]))

    def are_in(self, names: Sequence[str], columns: Collection[str]) -> bool:
        """Whether records with these columns have the variables."""
        return set(self.columns_behind(names)).issubset(columns)

    def related(self, name: str) -> set[str]:
        """The name itself, and the items that count some of the same things."""
        if name not in self.counts or not self.vocabulary.has_taxonomy:
            return {name}
        overlapping = self.vocabulary.clashes[[self.counts[name]]].indices
        return {name, *self.vocabulary.items["item"].iloc[overlapping]}


def _spelled(name: str, names: list[str], kinds: str, key: Key) -> str:
    if name in names:
        return name
    spellings = {fold(known): known for known in names}
    if fold(name) not in spellings:
        raise ConfigError(f"names {name}, which is no {kinds}. {suggest(name, spellings.values())}", key)
    return spellings[fold(name)]


class Values:
    """The variables of some records, with NaN for a missing value."""

    def __init__(self, variables: Variables, records: Records) -> None:
        self._variables = variables
        self._records = records
        self._items = variables.vocabulary.items

    def matrix(self, names: Sequence[str]) -> np.ndarray:
        """A column for each name, and a row for each record."""
        matrix = np.empty((len(self._records), len(names)), order="F")
        for position, name in enumerate(names):
            matrix[:, position] = self.of(name)
        return matrix

    def of(self, name: str) -> np.ndarray:
        vocabulary, item = self._variables.vocabulary, self._variables.counts.get(name)
        if item is None:
            return self._records.numbers(name)
        values = self._of_item(item)
        if vocabulary.has_taxonomy:
            members = vocabulary.degrees[[item]]
            for member, degree in zip(members.indices, members.data, strict=True):
                values = values + degree * self._of_item(member)
        return values

    def is_category(self, name: str) -> bool:
        return name in self._variables.category_columns

    def categories(self, name: str) -> pd.Categorical:
        """Each record's value in a column of categories, or BLANK."""
        codes, values = self._records.categories(name)
        return pd.Categorical([*values, BLANK])[codes]

    def total(self, but: set[str]) -> np.ndarray:
        """Each record's sum of all counts but some."""
        vocabulary = self._variables.vocabulary
        chosen = ~self._items["item"].isin(but).to_numpy()
        total = np.zeros(len(self._records))
        if (events := chosen & vocabulary.of_kind("event")).any():
            total += self._event_counts @ events
        for item in np.flatnonzero(chosen & vocabulary.of_kind("count")).tolist():
            total += np.nan_to_num(self._of_item(item))
        return total

    def _of_item(self, item: int) -> np.ndarray:
        """Without its members."""
        row = self._items.iloc[item]
        if row["kind"] == "event":
            return self._event_counts[:, [item]].toarray()[:, 0]
        if row["kind"] == "category":
            codes, values = self._records.categories(row["column"])
            return np.append(np.array(values, object) == row["value"], False)[codes].astype(float)
        if row["kind"] == "count":
            return self._records.numbers(row["column"])
        return np.zeros(len(self._records))

    @cached_property
    def _event_counts(self) -> Any:
        """A sparse matrix of records by items. A basket holds an item once, however often it lists it."""
        events = self._records.events()
        known = self._items[self._items["kind"] == "event"]
        items = np.append(known.index, -1)[pd.Index(known["value"]).get_indexer(events.values)][events.codes]
        seen = items >= 0
        cells = events.counts[seen].astype(float), (events.records[seen], items[seen])
        counts = sparse.csc_array(cells, (len(self._records), len(self._items)))
        return counts.minimum(1) if self._records.layout.kind == "baskets" else counts
