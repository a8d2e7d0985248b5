"""Finding the best subgroup among some records: on a sample, then on them all, and then with pairs of columns."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulemill.analyses.causes import additive, pairs
from rulemill.analyses.causes.beam import Search, Space, Subgroup
from rulemill.analyses.causes.features import Scale, is_time
from rulemill.analyses.causes.outcomes import Outcome, Question
from rulemill.analyses.causes.pairs import Pairs
from rulemill.data.conditions import Range
from rulemill.data.dataset import Dataset

SAMPLE = 3_000  # cases, and as many other records, for the beam. Its result is refitted on all the records.
PAIR_SAMPLE = 15_000  # likewise, of which the pairs are screened on those that are still unexplained
PAIR_DISCOUNT = 3  # a pair of columns costs this much less than a limit on each,
PAIR_MARGIN = 0.08  # and must beat the plain columns by this share of their score, being harder to act on


@dataclass(frozen=True)
class Finder:
    dataset: Dataset
    question: Question
    space: Space
    draws: np.ndarray  # a random number from 0 to 1 for each record, which decides the samples

    def best(self, sides: list[Outcome], rows: np.ndarray, spaces: list[Space]) -> tuple[Outcome, Subgroup]:
        """Of a number's two sides, that whose subgroup is the exception: the other's would be all the rest."""
        subgroups = [self._search(side, rows, space) for side, space in zip(sides, spaces, strict=True)]
        if len(sides) == 1:
            return sides[0], subgroups[0]
        options = []
        for side, other_side, subgroup in zip(sides, sides[::-1], subgroups, strict=True):
            search = Search(self.space, side.values, rows)
            subgroup = additive.without_other_causes(subgroup, side, search)
            is_exception = 2 * len(search.rows_of(subgroup.cuts)) <= len(rows)
            if not is_exception and self._has_an_opposite(subgroup):
                options.append(
                    (subgroup.score > 0, other_side, Subgroup((additive.opposite(*subgroup.cuts),), subgroup.score))
                )
            else:
                options.append((is_exception and subgroup.score > 0, side, subgroup))
        _, side, subgroup = max(options, key=lambda option: (option[0], option[2].score))
        return side, subgroup

    @staticmethod
    def _has_an_opposite(subgroup: Subgroup) -> bool:
        if len(subgroup.cuts) != 1:
            return False
        [cut] = subgroup.cuts
        condition = cut.feature.condition(cut.chosen)
        return cut.feature.size > 1 and not (isinstance(condition, Range) and condition.is_bounded)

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


def _score(subgroup: Subgroup) -> float:
    return subgroup.score
