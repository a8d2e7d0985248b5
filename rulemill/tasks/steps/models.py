"""The steps that fit networks and score risk."""

from rulemill.config.layout import Layout
from rulemill.sources import files
from rulemill.tasks.steps.rules import ITEMS
from rulemill.tasks.steps.step import Step

STEPS = (
    Step(
        "hubs",
        ITEMS,
        lambda c: {"layout": Layout.of(c.source), "target": c.target_column, "networks": c.networks},
        applies=lambda c: c.networks is not None,
    ),
    Step(
        "networks",
        (*ITEMS, "hubs"),
        lambda c: {"layout": Layout.of(c.source), "target": c.target_column, "networks": c.networks, "seed": c.seed},
        applies=lambda c: c.networks is not None,
        parts="SELECT DISTINCT target FROM hubs ORDER BY 1",
    ),
    Step(
        "risk",
        (*ITEMS, "networks"),
        lambda c: {"layout": Layout.of(c.source), "risk": c.risk, "seed": c.seed},
        applies=lambda c: c.risk is not None,
        files=lambda c: files.matching(c.risk.file.path) if c.risk and c.risk.file else [],
    ),
)
