"""Choosing what the networks predict, and from what. A hub is an item that one-to-one rules conclude.

A hub is in nearly every record, so its rules have a lift near 1. The thresholds alone select them, not the verdicts.
"""

import numpy as np
import pandas as pd

from rulemill.algorithms.mining.search import Miner, Side
from rulemill.analyses.networks.scaling import MOST_VALUES
from rulemill.config import analysis
from rulemill.config.networks import Networks
from rulemill.data.dataset import Dataset
from rulemill.data.variables import Variables
from rulemill.errors import ConfigError, LimitError

MAX_TARGETS, MAX_INPUTS = 100, 200


def select(dataset: Dataset, networks: Networks) -> list[dict]:
    """The table `hubs`."""
    variables = dataset.variables
    targets = _named_targets(variables, dataset.split.targets, networks)
    inputs = [variables.find_input(name, ("networks", "inputs")) for name in networks.inputs]
    rules = _one_to_one_rules(dataset, networks)
    targets = list(dict.fromkeys(targets or rules["target"]))
    if len(targets) > MAX_TARGETS:
        raise LimitError(
            f"There are {len(targets):,} hubs, and the limit is {MAX_TARGETS}. Name some in networks.targets."
        )
    rows = []
    for hub in targets:
        selected = rules[rules["target"] == hub].nlargest(MAX_INPUTS, "support").to_dict("records")
        if inputs or not selected:
            names = [name for name in inputs if name != hub] if inputs else all_inputs(dataset, hub)
            selected = [{"target": hub, "input": name} for name in names]
        if not selected:
            message = f"names {hub}, and there is no other count, number or category to predict it from."
            raise ConfigError(message, ("networks", "targets"))
        rows += selected
    return rows


def all_inputs(dataset: Dataset, hub: str) -> list[str]:
    """The mined measurements, the commonest counts, then the categories, that do not give the hub away."""
    variables = dataset.variables
    items = variables.vocabulary.items
    measurements = items["column"][variables.vocabulary.of_kind("range")].unique()
    counts = items[_searched_counts(variables) & (items["count"] > 0)]
    commonest_first = counts.sort_values("count", ascending=False, kind="stable")["item"]
    barred: set[str | None] = {*dataset.split.targets, *variables.related(hub)}
    names = [name for name in [*measurements, *commonest_first] if name not in barred][:MAX_INPUTS]
    barred |= {dataset.split.group, *variables.columns_behind([hub]), *names}
    return names + _categories(variables, barred, room=MAX_INPUTS - len(names))


def _categories(variables: Variables, barred: set[str | None], room: int) -> list[str]:
    """Those with the fewest values, as long as there is room for their values. One with very many is a label."""
    items = variables.vocabulary.items
    columns = items["column"][variables.vocabulary.of_kind("category") & (items["count"] > 0)]
    sizes = columns[~columns.isin(barred)].value_counts(ascending=True)
    fits = (sizes <= MOST_VALUES) & (sizes.cumsum() <= room)
    return sizes.index[fits].tolist()


def _named_targets(variables: Variables, outcomes: tuple[str, ...], networks: Networks) -> list[str]:
    """Those of the config. Without counts there can be no hubs, so a numeric target then stands in."""
    if networks.targets or variables.counts:
        return [variables.find(name, ("networks", "targets")) for name in networks.targets]
    if numeric := [name for name in outcomes if name in variables.numeric_columns]:
        return numeric
    raise ConfigError(
        "has nothing to predict: hubs come from events or from columns of `type: count`. "
        "Declare those, or name numeric columns in networks.targets.",
        ("networks",),
    )


def _searched_counts(variables: Variables) -> np.ndarray:
    return variables.is_counted & variables.vocabulary.permitted(analysis.Side(), "antecedent")


def _one_to_one_rules(dataset: Dataset, networks: Networks) -> pd.DataFrame:
    vocabulary, side = dataset.vocabulary, Side(_searched_counts(dataset.variables))
    miner = Miner(
        hashes=vocabulary.hashes,
        groups=vocabulary.groups,
        antecedent=side,
        consequent=side,
        cancel=dataset.cancel,
        min_support=networks.min_support,
        min_confidence=networks.min_confidence,
        max_length=2,
        clashes=vocabulary.clashes,
    )
    rules, _ = miner.rules(dataset.incidence.select(dataset.split.training))
    names, measures = np.array(vocabulary.items["item"]), rules.measures()
    table = pd.DataFrame({"target": names[rules.consequent.items], "input": names[rules.antecedent.items]})
    table = table.assign(**{name: measures[name] for name in ("support", "confidence", "lift")})
    return table.sort_values(["target", "input"])
