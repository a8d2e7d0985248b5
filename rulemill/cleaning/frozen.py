"""The cleaning of a finished run, made fit for new records: nothing is inferred afresh."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.cleaning import offsets, units
from rulemill.cleaning.categories import NO, WITH_POINT, YES
from rulemill.cleaning.encoded import matches
from rulemill.cleaning.query import UNIT_OF
from rulemill.config.columns import Column, SiteHistory
from rulemill.config.loader import Pipeline
from rulemill.config.pipeline import Config
from rulemill.config.plan import Learned, Plan
from rulemill.config.source import Origin, Source
from rulemill.data.tables import Tables
from rulemill.errors import DataError, listing
from rulemill.sources import workbook
from rulemill.text import fold_value

_ORDERS = {"day first": "%d/%m/%Y", "month first": "%m/%d/%Y"}
_TICKS = ("x", *YES)


def source(trained: Source, new: Origin) -> Source:
    """New records in the same layout. They are taken to be saved alike, but for a database's query.

    The sheet is the same too, if their workbook has one of that name.
    """
    settings: dict[str, object] = {"path": None, "url": None, "table": None}
    if not (trained.sheet and new.path and workbook.holds(new.path, trained.sheet)):
        settings["sheet"] = ()
    from_duckdb = trained.path and trained.path.suffix in (".duckdb", ".db") and not trained.table
    if trained.url or from_duckdb or new.url:
        settings["query"] = None
    for name, field in Origin.model_fields.items():
        if getattr(new, name) != field.default:
            settings[name] = getattr(new, name)
    return trained.model_copy(update=settings)


def pipeline(run: Pipeline, tables: Tables) -> Pipeline:
    """A run's config, with the history columns that it added by itself among those that were asked for."""
    added = {row.pop("column"): SiteHistory.model_construct(**row) for row in tables.rows("site_history")}
    return replace(run, config=run.config.model_copy(update={"history": run.config.history | added}))


def plan(config: Config, run: Tables) -> Plan:
    given = Plan.of(config)
    stored = run.schema("clean")
    described = run.rows("columns")
    values = _values(run, "category", "event")
    columns = {}
    for row in described:
        name, kind = row["column"], stored.field(row["column"]).type
        numeric = pa.types.is_integer(kind) or pa.types.is_floating(kind)
        columns[name] = _pinned(given.column(name), row, numeric, values[name])
        if name in given.targets:
            columns[name] = columns[name].model_copy(update={"allowed": (), "if_missing": "keep"})
    marks = {row["decimal"] for row in described} - {None}
    learned = _learned(run, described)
    return replace(
        given,
        columns=columns,
        frozen=True,
        usual_decimal=marks.pop() if len(marks) == 1 else None,
        learned=learned,
        learned_before_query=learned | _learned_before_query(run, learned),
    )


def _values(run: Tables, *kinds: str) -> defaultdict[str, list[str]]:
    values = defaultdict(list)
    for item in run.table("items", ["item", "column", "kind", "value"]).sort_by("item").to_pylist():
        if item["kind"] in kinds:
            values[item["column"]].append(item["value"])
    return values


def _pinned(column: Column, described: dict, numeric: bool, values: list[str]) -> Column:
    """A column's settings, with all that the run inferred, and a map to its spellings of the values."""
    mapped = {fold_value(old) for old in column.map}
    spellings = {} if numeric or column.exact else _spellings(values)
    spellings = {old: new for old, new in spellings.items() if fold_value(old) not in mapped}
    return column.model_copy(
        update={
            "type": "number" if numeric and described["type"] == "category" else described["type"],
            "map": column.map | spellings,
            "format": column.format or _ORDERS.get(described["date_order"]),
        }
    )


def _spellings(values: list[str]) -> dict[str, str]:
    """A column's values, also as other programs write them: 2.0 for 2, 1 or yes for True, and ✓ for a tick."""
    spellings = {f"{value}.0": value for value in values if value.isdecimal()}
    yes, no = ([value for value in values if fold_value(value) in words] for words in (YES, NO))
    if len(values) == 2 and yes and no:
        spellings |= dict.fromkeys(YES, yes[0]) | dict.fromkeys(NO, no[0])
    if len(values) == 1 and fold_value(values[0]) in _TICKS:
        spellings |= dict.fromkeys(_TICKS, values[0]) | dict.fromkeys(NO, "")
    return spellings | {value: value for value in values}


def _learned(run: Tables, described: list[dict]) -> dict[str, Learned]:
    repairs = {(row["column"], row["repair"]): row["count"] for row in run.rows("repairs")}
    records = run.length("clean")
    states = _values(run, "state")
    in_utc = "unreadable" not in run.names  # as all runs of 0.1.0 are
    learned = {}
    for row in described:
        name = row["column"]
        mostly_marked = 2 * repairs.get((name, units.REMOVED), 0) > records - row["missing"]
        learned[name] = Learned(
            unit=offsets.UTC if in_utc and row["type"] == "time" else row["unit"],
            had_units=bool(row["unit"]) and (mostly_marked or (name, units.RESCALED) in repairs),
            numbers=partial(_sizes, run, name),
            states=tuple(states[name]),
            had_points=partial(_had_points, run, name),
        )
    return learned


def _had_points(run: Tables, name: str) -> bool:
    return bool(matches(run.column("clean", name).unique().cast(pa.string()), WITH_POINT).any())


def _learned_before_query(run: Tables, after: dict[str, Learned]) -> dict[str, Learned]:
    """The query's result has bare numbers, so the units that were taken off before it are among the decisions."""
    learned = {}
    for decision in run.rows("reading"):
        if decision["name"].startswith(UNIT_OF):
            name = decision["name"].removeprefix(UNIT_OF)
            learned[name] = replace(after.get(name, Learned()), unit=decision["value"], had_units=True)
    return learned


def _sizes(run: Tables, name: str) -> np.ndarray:
    """The least and greatest size of a column's numbers, zero aside."""
    sizes = pd.to_numeric(run.table("clean", [name])[0].to_pandas(), errors="coerce").abs()
    sizes = sizes[sizes > 0]
    return np.array([sizes.min(), sizes.max()] if len(sizes) else [], float)


def for_columns(plan: Plan, present: list[str], needed: list[str], file: str) -> Plan:
    """The plan for a file that has only some of the columns. It must have those that the model needs."""
    history = {name: settings for name, settings in plan.history.items() if name in needed}
    wanted = [*needed, *plan.record, plan.count]
    for settings in history.values():
        wanted += [plan.time, *(settings.by or [plan.group])]
        if settings.of in present or not isinstance(settings, SiteHistory):
            wanted.append(settings.of)
    if lacking := [name for name in dict.fromkeys(wanted) if name and name not in present and name not in history]:
        raise DataError(f"{file} lacks the column {listing(lacking)}, which the model needs.")

    absent = [name for name in plan.columns if name not in present]
    require = [condition for condition in plan.cleaning.require if not _mentions(condition, absent)]
    columns = {name: column for name, column in plan.columns.items() if name in present or name in history}
    unused = [name for name in present if name not in columns]
    for name, column in columns.items():  # an outcome not yet known, or dates in another style, must do no harm
        idle = name not in wanted and not any(name in condition for condition in require)
        if idle and (name in plan.targets or column.type == "time"):
            unused.append(name)
    columns |= {name: plan.column(name).model_copy(update={"type": "ignore"}) for name in unused}
    return replace(
        plan,
        columns=columns,
        history=history,
        cleaning=plan.cleaning.model_copy(update={"require": tuple(require)}),
        targets=(),
        group=plan.group if plan.group in present else None,
        time=plan.time if plan.time in present and plan.time not in unused else None,
    )


def _mentions(condition: str, names: list[str]) -> bool:
    return any(re.search(rf"\b{re.escape(name)}\b", condition, re.I) for name in names)


def history_columns(config: Config) -> list[str]:
    """Those that new records' history columns look back on. Without a time, nothing tells what came earlier."""
    if not (config.history and config.time):
        return []
    names: list[str | None] = [name for history in config.history.values() for name in (history.of, *history.by)]
    names += [config.time, config.validation.group, *config.source.record, config.source.count]
    return list(dict.fromkeys(filter(None, names)))
