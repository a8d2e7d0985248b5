"""Read the source into a snapshot, and record what was decided about it."""

import re
from typing import Any

from rulemill.config.pipeline import Config
from rulemill.config.plan import Plan
from rulemill.config.source import Source
from rulemill.config.variables import values_in
from rulemill.sources import files
from rulemill.store.keys import digest
from rulemill.tasks.step import Step
lazy from rulemill.cleaning.loading import extract_of
lazy from rulemill.sources import snapshot
lazy from rulemill.tasks.job import StoredJob

_CLOCK = re.compile(r"\b(now|today|random|uuid|(get_)?current_\w+|localtime\w*|age|sample|tablesample)\b", re.I)


def run(job: StoredJob, source: Source, plan: Plan | None, environment: str) -> dict[str, Any]:
    """`environment` is a digest of the variables in the queries, and is here only for the cache's key."""
    extract = extract_of(source, plan, job.config_folder)
    snapshot.save(extract, job.folder)
    return extract.tables()


def _is_volatile(config: Config) -> bool:
    sql = [config.source.query or "", *_query_variables(config).values()]
    return any(origin.url for origin in files.origins(config.source)) or any(map(_CLOCK.search, sql))


def _query_variables(config: Config) -> dict[str, str]:
    return values_in(" ".join(origin.query or "" for origin in files.origins(config.source)))


STEP = Step(
    "read",
    run,
    needs=(),
    settings=lambda config: {
        "source": config.source,
        "plan": Plan.of(config) if config.source.query else None,
        "environment": digest(_query_variables(config)),
    },
    files=lambda config: files.all_files(config.source),
    volatile=_is_volatile,
)
