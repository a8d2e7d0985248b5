"""Read the source into a snapshot, and record what was decided about it."""

from dataclasses import replace
from pathlib import Path

from rulemill.cleaning import query
from rulemill.config.plan import Plan
from rulemill.config.source import Source
from rulemill.sources import baskets, reader, snapshot
from rulemill.sources.extract import Extract
from rulemill.tasks.job import Job


def run(job: Job, source: Source, plan: Plan | None) -> None:
    extract = extract_of(source, plan, job.config_folder)
    snapshot.save(extract, job.folder)
    job.write("reading", [decision._asdict() for decision in extract.decisions])


def extract_of(source: Source, plan: Plan | None, folder: Path, since: dict | None = None) -> Extract:
    extract = reader.read(source, folder, since)
    if source.query and plan and not reader.runs_own_query(source):
        extract = query.apply(extract, source.query, plan)
    if source.layout == "baskets":
        extract = replace(extract, table=baskets.from_table(extract.table, source.item))
    return extract
