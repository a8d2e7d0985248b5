"""Narrowing the controllable settings one limit at a time, as in PRIM (Friedman and Fisher, 1999).

The window is chosen on the training records and measured on the holdout. Each narrowing is a row of the trade-off.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from rulemill.algorithms.significance import wilson
from rulemill.analyses.causes.beam import Cut, Limits, Search, Space
from rulemill.analyses.causes.defects import Defects
from rulemill.analyses.causes.features import Categories, Feature, Scale
from rulemill.analyses.causes.study import Study
from rulemill.analyses.causes.terms import Fitter, Term
from rulemill.analyses.window import wording
from rulemill.config.analysis import Side
from rulemill.data.conditions import Among, Range
from rulemill.data.predicates import predicate
from rulemill.errors import ConfigError

MOST_STEPS = 12
LEAST_KEPT = 0.1  # of the production
LEAST_AVOIDED = 0.02  # of the defects, for a step to be worth a further limit
WORSE = 2  # the last step must leave out records that fail this many times as often as those that it keeps

Setting = Range | Among


@dataclass(frozen=True)
class Window:
    study: Study
    defects: Defects  # by any target
    steps: list[list[Setting]]  # each is narrower than the one before it

    @classmethod
    def fit(cls, study: Study, controllable: Collection[str]) -> Self:
        dataset = study.dataset
        defects = _defects(study)
        candidates = replace(study.candidates, side=Side())
        features = candidates.features(barred=set(dataset.columns) - set(controllable))
        features = [feature for feature in features if _is_a_setting(feature, study)]
        fitter = Fitter(dataset.records, defects.cases, dataset.split.training & defects.given, study.dependence)
        return cls(study, defects, _narrowings(features, fitter, study) if features else [])

    def tables(self) -> dict[str, Any]:
        rows = [row for settings in self.steps if (row := self._row(settings))]
        trade_off = [{"step": step} | row for step, row in enumerate(rows, 1)]
        return {"window_trade_off": trade_off, "operating_window": rows[-1:]}

    def _row(self, settings: list[Setting]) -> dict[str, Any] | None:
        """Of the tested records whose settings are known. None if there are too few of those to say anything."""
        dataset, defects = self.study.dataset, self.defects.cases
        tested = dataset.split.tested & self.defects.given
        for setting in settings:
            tested = tested & dataset.records.column(setting.columns[0]).is_valid().to_numpy()
        inside = np.logical_and.reduce([tested, *(setting.holds(dataset.records) for setting in settings)])
        records, cases, all_cases = inside.sum(), defects[inside].sum(), defects[tested].sum()
        if not records:
            return None
        design_effect = self.study.dependence.design_effect(tested & ~inside, tested, defects)
        lower, upper = wilson(np.array(cases / design_effect), np.array(records / design_effect))
        row = {
            "condition": predicate(settings, dataset),
            "records": records,
            "cases": cases,
            "rate": cases / records,
            "lower": float(lower),
            "upper": float(upper),
            "base_rate": all_cases / tested.sum(),
            "avoided": (all_cases - cases) / max(all_cases, 1),
            "left_out": 1 - records / tested.sum(),
        }
        limits = map(dataset.vocabulary.describe, settings)
        classes = map(dataset.vocabulary.phrase, self.defects.classes)
        return row | {"sentence": wording.window(limits, classes, row, dataset.split)}


def _defects(study: Study) -> Defects:
    for each in study.of_each_target:
        if not each.defects:
            remedy = "give it `bins` at its specification, and " if each.answers.numbers is not None else ""
            advice = f"For an operating window, {remedy}set `adverse`."
            raise ConfigError(f"does not say what a defect is in {each.target.column}. {advice}", ("target",))
    assert study.any_defect
    return study.any_defect


def _is_a_setting(feature: Feature, study: Study) -> bool:
    """A number is set within limits, never to one of a set of values."""
    is_number = study.dataset.columns[feature.columns[0]]["type"] == "number"
    return isinstance(feature, Scale if is_number else Categories)


def _narrowings(features: list[Feature], fitter: Fitter, study: Study) -> list[list[Setting]]:
    space = Space.of(features, Limits(1))
    all_records, all_defects = fitter.totals.records, fitter.totals.cases
    settings: dict[str, Setting] = {}
    steps: list[list[Setting]] = []
    worthwhile = 0
    while len(steps) < MOST_STEPS:
        study.dataset.cancel.check()
        slices = sorted(_slices(space, fitter), key=lambda term: -fitter.evidence([term]))
        for worst in slices:
            test = fitter.compare(Term.of(worst.cut).holds)
            avoided, _, kept_defects, kept_sound = fitter.compare(worst.holds).table
            is_real = test.p(test.design_effect) <= study.settings.alpha * math.exp(-worst.cut.price)
            is_useful = avoided >= LEAST_AVOIDED * all_defects and kept_defects + kept_sound >= LEAST_KEPT * all_records
            if is_real and is_useful and test.reaches(study.settings.min_effect):
                break
        else:
            break
        [column] = worst.condition.columns
        settings[column] = _without(settings.get(column), worst)
        steps.append(list(settings.values()))
        kept = fitter.among & ~worst.holds
        if fitter.outcomes[fitter.among & worst.holds].mean() >= WORSE * fitter.outcomes[kept].mean():
            worthwhile = len(steps)
        fitter = replace(fitter, among=kept)
    return steps[: worthwhile or 1]


def _slices(space: Space, fitter: Fitter) -> Iterator[Term]:
    """The worst records by each setting. They lie at one end of a measure, so that a range is left."""
    for subgroup in Search(space, fitter.outcomes, np.flatnonzero(fitter.among)).narrowed((), len(space.features)):
        [cut] = subgroup.cuts
        condition = cut.feature.condition(cut.chosen)
        cuts: list[Cut] = cut.opened() if isinstance(condition, Range) and condition.is_bounded else [cut]
        for end in cuts:
            yield from fitter.placed([Term.of(end)])


def _without(allowed: Setting | None, worst: Term) -> Setting:
    """What a column may still be, once some of its values are ruled out."""
    ruled_out = worst.condition
    if isinstance(ruled_out, Range):
        limits = allowed if isinstance(allowed, Range) else replace(ruled_out, lower=-math.inf, upper=math.inf)
        if ruled_out.lower > -math.inf:
            return replace(limits, upper=min(limits.upper, ruled_out.lower))
        return replace(limits, lower=max(limits.lower, ruled_out.upper))
    assert isinstance(ruled_out, Among)
    rest = replace(ruled_out, negated=not ruled_out.negated)
    return _both(allowed, rest) if isinstance(allowed, Among) else rest


def _both(first: Among, second: Among) -> Among:
    if first.negated and second.negated:
        return replace(first, values=tuple(sorted({*first.values, *second.values})))
    listed, other = (second, first) if first.negated else (first, second)
    return replace(listed, values=tuple(value for value in listed.values if (value in other.values) != other.negated))
