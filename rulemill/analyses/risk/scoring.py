"""A run's risk scale, applied to new records."""

from collections.abc import Collection

import numpy as np

from rulemill.analyses.risk.scale import RiskScale
from rulemill.data.dataset import Dataset
from rulemill.data.records import Records
from rulemill.data.remarks import named
from rulemill.data.scores import Scores
from rulemill.data.variables import Values, Variables


def load(dataset: Dataset) -> "RiskScorer | None":
    scale = RiskScale.load(dataset.tables)
    return RiskScorer(scale, dataset.variables) if scale else None


class RiskScorer:
    def __init__(self, scale: RiskScale, variables: Variables) -> None:
        self._scale = scale
        self._variables = variables
        self.needed = variables.columns_behind(scale.names)
        self.optional: list[str] = []

    def score(self, records: Records, _columns: Collection[str]) -> Scores:
        scale = self._scale
        x = Values(self._variables, records).matrix(scale.names)
        missing = dict(zip(scale.names, np.isnan(x).T, strict=True))
        return Scores(
            scale.assess(scale.contributions(x)).add_prefix("risk_"),
            reasons=["has no risk score without " + named(missing, len(records))],
            outside=dict(zip(scale.names, scale.outside(x).T, strict=True)),
        )
