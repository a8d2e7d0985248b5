"""What is known of a site before a visit. Every input is taken from earlier records, so none can be what it finds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.analyses.causes.study import Study
from rulemill.cleaning import history, site_history
from rulemill.cleaning.history import Lookback
from rulemill.cleaning.site_history import Proposal
from rulemill.config.columns import History, SiteHistory
from rulemill.config.plan import Plan
from rulemill.data.dataset import Dataset
from rulemill.data.records import codes
from rulemill.sources.extract import unique_names


@dataclass(frozen=True)
class Visits:
    """The dataset's records from before some time, and a visit to each of their sites at that time."""

    sites: np.ndarray  # each record's, numbered from 0, or -1
    times: np.ndarray  # each record's, or NaT
    is_earlier: np.ndarray  # whether a record has a site, and is from before that time
    latest: np.ndarray  # for each site that has such records, the last of them
    start: np.datetime64  # that time

    @classmethod
    def of(cls, dataset: Dataset, plan: Plan, start: np.datetime64) -> Self:
        assert plan.group and plan.time
        sites, _ = codes(dataset.records.column(plan.group, earliest=True))
        times = dataset.records.column(plan.time, earliest=True).to_numpy()
        is_earlier = (times < start) & (sites >= 0)
        earlier = pd.DataFrame({"site": sites, "time": times})[is_earlier]
        latest = earlier.sort_values("time", kind="stable").drop_duplicates("site", keep="last").index
        return cls(sites, times, is_earlier, latest.to_numpy(), start)


@dataclass(frozen=True)
class Inputs:
    """`table` has a row for each of the dataset's records, and then one for the coming visit to each site."""

    table: pa.Table
    types: dict[str, str]
    last_adverse: np.ndarray  # by row: 1, 0, or NaN where the site has no outcome yet
    days_since: str  # the name of that input

    @classmethod
    def of(cls, study: Study, plan: Plan, visits: Visits) -> Self:
        dataset = study.dataset
        assert study.adverse and plan.group and plan.time
        sources, standing, asked_for = _usable(study, plan, visits)
        needed = [plan.group, plan.count, *plan.targets, *sources]
        needed += [*(own.of, *own.by) for own in asked_for.values()]
        columns = {name: dataset.records.load(name) for name in needed if name}

        of_row = dataset.records.of_row
        flag = unique_names([*dataset.columns, "adverse"])[-1]
        columns[flag] = pa.array(study.adverse.cases.astype(np.int8), mask=~study.adverse.given).take(of_row)
        columns[plan.time] = pa.array(visits.times, mask=~visits.is_earlier).take(of_row)
        rows = pa.table(columns)

        types = {name: column["type"] for name, column in dataset.columns.items()}
        changing = {name: types[name] for name in (*plan.targets, *sources) if name not in standing}
        proposals = [site_history.days_since(plan.time), *_proposals(rows, changing, flag, plan)]
        histories: dict[str, History] = {name: SiteHistory(of=name) for name in standing}
        automatic = site_history.named(proposals, taken=[*histories, *asked_for])
        histories |= asked_for | automatic

        lookback = _with_coming_visits(rows, dataset, plan, visits)
        return cls(
            table=pa.table({name: lookback.column(own) for name, own in histories.items()}),
            types={name: history.type_of(own, types.get(own.of)) for name, own in histories.items()},
            last_adverse=lookback.column(SiteHistory(of=flag)).cast(pa.float64()).to_numpy(False),
            days_since=next(iter(automatic)),
        )


def is_standing(dataset: Dataset, name: str, visits: Visits) -> bool:
    """Whether a column has so far had one value for each site, as its address has."""
    values, _ = codes(dataset.records.column(name))
    of_site = np.full(visits.sites.max() + 1, -1)
    of_site[visits.sites[visits.latest]] = values[visits.latest]
    return bool((values == of_site[visits.sites])[visits.is_earlier].all())


def _usable(study: Study, plan: Plan, visits: Visits) -> tuple[list[str], list[str], dict[str, History]]:
    """The mined columns of the source that give inputs; the standing ones among them; and the config's `history`.

    `mining.antecedent` bars a column's own value. What it was at earlier visits is another matter.
    """
    vocabulary = study.dataset.vocabulary
    mined = vocabulary.columns_behind(np.ones(len(vocabulary), bool))
    permitted = vocabulary.columns_behind(vocabulary.permitted(study.settings.mining.antecedent, "antecedent"))
    names = [name for name in mined if name not in (plan.group, *plan.targets, *plan.history)]
    standing = [name for name in names if name != plan.item and is_standing(study.dataset, name, visits)]
    known_before = {plan.group, *standing}  # which the inspector, say, is not
    return (
        [name for name in names if name in permitted or name not in standing],
        [name for name in standing if name in permitted],
        {name: own for name, own in plan.history.items() if name in permitted and known_before.issuperset(own.by)},
    )


def _proposals(rows: pa.Table, changing: dict[str, str], flag: str, plan: Plan) -> Iterator[Proposal]:
    """`changing` has the types of the columns that a visit fills in, and `flag` is 1 where it was adverse."""
    assert plan.time
    yield from site_history.of_class("adverse", flag, "1")
    for name, kind in changing.items():
        if kind != "count" and name != plan.item:
            yield from site_history.last_and_mean(name, kind)
    yield from site_history.of_events(rows.filter(rows[plan.time].is_valid()), changing, plan)


def _with_coming_visits(rows: pa.Table, dataset: Dataset, plan: Plan, visits: Visits) -> Lookback:
    """Each is a copy of a row of its site. Nothing is later than they are, so their values go into no input."""
    records = dataset.records
    coming = rows.take(records.first_rows[visits.latest])
    times = pa.array(np.full(len(coming), visits.start, visits.times.dtype))
    coming = coming.set_column(rows.column_names.index(plan.time), plan.time, times)
    of_row = np.append(records.of_row, len(records) + np.arange(len(coming)))
    return Lookback(pa.concat_tables([rows, coming]), of_row, plan)
