"""New records, read and cleaned as a finished run's were."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from rulemill.cleaning import frozen
from rulemill.cleaning.passes import Cleaned, clean
from rulemill.config.document import dotted
from rulemill.config.layout import Layout
from rulemill.config.loader import Pipeline
from rulemill.config.source import Source
from rulemill.data.records import Records
from rulemill.data.tables import Tables
from rulemill.errors import ConfigError, DataError, listing
from rulemill.sources.extract import Extract
from rulemill.tasks.read import extract_of
from rulemill.text import quoted


@dataclass(frozen=True)
class Fresh:
    extract: Extract
    names: list[str]  # the extract's columns, in the run's spelling
    cleaned: Cleaned
    records: Records

    @classmethod
    def read(
        cls,
        run: Pipeline,
        tables: Tables,
        source: Source,
        label: str,
        needed: Callable[[list[str]], list[str]],
        unread: Callable[[Extract], Extract] = lambda extract: extract,
        earlier: Sequence[pa.Table] = (),
        since: dict | None = None,
    ) -> Self:
        """`needed` gives the columns that must be cleaned, given those that are there.

        Monitoring takes only the `unread` rows, `since` a watermark, and has `earlier` ones for history columns.
        """
        plan = frozen.plan(run.config, tables.connection)
        try:
            extract = unread(extract_of(source, plan, run.folder, since))
            names = plan.spelled(extract.names)
            plan, past = frozen.for_columns(plan, names, needed(names), label), None
            if plan.history and (columns := frozen.history_columns(run.config)):
                parts = [tables.table("clean", ", ".join(map(quoted, columns))), *earlier]
                past = pa.concat_tables(parts, promote_options="permissive")
            cleaned = clean(extract, plan, past)
        except ConfigError as error:
            if error.key[:1] == ("monitoring",):
                raise
            raise DataError(f"{label}: {dotted(error.key)} {error}") from None
        if sheets := [decision.value for decision in extract.decisions if decision.name == "sheet"]:
            logging.getLogger("rulemill").info("Read the sheet %s of %s", listing(sheets), label)
        table = cleaned.table
        records = Records(table.column, len(table), Layout.of(source), tables.fills, table.column_names)
        return cls(extract, names, cleaned, records)
