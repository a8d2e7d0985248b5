"""The ranking of the columns and the model of `p_adverse`, from the same features as the findings."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from rulemill.analyses.causes import parts
from rulemill.analyses.causes.features import Feature, Scale, is_time
from rulemill.analyses.causes.outcomes import Answers
from rulemill.analyses.causes.study import Study
from rulemill.analyses.drivers import ranking
from rulemill.analyses.drivers.probability import AdverseModel
from rulemill.analyses.drivers.ranking import Driver
from rulemill.config.analysis import Target
from rulemill.data import conditions
from rulemill.data.conditions import Condition, Range
from rulemill.data.dataset import Dataset


@dataclass(frozen=True)
class Drivers:
    target: str
    ranked: list[Driver]
    model: AdverseModel | None  # if some class is adverse

    @classmethod
    def fit(cls, study: Study) -> Self:
        dataset, answers, target = study.dataset, study.answers, study.settings.target
        findings = _findings(dataset)
        features = [*_in_full_detail(study), *_pairs(dataset, findings)]
        random = np.random.default_rng(study.settings.seed)
        ranked = ranking.rank(study, features, findings, random)

        adverse = _adverse_classes(dataset, target, answers)
        if not adverse:
            return cls(target.column, ranked, model=None)
        inputs = [feature for feature in features if not is_time(feature)]  # new records lie beyond every period
        return cls(target.column, ranked, AdverseModel.fit(dataset, inputs, answers, adverse, random))

    def tables(self) -> dict[str, Any]:
        rows = [{"target": self.target, "rank": rank} | vars(driver) for rank, driver in enumerate(self.ranked, 1)]
        return {"drivers": rows} | (self.model.tables() if self.model else {})


def _in_full_detail(study: Study) -> list[Feature]:
    """The search's features without the config's bins, and those of `mining.per`, which findings name too."""
    per = study.settings.mining.per
    if not (study.candidates.binned or per):
        return study.features
    usable = {per, *map(parts.name_of, study.features)}
    unbinned = replace(study.candidates, binned=()).features(barred=[study.settings.target.column])
    return [feature for feature in unbinned if parts.name_of(feature) in usable]


def _findings(dataset: Dataset) -> list[list[Condition]]:
    """The conditions of each."""
    by_rank: dict[int, list[Condition]] = {}
    for row in dataset.tables.rows("conditions"):
        if row["side"] == "antecedent":
            by_rank.setdefault(row["rank"], []).append(conditions.of_row(row))
    return list(by_rank.values())


def _pairs(dataset: Dataset, findings: list[list[Condition]]) -> list[Scale]:
    """The differences, products and ratios that the findings use."""
    ranges = [condition for finding in findings for condition in finding if isinstance(condition, Range)]
    measures = dict.fromkeys(condition.measure for condition in ranges if condition.measure.other)
    return [Scale.on_grid(measure.values(dataset.records), Range(measure)) for measure in measures]


def _adverse_classes(dataset: Dataset, target: Target, answers: Answers) -> list[int]:
    """As items: those that the target names, or of two classes, the one that is not the best."""
    vocabulary = dataset.vocabulary
    if target.adverse:
        return [vocabulary.class_item(target.column, value, ("target", "adverse")) for value in target.adverse]
    if target.best and len(answers.classes) == 2:
        best = vocabulary.class_item(target.column, target.best, ("target", "best"))
        return [item for item in answers.classes if item != best]
    return []
