"""The ranking of the columns and the model of `p_adverse`, from the same features as the findings."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from rulemill.analyses.causes import parts
from rulemill.analyses.causes.features import Feature, Scale, is_time
from rulemill.analyses.causes.study import Study
from rulemill.analyses.drivers import ranking
from rulemill.analyses.drivers.probability import AdverseModel
from rulemill.analyses.drivers.ranking import Driver
from rulemill.data import conditions
from rulemill.data.conditions import Condition, Range
from rulemill.data.dataset import Dataset


@dataclass(frozen=True)
class Drivers:
    ranked: dict[str, list[Driver]]  # by target
    model: AdverseModel | None  # if some class is adverse

    @classmethod
    def fit(cls, study: Study) -> Self:
        dataset = study.dataset
        findings = {target: _findings(dataset, target) for target in dataset.split.targets}
        features = [*_in_full_detail(study), *_pairs(dataset, [*listed for listed in findings.values()])]
        random = np.random.default_rng(study.settings.seed)
        ranked = {
            each.target.column: ranking.rank(each, features, findings[each.target.column], random)
            for each in study.of_each_target
        }
        if not study.adverse:
            return cls(ranked, model=None)
        inputs = [feature for feature in features if not is_time(feature)]  # new records lie beyond every period
        return cls(ranked, AdverseModel.fit(dataset, inputs, study.adverse, random))

    def tables(self) -> dict[str, Any]:
        rows = [
            {"target": target, "rank": rank} | vars(driver)
            for target, drivers in self.ranked.items()
            for rank, driver in enumerate(drivers, 1)
        ]
        return {"drivers": rows} | (self.model.tables() if self.model else {})


def _in_full_detail(study: Study) -> list[Feature]:
    """The search's features without the config's bins, and those of `mining.per`, which findings name too."""
    per = study.settings.mining.per
    if not (study.candidates.binned or per):
        return study.features
    usable = {per, *map(parts.name_of, study.features)}
    unbinned = replace(study.candidates, binned=()).features(barred=study.dataset.split.targets)
    return [feature for feature in unbinned if parts.name_of(feature) in usable]


def _findings(dataset: Dataset, target: str) -> list[list[Condition]]:
    """The conditions of each."""
    ranks = {finding["rank"] for finding in dataset.tables.rows("findings") if finding["target"] == target}
    by_rank: dict[int, list[Condition]] = {}
    for row in dataset.tables.rows("conditions"):
        if row["side"] == "antecedent" and row["rank"] in ranks:
            by_rank.setdefault(row["rank"], []).append(conditions.of_row(row))
    return list(by_rank.values())


def _pairs(dataset: Dataset, findings: list[list[Condition]]) -> list[Scale]:
    """The differences, products and ratios that the findings use."""
    ranges = [condition for finding in findings for condition in finding if isinstance(condition, Range)]
    measures = dict.fromkeys(condition.measure for condition in ranges if condition.measure.other)
    return [Scale.on_grid(measure.values(dataset.records), Range(measure)) for measure in measures]
