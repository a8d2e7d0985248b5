"""Weighing the indicators by the experts' judgements, and scoring each record."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.algorithms.steady import steady_blas
from rulemill.analyses.networks.regression import Scaling
from rulemill.analyses.risk.judgements import Panel
from rulemill.analyses.risk.moves import Moves
from rulemill.analyses.risk.scale import RiskScale
from rulemill.config.risk import Indicator, Risk, RiskNetwork
from rulemill.data.dataset import Dataset
from rulemill.data.variables import Values
from rulemill.errors import ConfigError
from rulemill.sources.extract import ROW

SCORE = "risk_score"  # the network's target, unless it learns an observed outcome
_NETWORK_TARGET = ("risk", "network", "target")


@dataclass(frozen=True)
class RiskAssessment:
    scale: RiskScale
    nodes: list[dict]  # the table `risk_weights`
    consistency: list[dict]  # the table `risk_consistency`
    source_rows: pa.ChunkedArray
    labels: pa.ChunkedArray
    contributions: np.ndarray
    scores: pd.DataFrame
    moves: Moves
    network: dict[str, Any]  # its rows of the networks' tables

    @classmethod
    def fit(cls, dataset: Dataset, risk: Risk, seed: int) -> Self:
        nodes, consistency = Panel(risk).weigh()
        names = [dataset.variables.find(leaf, ("risk", "hierarchy")) for leaf in risk.leaves]
        x = Values(dataset.variables, dataset.records).matrix(names)
        indicators = [node for node in nodes if node["node"] in risk.leaves]
        for node, name, values in zip(indicators, names, x.T, strict=True):
            node |= {"variable": name} | _range(node["node"], risk.indicators.get(node["node"], Indicator()), values)
        scale = RiskScale(pd.DataFrame(indicators), pd.Series(risk.grades, dtype=float).sort_values())

        contributions = scale.contributions(x)
        assessed = scale.assess(contributions)
        scores, labels = assessed["score"].to_numpy(), dataset.records.labels(dataset.id_column)
        return cls(
            scale=scale,
            nodes=nodes,
            consistency=consistency,
            source_rows=dataset.split.source_rows,
            labels=labels,
            contributions=contributions,
            scores=assessed,
            moves=Moves.find(risk, nodes, contributions, scores, labels),
            network=_fit_network(dataset, scale, x, scores, risk.network, seed) if risk.network else {},
        )

    def tables(self) -> dict[str, Any]:
        grades, scores = self.scale.grades, self.scores
        counts = scores["grade"].value_counts().reindex(grades.index, fill_value=0)
        record, indicator = np.divmod(np.arange(self.contributions.size), len(self.scale.names))
        return {
            "risk_weights": self.nodes,
            "risk_consistency": self.consistency,
            "risk_grades": {"grade": grades.index, "lower": grades.to_numpy(), "records": counts},
            "risk_sensitivity": self.moves.by_node,
            "risk_scores": {
                ROW: self.source_rows,
                "record": self.labels,
                **scores,
                "rank": scores["score"].rank(method="min", ascending=False),
                "grade_move": self.moves.least,
                "grade_node": self.moves.nodes,
            },
            "risk_contributions": {
                ROW: self.source_rows.take(record),
                "indicator": pa.array(self.scale.names).take(indicator),
                "contribution": self.contributions.ravel(),
            },
        }


def _range(name: str, wanted: Indicator, values: np.ndarray) -> dict:
    if np.isnan(values).all():
        raise ConfigError(f"has {name}, which has no values.", ("risk", "hierarchy"))
    lower = np.nanmin(values) if wanted.min is None else wanted.min
    upper = np.nanmax(values) if wanted.max is None else wanted.max
    if lower > upper:
        message = f"would range from {lower:g} down to {upper:g}. Give both `min` and `max`."
        raise ConfigError(message, ("risk", "indicators", name))
    return {"direction": wanted.direction, "lower": float(lower), "upper": float(upper)}


def _fit_network(
    dataset: Dataset, scale: RiskScale, x: np.ndarray, scores: np.ndarray, wanted: RiskNetwork, seed: int
) -> dict[str, Any]:
    """An RBF network from the indicators to the score, or to an observed outcome."""
    from rulemill.analyses.networks.comparison import ModelComparison  # scikit-learn is slow to import

    target, actual = SCORE, scores
    if wanted.target:
        target = dataset.variables.find(wanted.target, _NETWORK_TARGET)
        if target in scale.names:
            raise ConfigError(f"is {target}, which is also an indicator.", _NETWORK_TARGET)
        actual = Values(dataset.variables, dataset.records).of(target)
    if target in {model["target"] for model in dataset.tables.rows("models")}:
        raise ConfigError(f"is {target}, which `networks` also predicts. Set networks.rbf instead.", _NETWORK_TARGET)

    comparison = ModelComparison(dataset, target, actual, seed)
    if not comparison.can_learn:
        return comparison.no_tables()
    floor, ceiling = scale.indicators["lower"].to_numpy(), scale.indicators["upper"].to_numpy()
    scaling = Scaling.fit(scale.names, x[comparison.rows[comparison.training]], floor, ceiling)
    scaled = scaling.apply(x[comparison.rows])
    with steady_blas:
        comparison.fit_usual(scaled, hidden=None, rbf=wanted)
        return comparison.tables(scaling, scaled, lead="rbf", is_count=False)
