"""The evidence for a finding of the search for causes, or for a condition of the user's own."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from rulemill.analyses.causes.beam import Limits, Search, Space
from rulemill.analyses.causes.breakdown import Breakdown, Context, Part
from rulemill.analyses.causes.comparison import Comparison
from rulemill.analyses.causes.outcomes import Outcome
from rulemill.analyses.causes.study import Study
from rulemill.analyses.causes.terms import Fitter, Term
from rulemill.data.conditions import Condition, Measure
from rulemill.data.predicates import predicate

_NUMBER = re.compile(r"(?<![\w.])-?\d+\.?\d*")
MOST_STAND_INS = 3
LEAST_AGREEMENT = 0.5  # the correlation with a condition from which another could stand in for it


@dataclass(frozen=True)
class Evidence(Breakdown):
    study: Study

    @classmethod
    def of(cls, study: Study, outcome: Outcome, labelled: np.ndarray, parts: list[Part]) -> Self:
        times = study.timeline.times if study.timeline else None
        context = Context(study.dataset, study.strata, study.time, times)
        is_class = outcome.numbers is None
        conclusion = study.dataset.vocabulary.describe(outcome.conclusion) if is_class else outcome.consequent
        return cls(context, outcome, conclusion, labelled, parts, study)

    @classmethod
    def of_finding(cls, study: Study, conditions: Sequence[Condition], conclusion: str) -> Self:
        """`conclusion` is an item."""
        parts = [Part.of(condition, study.dataset) for condition in conditions]
        return next(
            cls.of(each, outcome, question.records, parts)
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
            cls.of(each, asked.outcomes[-1], asked.records, [part])
            for each in study.of_each_target
            for asked in each.questions
        ]
        return next((option for option in options if option.p_value <= study.settings.alpha), options[0])

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison(self.inside, self.labelled, self.outcome.values, self.study.dependence)

    @cached_property
    def p_value(self) -> float:
        """Two-sided, and with no correction for how the condition was chosen."""
        raised = self.comparison if self.comparison.difference > 0 else replace(self.comparison, inside=~self.inside)
        return min(2 * raised.p(raised.design_effect), 1)

    def stand_ins(self) -> Iterator[dict[str, Any]]:
        """For each part, the conditions on other columns that select the most nearly the same records."""
        dataset = self.study.dataset
        features = [feature for feature in self.study.features if set(self.columns).isdisjoint(feature.columns)]
        if not features:
            return
        space = Space.of(features, Limits(1))
        for part in self.parts:
            among = self.beside(part)
            if part.holds[among].all() or not part.holds[among].any():
                continue
            fitter = Fitter(dataset.records, part.holds, among, self.study.dependence)
            for subgroup in Search(space, part.holds, np.flatnonzero(among)).narrowed((), MOST_STAND_INS):
                if subgroup.score <= 0:
                    continue
                [twin] = fitter.placed([Term.of(subgroup.cuts[0])])
                agreement = fitter.compare(twin.holds).correlation
                if agreement >= LEAST_AGREEMENT:
                    yield {
                        "for": part.words,
                        "words": dataset.vocabulary.describe(twin.condition),
                        "condition": predicate([twin.condition], dataset),
                        "agreement": min(agreement, 1),
                    } | self.figures(twin.holds & among)
