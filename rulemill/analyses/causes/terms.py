"""A subgroup's conditions on the records' own values: placing their limits, and dropping those that are idle."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from rulemill.analyses.causes import kernels, rounding
from rulemill.analyses.causes.beam import Cut, Limits, totals_of
from rulemill.analyses.causes.comparison import Comparison
from rulemill.analyses.causes.dependence import Dependence
from rulemill.analyses.causes.features import Scale
from rulemill.analyses.causes.kernels import Totals
from rulemill.data.conditions import Condition, Period, Range
from rulemill.data.records import Records

LEAST_LEFT_OUT = 0.05  # a condition that leaves out a smaller share of the others' records only trims an edge


@dataclass(frozen=True, eq=False)
class Term:
    cut: Cut  # as the search chose it
    condition: Condition
    holds: np.ndarray  # for each record

    @classmethod
    def of(cls, cut: Cut) -> Term:
        return cls(cut, cut.feature.condition(cut.chosen), cut.chosen[cut.feature.codes])

    @property
    def is_period(self) -> bool:
        return isinstance(self.condition, Period)


def meeting(terms: Iterable[Term], among: np.ndarray) -> np.ndarray:
    """Those of some records that meet all the terms."""
    return reduce(np.logical_and, (term.holds for term in terms), among)


def others(terms: Sequence[Term], term: Term) -> list[Term]:
    return [other for other in terms if other is not term]


@dataclass(frozen=True)
class Fitter:
    """Fits terms to an outcome on some of the records."""

    records: Records
    outcomes: np.ndarray
    among: np.ndarray
    dependence: Dependence

    @cached_property
    def totals(self) -> Totals:
        return totals_of(self.outcomes[self.among])

    def compare(self, inside: np.ndarray, among: np.ndarray | None = None) -> Comparison:
        return Comparison(inside, self.among if among is None else among, self.outcomes, self.dependence)

    def evidence(self, terms: Iterable[Term]) -> float:
        _, covered, _, cases = kernels.tally(meeting(terms, self.among), self.among, self.outcomes)
        return kernels.evidence(covered, cases, self.totals)

    def placed(self, terms: Sequence[Term]) -> list[Term]:
        """With each limit moved off the grid, given the other conditions."""
        terms = list(terms)
        for position, term in enumerate(terms):
            scale = term.cut.feature
            if isinstance(scale, Scale) and not scale.fixed:
                values = scale.everything.measure.values(self.records)
                parent = meeting(others(terms, term), self.among)
                on_grid = scale.condition(term.cut.chosen)
                limits = rounding.placed(on_grid, scale.edges, values[parent], self.outcomes[parent], self.totals)
                terms[position] = Term(term.cut, limits, limits.contains(values))
        return terms

    def pruned(self, terms: Sequence[Term], limits: Limits, min_effect: float) -> list[Term]:
        """Placed, and without any condition or end of a range that does not earn its price beside the others."""
        terms = self.placed(terms)
        while True:
            options = [
                option for option in _simpler(terms) if limits.missing(term.cut.feature for term in option) is None
            ]
            profits = [self._profit(terms, option, min_effect) for option in options]
            if min(profits, default=1) > 0:
                return terms
            terms = self.placed(options[np.argmin(profits)])

    def _profit(self, terms: list[Term], simpler: list[Term], min_effect: float) -> float:
        """The evidence that some terms add to simpler ones, less what they add to the price."""
        parent = meeting(simpler, self.among)
        within_parent = self.compare(meeting(terms, self.among), parent)
        gain = self.evidence(terms) - self.evidence(simpler)
        if within_parent.records > (1 - LEAST_LEFT_OUT) * within_parent.totals.records:
            return -1 / (1 + max(gain, 0))  # of two such, the one that adds less goes first
        if not within_parent.reaches(min_effect):
            return -1
        return gain / within_parent.design_effect - (price(terms) - price(simpler))


def price(terms: Iterable[Term]) -> float:
    return sum(term.cut.price for term in terms)


def _simpler(terms: list[Term]) -> Iterator[list[Term]]:
    """With one condition fewer, or with a limit in place of a range."""
    for term in terms:
        if len(terms) > 1:
            yield others(terms, term)
        if isinstance(term.condition, Range) and term.condition.is_bounded and isinstance(term.cut.feature, Scale):
            yield from ([*others(terms, term), Term.of(cut)] for cut in term.cut.opened())
