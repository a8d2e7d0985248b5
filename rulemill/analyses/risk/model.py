"""Weighing the indicators by the experts' judgements, scoring each record, and ranking the sites."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.algorithms.steady import steady_blas
from rulemill.analyses.networks.scaling import Scaling
from rulemill.analyses.risk import sites
from rulemill.analyses.risk.judgements import Panel
from rulemill.analyses.risk.moves import Moves
from rulemill.analyses.risk.ranges import fit_range
from rulemill.analyses.risk.scale import RiskScale, ranks
from rulemill.config.risk import Indicator, Risk, RiskNetwork
from rulemill.data.dataset import Dataset
from rulemill.data.variables import Values
from rulemill.errors import ConfigError
from rulemill.sources.extract import ROW
lazy from rulemill.analyses.networks.comparison import ModelComparison

SCORE = "risk_score"  # the network's target, unless it learns an observed outcome
_NETWORK_TARGET = ("risk", "network", "target")


@dataclass(frozen=True)
class RiskAssessment:
    scale: RiskScale
    nodes: list[dict]  # the table `risk_weights`
    consistency: list[dict]  # the table `risk_consistency`
    source_rows: pa.ChunkedArray
    contributions: np.ndarray
    records: pd.DataFrame  # as the scale assesses them, each with its `record`, `site` and `rank`
    sites: pd.DataFrame  # the table `risk_sites`
    moves: Moves
    network: dict[str, Any]  # its rows of the networks' tables

    @classmethod
    def fit(cls, dataset: Dataset, risk: Risk, time: str | None, seed: int) -> Self:
        nodes, consistency = Panel(risk).weigh()
        names = [dataset.variables.find(leaf, ("risk", "hierarchy")) for leaf in risk.leaves]
        x = Values(dataset.variables, dataset.records).matrix(names)
        indicators = [node for node in nodes if node["node"] in risk.leaves]
        forces = []
        for node, name, values in zip(indicators, names, x.T, strict=True):
            wanted = risk.indicators.get(node["node"], Indicator())
            node |= {"variable": name} | fit_range(node["node"], wanted, values)
            forces += [{"indicator": name, "grade": grade, "threshold": at} for grade, at in wanted.forces.items()]
        scale = RiskScale(pd.DataFrame(indicators), pd.Series(risk.grades, dtype=float).sort_values(), forces)

        site_column = sites.find_column(dataset, names)
        records = scale.assess(x)
        records["rank"] = ranks(records)
        records["site"] = sites.names(dataset.records, site_column) if site_column else None
        records["record"] = _labels(dataset, site_column, time)
        contributions = scale.contributions(x)
        scores = records["score"].to_numpy()
        return cls(
            scale=scale,
            nodes=nodes,
            consistency=consistency,
            source_rows=dataset.split.source_rows,
            contributions=contributions,
            records=records,
            sites=_site_table(dataset, scale, records, site_column, time) if site_column else pd.DataFrame(),
            moves=Moves.find(risk, nodes, contributions, records),
            network=_fit_network(dataset, scale, scores, risk.network, seed) if risk.network else {},
        )

    def tables(self) -> dict[str, Any]:
        grades = self.scale.grades
        counts = self.records["grade"].value_counts().reindex(grades.index, fill_value=0)
        record, indicator = np.divmod(np.arange(self.contributions.size), len(self.scale.names))
        return {
            "risk_weights": self.nodes,
            "risk_consistency": self.consistency,
            "risk_grades": {"grade": grades.index, "lower": grades.to_numpy(), "records": counts},
            "risk_forces": self.scale.forces,
            "risk_sensitivity": self.moves.by_node,
            "risk_scores": {
                ROW: self.source_rows,
                **self.records[["record", "site", "score", "grade", "rank", "driver", "forced_by"]],
                "grade_move": self.moves.least,
                "grade_node": self.moves.nodes,
            },
            "risk_sites": {**self.sites},
            "risk_contributions": {
                ROW: self.source_rows.take(record),
                "indicator": pa.array(self.scale.names).take(indicator),
                "contribution": self.contributions.ravel(),
            },
        }


def _labels(dataset: Dataset, site_column: str | None, time: str | None) -> pd.Series:
    """What to call each record: its key or id, or else its site. A site's several records add their date or row."""
    records = dataset.records
    ids = [name for name, column in dataset.columns.items() if column["type"] == "id" and name != site_column]
    labels = records.labels(ids[0] if ids else None).to_pandas()
    if ids or records.layout.record or not site_column:
        return labels
    occasions = labels
    if time in dataset.time_columns:
        occasions = pc.strftime(records.column(time), "%Y-%m-%d").to_pandas().fillna(labels)
    site_names = sites.names(records, site_column)
    is_one_of_several = site_names.duplicated(keep=False)
    return site_names.mask(is_one_of_several, site_names + " " + occasions).fillna(labels)


def _site_table(
    dataset: Dataset, scale: RiskScale, records: pd.DataFrame, column: str, time: str | None
) -> pd.DataFrame:
    """Each site's rank, beside its worst and its latest record."""
    table = sites.assess(scale, records, records["site"])[["rank", "score", "grade", "forced_by"]]
    if table.empty:
        return pd.DataFrame()
    table["column"] = column
    table["records"] = records["site"].value_counts()
    graded = records.dropna(subset="grade")
    worst = graded.sort_values("rank", kind="stable").drop_duplicates("site").set_index("site")
    table["worst_record"] = worst["record"]
    table["worst_grade"] = worst["grade"]
    if time:
        times = dataset.records.column(time, earliest=True).to_pandas()
        in_time = graded.assign(time=times).sort_values("time", kind="stable", na_position="first")
        table["latest_grade"] = in_time.groupby("site")["grade"].last()
    return table.reset_index(names="site").sort_values(["rank", "site"])


def _fit_network(
    dataset: Dataset, scale: RiskScale, scores: np.ndarray, wanted: RiskNetwork, seed: int
) -> dict[str, Any]:
    """An RBF network from the indicators to the score, or to an observed outcome."""
    values = Values(dataset.variables, dataset.records)
    target, actual = SCORE, scores
    if wanted.target:
        target = dataset.variables.find(wanted.target, _NETWORK_TARGET)
        if target in scale.names:
            raise ConfigError(f"is {target}, which is also an indicator.", _NETWORK_TARGET)
        actual = values.of(target)
    if target in {model["target"] for model in dataset.tables.rows("models")}:
        raise ConfigError(f"is {target}, which `networks` also predicts. Set networks.rbf instead.", _NETWORK_TARGET)

    comparison = ModelComparison(dataset, target, actual, seed)
    if not comparison.can_learn:
        return comparison.no_tables()
    floor, ceiling = scale.indicators["lower"].to_numpy(), scale.indicators["upper"].to_numpy()
    scaling = Scaling.fit(scale.names, values, comparison.rows[comparison.training], floor, ceiling)
    scaled = scaling.apply(scaling.encode(values, comparison.rows))
    with steady_blas:
        comparison.fit_usual(scaling, scaled, hidden=None, rbf=wanted)
        return comparison.tables(scaling, scaled, lead="rbf", is_count=False)
