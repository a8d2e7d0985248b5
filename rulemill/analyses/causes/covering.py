"""One cause after another: find the best subgroup, test it, take it out, and search again.

For a class, taking it out sets its records aside. For a number, it takes its effect out of the ranks.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rulemill.analyses.causes import overlap, periods
from rulemill.analyses.causes.beam import Search, Space, Subgroup
from rulemill.analyses.causes.dependence import Dependence
from rulemill.analyses.causes.features import is_time
from rulemill.analyses.causes.finder import Finder
from rulemill.analyses.causes.outcomes import Outcome, Question, ranked_apart
from rulemill.analyses.causes.terms import Fitter, Term, meeting, price

MOST_SLICES = 4  # that are passed over, before the search gives up
NEARLY_INDEPENDENT = 4  # the design effect that may be left beside other excursions


@dataclass(frozen=True)
class Standard:
    """What a subgroup must reach to be real."""

    alpha: float
    searches: int  # that share it
    min_effect: float


@dataclass(frozen=True)
class Cause:
    outcome: Outcome
    terms: list[Term]
    explains: np.ndarray  # the records that are not searched again
    z: float  # of its test
    price: float  # the logarithm of the number of tests that it is one of
    p: float
    design_effect: float
    coincides: Term | None = None  # see `periods.coincidence`

    @property
    def has_period(self) -> bool:
        return any(term.is_period for term in self.terms)

    @property
    def p_adjusted(self) -> float:
        """Bonferroni's correction, weighted towards simple subgroups."""
        return math.exp(min(math.log(self.p) + self.price, 0)) if self.p else 0.0


@dataclass(frozen=True)
class Covering:
    finder: Finder
    dependence: Dependence
    standard: Standard

    @property
    def question(self) -> Question:
        return self.finder.question

    @property
    def space(self) -> Space:
        return self.finder.space

    def causes(self) -> Iterator[Cause]:
        """The strongest first."""
        sides, unexplained = self.question.outcomes, self.question.records
        earlier: list[Cause] = []
        slices = 0
        while slices <= MOST_SLICES and (best := self._next(sides, unexplained)) and best.explains.any():
            for cause in self._branches(best, unexplained) or [best]:
                if self._repeats(cause, earlier, unexplained):
                    slices += 1
                else:
                    earlier.append(cause)
                    yield cause
            if best.outcome.numbers is None:
                unexplained = unexplained & ~best.explains
            else:
                sides = ranked_apart(sides, best.explains, unexplained)

    def fitter(self, outcome: Outcome, among: np.ndarray) -> Fitter:
        return Fitter(self.finder.dataset.records, outcome.values, among, self.dependence)

    def _next(self, sides: list[Outcome], among: np.ndarray) -> Cause | None:
        """A subgroup may fail only for its design effect. Then there are two more things to try."""
        rows = np.flatnonzero(among)
        outcome, subgroup = self.finder.best(sides, rows, [self.space] * len(sides))
        cause = self._tested(outcome, subgroup, among)
        if cause or subgroup.score <= 0:
            return cause

        # Other excursions make the records look autocorrelated, and so hide each other.
        fitter = self.fitter(outcome, among)
        subgroup = periods.tightened(subgroup, fitter, self.space)
        inside = meeting(fitter.placed([*map(Term.of, subgroup.cuts)]), among)
        for calm in periods.without_excursions(inside, fitter, self.space):
            cause = self._tested(outcome, subgroup, calm)
            if cause and len(cause.terms) == 1 and cause.design_effect <= NEARLY_INDEPENDENT:
                return cause

        # Groups or order can lend a false subgroup much evidence, which must not hide a true one that has less.
        spaces = [self._inflated(side, among) for side in sides]
        return self._tested(*self.finder.best(sides, rows, spaces), among)

    def _branches(self, cause: Cause, among: np.ndarray) -> list[Cause]:
        """Each is tested without the others' records. Unless all pass as they are, the cause stays whole."""
        if cause.coincides:
            return []
        shared = [term.cut for term in cause.terms]
        cuts = overlap.branches(cause.terms, self.fitter(cause.outcome, among), self.space)
        branches = []
        for cut in cuts:
            rivals = np.logical_or.reduce([Term.of(other).holds for other in cuts if other is not cut])
            branch = self._tested(cause.outcome, Subgroup((*shared, cut)), among & ~(cause.explains & rivals))
            if branch is None or len(branch.terms) <= len(shared):
                return []
            branches.append(branch)
        return branches

    def _repeats(self, cause: Cause, earlier: list[Cause], unexplained: np.ndarray) -> bool:
        if any(
            overlap.is_a_slice(cause.terms, other.terms, cause.outcome.sign == other.outcome.sign) for other in earlier
        ):
            return True
        explained = self.question.records & ~unexplained
        fitter = self.fitter(cause.outcome, self.question.records)
        return bool(explained.any()) and overlap.is_a_correction(cause.terms, cause.outcome.cases, explained, fitter)

    def _inflated(self, outcome: Outcome, among: np.ndarray) -> Space:
        """Each feature's prices count as many times as the design effect of its best condition."""
        space = self.space
        fitter = self.fitter(outcome, among)
        inflations = np.ones(len(space.features))
        for single in Search(space, outcome.values, np.flatnonzero(among)).narrowed((), len(space.features)):
            self.finder.dataset.cancel.check()
            [cut] = single.cuts
            inflations[space.positions[cut.feature]] = fitter.compare(Term.of(cut).holds).design_effect
        return replace(space, inflations=inflations)

    def _tested(self, outcome: Outcome, subgroup: Subgroup, among: np.ndarray) -> Cause | None:
        """The test is of the limits as the search chose them, since those are what its price counts."""
        if not subgroup.cuts:
            return None
        fitter = self.fitter(outcome, among)
        terms = fitter.pruned([*map(Term.of, subgroup.cuts)], self.space.limits, self.standard.min_effect)
        test = fitter.compare(meeting((Term.of(term.cut) for term in terms), among))
        design_effect = fitter.compare(meeting(terms, among)).design_effect
        cause = Cause(
            outcome=outcome,
            terms=terms,
            explains=meeting(terms, among),
            z=test.z(design_effect),
            price=price(terms) + math.log(self.standard.searches),
            p=test.p(design_effect),
            design_effect=design_effect,
        )
        if cause.p_adjusted > self.standard.alpha or not test.reaches(self.standard.min_effect):
            return None
        if any(map(is_time, self.space.features)) and (twins := periods.coincidence(terms, fitter, self.space)):
            explains = cause.explains | meeting(twins.terms, among)
            return replace(cause, terms=twins.terms, explains=explains, coincides=twins.other)
        return cause
