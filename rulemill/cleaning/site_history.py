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
CLEAR_Z = 2.5  # standard errors, from which the order of a site's outcomes matters

Proposal = tuple[str, SiteHistory]  # a name, which may be taken, and its column


def of_run(table: pa.Table, types: Mapping[str, str], plan: Plan) -> dict[str, SiteHistory]:
    """By name, those for the search and `p_adverse`. `types` are those of the table's columns."""
    if plan.frozen or plan.site_history is False or not (plan.targets and plan.group and plan.time):
        return {}
    if not (plan.site_history or _are_sites(table[plan.group], table[plan.time])):
        return {}
    proposals = [*_of_outcome(table, name, types[name], plan) for name in plan.targets]
    proposals += [days_since(plan.time), *of_events(table, types, plan)]
    return named(proposals, taken=[*types, *plan.history])


def _are_sites(groups: pa.ChunkedArray, times: pa.ChunkedArray) -> bool:
    """Sites are followed side by side for a long time, and lots follow each other.

    A lot's earlier outcomes would only stand in for whatever its records share, and hide that cause.
    """
    rows = pd.DataFrame({"group": codes(groups)[0], "time": times.to_pandas()}).query("group >= 0").dropna()
    places = rows["time"].rank(pct=True).groupby(rows["group"])
    spans = places.max() - places.min()
    return bool(spans.sum() >= LEAST_OVERLAP and np.average(spans, weights=places.size()) >= LEAST_SPAN)


def _of_outcome(table: pa.Table, name: str, kind: str, plan: Plan) -> Iterator[Proposal]:
    """A site's outcomes sum up all its lasting causes, so a search would find them first and miss those.

    It gets only the recent ones, and only if their order matters. The commonest class is what the others leave.
    """
    rows = table.select([plan.group, plan.time, name]).rename_columns(["site", "time", "outcome"]).drop_null()
    records = rows.set_column(0, "site", [codes(rows["site"])[0]]).to_pandas()
    records = records.sort_values(["site", "time"]).drop_duplicates(["site", "time"])
    if kind == "category":
        classes = _commonest(table[name])[1 : 1 + MOST_CLASSES]
        proposals = list(last_and_mean(name, kind))
        proposals += [*of_class(f"{name}_{value}", name, value) for value in classes]
        outcomes = pa.array(records["outcome"]).cast(pa.string())
        series = [pd.Series(pc.equal(outcomes, value), records.index) for value in classes]
    else:
        proposals = list(last_and_mean(name, "number"))
        series = [records["outcome"].rank()]
    order_matters = any(_order_may_matter(values.astype(float), records["site"]) for values in series)
    for label, history in proposals:
        yield label, history.model_copy(update={"searched": order_matters and history.take != "mean"})


def _order_may_matter(outcomes: pd.Series, sites: pd.Series) -> bool:
    """Whether the autocorrelation at lag 1 within sites is clearly not that of shuffled outcomes, or cannot be tested.

    For n shuffled values it has the mean -1 / n, and about the variance (n - 2)² / (n² (n - 1)) (Moran, 1948).
    """
    centred = outcomes - outcomes.groupby(sites).transform("mean")
    products = (centred * centred.groupby(sites).shift()).sum()
    squares = (centred**2).groupby(sites).sum()
    sizes = sites.value_counts()
    excess = products + (squares / sizes).sum()
    variance = ((squares * (sizes - 2) / sizes) ** 2 / (sizes - 1)).sum()
    return bool(excess**2 >= CLEAR_Z**2 * variance)


def days_since(time: str) -> Proposal:
    return "days_since_last", SiteHistory(of=time, take="days_since")


def last_and_mean(name: str, kind: str) -> Iterator[Proposal]:
    yield f"last_{name}", SiteHistory(of=name)
    if kind == "number":
        yield f"{name}_mean_before", SiteHistory(of=name, take="mean")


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
