"""Some rows of the table `items`, numbered from 0: applied to records, looked up by name, put into words."""

import math
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.fuzzy import Fuzzy, crisp
from rulemill.algorithms.mining.incidence import Baskets, Bitsets, Incidence, Sets
from rulemill.algorithms.mining.rules import item_hashes
from rulemill.algorithms.threads import parallel_map
from rulemill.config.analysis import Side
from rulemill.config.document import Key
from rulemill.data.binning import number
from rulemill.data.records import Records
from rulemill.errors import ConfigError, suggest
from rulemill.text import fold, fold_value

GROUPS = "(taxonomy)"  # in place of a column, for the items that are groups
DENSE_ITEMS = 100  # per column on average; with more, a list of items per record is smaller than bitsets


class Vocabulary:
    def __init__(self, items: pd.DataFrame) -> None:
        self.items = items.reset_index(drop=True)
        self.has_taxonomy = "node" in items and bool(items["node"].notna().any())
        self.names = pa.array(self.items["item"].tolist(), pa.string())

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def hashes(self) -> np.ndarray:
        return item_hashes(self.items["item"])

    @cached_property
    def groups(self) -> np.ndarray:
        """Items that share a number exclude or overlap each other, so no rule holds two of them."""
        own = self.items["kind"].isin(["event", "group"]).to_numpy()
        return np.where(own, len(self) + np.arange(len(self)), pd.factorize(self.items["column"])[0])

    @cached_property
    def degrees(self) -> Any:
        """A sparse matrix of the degree to which each item (a row) is present where one below it (a column) is."""
        from scipy import sparse

        nodes = self.items[["below", "degrees"]].explode(["below", "degrees"]).reset_index(names="group")
        pairs = nodes.merge(self.items["node"].reset_index(), left_on="below", right_on="node")
        is_node = (self.items["item"] == self.items["node"]).to_numpy()  # `defect=rust` has no members
        pairs = pairs[(pairs["group"] != pairs["index"]) & is_node[pairs["group"]]]
        return sparse.csr_array((pairs["degrees"].astype(float), (pairs["group"], pairs["index"])), (len(self),) * 2)

    @cached_property
    def clashes(self) -> Any:
        """A sparse matrix of the items that share a descendant. They go together by construction."""
        if not self.has_taxonomy:
            return None
        numbers, nodes = pd.factorize(self.items["below"].explode())
        below = Sets.of(self.items["below"].map(len).to_numpy(), numbers).matrix(len(nodes))
        pairs = below @ below.T
        pairs.setdiag(0)
        return pairs > 0

    def columns_behind(self, items: np.ndarray) -> list[str]:
        """The columns that it takes to tell whether a record holds some items, given as a boolean each."""
        items = items | (items @ self.degrees > 0) if self.has_taxonomy else items
        return [name for name in self.items["column"][items].unique() if name != GROUPS]

    def of_column(self, name: str | None) -> np.ndarray:
        return (self.items["column"] == name).to_numpy()

    def matching(self, terms: Iterable[str], key: Key) -> np.ndarray:
        """Whether each item is named by one of the terms, each a column or an item."""
        matched = np.zeros(len(self), bool)
        for term in terms:
            found = self._folded.eq(fold(term)).any(axis=1).to_numpy()
            if term in self.items["item"].to_numpy():  # so that analyte=Co is not also analyte=CO
                found = ((self.items["item"] == term) | (self._folded["column"] == fold(term))).to_numpy()
            if self.has_taxonomy:  # a column stands for the groups that draw on it too
                found = found | (self.degrees @ (self._folded["column"] == fold(term)).to_numpy() > 0)
            if not found.any():
                hint = suggest(term, dict.fromkeys([*self.items["column"], *self.items["item"][:5000]]))
                raise ConfigError(f"names {term}, which is neither a mined column nor an item. {hint}", key)
            matched |= found
        return matched

    def permitted(self, side: Side, name: str) -> np.ndarray:
        """Whether each item may stand on one side of a rule."""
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
        return (self.matching(side.allow, ("mining", name, "allow")) | required) & ~barred

    def _under(self, nodes: Iterable[str], key: Key) -> np.ndarray:
        above = self.items["above"].explode()
        folded = above.map(cache(fold))
        if unknown := next((node for node in nodes if not (folded == fold(node)).any()), None):
            raise ConfigError(f"names {unknown}, which has no items. {suggest(unknown, above.unique())}", key)
        return folded.isin([*map(fold, nodes)]).groupby(level=0).any().to_numpy()

    def class_item(self, target: str, value: str, key: Key) -> int:
        """The item for a value of the target, as the config writes it."""
        own = self.items["item"][self.of_column(target)].str.slice(len(target) + 1)
        for same in (fold_value, fold):
            if matching := [item for item, name in own.items() if same(name) == same(value)]:
                return int(matching[0])
        raise ConfigError(f"names {value}, which {target} never is. {suggest(value, own)}", key)

    @cached_property
    def _folded(self) -> pd.DataFrame:
        return self.items[["column", "item"]].map(cache(fold))

    def sets(self, lists: pa.ChunkedArray) -> Sets:
        """Lists of names, as stored in `rules`, by number."""
        numbers = pc.index_in(pc.list_flatten(lists), self.names)
        return Sets.of(pc.list_value_length(lists).to_numpy(), numbers.to_numpy())

    def encode(self, records: Records) -> Incidence:
        """What each record holds, to any degree."""
        return crisp(self.graded(records))

    def graded(self, records: Records) -> Incidence | Fuzzy:
        own = self._own(records)
        if not self.has_taxonomy:
            return own
        return Fuzzy(own, self.degrees) if (self.degrees.data < 1).any() else own.widened(self.degrees)

    def _own(self, records: Records) -> Incidence:
        columns = [
            items for _, items in self.items[self.items["kind"] != "group"].groupby(["column", "kind"], sort=False)
        ]
        if len(self) <= DENSE_ITEMS * len(columns):
            words = np.zeros((len(self), bits.width(len(records))), np.uint64)

            def fill(items: pd.DataFrame) -> None:
                for item, flags in _flags(items, records):
                    words[item] = bits.pack(flags)

            parallel_map(fill, columns)
            return Bitsets(words, len(records))
        pairs = [pair for found in parallel_map(lambda items: [*_pairs(items, records)], columns) for pair in found]
        holders, items = (np.concatenate(side) for side in zip(*pairs, strict=True))
        lengths = np.bincount(holders, minlength=len(records))
        return Baskets(Sets.of(lengths, items[np.argsort(holders, kind="stable")]), len(self))

    def phrase(self, item: int) -> str:
        """Such as `voltage is below 1`."""
        row = self.items.iloc[item]
        if self.has_taxonomy and isinstance(row["name"], str):
            return f"{row['column']} is {row['name']}" if row["kind"] == "category" else f"{row['name']} is present"
        if row["kind"] in ("category", "state"):
            return f"{row['column']} is {row['value']}"
        if row["kind"] != "range":
            return f"{row['item']} is present"
        low, high, left = number(row["lower"]), number(row["upper"]), row["closed"] == "left"
        if row["lower"] == -math.inf:
            return f"{row['column']} is {f'below {high}' if left else f'at most {high}'}"
        if row["upper"] == math.inf:
            return f"{row['column']} is {f'at least {low}' if left else f'above {low}'}"
        if row["whole"] and left and (first := math.ceil(row["lower"])) <= (last := math.ceil(row["upper"]) - 1):
            return f"{row['column']} is {first if first == last else f'from {first} to {last}'}"
        return f"{row['column']} is {f'from {low} to under {high}' if left else f'above {low} up to {high}'}"


def _pairs(items: pd.DataFrame, records: Records) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The records that hold one column's items, and those items."""
    name, kind = items["column"].iloc[0], items["kind"].iloc[0]
    if kind in ("range", "count"):
        for item, flags in _flags(items, records):
            yield (holders := np.flatnonzero(flags)), np.full(len(holders), item, np.int32)
        return
    if kind == "event":
        holders, numbers, values, _ = records.events()
    else:
        holders = np.arange(len(records))
        numbers, values = records.states(name) if kind == "state" else records.categories(name)
    known = np.append(items.index.to_numpy(np.int32), -1)[pd.Index(items["value"]).get_indexer(values)]
    found = np.append(known, -1).astype(np.int32)[numbers]
    yield holders[found >= 0], found[found >= 0]


def _flags(items: pd.DataFrame, records: Records) -> Iterator[tuple[int, np.ndarray]]:
    """For each of one column's items, whether each record holds it."""
    name, kind = items["column"].iloc[0], items["kind"].iloc[0]
    if kind == "count":
        yield items.index[0], records.numbers(name) > 0
    elif kind == "range":
        values, past = (records.numbers(name), np.greater_equal if items["closed"].iloc[0] == "left" else np.greater)
        beyond = cache(lambda edge: past(values, edge))
        for item, lower, upper in zip(items.index, items["lower"], items["upper"], strict=True):
            yield item, beyond(lower) & ~beyond(upper)
    else:
        holders, found = next(_pairs(items, records))
        for item in items.index:
            flags = np.zeros(len(records), bool)
            flags[holders[found == item]] = True
            yield item, flags
