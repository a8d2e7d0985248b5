"""The steps from a source to records."""

import re

from rulemill.config.layout import Layout
from rulemill.config.pipeline import Config
from rulemill.config.plan import Plan
from rulemill.config.variables import values_in
from rulemill.sources import files
from rulemill.store.keys import digest
from rulemill.tasks.steps.step import Step

_CLOCK = re.compile(r"\b(now|today|random|uuid|(get_)?current_\w+|localtime\w*|age|sample|tablesample)\b", re.I)


def _source_is_volatile(config: Config) -> bool:
    sql = [config.source.query or "", *_query_variables(config).values()]
    return any(origin.url for origin in files.origins(config.source)) or any(map(_CLOCK.search, sql))


def _query_variables(config: Config) -> dict[str, str]:
    return values_in(" ".join(origin.query or "" for origin in files.origins(config.source)))


STEPS = (
    Step(
        "read",
        (),
        lambda c: {
            "source": c.source,
            "plan": Plan.of(c) if c.source.query else None,
            "environment": digest(_query_variables(c)),
        },
        files=lambda c: files.all_files(c.source),
        volatile=_source_is_volatile,
    ),
    Step("clean", ("read",), lambda c: {"plan": Plan.of(c)}),
    Step(
        "split",
        ("clean",),
        lambda c: {
            "layout": Layout.of(c.source),
            "target": c.target_column,
            "holdout": c.validation.holdout,
            "by": c.validation.by,
            "time": c.time,
            "group": c.validation.group,
            "seed": c.seed,
        },
    ),
)
