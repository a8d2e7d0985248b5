"""The evidence for a finding, or for a condition of the user's own."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from rulemill.analyses.causes import strata
from rulemill.analyses.causes.beam import Limits, Search, Space
from rulemill.analyses.causes.comparison import Comparison
from rulemill.analyses.causes.outcomes import Outcome
from rulemill.analyses.causes.rounding import rounded
from rulemill.analyses.causes.strata import Check
from rulemill.analyses.causes.study import Study
from rulemill.analyses.causes.terms import Fitter, Term
from rulemill.data.conditions import Condition, Measure, Period, Range, of_row
from rulemill.data.predicates import predicate

STEPS = 8  # along a measure, of equally many records
_NUMBER = re.compile(r"(?<![\w.])-?\d+\.?\d*")
MOST_CATEGORIES = 20  # the commonest
MOST_STAND_INS = 3
LEAST_AGREEMENT = 0.5  # the correlation with a condition from which another could stand in for it


@dataclass(frozen=True)
class Part:
    """One condition of a subgroup. The user's own is one part, whatever it has in it."""

    words: str
    holds: np.ndarray
    measures: list[Measure]  # what it looks at
    limits: tuple[float, ...] = ()
    closed: str = "left"


@dataclass(frozen=True)
class Evidence:
    study: Study
    outcome: Outcome
    labelled: np.ndarray
    parts: list[Part]

    @classmethod
    def of_finding(cls, study: Study, rank: int) -> Self:
        dataset = study.dataset
        rows = [row for row in dataset.tables.rows("conditions") if row["rank"] == rank]
        [conclusion] = [row["item"] for row in rows if row["side"] == "consequent"]
        parts = [_part(of_row(row), study) for row in rows if row["side"] == "antecedent"]
        return next(
            cls(each, outcome, question.records, parts)
            for each in study.of_each_target
            for question in each.questions
            for outcome in question.outcomes
            if outcome.conclusion.item == conclusion
        )

    @classmethod
    def of_hunch(cls, study: Study, words: str, holds: np.ndarray, columns: Sequence[str]) -> Self:
        """It is about the first outcome on which it clearly bears, or else about the first of all."""
        measures = [Measure(column) for column in columns if column not in study.dataset.split.targets]
        part = Part(words, holds, measures, limits=tuple(map(float, _NUMBER.findall(words))))
        options = [
            cls(each, asked.outcomes[-1], asked.records, [part])
            for each in study.of_each_target
            for asked in each.questions
        ]
        return next((option for option in options if option.p_value <= study.settings.alpha), options[0])

    @cached_property
    def inside(self) -> np.ndarray:
        return self._meeting(self.parts)

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison(self.inside, self.labelled, self.outcome.values, self.study.dependence)

    @cached_property
    def p_value(self) -> float:
        """Two-sided, and with no correction for how the condition was chosen."""
        raised = self.comparison if self.comparison.difference > 0 else replace(self.comparison, inside=~self.inside)
        return min(2 * raised.p(raised.design_effect), 1)

    @cached_property
    def checks(self) -> list[tuple[Part, Check]]:
        """Each part within the strata of each other column, among the records that meet the other parts."""
        used = {column for part in self.parts for measure in part.measures for column in measure.columns}
        return [
            (part, strata.check(part.holds, self._beside(part), self.outcome.values, layers))
            for part in self.parts
            for layers in self.study.strata
            if layers.column not in used
        ]

    def figures(self, chosen: np.ndarray) -> dict[str, Any]:
        """Of some records: the cases and their rate, or for a numeric target, its median."""
        records = int(np.count_nonzero(chosen))
        if self.outcome.numbers is not None:
            return {"records": records, "median": np.median(self.outcome.numbers[chosen]) if records else math.nan}
        cases = int(np.count_nonzero(chosen & self.outcome.cases))
        return {"records": records, "cases": cases, "rate": cases / records if records else math.nan}

    def along(self) -> list[dict[str, Any]]:
        """The outcome at each value of each part's measures, among the records that meet the other parts."""
        rows = []
        for part in self.parts:
            among = self._beside(part)
            for measure in part.measures:
                for label, holds in self._steps(measure, part, among):
                    if (chosen := holds & among).any():
                        inside = np.count_nonzero(chosen & part.holds) / np.count_nonzero(chosen)
                        rows.append({"measure": measure.name, "value": label, "inside": inside} | self.figures(chosen))
        return rows

    def stand_ins(self) -> list[dict[str, Any]]:
        """For each part, the conditions on other columns that select the most nearly the same records."""
        study = self.study
        used = {column for part in self.parts for measure in part.measures for column in measure.columns}
        features = [feature for feature in study.features if used.isdisjoint(feature.columns)]
        rows = []
        for part in self.parts if features else ():
            among = self._beside(part)
            if part.holds[among].all() or not part.holds[among].any():
                continue
            fitter = Fitter(study.dataset.records, part.holds, among, study.dependence)
            search = Search(Space.of(features, Limits(1)), part.holds, np.flatnonzero(among))
            for subgroup in search.narrowed((), MOST_STAND_INS):
                [twin] = fitter.placed([Term.of(subgroup.cuts[0])])
                agreement = fitter.compare(twin.holds).correlation
                if subgroup.score > 0 and agreement >= LEAST_AGREEMENT:
                    condition = predicate([twin.condition], study.dataset)
                    row = {"for": part.words, "condition": condition, "agreement": agreement}
                    rows.append(row | self.figures(twin.holds & among))
        return rows

    def _meeting(self, parts: list[Part]) -> np.ndarray:
        return reduce(np.logical_and, (part.holds for part in parts), self.labelled)

    def _beside(self, part: Part) -> np.ndarray:
        return self._meeting([other for other in self.parts if other is not part])

    def _steps(self, measure: Measure, part: Part, among: np.ndarray) -> list[tuple[str, np.ndarray]]:
        dataset = self.study.dataset
        kind = dataset.columns[measure.column]["type"]
        if measure.column == dataset.layout.item:
            return [(part.words, part.holds), ("the others", ~part.holds)]
        if kind in ("number", "count", "time"):
            values = measure.values(dataset.records)
            everything = Period(measure) if kind == "time" else Range(measure)
            steps = _ranges(replace(everything, closed=part.closed), values[among], part.limits)
            labelled = [(step.item.removeprefix(f"{measure.name}="), step.contains(values)) for step in steps]
            return [*labelled, ("no value", np.isnan(values))]
        codes, names = dataset.records.categories(measure.column)
        commonest = pd.Series(codes[among & (codes >= 0)]).value_counts().index[:MOST_CATEGORIES]
        labelled = sorted(((names[code], codes == code) for code in commonest), key=lambda step: step[0])
        return [*labelled, ("the others", (codes >= 0) & ~np.isin(codes, commonest)), ("no value", codes < 0)]


def _part(condition: Condition, study: Study) -> Part:
    dataset = study.dataset
    holds = dataset.vocabulary.meeting(condition, dataset.records, dataset.incidence)
    words = dataset.vocabulary.describe(condition)
    if isinstance(condition, Range):
        return Part(words, holds, [condition.measure], (condition.lower, condition.upper), condition.closed)
    return Part(words, holds, [Measure(condition.column)])


def _ranges(everything: Range, values: np.ndarray, limits: tuple[float, ...]) -> list[Range]:
    """Between round numbers near the quantiles, and cut at the condition's own limits too."""
    values = np.sort(values[np.isfinite(values)])
    edges = {limit for limit in limits if len(values) and values[0] < limit <= values[-1]}
    for step in range(1, STEPS) if len(values) else ():
        low, middle, high = values[(len(values) * (step + np.array([-0.2, 0, 0.2])) / STEPS).astype(int)].tolist()
        edges.add(rounded(everything, low, middle, high) if low < high else high)
    return [
        replace(everything, lower=lower, upper=upper)
        for lower, upper in pairwise([-math.inf, *sorted(edges), math.inf])
    ]
