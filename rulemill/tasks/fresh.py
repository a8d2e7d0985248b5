"""New records, read and cleaned as a finished run's were."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from rulemill.cleaning import frozen
from rulemill.cleaning.passes import Cleaned, clean
from rulemill.config.document import dotted
from rulemill.config.layout import Layout
from rulemill.config.loader import Pipeline
from rulemill.config.source import Source
from rulemill.errors import ConfigError, DataError
from rulemill.items.records import Records
from rulemill.items.tables import Tables
from rulemill.sources.extract import Extract
from rulemill.tasks.read import extract_of


@dataclass(frozen=True)
class Fresh:
    extract: Extract
    names: list[str]  # the extract's columns, in the run's spelling
    cleaned: Cleaned
    records: Records

    @classmethod
    def read(
        cls, run: Pipeline, tables: Tables, source: Source, label: str, needed: Callable[[list[str]], list[str]]
    ) -> Self:
        """`needed` gives the columns that must be cleaned, given those that are there."""
        plan = frozen.plan(run.config, tables.connection)
        try:
            extract = extract_of(source, plan, run.folder)
            names = plan.spelled(extract.names)
            plan = frozen.for_columns(plan, names, needed(names), label)
            cleaned = clean(extract, plan, frozen.past(plan, tables.connection))
        except ConfigError as error:
            raise DataError(f"{label}: {dotted(error.key)} {error}") from None
        return cls(
            extract, names, cleaned, Records(cleaned.table.column, len(cleaned.table), Layout.of(source), tables.fills)
        )
