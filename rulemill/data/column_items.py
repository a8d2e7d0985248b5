"""One column's items, and its stand-in for missing values. `training` has a boolean per record."""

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
CONSTANT, EMPTY = "has the same value throughout", "is empty"


@dataclass(frozen=True)
class ColumnItems:
    """A column's rows for the table `items`, or why it has none."""

    items: list[dict] = field(default_factory=list)
    left_out: str | None = None
    method: str | None = None  # what gave the edges of its bins


def fit_fill(records: Records, name: str, numeric: bool, wanted: str | None, training: np.ndarray) -> dict | None:
    """Its row of the table `fills`, unless there is nothing to learn it from."""
    key = ("columns", name, "fill")
    seen = records.column(name).filter(training).drop_null().to_pandas()
    wanted = wanted or ("median" if numeric else "mode")
    if wanted in ("median", "mean") and not numeric:
        raise ConfigError(f"is {wanted}, but {name} is not numbers. Use mode, or a value.", key)
    if wanted in ("median", "mean", "mode"):
        if seen.empty:
            return None
        value = seen.mode().iloc[0] if wanted == "mode" else seen.agg(wanted)
    elif seen.dtype.kind in "if":
        value = pd.to_numeric(wanted, errors="coerce")
        if pd.isna(value):
            raise ConfigError(f"is {wanted}, but {name} holds numbers. Or declare it a category.", key)
    else:
        value = next((known for known in seen.unique() if fold_value(known) == fold_value(wanted)), tidy(wanted))
    text = value if isinstance(value, str) else binning.number(value)
    return {"column": name, "value": text, "count": int(records.gaps(name).sum())}


def fit_ranges(records: Records, name: str, bins: Bins, training: np.ndarray, labels: np.ndarray | None) -> ColumnItems:
    """A column's bins, and the ranges that span several of them. `labels` are the training records' classes."""
    values = records.numbers(name)[training]
    if bins.edges:
        inner_edges, method = list(bins.edges), "given"
    else:
        inner_edges, method = binning.fit_edges(values, bins.method, bins.count, labels)
    present = int(np.count_nonzero(~np.isnan(values)))
    if not present or not inner_edges:
        return ColumnItems(left_out=CONSTANT if present else EMPTY)

    is_below = np.less if bins.closed == "left" else np.less_equal
    edges = [-math.inf, *inner_edges, math.inf]
    below = [0, *(int(np.count_nonzero(is_below(values, edge))) for edge in inner_edges), present]
    whole = pa.types.is_integer(records.column(name).type)
    items = [
        {
            "item": f"{name}={binning.label(edges[low], edges[high], bins.closed)}",
            "column": name,
            "kind": "range",
            "lower": edges[low],
            "upper": edges[high],
            "closed": bins.closed,
            "whole": whole,
            "span": high - low,
            "count": below[high] - below[low],
        }
        for low, high in _spans(len(edges) - 1)
    ]
    return ColumnItems(items, method=method)


def fit_categories(records: Records, name: str, training: np.ndarray, is_target: bool = False) -> ColumnItems:
    """A target keeps its classes even if one comes only in the holdout, since the search for causes sees that too."""
    counts = _counts(*records.categories(name), training)
    commonest = max(counts.values(), default=0)
    if commonest in (0, training.sum()) and not (is_target and len(counts) > 1):
        return ColumnItems(left_out=CONSTANT if commonest else EMPTY)
    return ColumnItems([_item(f"{name}={value}", name, "category", value, count) for value, count in counts.items()])


def fit_states(records: Records, name: str, states: list[str], training: np.ndarray) -> list[dict]:
    counts = _counts(*records.states(name), training)
    return [_item(f"{name}={text}", name, "state", text, count) for text, count in counts.items() if text in states]


def fit_count(records: Records, name: str, training: np.ndarray) -> ColumnItems:
    count = np.count_nonzero(records.numbers(name)[training] > 0)
    if not count:
        return ColumnItems(left_out="is never above 0")
    return ColumnItems([_item(name, name, "count", None, count)])


def fit_events(records: Records, name: str, training: np.ndarray) -> ColumnItems:
    """An item that a record has several times counts once."""
    events = records.events()
    if not events.values:
        return ColumnItems(left_out=EMPTY)
    size = len(events.values)
    pairs = pd.unique((events.records * size + events.codes)[training[events.records]])
    counts = np.bincount(pairs % size, minlength=size)
    return ColumnItems([_item(value, name, "event", value, n) for value, n in zip(events.values, counts, strict=True)])


def _spans(bins: int) -> list[tuple[int, int]]:
    """The first and last edge of each range, short of the whole line."""
    spans = [(low, high) for low, high in combinations(range(bins + 1), 2) if high - low < bins]
    if bins > ALL_SPANS:
        return [(low, high) for low, high in spans if high - low == 1 or low == 0 or high == bins]
    return spans


def _counts(codes: np.ndarray, values: list[str], training: np.ndarray) -> dict[str, int]:
    counts = np.bincount(codes[training] + 1, minlength=len(values) + 1)[1:]
    return dict(zip(values, counts.tolist(), strict=True))


def _item(item: str, column: str, kind: str, value: str | None, count: int | np.integer) -> dict:
    return {"item": item, "column": column, "kind": kind, "value": value, "span": 1, "count": int(count)}
