"""Columns made from earlier records. Only a record with a strictly earlier time counts as earlier."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning.parsed import Parsed
from rulemill.cleaning.timeline import Timeline
from rulemill.config.columns import History, SiteHistory
from rulemill.config.layout import Layout
from rulemill.config.plan import Plan
from rulemill.data.records import Records, codes
from rulemill.errors import ConfigError, suggest
from rulemill.text import fold_value


def columns(table: pa.Table, parsed: dict[str, Parsed], plan: Plan, past: pa.Table | None) -> dict[str, Parsed]:
    """The plan's history columns for a table. `past` has rows from before it."""
    asked_for = plan.history_asked_for
    automatic = {name: history for name, history in plan.history.items() if name not in asked_for}
    for name, history in asked_for.items():
        _check(name, history, parsed[history.of], plan)

    values: dict[str, pa.Array] = {}
    if asked_for:
        earlier = None if past is None else past.filter(pc.less(past[plan.time], pc.min(table[plan.time])))
        values |= Lookback.after(earlier, table, plan).of_new_rows(asked_for)
    if automatic:
        earlier = None if past is None else past.filter(pc.is_in(past[plan.group], pc.unique(table[plan.group])))
        values |= Lookback.after(earlier, _with_known_outcomes(table, parsed, past, plan), plan).of_new_rows(automatic)

    made = {}
    for name, history in plan.history.items():
        source_type = parsed[history.of].type if history.of in parsed else None
        made[name] = Parsed(plan.column(name).type or type_of(history, source_type), values[name])
    return made


def _with_known_outcomes(table: pa.Table, parsed: dict[str, Parsed], past: pa.Table | None, plan: Plan) -> pa.Table:
    """In new records, a word that the run never saw, such as `pending`, is no outcome."""
    for name in {history.of for history in plan.history.values()} - {plan.item, plan.time}:
        if past is not None and name in parsed and parsed[name].type == "category":
            is_known = pc.is_in(table[name], pc.unique(past[name]))
            table = table.set_column(table.column_names.index(name), name, pc.if_else(is_known, table[name], None))
    return table


def type_of(history: History, source_type: str | None) -> str:
    if history.equals is not None:
        return "category" if history.take in ("previous", "min", "max") else "number"
    return source_type if source_type and history.take == "previous" else "number"


def _check(name: str, history: History, column: Parsed, plan: Plan) -> None:
    key = ("history", name)
    if history.within and not plan.time:
        raise ConfigError("needs a column declared with `type: time`.", (*key, "within"))
    if history.take == "days_since" and not plan.time:
        raise ConfigError("is days_since, which needs a column declared with `type: time`.", (*key, "take"))
    if history.equals is not None:
        if not plan.frozen:
            _check_occurs(name, history, column)
        return
    if pa.types.is_list(column.values.type) or (plan.role(history.of) == "item" and history.take == "previous"):
        raise ConfigError("looks at the items, of which a record has several. Add `equals`.", key)
    if history.take not in ("previous", "count", "days_since") and not column.is_numeric:
        raise ConfigError(f"takes the {history.take} of {history.of}, which is not numbers. Add `equals`.", key)


def _check_occurs(name: str, history: History, column: Parsed) -> None:
    wanted = history.equals or ""
    values = pc.list_flatten(column.values) if pa.types.is_list(column.values.type) else column.values
    seen = pc.unique(values).drop_null().cast(pa.string()).to_pylist()
    if fold_value(wanted) not in map(fold_value, seen):
        message = f"is {wanted}, which {history.of} never is. {suggest(wanted, seen)}"
        raise ConfigError(message, ("history", name, "equals"))


class Lookback:
    """Rows as records, each of which can look back. Without a time column, earlier means higher up in the file."""

    def __init__(self, table: pa.Table, of_row: np.ndarray, plan: Plan, stored_rows: int = 0) -> None:
        """`of_row` numbers each row's record, in order of first appearance. The `stored_rows` come first."""
        self._table = table
        self._of_row = of_row
        self._plan = plan
        self._stored_rows = stored_rows
        self._records = int(of_row.max(initial=-1)) + 1
        self._is_new = np.arange(self._records) > of_row[:stored_rows].max(initial=-1)
        self._timelines: dict[tuple[str, ...], Timeline] = {}

    @classmethod
    def after(cls, past: pa.Table | None, table: pa.Table, plan: Plan) -> Self:
        of_row = record_numbers(table, plan)
        if past is None:
            return cls(table, of_row, plan)
        of_past_row = record_numbers(past, plan)
        of_row = np.append(of_past_row, of_past_row.max(initial=-1) + 1 + of_row)
        return cls(pa.concat_tables([past, table], promote_options="permissive"), of_row, plan, len(past))

    def of_new_rows(self, histories: Mapping[str, History]) -> dict[str, pa.Array]:
        records = self._of_row[self._stored_rows :]
        return {name: self.column(history).take(records) for name, history in histories.items()}

    def column(self, history: History) -> pa.Array:
        """A value per record. With no earlier record, it is missing."""
        timeline = self._timeline(history.by or tuple(filter(None, [self._plan.group])))
        values = self._values(history)
        counted = np.ones(self._records, bool)
        if isinstance(history, SiteHistory):
            counted = values.is_valid().to_numpy(False)
            if self._stored_rows:  # a record that is given again counts once
                counted &= self._is_new | ~timeline.coincide(counted & self._is_new)
        if history.take == "days_since":
            happened = values.is_valid() if history.equals is None else pc.equal(values, 1).fill_null(False)
            counted &= happened.to_numpy(False)
        taken = timeline.look_back(history, values, counted)
        return taken.cast(pa.int64()) if history.equals is not None and history.take in ("min", "max") else taken

    def _timeline(self, by: tuple[str, ...]) -> Timeline:
        if by not in self._timelines:
            series = np.zeros(self._records, np.int64)
            is_placed = np.ones(self._records, bool)
            for name in by:
                numbers, distinct = codes(self._by_record(self._table[name], "min"))
                series = np.unique(series * len(distinct) + numbers, return_inverse=True)[1]
                is_placed &= numbers >= 0
            times = np.arange(self._records)
            if self._plan.time:
                timestamps = self._by_record(self._table[self._plan.time], "min")
                times = timestamps.cast(pa.int64()).fill_null(0).to_numpy()
                is_placed &= timestamps.is_valid().to_numpy(False)
            self._timelines[by] = Timeline(np.where(is_placed, series, -1), times)
        return self._timelines[by]

    def _values(self, history: History) -> pa.Array:
        """What each record has to give. With `equals` that is 1 or 0, and for a count, its rows with a value."""
        values = self._table[history.of]
        if history.equals is None:
            if history.take == "count":
                return self._by_record(values.is_valid().cast(pa.int64()), "sum")
            return self._by_record(values, "max")
        equal = _is_equal(values, history.equals)
        if history.of == self._plan.item:  # a row without an item is a record that lacks this one
            equal = equal.fill_null(False)
            if self._plan.count and isinstance(history, SiteHistory):
                equal = pc.and_(equal, pc.greater(self._table[self._plan.count], 0).fill_null(False))
        return self._by_record(equal.cast(pa.int64()), "max")

    def _by_record(self, values: pa.ChunkedArray, aggregate: str) -> pa.Array:
        if self._records < len(values):
            rows = pa.table({"record": self._of_row, "value": values})
            grouped = rows.group_by("record", use_threads=False).aggregate([("value", aggregate)])
            values = grouped.sort_by("record")[f"value_{aggregate}"]
        return values.combine_chunks()


def record_numbers(table: pa.Table, plan: Plan) -> np.ndarray:
    return Records(table.column, len(table), Layout(plan.layout, plan.record, plan.item, plan.count)).of_row


def _is_equal(values: pa.ChunkedArray, wanted: str) -> pa.ChunkedArray:
    """For each row; for a list, whether any of its items is."""
    if pa.types.is_list(values.type):
        rows = pc.list_parent_indices(values).to_numpy()
        equal = _is_equal(pc.list_flatten(values), wanted).fill_null(False).to_numpy()
        return pa.chunked_array([np.bincount(rows[equal], minlength=len(values)) > 0])
    text = values.cast(pa.string())
    seen = {fold_value(value): value for value in pc.unique(text).drop_null().to_pylist()}
    return pc.equal(text, wanted if wanted in seen.values() else seen.get(fold_value(wanted), wanted))
