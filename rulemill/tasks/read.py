"""Read the source into a snapshot, and record what was decided about it."""

from dataclasses import replace
from pathlib import Path

from rulemill.cleaning import query
from rulemill.config import variables
from rulemill.config.plan import Plan
from rulemill.config.source import Source
from rulemill.sources import baskets, reader, snapshot
from rulemill.sources.extract import Extract
from rulemill.tasks.job import Job


def run(job: Job, source: Source, plan: Plan | None, environment: str) -> None:
    """`environment` is a digest of the variables in the queries, and is here only for the cache's key."""
    extract = extract_of(source, plan, job.config_folder)
    snapshot.save(extract, job.folder)
    job.write("reading", [decision._asdict() for decision in extract.decisions])


def extract_of(source: Source, plan: Plan | None, folder: Path, since: dict | None = None) -> Extract:
    extract = reader.read(source, folder, since)
    if source.query and plan and not reader.runs_own_query(source):
        with variables.expanded_for_duckdb(source.query, ("source", "query")) as expanded:
            extract = query.apply(extract, expanded, plan)
        names = variables.names_as_written(extract.table.column_names, source.query)
        extract = replace(extract, table=extract.table.rename_columns(names))
    if source.layout == "baskets":
        extract = replace(extract, table=baskets.from_table(extract.table, source.item))
    return extract
