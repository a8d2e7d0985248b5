"""All the passes in order, and the account of them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning import formats, history, logic
from rulemill.cleaning.words import Fault, Parsed
from rulemill.config.plan import Plan
from rulemill.errors import ConfigError, DataError, listing
from rulemill.sources.extract import FILE, ROW, Extract, Rejected, as_json
from rulemill.text import plural

FEW_ROWS = 10  # so few faults stop a run only if they are over half of its rows


@dataclass
class Cleaned:
    table: pa.Table
    columns: dict[str, Parsed]
    quarantine: list[dict[str, object]]


def clean(source: Extract, plan: Plan, past: pa.Table | None = None) -> Cleaned:
    """`past` has rows from before the source, for the history columns to look back on."""
    names = dict(zip(plan.spelled(source.names), source.names, strict=True))
    plan.check([*names])
    columns = {}
    for name, parsed in formats.parse_all([*names], lambda n: source.column(names[n]), plan, source.semicolons).items():
        if isinstance(parsed, ConfigError):
            raise parsed
        columns[name] = parsed
    table = pa.table({name: parsed.values for name, parsed in columns.items()})

    faults = [Fault(rows, name, why) for name, parsed in columns.items() for rows, why in parsed.faults]
    faults += logic.broken_rows(table, plan)
    if not plan.frozen:
        faults += logic.repeated_rows(table, _first_faults(faults, len(table)) < 0, plan)
    first = _first_faults(faults, len(table))
    if not plan.frozen:
        _stop_if_too_many(faults, first, source, names, plan)

    aside = np.flatnonzero(first >= 0)
    originals = source.take(aside)
    quarantine = [_entry(row) for row in source.rejected]
    for row, original, position in zip(originals.to_pylist(), as_json(originals), aside, strict=True):
        fault = faults[first[position]]
        value = None if fault.column is None else row[names[fault.column]]
        entry = _entry(Rejected(row[ROW], fault.reason, original, fault.counted, row.get(FILE)))
        quarantine.append(entry | {"column": fault.column, "value": None if value is None else str(value)})
    quarantine.sort(key=lambda entry: (entry[FILE] or "", entry[ROW]))

    del table  # so that each column is freed as its filtered copy is made
    for parsed in columns.values() if len(aside) else ():
        parsed.values = parsed.values.filter(first < 0)
    traces = {name: source.column(name).filter(first < 0) for name in source.traces}
    table = pa.table({name: parsed.values for name, parsed in columns.items()})
    types = {name: parsed.type for name, parsed in columns.items()}
    earlier = 0
    if past is not None and plan.time:
        past = past.filter(pc.less(past[plan.time], pc.min(table[plan.time])))
        table, earlier = pa.concat_tables([past, table], promote_options="permissive"), len(past)
    for name, wanted in plan.history.items():
        columns[name] = history.look_back(name, wanted, table, types, plan)
        columns[name].values = columns[name].values[earlier:]
        columns[name].type = plan.column(name).type or columns[name].type
    return Cleaned(pa.table({name: parsed.values for name, parsed in columns.items()} | traces), columns, quarantine)


def _first_faults(faults: list[Fault], rows: int) -> np.ndarray:
    """For each row, the position of its first fault, or -1."""
    first = np.full(rows, -1, np.int32)
    for position in reversed(range(len(faults))):
        first[faults[position].rows] = position
    return first


def _entry(row: Rejected) -> dict:
    return row._asdict() | {"column": None, "value": None}


def _stop_if_too_many(
    faults: list[Fault], first: np.ndarray, source: Extract, names: dict[str, str], plan: Plan
) -> None:
    tally = np.bincount(first[first >= 0], minlength=len(faults)) * [fault.counted for fault in faults]
    unread = Counter(row.reason for row in source.rejected if row.fault)
    faulty, rows = int(tally.sum()) + unread.total(), len(first) + unread.total()
    limit = plan.cleaning.max_set_aside
    limit = limit if limit is not None else 0.2 if faulty > FEW_ROWS else 0.5
    if faulty <= limit * rows and (first < 0).any():
        return
    causes = {
        f"{plural(count, 'row')}, each of which {reason} (first at row "
        f"{listing([row.source_row for row in source.rejected if row.reason == reason][:3])})": count
        for reason, count in unread.items()
    }
    for position in np.argsort(-tally, kind="stable")[: min(5, np.count_nonzero(tally))]:
        fault, examples = faults[position], source.take(np.flatnonzero(first == position)[:3])
        values = examples[names[fault.column]].drop_null().to_pylist() if fault.column else []
        causes[
            f"{fault.column or 'the row'} {fault.reason} in {tally[position]:,} of {rows:,} rows (first at "
            f"rows {listing(examples[ROW].to_pylist())}{': ' + listing(map(repr, values)) if values else ''})"
        ] = tally[position]
    raise DataError(
        f"{faulty:,} of {rows:,} rows would be set aside ({faulty / rows:.0%}), and the limit is {limit:.0%}:\n"
        + "".join(f"  {cause}\n" for cause in sorted(causes, key=lambda cause: -causes[cause])[:5])
        + "Check the type, `missing` and `map` of those columns, or raise cleaning.max_set_aside."
        + (" An id that rightly repeats belongs in validation.group." if "contradict" in str(causes) else "")
    )
