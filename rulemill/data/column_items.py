"""Learning the items, and the stand-ins for missing values, from the mined records."""

import math
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.config.columns import Bins
from rulemill.data import binning
from rulemill.data.records import Records
from rulemill.errors import ConfigError
from rulemill.text import fold_value, tidy

ALL_SPANS = 20  # with more bins than this, a range of several must be open at one end


@dataclass
class Fitted:
    """One column's rows for the table `items`, or why it has none."""

    items: list[dict] = field(default_factory=list)
    left_out: str | None = None


def fit_fill(records: Records, name: str, numeric: bool, wanted: str | None, mined: np.ndarray) -> dict | None:
    values = records.column(name)
    seen, key = values.filter(mined).drop_null().to_pandas(), ("columns", name, "fill")
    wanted = wanted or ("median" if numeric else "mode")
    if wanted in ("median", "mean") and not numeric:
        raise ConfigError(f"is {wanted}, but {name} is not numbers. Use mode, or a value.", key)
    if wanted in ("median", "mean", "mode"):
        if seen.empty:
            return None
        value = seen.mode().iloc[0] if wanted == "mode" else seen.agg(wanted)
    elif seen.dtype.kind in "if":
        if pd.isna(value := pd.to_numeric(wanted, errors="coerce")):
            raise ConfigError(f"is {wanted}, but {name} holds numbers. Or declare it a category.", key)
    else:
        value = next((known for known in seen.unique() if fold_value(known) == fold_value(wanted)), tidy(wanted))
    value = value if isinstance(value, str) else binning.number(value)
    return {"column": name, "value": value, "count": int(records.gaps(name).sum())}


def fit_ranges(records: Records, name: str, bins: Bins, mined: np.ndarray, classes: np.ndarray | None) -> Fitted:
    """A column's bins, and the ranges that span several of them."""
    column, values = records.column(name), records.numbers(name)[mined]
    if bins.edges:
        edges, method = list(bins.edges), "given"
    else:
        edges, method = binning.fit_edges(values, bins.method, bins.count, classes)
    if (present := np.count_nonzero(~np.isnan(values))) == 0 or not edges:
        return Fitted(left_out="has the same value throughout" if present else "is empty")
    below = np.less if bins.closed == "left" else np.less_equal
    reached = np.array([0, *(np.count_nonzero(below(values, edge)) for edge in edges), present]).tolist()
    edges, size = [-math.inf, *edges, math.inf], len(edges) + 1
    return Fitted(
        [
            {
                "item": f"{name}={binning.label(edges[low], edges[high], bins.closed)}",
                "column": name,
                "kind": "range",
                "lower": edges[low],
                "upper": edges[high],
                "closed": bins.closed,
                "whole": pa.types.is_integer(column.type),
                "span": high - low,
                "count": reached[high] - reached[low],
                "method": method,
            }
            for low, high in combinations(range(size + 1), 2)
            if high - low < size and (size <= ALL_SPANS or high - low == 1 or low == 0 or high == size)
        ]
    )


def fit_categories(records: Records, name: str, mined: np.ndarray) -> Fitted:
    numbers, values = records.categories(name)
    counts = np.bincount(numbers[mined] + 1, minlength=len(values) + 1)[1:]
    if not counts.any() or counts.max() == mined.sum():
        return Fitted(left_out="has the same value throughout" if counts.any() else "is empty")
    return Fitted([_item(f"{name}={v}", name, "category", v, n) for v, n in zip(values, counts, strict=True)])


def fit_states(records: Records, name: str, states: list[str], mined: np.ndarray) -> list[dict]:
    numbers, texts = records.states(name)
    counts = np.bincount(numbers[mined] + 1, minlength=len(texts) + 1)[1:]
    counted = zip(texts, counts, strict=True)
    return [_item(f"{name}={text}", name, "state", text, count) for text, count in counted if text in states]


def fit_count(records: Records, name: str, mined: np.ndarray) -> Fitted:
    count = int(np.count_nonzero(records.numbers(name)[mined] > 0))
    return Fitted([_item(name, name, "count", None, count)]) if count else Fitted(left_out="is never above 0")


def fit_events(records: Records, name: str, mined: np.ndarray) -> Fitted:
    holders, numbers, values, _ = records.events()
    pairs = pd.unique((holders * len(values) + numbers)[mined[holders]])
    counts = np.bincount(pairs % max(len(values), 1), minlength=len(values))
    items = [_item(value, name, "event", value, count) for value, count in zip(values, counts, strict=True)]
    return Fitted(items, None if items else "is empty")


def _item(item: str, column: str, kind: str, value: str | None, count: int) -> dict:
    return {"item": item, "column": column, "kind": kind, "value": value, "span": 1, "count": int(count)}
