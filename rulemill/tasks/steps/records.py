"""The steps from a source to records."""

import re

from rulemill.config.layout import Layout
from rulemill.config.pipeline import Config
from rulemill.config.plan import Plan
from rulemill.sources import files
from rulemill.tasks.steps.step import Step

_CLOCK = re.compile(r"\b(now|today|random|uuid|(get_)?current_\w+|localtime\w*|age|sample|tablesample)\b", re.I)


def _source_is_volatile(config: Config) -> bool:
    return any(origin.url or _CLOCK.search(origin.query or "") for origin in files.origins(config.source))


STEPS = (
    Step(
        "read",
        (),
        lambda c: {"source": c.source, "plan": Plan.of(c) if c.source.query else None},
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
