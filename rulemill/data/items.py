"""Learning the items on the training records: bins for numbers, and the values of everything else."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from rulemill.algorithms.threads import parallel_map
from rulemill.config.columns import Bins, Discretize
from rulemill.data import column_items
from rulemill.data.column_items import ColumnItems
from rulemill.data.dataset import Dataset
from rulemill.data.records import Records
from rulemill.data.vocabulary import Vocabulary
from rulemill.errors import BLANK_CLASS, ConfigError, DataError, LimitError

MAX_CLASSES = 200
_BIN_COLUMNS = ("column", "item", "lower", "upper", "closed", "count")
_UNMINED = {"id": "is an identifier", "time": "is a time", "ignore": "is ignored"}


@dataclass(frozen=True)
class ItemSettings:
    default: Discretize
    bins: dict[str, Bins]  # by column, where it departs from the default
    fills: dict[str, str | None]  # by column: median, mean, mode, a value, or None for the usual


@dataclass(frozen=True)
class Items:
    columns: dict[str, ColumnItems]
    fills: list[dict]

    @classmethod
    def fit(cls, dataset: Dataset, settings: ItemSettings) -> Self:
        """The targets' items come first, since the other columns' bins are cut to tell them apart."""
        fills = _fit_fills(dataset, settings.fills)
        records = replace(dataset.records, fills={fill["column"]: fill["value"] for fill in fills})
        fitted: dict[str, ColumnItems] = {}
        labels = None
        for target in dataset.split.targets:
            fitted[target] = _classes(target, _fit_column(dataset, records, target, settings, labels=None))
        if fitted:
            labels = _labels(list(fitted.values()), records)[dataset.split.training]
        # A site's past is for the search and `p_adverse`, which need no items. It would multiply the mined rules.
        fitted |= {row["column"]: ColumnItems() for row in dataset.tables.rows("site_history")}
        others = [name for name in dataset.columns if name not in fitted]
        results = parallel_map(lambda name: _fit_column(dataset, records, name, settings, labels), others)
        fitted |= dict(zip(others, results, strict=True))

        names = pd.Index([item["item"] for column in fitted.values() for item in column.items])
        if names.has_duplicates:
            raise DataError(f"Two columns both give the item {names[names.duplicated()][0]}. Rename one of them.")
        return cls({name: fitted[name] for name in dataset.columns}, fills)

    def tables(self) -> dict[str, Any]:
        items = [item for column in self.columns.values() for item in column.items]
        bins = [
            {key: item[key] for key in _BIN_COLUMNS} | {"method": column.method}
            for column in self.columns.values()
            for item in column.items
            if item["kind"] == "range" and item["span"] == 1
        ]
        left_out = {name: column.left_out for name, column in self.columns.items() if column.left_out}
        return {
            "fills": self.fills,
            "bins": bins,
            "left_out": [{"column": name, "reason": reason} for name, reason in left_out.items()],
            "items": sorted(items, key=lambda item: item["item"]),
        }


def _labels(targets: list[ColumnItems], records: Records) -> np.ndarray:
    """Each record's class, or -1. Of several targets, the one in which its class is rarest speaks for it."""
    items = pd.DataFrame([item for target in targets for item in target.items])
    held = Vocabulary(items).encode(records)
    labels = np.full(len(records), -1)
    for item in np.argsort(-held.counts(), kind="stable").tolist():
        labels[held.holding(np.arange(held.size) == item)] = item
    return labels


def _fit_fills(dataset: Dataset, wanted: dict[str, str | None]) -> list[dict]:
    fills = []
    for name, how in wanted.items():
        kind = dataset.columns[name]["type"]
        if kind not in _UNMINED:
            fills.append(column_items.fit_fill(dataset.records, name, kind != "category", how, dataset.split.training))
    return [fill for fill in fills if fill]


def _fit_column(
    dataset: Dataset, records: Records, name: str, settings: ItemSettings, labels: np.ndarray | None
) -> ColumnItems:
    """`labels` are the training records' classes."""
    dataset.cancel.check()
    column, training = dataset.columns[name], dataset.split.training
    is_target = name in dataset.split.targets
    if name == dataset.layout.item:
        return column_items.fit_events(records, name, training)
    if reason := why_unmined(dataset, column):
        return ColumnItems(left_out=reason)

    if column["type"] == "number":
        bins = _bins(name, settings, is_target)
        # Without a holdout, bins that were fitted to the target would void the tests.
        supervised = bins.method == "supervised" or dataset.split.has_holdout
        fitted = column_items.fit_ranges(records, name, bins, training, labels if supervised else None)
    elif column["type"] == "count":
        fitted = column_items.fit_count(records, name, training)
    else:
        fitted = column_items.fit_categories(records, name, training, is_target=is_target)
    if name in dataset.states:
        states = column_items.fit_states(records, name, dataset.states[name], training)
        return ColumnItems(fitted.items + states, method=fitted.method)
    return fitted


def why_unmined(dataset: Dataset, column: dict[str, Any]) -> str | None:
    if reason := _UNMINED.get(column["type"]):
        return f"{reason}: it {column['note']}" if column["note"] else reason
    if column["column"] == dataset.layout.count:
        return "counts the items"
    if dataset.layout.kind != "table" and not column["declared"]:
        return "is not listed under `columns`"
    return None


def _bins(name: str, settings: ItemSettings, is_target: bool) -> Bins:
    bins = settings.bins.get(name, Bins())
    if not bins.edges:
        bins = Bins(**settings.default.model_dump() | bins.model_dump(exclude_unset=True))
    if is_target and bins.method == "supervised":  # it cannot supervise itself
        return Bins(count=bins.count)
    return bins


def _classes(target: str, fitted: ColumnItems) -> ColumnItems:
    if fitted.left_out:
        raise ConfigError(
            f"is {target}, which {fitted.left_out} the mined records. Nothing can explain it. {BLANK_CLASS}",
            ("target",),
        )
    if len(fitted.items) > MAX_CLASSES and fitted.items[0]["kind"] == "category":
        raise LimitError(f"The target {target} has {len(fitted.items):,} classes, and the limit is {MAX_CLASSES}.")
    return replace(fitted, items=[item for item in fitted.items if item["span"] == 1])
