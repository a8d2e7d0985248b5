"""Apply a finished run's cleaning, bins, rules, networks and risk scale to new records."""

from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd

from rulemill.cleaning import frozen
from rulemill.config.loader import Pipeline
from rulemill.config.source import Origin
from rulemill.errors import ConfigError, listing
from rulemill.items.records import Records
from rulemill.items.tables import Tables
from rulemill.items.words import both
from rulemill.models.applying import Applied
from rulemill.models.grader import Grader
from rulemill.sources.extract import FILE, ROW, unique_names
from rulemill.store.results import Result
from rulemill.tasks.fresh import Fresh

REMARKS = ["reason", "note"]


def score(current: Pipeline, result: Result, file: Path, sheet: str | None) -> pd.DataFrame:
    """A row per record, in order. One that lacks an answer has a `reason`."""
    run = result.pipeline(current)
    with result.connect(history=()) as connection:
        tables = Tables(connection)
        grader = Grader(tables) if "rule_list" in tables.names else None
        applied = Applied(tables) if tables.names & {"models", "risk_weights"} else None
        if not (grader or (applied and applied.inputs)):
            why = "Its networks had nothing to learn." if applied else "That takes a `target`, `networks` or `risk`."
            raise ConfigError(f"Run {result.id} has no grader or model. {why}")
        needed = [
            *(grader.needed if grader else ()),
            *(applied.variables.columns_behind(applied.inputs) if applied else ()),
        ]
        hubs = (
            applied.variables.columns_behind([m.target for m in applied.models if m.shortfall is not None])
            if applied
            else []
        )
        source = frozen.source(run.config.source, Origin(path=file.absolute(), sheet=(sheet,) if sheet else ()))
        fresh = Fresh.read(run, tables, source, file.name, lambda names: [*needed, *(n for n in hubs if n in names)])
        parts = [grader.answers(fresh.records, [*fresh.cleaned.columns])] if grader else []
        parts += [applied.answers(fresh.records, [*fresh.cleaned.columns])] if applied else []
        unread = _unread_events(fresh.records, tables.frame("items"))
        for column in tables.rows("columns"):
            if (
                (name := column["column"]) in needed
                and not column["unit"]
                and (unit := fresh.cleaned.columns[name].unit)
            ):
                unread = both(unread, pd.Series(f"{name} is in {unit}, and the run saw no unit", unread.index, "str"))
    answers = pd.concat([part.drop(columns=REMARKS) for part in parts], axis=1)
    for name in REMARKS:
        answers[name] = reduce(both, (part[name].astype("str") for part in parts))
    answers["note"] = both(answers["note"], unread)
    return _with_inputs(answers, fresh)


def _unread_events(records: Records, items: pd.DataFrame) -> pd.Series:
    """A note on the events that no model can take into account."""
    note = pd.Series(None, range(len(records)), "str")
    if records.layout.item:
        holders, numbers, values, _ = records.events()
        new = ~np.isin(values, items["value"][items["kind"] == "event"].tolist())[numbers]
        found = (
            pd.Series(np.array(values, object)[numbers[new]], holders[new], "str")
            .groupby(level=0)
            .agg(lambda own: listing(own.unique()))
        )
        note = "the run never saw " + found.reindex(note.index).astype("str")
    if records.layout.count:
        blank = (
            records.load(records.layout.count).is_null().to_numpy()
            & records.load(records.layout.item or "").is_valid().to_numpy()
        )
        note = both(
            note,
            pd.Series("an item without a count is left out", np.unique(records.of_row[blank]), "str").reindex(
                note.index
            ),
        )
    return note


def _with_inputs(answers: pd.DataFrame, fresh: Fresh) -> pd.DataFrame:
    """Add the rows that were set aside, and put each record's own values in front of its answers."""
    extract, records, taken = fresh.extract, fresh.records, [*answers]
    for name in extract.traces:
        answers[name] = fresh.cleaned.table[name].take(records.first_rows).to_pandas()
    if len(aside := pd.DataFrame([row for row in fresh.cleaned.quarantine if row["fault"]])):
        reasons = (aside["column"].fillna("").astype("str") + " " + aside["reason"]).str.strip()
        answers = pd.concat([answers, aside[extract.traces].assign(reason=reasons)])
    keys = records.layout.record
    shown = [own for own, name in zip(extract.names, fresh.names, strict=True) if not keys or name in keys]
    inputs = extract.table.select([*shown, *extract.traces]).to_pandas(types_mapper=pd.ArrowDtype)
    inputs.columns = [*unique_names([*taken, *shown])[len(taken) :], *extract.traces]
    inputs = inputs.drop_duplicates(extract.traces).astype({name: answers[name].dtype for name in extract.traces})
    merged = inputs.merge(answers, "right", extract.traces)
    return merged.sort_values([FILE, ROW] if FILE in extract.traces else [ROW], kind="stable", ignore_index=True)
