"""Choose what the networks predict, and from what (Zhu, Chen, Ji, Zhang and Wu).

A hub is in nearly every record, so its rules have a lift near 1. The thresholds alone select them, not the verdicts.
"""

import numpy as np
import pandas as pd

from rulemill.algorithms.mining.search import Miner, Side
from rulemill.config import analysis
from rulemill.config.layout import Layout
from rulemill.config.networks import Networks
from rulemill.data.variables import Variables
from rulemill.errors import ConfigError, LimitError
from rulemill.tasks.job import Job

MAX_TARGETS, MAX_INPUTS = 100, 200


def run(job: Job, layout: Layout, target: str | None, networks: Networks) -> None:
    variables = Variables(job)
    targets, inputs = (
        [variables.find(name, ("networks", key)) for name in getattr(networks, key)] for key in ("targets", "inputs")
    )
    if not targets and not variables.items:
        if not target or target not in variables.types:
            raise ConfigError(
                "has nothing to predict: hubs come from events or from columns of `type: count`. "
                "Declare those, or name numeric columns in networks.targets.",
                ("networks",),
            )
        targets = [target]
    rules = _one_to_one(job, layout, variables, networks)
    targets = [*dict.fromkeys(targets or rules["target"])]
    if len(targets) > MAX_TARGETS:
        raise LimitError(
            f"There are {len(targets):,} hubs, and the limit is {MAX_TARGETS}. Name some in networks.targets."
        )
    rows = []
    for name in targets:
        selected = rules[rules["target"] == name].nlargest(MAX_INPUTS, "support").to_dict("records")
        if inputs or not selected:
            names = [other for other in inputs if other != name] if inputs else all_inputs(variables, name, target)
            selected = [{"target": name, "input": other} for other in names]
        if not selected:
            raise ConfigError(
                f"names {name}, and there is no other count or number to predict it from.", ("networks", "targets")
            )
        rows += selected
    job.write("hubs", rows)


def all_inputs(variables: Variables, name: str, target: str | None) -> list[str]:
    """The mined measurements, then the commonest counts, that do not give `name` away."""
    items = variables.vocabulary.items
    counts = items[
        variables.counted & variables.vocabulary.permitted(analysis.Side(), "antecedent") & (items["count"] > 0)
    ]
    names = [
        *items["column"][items["kind"] == "range"].unique(),
        *counts.sort_values("count", ascending=False, kind="stable")["item"],
    ]
    barred = {target, *variables.related(name)}
    return [other for other in names if other not in barred][:MAX_INPUTS]


def _one_to_one(job: Job, layout: Layout, variables: Variables, networks: Networks) -> pd.DataFrame:
    vocabulary = variables.vocabulary
    side = Side(variables.counted & vocabulary.permitted(analysis.Side(), "antecedent"))
    thresholds = networks.model_dump(include={"min_support", "min_confidence"})
    miner = Miner(
        vocabulary.hashes,
        vocabulary.groups,
        side,
        side,
        job.cancel,
        max_length=2,
        clashes=vocabulary.clashes,
        **thresholds,
    )
    rules, _ = miner.rules(vocabulary.encode(job.records(layout)).select(job.part("mined")))
    names = np.array(vocabulary.items["item"])
    pairs = {"target": names[rules.consequent.items], "input": names[rules.antecedent.items]}
    measures = pd.DataFrame(pairs | rules.measures())
    return measures[["target", "input", "support", "confidence", "lift"]].sort_values(["target", "input"])
