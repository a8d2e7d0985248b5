"""One cause after another: find the best subgroup, test it, set its records aside, and search the rest."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rulemill.analyses.causes import overlap, pairs, periods
from rulemill.analyses.causes.beam import Search, Space, Subgroup
from rulemill.analyses.causes.dependence import Dependence
from rulemill.analyses.causes.features import Scale, is_time
from rulemill.analyses.causes.outcomes import Outcome, Question
from rulemill.analyses.causes.pairs import Pairs
from rulemill.analyses.causes.terms import Fitter, Term, meeting, price
from rulemill.data.dataset import Dataset

SAMPLE = 3_000  # cases, and as many other records, for the beam. Its result is refitted on all the records.
PAIR_SAMPLE = 15_000  # likewise, of which the pairs are screened on those that are still unexplained
MOST_SLICES = 4  # that are passed over, before the search gives up
PAIR_DISCOUNT = 3  # a pair of columns costs this much less than a limit on each,
PAIR_MARGIN = 0.08  # and must beat the plain columns by this share of their score, being harder to act on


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
    dataset: Dataset
    question: Question
    space: Space
    dependence: Dependence
    standard: Standard
    draws: np.ndarray  # a random number from 0 to 1 for each record, which decides the samples

    def causes(self) -> Iterator[Cause]:
        """The strongest first."""
        unexplained = self.question.records
        earlier: list[Cause] = []
        slices = 0
        while slices <= MOST_SLICES and (best := self._next(unexplained)) and best.explains.any():
            for cause in self._branches(best, unexplained) or [best]:
                if self._repeats(cause, earlier, unexplained):
                    slices += 1
                else:
                    earlier.append(cause)
                    yield cause
            unexplained = unexplained & ~best.explains

    def fitter(self, outcome: Outcome, among: np.ndarray) -> Fitter:
        return Fitter(self.dataset.records, outcome.values, among, self.dependence)

    def _next(self, among: np.ndarray) -> Cause | None:
        """Groups or order can lend a false subgroup much evidence, which must not hide a true one that has less."""
        rows = np.flatnonzero(among)
        outcome, subgroup = self._best(rows, [self.space] * len(self.question.outcomes))
        cause = self._tested(outcome, subgroup, among)
        if cause is None and subgroup.score > 0:
            spaces = [self._inflated(outcome, among) for outcome in self.question.outcomes]
            cause = self._tested(*self._best(rows, spaces), among)
        return cause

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
        if any(overlap.is_a_slice(cause.terms, other.terms, cause.outcome is other.outcome) for other in earlier):
            return True
        records = self.question.records
        fitter = self.fitter(cause.outcome, records)
        return bool(earlier) and overlap.is_a_correction(
            cause.terms, cause.outcome.cases, records & ~unexplained, fitter
        )

    def _best(self, rows: np.ndarray, spaces: list[Space]) -> tuple[Outcome, Subgroup]:
        """Of a number's two sides, that whose subgroup is the exception: the other's would be all the rest."""

        def merit(option: tuple[Outcome, Subgroup]) -> tuple[bool, float]:
            outcome, subgroup = option
            inside = Search(self.space, outcome.values, rows).rows_of(subgroup.cuts)
            return subgroup.score > 0 and 2 * len(inside) <= len(rows), subgroup.score

        sides = zip(self.question.outcomes, spaces, strict=True)
        options = [(outcome, self._search(outcome, rows, space)) for outcome, space in sides]
        return max(options, key=merit) if len(options) > 1 else options[0]

    def _search(self, outcome: Outcome, rows: np.ndarray, space: Space) -> Subgroup:
        self.dataset.cancel.check()
        if outcome.values[rows].min(initial=1) >= outcome.values[rows].max(initial=0):
            return Subgroup()
        sample = self._thinned(rows, outcome, SAMPLE)
        leading = Search(space, outcome.values, sample).best(by_halves=True)
        search = Search(space, outcome.values, rows)
        # A start from nothing finds what is too rare, or too weak, to show in the sample.
        plain = max(search.best_from(leading), search.refitted(()), key=_score)
        derived = self._derived(outcome, rows, plain)
        if not derived:
            return plain

        def with_pairs(to_beat: list[Subgroup], among: np.ndarray) -> Search:
            margin = PAIR_MARGIN * max([0, *map(_score, to_beat)])
            return Search(space.extended(derived, self._pair_price, margin), outcome.values, among)

        leading = with_pairs(leading, sample).best(by_halves=False)
        leading = [subgroup for subgroup in leading if not subgroup.features.isdisjoint(derived)]
        return max(plain, with_pairs([plain], rows).best_from(leading), key=_score)

    def _thinned(self, rows: np.ndarray, outcome: Outcome, most: int) -> np.ndarray:
        """A case-control sample, which keeps the odds ratios."""
        cases = outcome.cases[rows]
        count = int(np.count_nonzero(cases))
        chances = np.where(cases, np.float32(most / max(count, 1)), np.float32(most / max(len(rows) - count, 1)))
        return rows[self.draws[rows] < chances]

    def _derived(self, outcome: Outcome, rows: np.ndarray, plain: Subgroup) -> list[Scale]:
        """Pairs that show promise alone, or in the place of one of the best subgroup's conditions."""
        sample = self._thinned(np.intersect1d(self._pairs.rows, rows, assume_unique=True), outcome, SAMPLE)
        search = Search(self.space, outcome.values, sample)
        parents = [plain.without(cut) for cut in plain.cuts if len(plain.cuts) > 1]
        derived = []
        for cuts in [(), *parents]:
            inside = search.rows_of(cuts)
            positions = np.searchsorted(self._pairs.rows, inside)
            derived += self._pairs.promising(positions, outcome.values[inside], search.totals)
        return [scale for scale in dict.fromkeys(derived) if scale.size > 1]

    @cached_property
    def _pairs(self) -> Pairs:
        outcome = self.question.outcomes[0]
        rows = self._thinned(np.flatnonzero(self.question.records), outcome, PAIR_SAMPLE)
        scales = [f for f in self.space.features if isinstance(f, Scale) and not f.fixed and not is_time(f)]
        if len(scales) > pairs.MOST_COLUMNS:
            singles = Search(self.space.only(scales), outcome.values, rows).narrowed((), pairs.MOST_COLUMNS)
            telling = {single.cuts[0].feature for single in singles}
            scales = [scale for scale in scales if scale in telling]
        return Pairs.of([scale.columns[0] for scale in scales], self.dataset.records, rows)

    @property
    def _pair_price(self) -> float:
        """Far more than the logarithm of their number, so that two plain limits win where they do as well."""
        limit_price = math.log(2 * self.space.sizes[self.space.ordered].max())
        return max(2 * self.space.prices.min() + limit_price - PAIR_DISCOUNT, math.log(20 * len(self._pairs.measures)))

    def _inflated(self, outcome: Outcome, among: np.ndarray) -> Space:
        """Each feature's prices count as many times as the design effect of its best condition."""
        space = self.space
        fitter = self.fitter(outcome, among)
        inflations = np.ones(len(space.features))
        for single in Search(space, outcome.values, np.flatnonzero(among)).narrowed((), len(space.features)):
            self.dataset.cancel.check()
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


def _score(subgroup: Subgroup) -> float:
    return subgroup.score
