"""Placing a limit between the records' own values, and rounding it as far as they allow.

Each gap between two values has the likelihood of a limit there. The limit is the shortest number in the gaps that hold
the middle 90% of that likelihood, or that fit all but as well as the best.
So a sharp edge keeps its digits, and a gradual one loses them.
"""

import math
from dataclasses import replace
from decimal import Decimal

import numpy as np

from rulemill.analyses.causes import kernels
from rulemill.analyses.causes.kernels import Totals
from rulemill.data import binning
from rulemill.data.conditions import Period, Range

REACH = 8  # cells on each side of a limit, within which it may move
QUANTILES = (0.05, 0.5, 0.95)
ALL_BUT_AS_GOOD = 0.01  # the share of its evidence that a subgroup may lose to a rounder limit
CALENDAR_UNITS = ("Y", "M", "D", "h", "m", "s", "ms")


def placed(limits: Range, edges: np.ndarray, values: np.ndarray, outcomes: np.ndarray, totals: Totals) -> Range:
    """`values` and `outcomes` are those of the records that meet the subgroup's other conditions."""
    if limits.lower > -math.inf:
        likely = _likely(limits, limits.lower, edges, values, outcomes, totals)
        limits = replace(limits, lower=rounded(limits, *likely))
    if limits.upper < math.inf:
        likely = _likely(limits, limits.upper, edges, values, outcomes, totals)
        limits = replace(limits, upper=rounded(limits, *likely))
    return limits


def _likely(
    limits: Range, limit: float, edges: np.ndarray, values: np.ndarray, outcomes: np.ndarray, totals: Totals
) -> tuple[float, float, float]:
    """The values that one of the limits should lie above, near, and at or below."""
    is_lower = limit == limits.lower
    edges = np.concatenate([[-math.inf] * (REACH + 1), edges, [math.inf] * (REACH + 1)])
    cell = np.searchsorted(edges, limit)
    if is_lower:
        window = Range(limits.measure, edges[cell - REACH], min(edges[cell + REACH], limits.upper))
        stays = replace(limits, lower=window.upper).contains(values)
    else:
        window = Range(limits.measure, max(edges[cell - REACH], limits.lower), edges[cell + REACH])
        stays = replace(limits, upper=window.lower).contains(values)
    near = window.contains(values) & np.isfinite(values)
    distinct, positions = np.unique(values[near], return_inverse=True)
    if len(distinct) < 2:
        return math.nextafter(limit, -math.inf), limit, limit

    def inside(amounts: np.ndarray) -> np.ndarray:
        """For a limit in each gap, the sum over the values that it would take in."""
        below = np.cumsum(amounts, dtype=float)[:-1]
        return amounts.sum() - below if is_lower else below

    records = np.count_nonzero(stays) + inside(np.bincount(positions))
    cases = outcomes[stays].sum() + inside(np.bincount(positions, outcomes[near]))
    ratios = _fits(records, cases, totals)
    losses = ratios.max() - ratios
    likelihood = np.cumsum(np.exp(-losses))
    first, median, last = np.searchsorted(likelihood, likelihood[-1] * np.array(QUANTILES))
    # Along a gradual edge the fit wanders at random, by about the root of the number of records that are passed.
    wandering = 2 * np.sqrt(np.abs(records - records[ratios.argmax()]))
    as_good = np.flatnonzero(losses <= np.minimum(ALL_BUT_AS_GOOD * ratios.max(), wandering))
    low, high = distinct[min(first, as_good[0])], distinct[max(last, as_good[-1]) + 1]
    return float(low), float(distinct[median] / 2 + distinct[median + 1] / 2), float(high)


def _fits(records: np.ndarray, cases: np.ndarray, totals: Totals) -> np.ndarray:
    """For each of some subgroups, the variance that it explains, on the scale of the best one's log-likelihood ratio.

    That puts the limit on a gradual edge where the rate is halfway. The ratio itself would put it near the foot.
    """
    excess = np.maximum(cases - records * totals.cases / totals.records, 0)
    explained = excess**2 / np.maximum(records * (totals.records - records), 1)
    best = explained.argmax()
    return explained * kernels.evidence(records[best], cases[best], totals) / (explained[best] or 1)


def rounded(limits: Range, low: float, middle: float, high: float) -> float:
    """The roundest number or time above `low`, at or below `high`, and near the middle."""
    if not isinstance(limits, Period):
        options = [binning.shortest(low, high, ideal, reach=math.inf) for ideal in (middle, low / 2 + high / 2)]
        return min(options, key=lambda limit: len(Decimal(repr(limit)).normalize().as_tuple().digits))
    for unit in CALENDAR_UNITS:
        start = np.datetime64(int(middle), "us").astype(f"datetime64[{unit}]")
        ends = np.array([start + np.ones((), f"timedelta64[{unit}]"), start]).astype("datetime64[us]").astype(float)
        if allowed := [moment for moment in ends.tolist() if low < moment <= high]:
            return min(allowed, key=lambda moment: abs(moment - middle))
    return high
