"""New records, read and cleaned as a finished run's were."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from rulemill.cleaning import frozen
from rulemill.cleaning.loading import extract_of
from rulemill.cleaning.passes import Cleaned, clean
from rulemill.config.document import dotted
from rulemill.config.loader import Pipeline
from rulemill.config.source import Source
from rulemill.data.dataset import Dataset
from rulemill.data.records import Records
from rulemill.errors import ConfigError, DataError, listing
from rulemill.sources.extract import Extract

log = logging.getLogger("rulemill")


@dataclass(frozen=True)
class ScoringBatch:
    extract: Extract
    names: list[str]  # the extract's columns, in the run's spelling
    cleaned: Cleaned
    records: Records

    @classmethod
    def read(
        cls,
        run: Pipeline,
        dataset: Dataset,
        source: Source,
        label: str,
        needed: Callable[[list[str]], list[str]],
        unread: Callable[[Extract], Extract] = lambda extract: extract,
        earlier: Sequence[pa.Table] = (),
        since: dict | None = None,
        frame: Extract | None = None,
    ) -> Self:
        """`needed` gives the columns that must be cleaned, given those that are there.

        Monitoring takes only the `unread` rows, `since` a watermark, and has `earlier` ones for history columns.
        """
        plan = frozen.plan(run.config, dataset.tables)
        try:
            extract = unread(extract_of(source, plan, run.folder, since, frame))
            names = plan.spelled(extract.names)
            plan = frozen.for_columns(plan, names, needed(names), label)
            past = None
            if plan.history and (columns := frozen.history_columns(run.config)):
                parts = [dataset.tables.table("clean", columns), *earlier]
                past = pa.concat_tables(parts, promote_options="permissive")
            cleaned = clean(extract, plan, past)
        except ConfigError as error:
            if error.key[:1] == ("monitoring",):
                raise
            raise DataError(f"{label}: {dotted(error.key)} {error}") from None
        if sheets := [decision.value for decision in extract.decisions if decision.name == "sheet"]:
            log.info("Read the sheet %s of %s", listing(sheets), label)
        table = cleaned.table
        records = Records(table.column, len(table), dataset.layout, dataset.fills, table.column_names)
        return cls(extract, names, cleaned, records)
