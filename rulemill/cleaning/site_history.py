"""Which history columns a site gets without being asked: its outcomes, the days since its last record, its events."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.config.columns import SiteHistory
from rulemill.config.plan import Plan
from rulemill.data.records import codes
from rulemill.sources.extract import unique_names

RECENT = 3  # records
MOST_CLASSES = 8  # of a target, the commonest first
MOST_EVENTS = 20  # likewise
MOST_EVENT_ROWS = 20_000_000  # rows times events, so that a large table gets fewer
LEAST_SPAN = 0.1  # the share of all records that pass between a site's first and its last, on average
LEAST_OVERLAP = 1.5  # the sites that are under way at a time, on average

Proposal = tuple[str, SiteHistory]  # a name, which may be taken, and its column


def of_run(table: pa.Table, types: Mapping[str, str], plan: Plan) -> dict[str, SiteHistory]:
    """By name, those for the search and `p_adverse`. `types` are those of the table's columns."""
    if plan.frozen or plan.site_history is False or not (plan.targets and plan.group and plan.time):
        return {}
    if not (plan.site_history or are_sites(table[plan.group], table[plan.time])):
        return {}
    proposals = [*of_outcome(name, table[name], types[name]) for name in plan.targets]
    proposals += [days_since(plan.time), *of_events(table, types, plan)]
    return named(proposals, taken=[*types, *plan.history])


def are_sites(groups: pa.ChunkedArray, times: pa.ChunkedArray) -> bool:
    """Sites are followed side by side for a long time, and lots follow each other.

    A lot's earlier outcomes would only stand in for whatever its records share, and hide that cause.
    """
    rows = pd.DataFrame({"group": codes(groups)[0], "time": times.to_pandas()}).query("group >= 0").dropna()
    places = rows["time"].rank(pct=True).groupby(rows["group"])
    spans = places.max() - places.min()
    return bool(spans.sum() >= LEAST_OVERLAP and np.average(spans, weights=places.size()) >= LEAST_SPAN)


def days_since(time: str) -> Proposal:
    return "days_since_last", SiteHistory(of=time, take="days_since")


def last_and_mean(name: str, kind: str) -> Iterator[Proposal]:
    yield f"last_{name}", SiteHistory(of=name)
    if kind == "number":
        yield f"{name}_mean_before", SiteHistory(of=name, take="mean")


def of_outcome(name: str, values: pa.ChunkedArray, kind: str) -> Iterator[Proposal]:
    """The commonest class is what the others leave, and needs no columns."""
    if kind != "category":
        yield from last_and_mean(name, "number")
        return
    yield from last_and_mean(name, kind)
    for value in _commonest(values)[1 : 1 + MOST_CLASSES]:
        yield from of_class(f"{name}_{value}", name, value)


def of_class(label: str, name: str, value: str) -> Iterator[Proposal]:
    yield f"{label}_in_last_{RECENT}", SiteHistory(of=name, equals=value, take="count", last=RECENT)
    yield f"{label}_share_before", SiteHistory(of=name, equals=value, take="mean")


def of_events(table: pa.Table, types: Mapping[str, str], plan: Plan) -> Iterator[Proposal]:
    """The commonest items of events or baskets, and the columns of counts."""
    most = min(MOST_EVENTS, MOST_EVENT_ROWS // max(len(table), 1))
    if plan.item and plan.item in types:
        for event in _commonest(table[plan.item])[:most]:
            yield f"{event}_last_time", SiteHistory(of=plan.item, equals=event, take="count", last=1)
            yield f"{event}_in_last_{RECENT}", SiteHistory(of=plan.item, equals=event, take="count", last=RECENT)
    counts = [name for name, kind in types.items() if kind == "count" and name not in (plan.count, *plan.targets)]
    counts.sort(key=lambda name: -(pc.sum(pc.greater(table[name], 0)).as_py() or 0))
    for name in counts[:most]:
        yield f"{name}_last_time", SiteHistory(of=name, take="sum", last=1)
        yield f"{name}_in_last_{RECENT}", SiteHistory(of=name, take="sum", last=RECENT)


def named(proposals: Iterable[Proposal], taken: list[str]) -> dict[str, SiteHistory]:
    """A name that is taken gets _2, as a repeated header does."""
    names, histories = zip(*proposals, strict=True)
    return dict(zip(unique_names([*taken, *names])[len(taken) :], histories, strict=True))


def _commonest(values: pa.ChunkedArray) -> list[str]:
    """The distinct values as text, the commonest first."""
    if pa.types.is_list(values.type):
        values = pc.list_flatten(values)
    counts = pa.Table.from_struct_array(pc.value_counts(values.drop_null()))
    return counts.sort_by([("counts", "descending"), ("values", "ascending")])["values"].cast(pa.string()).to_pylist()
