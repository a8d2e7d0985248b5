"""Screening the differences, products and ratios of two measurements for those that say more than either does.

On the logarithms of positive columns a product is a sum and a ratio a difference, so one kernel screens all three.
"""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from rulemill.algorithms.threads import parallel_map, ranges
from rulemill.analyses.causes import kernels
from rulemill.analyses.causes.features import Scale
from rulemill.analyses.causes.kernels import Totals
from rulemill.data.conditions import Measure, Range
from rulemill.data.records import Records

MOST_COLUMNS = 40  # of a wider table, those that tell the most alone
TAIL = 0.002  # of the values at each end, which are drawn in so that an outlier does not set the scale
NEAR_COPY = 0.98  # a pair that is more correlated than this with one of its columns is that column over again
LEAST_EXCESS = 2  # the evidence that a pair must add to the better of its columns,
LEAST_EVIDENCE = 8  # and that it must have, to be coded and searched
SHORTLISTED = 4
HUGE = 1e100  # so that squares stay finite


@dataclass(frozen=True)
class Pairs:
    records: Records
    rows: np.ndarray  # the sample that is screened
    scores: np.ndarray  # a row of standard scores for each column, and for each logarithm
    measures: list[Measure]
    parts: np.ndarray  # for each of those, its two rows of `scores`,
    weights: np.ndarray  # and their weights
    _coded: dict[Measure, Scale] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: list[str], records: Records, rows: np.ndarray) -> Self:
        values = np.array([records.numbers(name)[rows] for name in columns]).reshape(len(columns), len(rows))
        values, usable = _without_tails(values)
        columns = [name for name, is_usable in zip(columns, usable, strict=True) if is_usable]
        values = values[usable]
        positive = np.flatnonzero((values > 0).all(axis=1))
        values = np.vstack([values, np.log(values[positive])])
        names = [*columns, *(columns[position] for position in positive)]
        deviations = values.std(axis=1)
        scores = (values - values.mean(axis=1, keepdims=True)) / deviations[:, None]
        correlations = scores @ scores.T / len(rows)

        measures, parts, weights = [], [], []
        for operator, start, count in (("-", 0, len(columns)), *((sign, len(columns), len(positive)) for sign in "*/")):
            first, second = start + np.array(np.triu_indices(count, 1))
            a = deviations[first]
            b = deviations[second] if operator == "*" else -deviations[second]
            r = correlations[first, second]
            deviation = np.sqrt(np.maximum(a**2 + b**2 + 2 * a * b * r, 0))
            is_new = np.maximum(np.abs(a + b * r), np.abs(b + a * r)) < NEAR_COPY * deviation
            parts.append(np.column_stack([first, second])[is_new])
            weights.append(np.column_stack([a, b])[is_new] / deviation[is_new, None])
            measures += [Measure(names[one], operator, names[other]) for one, other in parts[-1].tolist()]
        return cls(records, rows, scores.astype(np.float32), measures, np.vstack(parts), np.vstack(weights))

    def promising(self, positions: np.ndarray, outcomes: np.ndarray, totals: Totals) -> list[Scale]:
        """Among some of its rows, by their positions and with their outcomes."""
        if not self.measures:
            return []
        scores = np.ascontiguousarray(self.scores[:, positions])
        outcomes = outcomes.astype(float)
        each = np.arange(len(scores))
        parts = np.vstack([np.column_stack([each, each]), self.parts])
        weights = np.vstack([np.full((len(each), 2), 0.5), self.weights])

        def screen(span: tuple[int, int]) -> np.ndarray:
            return kernels.pair_evidence(scores, parts[slice(*span)], weights[slice(*span)], outcomes, totals)

        alone, together = np.split(np.concatenate(parallel_map(screen, ranges(len(parts)))), [len(each)])
        excess = np.where(together >= LEAST_EVIDENCE, together - alone[self.parts].max(axis=1), -math.inf)
        leading = np.argsort(-excess, kind="stable")[:SHORTLISTED]
        return [self._scale(self.measures[pair]) for pair in leading if excess[pair] >= LEAST_EXCESS]

    def _scale(self, measure: Measure) -> Scale:
        if measure not in self._coded:
            self._coded[measure] = Scale.on_grid(measure.values(self.records), Range(measure))
        return self._coded[measure]


def _without_tails(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row with its gaps at the median and its tails drawn in, and whether it still varies."""
    ordered = np.sort(values, axis=1)  # NaN comes last
    last = np.maximum((~np.isnan(values)).sum(axis=1, keepdims=True) - 1, 0)
    low, median, high = (
        np.take_along_axis(ordered, (share * last).round().astype(int), axis=1) for share in (TAIL, 0.5, 1 - TAIL)
    )
    usable = (low < high) & (np.maximum(-low, high) < HUGE) & (high - low > 1 / HUGE)
    return np.where(np.isnan(values), median, values).clip(low, high), usable[:, 0]
