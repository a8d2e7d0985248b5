"""From records to the items that they hold. `items` is part of the table `items`, indexed by the items' numbers."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Baskets, Bitsets, Incidence, Sets
from rulemill.algorithms.threads import parallel_map
from rulemill.data.records import Records

DENSE_ITEMS = 100  # per column on average; with more, a list of items per record is smaller than bitsets


def encode(items: pd.DataFrame, records: Records) -> Incidence:
    """What each record holds in its own right, without the groups of a taxonomy."""
    columns = [part for _, part in items[items["kind"] != "group"].groupby(["column", "kind"], sort=False)]
    if len(items) <= DENSE_ITEMS * len(columns):
        return _as_bitsets(columns, len(items), records)
    return _as_baskets(columns, len(items), records)


def _as_bitsets(columns: list[pd.DataFrame], size: int, records: Records) -> Bitsets:
    words = np.zeros((size, bits.width(len(records))), np.uint64)

    def fill(items: pd.DataFrame) -> None:
        for item, flags in _flags(items, records):
            words[item] = bits.pack(flags)

    parallel_map(fill, columns)
    return Bitsets(words, len(records))


def _as_baskets(columns: list[pd.DataFrame], size: int, records: Records) -> Baskets:
    by_column = parallel_map(lambda items: list(_pairs(items, records)), columns)
    pairs = [pair for column in by_column for pair in column]
    holders = np.concatenate([holders for holders, _ in pairs])
    items = np.concatenate([items for _, items in pairs])
    lengths = np.bincount(holders, minlength=len(records))
    return Baskets(Sets.of(lengths, items[np.argsort(holders, kind="stable")]), size)


def _pairs(items: pd.DataFrame, records: Records) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The records that hold one column's items, and those items."""
    name, kind = items["column"].iloc[0], items["kind"].iloc[0]
    if kind in ("range", "count"):
        for item, flags in _flags(items, records):
            holders = np.flatnonzero(flags)
            yield holders, np.full(len(holders), item, np.int32)
        return
    if kind == "event":
        holders, codes, values, _ = records.events()
    else:
        holders = np.arange(len(records))
        codes, values = records.states(name) if kind == "state" else records.categories(name)
    # The -1 at the end of each array is what an unknown value, and then a missing one, looks up.
    item_of_value = np.append(items.index.to_numpy(np.int32), -1)[pd.Index(items["value"]).get_indexer(values)]
    held = np.append(item_of_value, -1).astype(np.int32)[codes]
    yield holders[held >= 0], held[held >= 0]


def _flags(items: pd.DataFrame, records: Records) -> Iterator[tuple[int, np.ndarray]]:
    """For each of one column's items, whether each record holds it."""
    name, kind = items["column"].iloc[0], items["kind"].iloc[0]
    if kind == "count":
        yield items.index[0], records.numbers(name) > 0
    elif kind == "range":
        values = records.numbers(name)
        is_past = np.greater_equal if items["closed"].iloc[0] == "left" else np.greater
        past = cache(lambda edge: is_past(values, edge))
        for item, lower, upper in zip(items.index, items["lower"], items["upper"], strict=True):
            yield item, past(lower) & ~past(upper)
    else:
        [(holders, held)] = _pairs(items, records)
        for item in items.index:
            flags = np.zeros(len(records), bool)
            flags[holders[held == item]] = True
            yield item, flags
