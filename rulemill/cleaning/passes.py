"""All the passes in order, and the account of them."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning import cautions, formats, history, logic, quarantine, site_history, unreadable
from rulemill.cleaning.parsed import Parsed
from rulemill.config.columns import SiteHistory
from rulemill.config.plan import Plan
from rulemill.errors import ConfigError, DataError
from rulemill.sources.extract import ROW, Extract, unread_name


@dataclass
class Cleaned:
    table: pa.Table
    columns: dict[str, Parsed]
    quarantine: list[dict[str, object]]
    unreadable: dict[str, pa.Table]  # by column, its unreadable cells in the rows that were kept
    cautions: list[cautions.Caution]
    site_history: dict[str, SiteHistory]  # the columns that were added unasked

    def gaps(self, name: str) -> int:
        """How many of a column's cells are missing, as opposed to unreadable."""
        return max(self.columns[name].values.null_count - len(self.unreadable.get(name, ())), 0)


def clean(source: Extract, plan: Plan, past: pa.Table | None = None) -> Cleaned:
    """`past` has rows from before the source, for the history columns to look back on."""
    source_names = _source_names(source, plan)
    columns = _typed(source, source_names, plan)
    cells = _unreadable_cells(columns, source, plan)

    aside = quarantine.SetAside(logic.faults(columns, plan), len(source.column(ROW)))
    if not plan.frozen:
        aside = aside.with_more(logic.repeated_rows(_table(columns), aside.kept, plan))
        aside.stop_if_too_many(source, source_names, plan.cleaning.max_set_aside)
    targets = () if plan.frozen else plan.targets
    notes = [*cautions.of_rows_set_aside(columns, aside.kept, source, source_names, target) for target in targets]

    if not aside.kept.all():
        for parsed in columns.values():  # one at a time, so that each is freed as its copy is made
            parsed.values = parsed.values.filter(aside.kept)
    traces = {name: source.column(name).filter(aside.kept) for name in source.traces}
    cells = {name: kept for name in cells if len(kept := _in_kept_rows(cells[name], aside.kept, traces))}
    if not plan.frozen:
        notes += cautions.of_columns(columns, cells)
    table = _table(columns)
    automatic = site_history.of_run(table, {name: parsed.type for name, parsed in columns.items()}, plan)
    columns |= history.columns(table, columns, replace(plan, history=plan.history | automatic), past)

    values = {name: parsed.values for name, parsed in columns.items()}
    for name in cells:
        if unread_name(name).casefold() in map(str.casefold, columns):
            raise DataError(f"The column {unread_name(name)} has the name that the unreadable cells of {name} need.")
        values[unread_name(name)] = unreadable.as_column(cells[name], len(traces[ROW]))
    return Cleaned(pa.table(values | traces), columns, aside.entries(source, source_names), cells, notes, automatic)


def times_of(source: Extract, plan: Plan) -> pa.ChunkedArray:
    """Each row's time, with nothing else cleaned."""
    assert plan.time
    return _typed(source, {plan.time: _source_names(source, plan)[plan.time]}, plan)[plan.time].values


def _source_names(source: Extract, plan: Plan) -> dict[str, str]:
    """By the name that the config knows a column by."""
    source_names = dict(zip(plan.spelled(source.names), source.names, strict=True))
    plan.check(list(source_names), source.guessed_encoding)
    return source_names


def _typed(source: Extract, source_names: dict[str, str], plan: Plan) -> dict[str, Parsed]:
    def load(name: str) -> pa.ChunkedArray:
        return source.column(source_names[name])

    columns = {}
    for name, parsed in formats.parse_all(list(source_names), load, plan, source.semicolons).items():
        if isinstance(parsed, ConfigError):
            raise parsed
        columns[name] = parsed
    return columns


def _unreadable_cells(columns: dict[str, Parsed], source: Extract, plan: Plan) -> dict[str, pa.Table]:
    cells = {}
    for name, parsed in columns.items():
        if parsed.unreadable:
            cells[name] = unreadable.cells_of(parsed, plan.learned.get(name))
            if not plan.frozen and (parsed.is_numeric or parsed.type == "time"):
                unreadable.stop_if_mostly_unread(name, parsed, cells[name], source.column(ROW))
    return cells


def _table(columns: dict[str, Parsed]) -> pa.Table:
    return pa.table({name: parsed.values for name, parsed in columns.items()})


def _in_kept_rows(cells: pa.Table, kept: np.ndarray, traces: dict[str, pa.ChunkedArray]) -> pa.Table:
    """With their positions among those rows, and their places in the source."""
    cells = cells.filter(kept[cells["position"].to_numpy()])
    positions = (np.cumsum(kept) - 1)[cells["position"].to_numpy()]
    cells = cells.set_column(0, "position", pa.array(positions))
    for name, trace in traces.items():
        cells = cells.append_column(name, pc.take(trace, positions))
    return cells
