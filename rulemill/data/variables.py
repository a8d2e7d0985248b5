"""What a model can take in or predict: numeric columns, and how often a record has an item."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from rulemill.config.document import Key
from rulemill.data.records import Records
from rulemill.data.tables import Tables
from rulemill.data.vocabulary import Vocabulary
from rulemill.errors import ConfigError, suggest
from rulemill.text import fold


class Variables:
    """Those of a run. An item that is a group counts its members, each times its degree."""

    def __init__(self, tables: Tables) -> None:
        self.vocabulary = vocabulary = Vocabulary(tables.frame("items"))
        self.counted = vocabulary.items["kind"].isin(["event", "count", "group"]).to_numpy()
        self.items = {name: item for item, name in vocabulary.items["item"][self.counted].items()}
        schema, self.types = tables.table("clean", where="false").schema, {}
        for row in tables.rows("columns"):
            kind = schema.field(row["column"]).type
            if (pa.types.is_integer(kind) or pa.types.is_floating(kind)) and row["type"] not in ("id", "ignore"):
                self.types[row["column"]] = row["type"]

    def find(self, name: str, key: Key) -> str:
        known = {fold(known): known for known in [*self.types, *self.items]}
        if fold(name) not in known:
            raise ConfigError(
                f"names {name}, which is no numeric column, event or group. {suggest(name, known.values())}", key
            )
        return known[fold(name)]

    def columns_behind(self, names: Sequence[str]) -> list[str]:
        items = self.vocabulary.items["item"].isin(names).to_numpy() & self.counted
        return [*dict.fromkeys([*self.vocabulary.columns_behind(items), *(n for n in names if n not in self.items)])]

    def related(self, name: str) -> set[str]:
        """The name itself, and the items that count some of the same things."""
        if name not in self.items or not self.vocabulary.has_taxonomy:
            return {name}
        return {name, *self.vocabulary.items["item"].iloc[self.vocabulary.clashes[[self.items[name]]].indices]}


class Values:
    """The variables of some records."""

    def __init__(self, variables: Variables, records: Records) -> None:
        self._variables, self._records, self._items = variables, records, variables.vocabulary.items

    def matrix(self, names: Sequence[str], rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """A column for each name, with NaN for a missing value."""
        found = np.empty((len(np.arange(len(self._records))[rows]), len(names)), order="F")
        for position, name in enumerate(names):
            found[:, position] = self.of(name)[rows]
        return found

    def of(self, name: str) -> np.ndarray:
        vocabulary, item = self._variables.vocabulary, self._variables.items.get(name)
        if item is None:
            return self._records.numbers(name)
        values = self._own(item)
        if vocabulary.has_taxonomy:
            members = vocabulary.degrees[[item]]
            for member, degree in zip(members.indices, members.data, strict=True):
                values = values + degree * self._own(member)
        return values

    def total(self, but: set[str]) -> np.ndarray:
        """Each record's sum of all counts but some."""
        chosen, total = ~self._items["item"].isin(but), np.zeros(len(self._records))
        if (events := (chosen & (self._items["kind"] == "event")).to_numpy()).any():
            total += self._events @ events
        for item in self._items.index[chosen & (self._items["kind"] == "count")]:
            total += np.nan_to_num(self._own(item))
        return total

    def _own(self, item: int) -> np.ndarray:
        row = self._items.iloc[item]
        if row["kind"] == "event":
            return self._events[:, [item]].toarray()[:, 0]
        if row["kind"] == "category":
            numbers, values = self._records.categories(row["column"])
            return np.append(np.array(values, object) == row["value"], False)[numbers].astype(float)
        return self._records.numbers(row["column"]) if row["kind"] == "count" else np.zeros(len(self._records))

    @cached_property
    def _events(self) -> Any:
        holders, numbers, values, amounts = self._records.events()
        events = self._items[self._items["kind"] == "event"]
        items = np.append(events.index, -1)[pd.Index(events["value"]).get_indexer(values)][numbers]
        known = items >= 0
        cells = amounts[known].astype(float), (holders[known], items[known])
        counts = sparse.csc_array(cells, (len(self._records), len(self._items)))
        return counts.minimum(1) if self._records.layout.kind == "baskets" else counts
