"""The steps from records to rules."""

from rulemill.config.layout import Layout
from rulemill.tasks.steps.step import Step

STEPS = (
    Step(
        "discretize",
        ("clean", "split"),
        lambda c: {
            "layout": Layout.of(c.source),
            "target": c.target_column,
            "default": c.discretize,
            "bins": {name: column.bins for name, column in c.columns.items() if column.bins},
            "fills": {name: column.fill for name, column in c.columns.items() if column.if_missing == "fill"},
        },
        applies=lambda c: c.mines or c.networks is not None,
    ),
    Step(
        "mine",
        ("clean", "split", "discretize"),
        lambda c: {"layout": Layout.of(c.source), "target": c.target_column, "mining": c.mining},
        applies=lambda c: c.mines,
    ),
    Step(
        "validate",
        ("clean", "split", "discretize", "mine"),
        lambda c: {
            "layout": Layout.of(c.source),
            "target": c.target,
            "mining": c.mining,
            "alpha": c.validation.alpha,
            "min_effect": c.validation.min_effect,
            "findings": c.findings,
        },
        applies=lambda c: c.mines,
    ),
    Step(
        "classify",
        ("clean", "split", "discretize"),
        lambda c: {
            "layout": Layout.of(c.source),
            "target": c.target_column,
            "side": c.mining.antecedent,
            "classify": c.classify,
            "alpha": c.validation.alpha,
            "seed": c.seed,
        },
        applies=lambda c: c.target is not None,
    ),
)
