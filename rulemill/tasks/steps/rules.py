"""The steps from records to rules."""

from rulemill.config.layout import Layout
from rulemill.sources import files
from rulemill.tasks.steps.step import Step

ITEMS = ("clean", "split", "discretize", "taxonomy")  # what it takes to know which records hold which items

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
    ),
    Step(
        "taxonomy",
        ITEMS[:-1],
        lambda c: {"layout": Layout.of(c.source), "target": c.target_column, "taxonomy": c.taxonomy},
        applies=lambda c: c.taxonomy is not None,
        files=lambda c: files.matching(c.taxonomy.file.path) if c.taxonomy and c.taxonomy.file else [],
    ),
    Step(
        "mine",
        ITEMS,
        lambda c: {"layout": Layout.of(c.source), "target": c.target_column, "mining": c.mining},
        applies=lambda c: c.mines,
    ),
    Step(
        "validate",
        (*ITEMS, "mine"),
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
        ITEMS,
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
    Step(
        "distances",
        (*ITEMS, "validate"),
        lambda c: {"layout": Layout.of(c.source), "clustering": c.clustering},
        applies=lambda c: bool(c.taxonomy or c.clustering),
    ),
    Step(
        "cluster",
        (*ITEMS, "validate"),
        lambda c: {"layout": Layout.of(c.source), "clustering": c.clustering, "seed": c.seed},
        applies=lambda c: c.clustering is not None,
    ),
)
