"""A finding has one limit on a column. Where the risk changes in steps along it, the other steps are told too."""

from typing import NamedTuple

import numpy as np

from rulemill.analyses.causes.beam import Limits, Search, Space
from rulemill.analyses.causes.features import Scale
from rulemill.analyses.causes.terms import Fitter, Term, meeting, others
from rulemill.data.conditions import Condition

LEAST_RATIO = 2  # of the rates on the two sides of a step
LEAST_CASES = 0.2  # that a step must hold, as a share of the finding's
CLEAR_SCORE = 10


class Step(NamedTuple):
    condition: Condition  # in place of the finding's own on that column
    records: np.ndarray  # that it adds to the finding, or singles out within it
    is_inside: bool


def further_steps(terms: list[Term], fitter: Fitter, inside: np.ndarray, elsewhere: np.ndarray) -> list[Step]:
    """The clearest one outside the finding, and the clearest within it."""
    steps = []
    for is_inside, among in ((False, elsewhere), (True, inside)):
        options = []
        for term in terms:
            if isinstance(term.cut.feature, Scale) and not term.is_period:
                options += _steps_along(term, meeting(others(terms, term), among), fitter, inside)
        if options:
            _, best, records = max(options, key=lambda option: option[0])
            steps.append(Step(best.condition, records, is_inside))
    return steps


def _steps_along(
    term: Term, among: np.ndarray, fitter: Fitter, inside: np.ndarray
) -> list[tuple[float, Term, np.ndarray]]:
    fitter = Fitter(fitter.records, fitter.outcomes, among, fitter.dependence)
    search = Search(Space.of([term.cut.feature], Limits(1)), fitter.outcomes, np.flatnonzero(among))
    best = search.narrowed((), count=1)
    if not best or best[0].score < CLEAR_SCORE or not (best[0].cuts[0].chosen & term.cut.chosen).any():
        return []
    [step] = fitter.placed([Term.of(best[0].cuts[0])])
    comparison = fitter.compare(step.holds)
    a, b, c, d = comparison.table
    is_steep = a * (c + d) >= LEAST_RATIO * c * (a + b)
    is_clear = comparison.evidence >= CLEAR_SCORE * comparison.design_effect
    if is_steep and is_clear and a >= LEAST_CASES * fitter.outcomes[inside].sum():
        return [(comparison.evidence, step, step.holds & among)]
    return []
