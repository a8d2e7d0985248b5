"""The search's inner loops, on columns that are coded in one byte per record.

Every target is an outcome from 0 to 1: a class is 0 or 1, and a number is its rank. A subgroup's evidence is the
log-likelihood ratio of its mean outcome against that of the other records (Kulldorff, 1997). A condition's price is the
logarithm of the number of conditions that it was chosen from.
"""

import math
from typing import NamedTuple

import numpy as np

from rulemill.algorithms.threads import kernel

CODES = 256
NO_VALUE = CODES - 1  # the code of a record that no condition on the feature can select
PAIR_CELLS = 32  # in the histogram of a pair's difference,
CELLS_PER_DEVIATION = 5  # which so reaches 3.2 standard deviations either way


class Totals(NamedTuple):
    """Of all the records that a subgroup is compared within."""

    records: float
    cases: float  # the sum of their outcomes
    dispersion: float  # the outcome's variance over that of a class with the same mean


@kernel
def evidence(records: float, cases: float, totals: Totals) -> float:
    """The log-likelihood ratio of a subgroup; 0 unless its mean outcome is above the others'."""
    if cases * totals.records <= totals.cases * records or records >= totals.records or records <= 0:
        return 0.0
    inside = _log_likelihood(records, cases)
    outside = _log_likelihood(totals.records - records, totals.cases - cases)
    return (inside + outside - _log_likelihood(totals.records, totals.cases)) / totals.dispersion


@kernel
def _log_likelihood(records: float, cases: float) -> float:
    """Binomial, at the records' own rate."""
    if cases <= 0 or cases >= records:
        return 0.0
    rate = cases / records
    return cases * math.log(rate) + (records - cases) * math.log(1 - rate)


@kernel
def encode(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For each value, the number of edges at or below it.

    It is a binary search that takes each step for all the values in turn, which leaves no branch to mispredict.
    """
    padded = np.full(CODES, np.nan)
    for position in range(len(edges)):
        padded[position + 1] = edges[position]
    codes = np.zeros(len(values), np.uint8)
    for step in (128, 64, 32, 16, 8, 4, 2, 1):
        if step <= len(edges):
            ahead = padded[step:]
            for record in range(len(values)):
                codes[record] += step * (ahead[codes[record]] <= values[record])
    for record in range(len(values)):
        if math.isnan(values[record]):
            codes[record] = NO_VALUE
    return codes


@kernel
def select(rows: np.ndarray, codes: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The rows whose code is chosen."""
    kept = np.empty(len(rows), rows.dtype)
    count = 0
    for row in rows:
        kept[count] = row
        count += chosen[codes[row]]
    return kept[:count]


@kernel
def tally(inside: np.ndarray, among: np.ndarray, outcomes: np.ndarray) -> tuple[float, float, float, float]:
    """Of some records: their number, the number inside a subgroup, and the sum of the outcomes of each of those."""
    records = 0
    covered = 0
    total = 0
    cases = 0
    for record in range(len(among)):
        records += among[record]
        covered += among[record] & inside[record]
        total += among[record] * outcomes[record]
        cases += (among[record] & inside[record]) * outcomes[record]
    return float(records), float(covered), float(total), float(cases)


@kernel
def best_cuts(
    codes: np.ndarray,
    sizes: np.ndarray,
    ordered: np.ndarray,
    inflations: np.ndarray,
    rows: np.ndarray,
    outcomes: np.ndarray,
    totals: Totals,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each feature, the best way to narrow some rows down: its evidence, its price and the codes that it chooses.

    A feature is a row of `codes`, with `sizes` different ones. `outcomes` are those of the rows. In choosing, a price
    counts `inflations` times.
    """
    ratios = np.zeros(len(sizes))
    prices = np.zeros(len(sizes))
    chosen = np.zeros((len(sizes), CODES), np.bool_)
    for feature in range(len(sizes)):
        histogram = np.zeros((CODES, 2))
        column = codes[feature]
        for position in range(len(rows)):
            code = column[rows[position]]
            histogram[code, 0] += 1
            histogram[code, 1] += outcomes[position]
        cells = histogram[: sizes[feature]]
        if ordered[feature]:
            ratios[feature], prices[feature] = _best_run(cells, totals, inflations[feature], chosen[feature])
        else:
            ratios[feature], prices[feature] = _best_set(cells, totals, inflations[feature], chosen[feature])
    return ratios, prices, chosen


@kernel
def _best_run(cells: np.ndarray, totals: Totals, inflation: float, chosen: np.ndarray) -> tuple[float, float]:
    """Choose neighbouring cells: all on one side of a limit, or at a higher price, those between two limits."""
    size = len(cells)
    records = np.zeros(size + 1)
    cases = np.zeros(size + 1)
    for cell in range(size):
        records[cell + 1] = records[cell] + cells[cell, 0]
        cases[cell + 1] = cases[cell] + cells[cell, 1]
    limit_price, range_price = run_prices(size)

    best = (-math.inf, 0.0, 0.0, 0, 0)
    for edge in range(1, size):
        if cells[edge - 1, 0] == 0 and edge > 1:  # the edge before it parts the same records
            continue
        for start, stop in ((0, edge), (edge, size)):
            ratio = evidence(records[stop] - records[start], cases[stop] - cases[start], totals)
            best = _better(best, (ratio - inflation * limit_price, ratio, limit_price, start, stop))
        start = _likeliest_start(records, cases, edge, totals)
        if start:
            ratio = evidence(records[edge] - records[start], cases[edge] - cases[start], totals)
            best = _better(best, (ratio - inflation * range_price, ratio, range_price, start, edge))
    _, ratio, price, start, stop = best
    for cell in range(start, stop):
        chosen[cell] = True
    return ratio, price


@kernel
def run_prices(size: int) -> tuple[float, float]:
    """Of a limit and of a range, on some cells. Ranges get a quarter as much of alpha as limits do."""
    return math.log(2 * (size - 1)), math.log(2 * size * size)


@kernel
def _better(best: tuple, other: tuple) -> tuple:
    return other if other[0] > best[0] else best


@kernel
def _likeliest_start(records: np.ndarray, cases: np.ndarray, stop: int, totals: Totals) -> int:
    """Of the ranges that end at `stop`, the start of that with the highest z-score, which needs no logarithm; or 0.

    `records` and `cases` are cumulative.
    """
    mean = totals.cases / totals.records
    best_start = 0
    best_square = 0.0
    best_variance = 1.0
    for start in range(1, stop):
        inside = records[stop] - records[start]
        excess = cases[stop] - cases[start] - mean * inside
        variance = inside * (totals.records - inside)
        if excess * abs(excess) * best_variance > best_square * variance:
            best_start = start
            best_square = excess * excess
            best_variance = variance
    return best_start


@kernel
def _best_set(cells: np.ndarray, totals: Totals, inflation: float, chosen: np.ndarray) -> tuple[float, float]:
    """Choose categories. The best set of any size is some of those with the highest rates (Neill, 2012).

    A category without records here joins the larger side, so that the condition stays short.
    """
    size = len(cells)
    mean = totals.cases / totals.records
    rates = (cells[:, 1] + mean) / (cells[:, 0] + 1)  # one more record, so that a tiny category does not lead
    order = np.zeros(size, np.int64)
    seen = 0
    for cell in range(size):
        if cells[cell, 0]:  # an insertion sort, which compiles far quicker than NumPy's
            position = seen
            while position and rates[order[position - 1]] < rates[cell]:
                order[position] = order[position - 1]
                position -= 1
            order[position] = cell
            seen += 1

    best = (-math.inf, 0.0, 0.0, 0)
    records = 0.0
    cases = 0.0
    for count in range(1, min(seen, max(size - 1, 1)) + 1):
        records += cells[order[count - 1], 0]
        cases += cells[order[count - 1], 1]
        named = max(min(count, seen - count), 1)
        sets = math.lgamma(size + 1) - math.lgamma(named + 1) - math.lgamma(size - named + 1)
        price = sets + math.log(max(size - 1, 1))
        ratio = evidence(records, cases, totals)
        best = _better(best, (ratio - inflation * price, ratio, price, count))
    _, ratio, price, count = best
    for cell in range(size):
        chosen[cell] = cells[cell, 0] == 0 and count < seen < 2 * count
    for position in range(count):
        chosen[order[position]] = True
    return ratio, price


@kernel
def pair_evidence(
    values: np.ndarray, pairs: np.ndarray, weights: np.ndarray, outcomes: np.ndarray, totals: Totals
) -> np.ndarray:
    """The evidence of the best rough limit on each weighted sum of two rows of `values`.

    The weights must give that sum a mean of 0 and a standard deviation of 1.
    """
    ratios = np.zeros(len(pairs))
    cell_of = np.empty(len(outcomes), np.uint8)
    middle = np.float32(PAIR_CELLS / 2)
    for pair in range(len(pairs)):
        first = values[pairs[pair, 0]]
        second = values[pairs[pair, 1]]
        first_weight = np.float32(weights[pair, 0] * CELLS_PER_DEVIATION)
        second_weight = np.float32(weights[pair, 1] * CELLS_PER_DEVIATION)
        for record in range(len(outcomes)):
            position = middle + first_weight * first[record] + second_weight * second[record]
            cell_of[record] = np.uint8(min(max(position, np.float32(0)), np.float32(PAIR_CELLS - 1)))
        histogram = np.zeros((PAIR_CELLS, 2))
        for record in range(len(outcomes)):
            histogram[cell_of[record], 0] += 1
            histogram[cell_of[record], 1] += outcomes[record]

        all_cases = 0.0
        for cell in range(PAIR_CELLS):
            all_cases += histogram[cell, 1]
        records = 0.0
        cases = 0.0
        for cell in range(PAIR_CELLS - 1):
            records += histogram[cell, 0]
            cases += histogram[cell, 1]
            below = evidence(records, cases, totals)
            above = evidence(len(outcomes) - records, all_cases - cases, totals)
            ratios[pair] = max(ratios[pair], below, above)
    return ratios
