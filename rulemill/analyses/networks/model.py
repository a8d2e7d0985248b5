"""The networks for one hub, beside their baselines."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rulemill.algorithms.steady import steady_blas
from rulemill.analyses.networks.comparison import ModelComparison
from rulemill.analyses.networks.hubs import all_inputs
from rulemill.analyses.networks.scaling import Scaling
from rulemill.config.networks import Networks
from rulemill.data.dataset import Dataset
from rulemill.data.variables import Values


@dataclass(frozen=True)
class HubNetworks:
    comparison: ModelComparison
    is_count: bool
    inputs: tuple[Scaling, np.ndarray] | None = None  # and their scaled values; None if there was nothing to learn

    @classmethod
    def fit(cls, dataset: Dataset, hub: str, networks: Networks, seed: int) -> Self:
        """Two more baselines ask whether the rules chose well: a network on all inputs, and a line on their total."""
        variables = dataset.variables
        values = Values(variables, dataset.records)
        comparison = ModelComparison(dataset, hub, values.of(hub), seed)
        is_count = hub in variables.counts
        if not comparison.can_learn:
            return cls(comparison, is_count)

        def standardised(names: list[str]) -> tuple[Scaling, np.ndarray]:
            scaling = Scaling.fit(names, values, comparison.rows[comparison.training])
            return scaling, scaling.apply(scaling.encode(values, comparison.rows))

        selected = [row["input"] for row in dataset.tables.rows("hubs") if row["target"] == hub]
        every_input = all_inputs(dataset, hub)
        scaling, scaled = standardised(selected)
        with steady_blas:
            comparison.fit_usual(scaling, scaled, networks.hidden, networks.rbf)
            if not set(every_input).issubset(selected):
                comparison.fit_bp("bp_all", *standardised(every_input), networks.hidden)
            if is_count:
                comparison.fit_linear("total", values.total(but=variables.related(hub))[comparison.rows, None])
        return cls(comparison, is_count, (scaling, scaled))

    def tables(self) -> dict[str, Any]:
        if not self.inputs:
            return self.comparison.no_tables()
        with steady_blas:
            return self.comparison.tables(*self.inputs, lead="bp", is_count=self.is_count)
