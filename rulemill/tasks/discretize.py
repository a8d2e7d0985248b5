"""Learn the items on the mined records: bins for numbers, and the values of everything else."""

import numpy as np
import pandas as pd

from rulemill.algorithms.mining import incidence
from rulemill.algorithms.threads import parallel_map
from rulemill.config.columns import Bins, Discretize
from rulemill.config.layout import Layout
from rulemill.data import column_items as fitting
from rulemill.data.column_items import Fitted
from rulemill.data.vocabulary import Vocabulary
from rulemill.errors import BLANK_CLASS, ConfigError, DataError, LimitError
from rulemill.tasks.job import Job

MAX_CLASSES = 200
_BIN_COLUMNS = ("column", "item", "lower", "upper", "closed", "method", "count")
_UNMINED = {"id": "is an identifier", "time": "is a time", "ignore": "is ignored"}


def run(
    job: Job,
    layout: Layout,
    target: str | None,
    default: Discretize,
    bins: dict[str, Bins],
    fills: dict[str, str | None],
) -> None:
    records, mined = job.records(layout), job.part("mined")
    columns = {column["column"]: column for column in job.table("columns").to_pylist()}
    fillable = {name: columns[name]["type"] for name in fills if columns[name]["type"] not in _UNMINED}
    learned = [fitting.fit_fill(records, n, kind != "category", fills[n], mined) for n, kind in fillable.items()]
    records.fills = {fill["column"]: fill["value"] for fill in filter(None, learned)}
    job.write("fills", [*filter(None, learned)])

    def fit(name: str, classes: np.ndarray | None) -> Fitted:
        job.cancel.check()
        column = columns[name]
        if name == layout.item:
            return fitting.fit_events(records, name, mined)
        if column["type"] in _UNMINED:
            return Fitted(left_out=": it ".join(filter(None, [_UNMINED[column["type"]], column["note"]])))
        if name == layout.count or (layout.kind != "table" and not column["declared"]):
            return Fitted(left_out="counts the items" if name == layout.count else "is not listed under `columns`")
        if column["type"] == "number":
            fitted = fit_bins(name, classes)
        elif column["type"] == "count":
            fitted = fitting.fit_count(records, name, mined)
        else:
            fitted = fitting.fit_categories(records, name, mined)
        if name in job.states:
            return Fitted(fitted.items + fitting.fit_states(records, name, job.states[name], mined))
        return fitted

    def fit_bins(name: str, classes: np.ndarray | None) -> Fitted:
        own = bins.get(name, Bins())
        wanted = own if own.edges else Bins(**default.model_dump() | own.model_dump(exclude_unset=True))
        if name == target and wanted.method == "supervised":
            wanted = Bins(count=wanted.count)
        # Without a holdout, bins that were fitted to the target would void the tests.
        supervised = wanted.method == "supervised" or job.split["holdout"]
        return fitting.fit_ranges(records, name, wanted, mined, classes if supervised else None)

    fitted, classes = {}, None
    if target:
        fitted[target] = Fitted([item for item in _check_target(target, fit(target, None)) if item["span"] == 1])
        data = Vocabulary(pd.DataFrame(fitted[target].items)).encode(records)
        classes = incidence.labels(data, np.arange(data.size))[mined]
    others = [name for name in columns if name != target]
    fitted |= dict(zip(others, parallel_map(lambda name: fit(name, classes), others), strict=True))

    items = [item for name in columns for item in fitted[name].items]
    single_bins = [item for item in items if item["kind"] == "range" and item["span"] == 1]
    job.write("bins", [{key: item[key] for key in _BIN_COLUMNS} for item in single_bins])
    job.write("left_out", [{"column": name, "reason": why} for name in columns if (why := fitted[name].left_out)])
    names = pd.Index([item["item"] for item in items])
    if names.has_duplicates:
        raise DataError(f"Two columns both give the item {names[names.duplicated()][0]}. Rename one of them.")
    for item in items:
        item.pop("method", None)  # only `bins` has it
    job.write("items", sorted(items, key=lambda item: item["item"]))


def _check_target(target: str, fitted: Fitted) -> list[dict]:
    if fitted.left_out:
        raise ConfigError(
            f"is {target}, which {fitted.left_out} the mined records. Nothing can explain it. {BLANK_CLASS}",
            ("target",),
        )
    if len(fitted.items) > MAX_CLASSES and fitted.items[0]["kind"] == "category":
        raise LimitError(f"The target {target} has {len(fitted.items):,} classes, and the limit is {MAX_CLASSES}.")
    return fitted.items
