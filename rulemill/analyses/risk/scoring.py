"""A run's risk scale, applied to new records."""

from collections.abc import Collection

import numpy as np

from rulemill.analyses.risk import sites
from rulemill.analyses.risk.scale import RiskScale, ranks
from rulemill.data.dataset import Dataset
from rulemill.data.records import Records
from rulemill.data.remarks import named
from rulemill.data.scores import Scores
from rulemill.data.variables import Values, Variables


def load(dataset: Dataset) -> RiskScorer | None:
    scale = RiskScale.load(dataset.tables)
    return RiskScorer(scale, dataset.variables, sites.stored_column(dataset.tables)) if scale else None


class RiskScorer:
    def __init__(self, scale: RiskScale, variables: Variables, site_column: str | None) -> None:
        self._scale = scale
        self._variables = variables
        self._site_column = site_column
        self.needed = variables.columns_behind(scale.names)
        self.optional = [site_column] if site_column else []

    def score(self, records: Records, columns: Collection[str]) -> Scores:
        """Ranks are among these records, and among their sites."""
        scale = self._scale
        x = Values(self._variables, records).matrix(scale.names)
        assessed = scale.assess(x)
        answers = assessed[["score", "grade", "driver"]]
        if scale.forces:  # the score alone then no longer gives the order
            answers = answers.assign(forced_by=assessed["forced_by"], rank=ranks(assessed))
        if self._site_column and self._site_column in columns:
            site_names = sites.names(records, self._site_column)
            site_ranks = sites.assess(scale, assessed, site_names)["rank"]
            answers = answers.assign(site_rank=site_names.map(site_ranks))
        missing = dict(zip(scale.names, np.isnan(x).T, strict=True))
        return Scores(
            answers.add_prefix("risk_"),
            reasons=["has no risk score without " + named(missing, len(records))],
            outside=dict(zip(scale.names, scale.outside(x).T, strict=True)),
        )
