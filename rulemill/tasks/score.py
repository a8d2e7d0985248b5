"""Apply a finished run's cleaning, bins, rules, networks and risk scale to new records."""

from collections.abc import Iterator
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd

from rulemill.analyses.classification.scoring import Grader
from rulemill.analyses.networks.scoring import Applied
from rulemill.cleaning import frozen
from rulemill.config.loader import Pipeline
from rulemill.config.source import Origin
from rulemill.data.records import Records
from rulemill.data.remarks import both
from rulemill.data.tables import Tables
from rulemill.errors import ConfigError, listing
from rulemill.sources.extract import FILE, ROW, unique_names
from rulemill.store.results import Result
from rulemill.tasks.fresh import Fresh
from rulemill.text import quoted

REMARKS = ["reason", "note"]
FAR = 0.25  # of the run's range of a column, beyond either end of it
FAR_BELOW = 10  # times less than the run's least value, where that is above 0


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
        needed, hubs = list(grader.needed) if grader else [], []
        if applied:
            needed += applied.variables.columns_behind(applied.inputs)
            hubs = applied.variables.columns_behind([m.target for m in applied.models if m.shortfall is not None])
        source = frozen.source(run.config.source, Origin(path=file.absolute(), sheet=(sheet,) if sheet else ()))
        fresh = Fresh.read(run, tables, source, file.name, lambda names: [*needed, *(n for n in hubs if n in names)])
        parts = [model.answers(fresh.records, list(fresh.cleaned.columns)) for model in (grader, applied) if model]
        notes = [*_on_events(fresh.records, tables.frame("items")), *_on_values(fresh, tables, needed)]
    answers = pd.concat([part.drop(columns=REMARKS) for part in parts], axis=1)
    for name in REMARKS:
        answers[name] = reduce(both, (part[name].astype("str") for part in parts))
    answers["note"] = reduce(both, (note.astype("str").reindex(answers.index) for note in notes), answers["note"])
    return _with_inputs(answers, fresh)


def _on_events(records: Records, items: pd.DataFrame) -> Iterator[pd.Series]:
    """Notes, by record, on the events that no model can take into account."""
    if records.layout.item:
        holders, numbers, values, _ = records.events()
        new = ~np.isin(values, items["value"][items["kind"] == "event"].tolist())[numbers]
        unseen = pd.Series(np.array(values, object)[numbers[new]], holders[new], "str")
        yield "the run never saw " + unseen.groupby(level=0).agg(lambda names: listing(names.unique())).astype("str")
    if records.layout.item and records.layout.count:
        has_item = records.load(records.layout.item).is_valid().to_numpy()
        lacks_count = records.load(records.layout.count).is_null().to_numpy()
        yield pd.Series("an item without a count is left out", np.unique(records.of_row[has_item & lacks_count]))


def _on_values(fresh: Fresh, tables: Tables, needed: list[str]) -> Iterator[pd.Series]:
    """Notes, by record, on cells that cannot be read, and on numbers that may be on another scale than the run's."""
    records = fresh.records
    for column in tables.rows("columns"):
        name = column["column"]
        if name not in needed:
            continue
        if name in fresh.cleaned.unreadable:
            cells = fresh.cleaned.unreadable[name].to_pandas().query("state.isna()")
            notes = f"{name} is " + cells["value"] + ", which " + cells["reason"]
            yield notes.groupby(records.of_row[cells["position"]]).first()
        if column["type"] != "number":
            continue
        if (unit := fresh.cleaned.columns[name].unit) and not column["unit"]:
            yield pd.Series(f"{name} is in {unit}, and the run saw no unit", range(len(records)))
        low, high = (end[0].as_py() for end in tables.table("clean", f"min({quoted(name)}), max({quoted(name)})"))
        if low is not None:
            far = np.flatnonzero(_far_outside(records.numbers(name), low, high))
            yield pd.Series(f"{name} is far outside the run's {low:g} to {high:g}", far)


def _far_outside(numbers: np.ndarray, low: float, high: float) -> np.ndarray:
    margin = FAR * (high - low)
    least = max(low - margin, low / FAR_BELOW) if low > 0 else low - margin
    return (numbers < least) | (numbers > high + margin)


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
