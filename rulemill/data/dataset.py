"""What an analysis is fitted to."""

from functools import cached_property, partial
from typing import Any

import pyarrow as pa

from rulemill.algorithms.mining.incidence import Incidence
from rulemill.algorithms.threads import Cancel
from rulemill.config.layout import Layout
from rulemill.data.records import Records
from rulemill.data.split import Split
from rulemill.data.tables import Tables
from rulemill.data.variables import Variables
from rulemill.data.vocabulary import Vocabulary


class Dataset:
    """The clean records, and what earlier steps have learned of them. Each part is loaded when it is first used.

    Long loops call `cancel.check()`, which raises once the work is to stop.
    """

    def __init__(self, tables: Tables, layout: Layout) -> None:
        self.tables = tables
        self.layout = layout
        self.cancel = Cancel()

    @cached_property
    def schema(self) -> pa.Schema:
        """Of the table `clean`."""
        return self.tables.schema("clean")

    @cached_property
    def columns(self) -> dict[str, dict[str, Any]]:
        """By name, the rows of the table `columns`."""
        return {row["column"]: row for row in self.tables.rows("columns")}

    @cached_property
    def id_column(self) -> str | None:
        return next((name for name, column in self.columns.items() if column["type"] == "id"), None)

    @cached_property
    def time_columns(self) -> list[str]:
        return [name for name, column in self.columns.items() if column["type"] == "time"]

    @cached_property
    def fills(self) -> dict[str, str]:
        """By column, what stands in for a missing value."""
        return {fill["column"]: fill["value"] for fill in self.tables.rows("fills")}

    @cached_property
    def states(self) -> dict[str, list[str]]:
        """By column, the words that recur among its numbers."""
        states: dict[str, list[str]] = {}
        if "unreadable" in self.tables.names:
            cells = self.tables.table("unreadable", ["column", "state"]).drop_null()
            for row in cells.group_by(["column", "state"]).aggregate([]).to_pylist():
                states.setdefault(row["column"], []).append(row["state"])
        return states

    @cached_property
    def records(self) -> Records:
        load = partial(self.tables.column, "clean")
        return Records(load, self.tables.length("clean"), self.layout, self.fills, set(self.schema.names))

    @cached_property
    def split(self) -> Split:
        return Split.load(self.tables)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.tables.frame("items"), self.time_columns)

    @cached_property
    def incidence(self) -> Incidence:
        """Which records hold which of the vocabulary's items."""
        return self.vocabulary.encode(self.records)

    @cached_property
    def variables(self) -> Variables:
        """What a network or a risk scale can take in."""
        usable = [name for name, column in self.columns.items() if column["type"] not in ("id", "ignore")]
        return Variables(self.vocabulary, [name for name in usable if self.is_numeric(name)])

    def is_numeric(self, column: str) -> bool:
        """Whether it is stored as numbers, as flags and grades are too."""
        kind = self.schema.field(column).type
        return pa.types.is_integer(kind) or pa.types.is_floating(kind)
