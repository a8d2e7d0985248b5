"""A subgroup against the rest of some records."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulemill.algorithms import significance
from rulemill.analyses.causes import kernels
from rulemill.analyses.causes.beam import totals_of
from rulemill.analyses.causes.dependence import Dependence
from rulemill.analyses.causes.kernels import Totals


@dataclass(frozen=True)
class Comparison:
    """The arrays have an entry per record."""

    inside: np.ndarray
    among: np.ndarray
    outcomes: np.ndarray
    dependence: Dependence

    @cached_property
    def totals(self) -> Totals:
        return totals_of(self.outcomes[self.among])

    @cached_property
    def table(self) -> np.ndarray:
        """As in `significance`."""
        records, covered, total, cases = kernels.tally(self.inside, self.among, self.outcomes)
        return significance.two_by_two(cases, covered, total, records).clip(0)

    @property
    def records(self) -> float:
        """Inside the subgroup."""
        return self.table[:2].sum()

    @property
    def difference(self) -> float:
        """The mean outcome inside, less that of the rest."""
        a, b, c, d = self.table
        return a / max(a + b, 1) - c / max(c + d, 1)

    @property
    def correlation(self) -> float:
        """Between being inside and a class: the phi coefficient."""
        a, b, c, d = self.table
        return (a * d - b * c) / (math.sqrt((a + b) * (c + d) * (a + c) * (b + d)) or 1)

    @cached_property
    def evidence(self) -> float:
        """The log-likelihood ratio, if the records were independent."""
        return kernels.evidence(self.records, self.table[0], self.totals)

    @cached_property
    def design_effect(self) -> float:
        return self.dependence.design_effect(self.inside, self.among, self.outcomes)

    def z(self, design_effect: float) -> float:
        return math.sqrt(2 * self.evidence / design_effect)

    def p(self, design_effect: float) -> float:
        """Fisher's, one-sided, on the number of independent records that these are worth."""
        effective = self.table / self.totals.dispersion / design_effect
        return float(significance.fisher(effective[:, None].copy())[0])

    def reaches(self, odds_ratio: float) -> bool:
        return bool(significance.odds_ratio_reaches(self.table, odds_ratio))
