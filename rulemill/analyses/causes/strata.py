"""Is it that, or really the machine, the lot or the period? A condition is checked within each of those."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rulemill.algorithms import stratified
from rulemill.algorithms.dependence import Residuals, moulton
from rulemill.algorithms.stratified import REVERSED_Z, StrataSums, Within
from rulemill.algorithms.threads import kernel
from rulemill.analyses.causes.features import Categories, Feature
from rulemill.data.dataset import Dataset

PERIODS = 16  # of equally many records
SHRUNK = 1 / 3  # an effect has vanished if it has clearly shrunk, to less than this share or to what could be chance
CLEAR_Z = 2
FEWEST_COMPARED = 10  # about the records on the rarer side, within strata that have both, to show that
OVERLAP = 0.5  # with less than this share of the comparisons that chance would leave, the two go together
BETWEEN_Z = 4  # from which differences between the strata alone cannot account for an effect
VERDICTS = ("reversed", "vanishes", "inseparable")  # the gravest first


@dataclass(frozen=True)
class Strata:
    column: str | None  # None for stretches of the file
    codes: np.ndarray  # from 0, for each record. A blank is a stratum too.
    count: int
    is_time: bool = False
    values: Sequence[str] = ()  # of a column, for the codes from 1


class Check(NamedTuple):
    """Of one condition within one column's strata."""

    strata: Strata
    verdict: str | None  # None where it stands
    overall: float  # the mean outcome inside, less that outside
    within: float  # the same within the strata; NaN if none has records of both kinds

    @property
    def gravity(self) -> tuple[int, float]:
        """For sorting those with a verdict. Among equals, that which leaves the least of the effect comes first."""
        return VERDICTS.index(self.verdict), np.nan_to_num(self.within / self.overall)


def all_strata(
    dataset: Dataset, features: list[Feature], barred: Collection[str], order: np.ndarray | None, time: str | None
) -> list[Strata]:
    """Every column of categories or codes, whether a finding may use it or not; the groups; and any `order`."""
    names = [name for name, column in dataset.columns.items() if column["type"] == "category"]
    names += [feature.column for feature in features if isinstance(feature, Categories)]
    names += filter(None, [dataset.split.group])
    strata = []
    for name in dict.fromkeys(names):
        if name not in barred and name != dataset.layout.item:
            codes, values = dataset.records.categories(name)
            if 2 * len(values) <= len(codes):  # or most records would be alone in theirs
                strata.append(Strata(name, (codes + 1).astype(np.int32), len(values) + 1, values=values))
    if order is not None:
        periods = np.empty(len(order), np.int32)
        periods[order] = np.arange(len(order)) * PERIODS // len(order)
        strata.append(Strata(time, periods, PERIODS, is_time=True))
    return strata


def check(inside: np.ndarray, among: np.ndarray, outcomes: np.ndarray, strata: Strata) -> Check:
    sums = StrataSums(*_sums_by_stratum(strata.codes, strata.count, inside, among, outcomes))
    overall, within = stratified.within(sums.pooled()), stratified.within(sums)
    difference = float(within.difference) if within.weight else math.nan
    return Check(strata, _verdict(overall, within, sums), float(overall.difference), difference)


def _verdict(overall: Within, within: Within, sums: StrataSums) -> str | None:
    if abs(overall.z) < CLEAR_Z:  # it has no effect to lose
        return None
    direction = np.sign(overall.difference)
    if direction * within.z <= REVERSED_Z:
        return "reversed"
    left = direction * within.difference
    has_shrunk = left + CLEAR_Z * within.error < abs(overall.difference)
    little_is_left = left < max(SHRUNK * abs(overall.difference), CLEAR_Z * within.error)
    if has_shrunk and little_is_left and within.weight >= FEWEST_COMPARED:
        return "vanishes"
    records = sums.records.sum()
    weight_by_chance = overall.weight * (records - np.count_nonzero(sums.records)) / (records - 1)
    go_together = within.weight < OVERLAP * weight_by_chance and direction * within.z < CLEAR_Z
    return "inseparable" if go_together and abs(overall.z) < BETWEEN_Z * math.sqrt(_clustering(sums)) else None


def _clustering(sums: StrataSums) -> float:
    """The design effect if each stratum were one cluster. Many lots can show what a few machines cannot."""
    records, covered, total, _, squares = (float(column.sum()) for column in sums)
    x = Residuals(
        (sums.covered - sums.records * covered / records)[None], np.array([covered * (1 - covered / records)])
    )
    y = Residuals((sums.total - sums.records * total / records)[None], np.array([squares - total**2 / records]))
    return max(moulton(x, y, sums.records).item(), 1)


@kernel
def _sums_by_stratum(
    codes: np.ndarray, count: int, inside: np.ndarray, among: np.ndarray, outcomes: np.ndarray
) -> np.ndarray:
    """The fields of `StrataSums`."""
    sums = np.zeros((count, 5))
    for record in range(len(among)):
        row = sums[codes[record]]
        outcome = among[record] * outcomes[record]
        row[0] += among[record]
        row[1] += among[record] & inside[record]
        row[2] += outcome
        row[3] += outcome * inside[record]
        row[4] += outcome * outcome
    return sums.T
