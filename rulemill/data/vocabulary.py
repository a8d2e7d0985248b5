"""Some rows of the table `items`, numbered from 0: looked up by name, applied to records, put into words.

A set of items is a boolean for each.
"""

from collections.abc import Collection, Iterable
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy from scipy import sparse

from rulemill.algorithms.mining.fuzzy import Fuzzy, crisp
from rulemill.algorithms.mining.incidence import Incidence, Sets
from rulemill.algorithms.mining.rules import item_hashes
from rulemill.config.analysis import Side
from rulemill.config.variables import Key
from rulemill.data import conditions, encoding, wording
from rulemill.data.conditions import Condition, Present
from rulemill.data.records import Records
from rulemill.errors import ConfigError, suggest
from rulemill.text import fold, fold_value

GROUPS = "(taxonomy)"  # in place of a column, for the items that are groups
MOST_SUGGESTED = 5_000  # items that a misspelt name is compared with


class Vocabulary:
    def __init__(self, items: pd.DataFrame, time_columns: Collection[str] = ()) -> None:
        """The config may name the `time_columns` too. They have no items, but a finding may be about a period."""
        self.time_columns = time_columns
        self.items = items.reset_index(drop=True)
        self.has_taxonomy = "node" in items and bool(items["node"].notna().any())
        self.names = pa.array(self.items["item"].tolist(), pa.string())

    def __len__(self) -> int:
        return len(self.items)

    def encode(self, records: Records) -> Incidence:
        """What each record holds, to any degree."""
        return crisp(self.encode_with_degrees(records))

    def encode_with_degrees(self, records: Records) -> Incidence | Fuzzy:
        held = encoding.encode(self.items, records)
        if not self.has_taxonomy:
            return held
        return Fuzzy(held, self.degrees) if (self.degrees.data < 1).any() else held.widened(self.degrees)

    def phrase(self, item: int) -> str:
        return self.describe(conditions.of_item(self.items.iloc[item]))

    def describe(self, condition: Condition) -> str:
        return wording.phrase(condition, self._taxonomy_names)

    def condition(self, item: int) -> Condition:
        """What a record must meet to hold an item. In a taxonomy, any item below it will do."""
        row = self.items.iloc[item]
        members = self.degrees[[item]].indices.tolist() if self.has_taxonomy else []
        if not members:
            return conditions.of_item(row)
        rows = self.items.iloc[sorted([item, *members])].query("kind != 'group'")
        return Present(row["column"], row["item"], tuple(conditions.of_item(member) for _, member in rows.iterrows()))

    def meeting(self, condition: Condition, records: Records, held: Incidence) -> np.ndarray:
        """Whether each record meets a condition. `held` is their items. Without its column, none does."""
        if isinstance(condition, Present):
            holders = held.holding((self.items["item"] == condition.name).to_numpy()) != condition.negated
        else:
            holders = condition.holds(records)
        return holders & all(column in records.names for column in condition.columns)

    def numbers(self, names: Iterable[str]) -> np.ndarray:
        """-1 for a name that is no item."""
        return self._index.get_indexer(list(names))

    def sets(self, lists: pa.ChunkedArray) -> Sets:
        """Lists of names, as stored in `rules`, by number."""
        numbers = pc.index_in(pc.list_flatten(lists), self.names)
        return Sets.of(pc.list_value_length(lists).to_numpy(), numbers.to_numpy())

    def only(self, item: int) -> np.ndarray:
        return np.arange(len(self)) == item

    def of_column(self, name: str | None) -> np.ndarray:
        return (self.items["column"] == name).to_numpy()

    def of_columns(self, names: Collection[str]) -> np.ndarray:
        return self.items["column"].isin(names).to_numpy()

    def of_kind(self, *kinds: str) -> np.ndarray:
        return self.items["kind"].isin(kinds).to_numpy()

    @property
    def single(self) -> np.ndarray:
        """All but the ranges that span several bins."""
        return (self.items["span"] == 1).to_numpy()

    def columns_behind(self, items: np.ndarray) -> list[str]:
        """The columns that it takes to tell whether a record holds some items."""
        if self.has_taxonomy:
            items = items | (items @ self.degrees > 0)
        return [name for name in self.items["column"][items].unique() if name != GROUPS]

    @cached_property
    def hashes(self) -> np.ndarray:
        return item_hashes(self.items["item"])

    @cached_property
    def groups(self) -> np.ndarray:
        """Items that share a number exclude or overlap each other, so no rule holds two of them."""
        columns, _ = pd.factorize(self.items["column"])
        return np.where(self.of_kind("event", "group"), len(self) + np.arange(len(self)), columns)

    @cached_property
    def degrees(self) -> Any:
        """A sparse matrix of the degree to which each item (a row) is present where one below it (a column) is."""
        nodes = self.items[["below", "degrees"]].explode(["below", "degrees"]).reset_index(names="group")
        pairs = nodes.merge(self.items[["node"]].reset_index(names="member"), left_on="below", right_on="node")
        is_node = (self.items["item"] == self.items["node"]).to_numpy()  # `defect=rust` has no members
        pairs = pairs[(pairs["group"] != pairs["member"]) & is_node[pairs["group"]]]
        cells = pairs["degrees"].astype(float), (pairs["group"], pairs["member"])
        return sparse.csr_array(cells, (len(self), len(self)))

    @cached_property
    def clashes(self) -> Any:
        """A sparse matrix of the items that share a descendant. They go together by construction."""
        if not self.has_taxonomy:
            return None
        numbers, nodes = pd.factorize(self.items["below"].explode())
        below = Sets.of(self.items["below"].map(len).to_numpy(), numbers).matrix(len(nodes))
        shared = below @ below.T
        shared.setdiag(0)
        return shared > 0

    def matching(self, terms: Iterable[str], key: Key) -> np.ndarray:
        """The items that the config names under `key`. Each term is a column or an item."""
        matched = np.zeros(len(self), bool)
        for term in terms:
            of_column = (self._folded["column"] == fold(term)).to_numpy()
            # An exact name wins, so that analyte=Co is not also analyte=CO.
            named = self.items["item"] == term if term in self._index else self._folded["item"] == fold(term)
            items = of_column | named.to_numpy()
            if self.has_taxonomy:  # a column stands for the groups that draw on it too
                items |= self.degrees @ of_column > 0
            if not items.any() and fold(term) not in map(fold, self.time_columns):
                hint = suggest(term, dict.fromkeys([*self.items["column"], *self.items["item"][:MOST_SUGGESTED]]))
                raise ConfigError(f"names {term}, which is neither a mined column nor an item. {hint}", key)
            matched |= items
        return matched

    def permitted(self, side: Side, name: str) -> np.ndarray:
        """The items that may stand on one side of a rule. `name` is that side's key under `mining`."""
        barred = self.matching(side.bar, ("mining", name, "bar"))
        if self.has_taxonomy:
            barred |= ~self.items["searched"].to_numpy(bool)
            if side.level:
                barred |= ~self.items["level"].isin(side.level).to_numpy()
            if side.under:
                barred |= ~self._under(side.under, ("mining", name, "under"))
        if not side.allow:
            return ~barred
        required = self.matching(side.require, ("mining", name, "require"))
        allowed = self.matching(side.allow, ("mining", name, "allow"))
        return (allowed | required) & ~barred

    def class_item(self, target: str, value: str, key: Key) -> int:
        """The item for a value of the target, as the config writes it."""
        values = self.items["item"][self.of_column(target)].str.removeprefix(f"{target}=")
        for spelling in (fold_value, fold):
            if items := [item for item, known in values.items() if spelling(known) == spelling(value)]:
                return int(items[0])
        raise ConfigError(f"names {value}, which {target} never is. {suggest(value, values)}", key)

    def _under(self, nodes: Iterable[str], key: Key) -> np.ndarray:
        above = self.items["above"].explode()
        folded = above.map(cache(fold))
        for node in nodes:
            if not (folded == fold(node)).any():
                raise ConfigError(f"names {node}, which has no items. {suggest(node, above.unique())}", key)
        return folded.isin([fold(node) for node in nodes]).groupby(level=0).any().to_numpy()

    @cached_property
    def _taxonomy_names(self) -> dict[str, str]:
        if not self.has_taxonomy:
            return {}
        named = self.items.dropna(subset="name")
        return dict(zip(named["item"], named["name"], strict=True))

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.items["item"])

    @cached_property
    def _folded(self) -> pd.DataFrame:
        return self.items[["column", "item"]].map(cache(fold))
