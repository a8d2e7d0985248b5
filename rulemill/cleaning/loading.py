"""A source's rows as cleaning takes them: read, put through `source.query`, and laid out."""

from dataclasses import replace
from pathlib import Path

from rulemill.cleaning import query
from rulemill.config import variables
from rulemill.config.plan import Plan
from rulemill.config.source import Source
from rulemill.sources import baskets, reader
from rulemill.sources.extract import Extract


def extract_of(
    source: Source, plan: Plan | None, folder: Path, since: dict | None = None, frame: Extract | None = None
) -> Extract:
    """`since` is a watermark for a database. A `frame` stands in for the source's file."""
    extract = reader.read(source, folder, since, frame)
    if source.query and plan and (frame is not None or not reader.runs_own_query(source)):
        with variables.expanded_for_duckdb(source.query, ("source", "query")) as expanded:
            extract = query.apply(extract, expanded, plan)
        names = variables.names_as_written(extract.table.column_names, source.query)
        extract = replace(extract, table=extract.table.rename_columns(names))
    if source.layout == "baskets":
        extract = replace(extract, table=baskets.from_table(extract.table, source.item))
    return extract
