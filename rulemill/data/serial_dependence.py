"""Whether the order of some records shows serial dependence, as in a log of hours or of batches.

Each function takes a column as numbers, with NaN for a gap. Categories are numbered in order of first appearance.
Dependence shows in two ways: as many shifts of a rate between short neighbouring stretches, or as a slow drift.
"""

from collections.abc import Iterable

import numpy as np

from rulemill.algorithms.significance import two_by_two, z_scores

MOST_LEVELS = 10  # a column with more distinct values is split at its median

# Shifts.
SHORT_STRETCHES = 128  # as far as the next two allow
SHORTEST_STRETCH = 8  # records
LONGEST_STRETCH = 200
SHIFT_Z = 2.2  # independent records pass this in about one pair of stretches in thirty
SMALLEST_SHIFT = 4  # records; for fewer, z is a poor guide
SHIFTED_ONE_IN = 5  # of the pairs of stretches
FEWEST_SHIFTS = 10  # sorting makes a few too

# Drift.
LONG_STRETCHES = 32
FEWEST_FOR_DRIFT = 4 * LONG_STRETCHES  # records
FEWEST_EACH_WAY = 20  # records with a level, and records without
DRIFT_SHARE = 0.2  # of the variance


def is_serial(target: np.ndarray | None, columns: Iterable[np.ndarray]) -> bool:
    """Whether the target and a column are both autocorrelated, or without a target two columns.

    A false rule needs that on both of its sides. Sorting by one column makes others drift, so in a table with a
    sorted column only shifts count.
    """
    if target is not None and not (_shifts_often(target) or _drifts(target)):
        return False
    varying = [values for values in columns if len(np.unique(_known(values))) > 1]
    unsorted = [values for values in varying if not _is_sorted(values)]
    table_is_sorted = len(unsorted) < len(varying) or (target is not None and _is_sorted(target))

    def is_autocorrelated(values: np.ndarray) -> bool:
        return _shifts_often(values) or (not table_is_sorted and _drifts(values))

    if target is None:
        return sum(map(is_autocorrelated, unsorted)) >= 2
    # Within one class, so that a real relation to the target does not pass for autocorrelation.
    commonest_class = _indicators(target)[0]
    return is_autocorrelated(target) and any(is_autocorrelated(values[commonest_class]) for values in unsorted)


def _known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(_known(values))
    return bool((steps >= 0).all() or (steps <= 0).all())


def _indicators(values: np.ndarray) -> np.ndarray:
    """A row of booleans for each level, the commonest first. Past MOST_LEVELS, one row for the lower half."""
    known = _known(values)
    levels, counts = np.unique(known, return_counts=True)
    if len(levels) > MOST_LEVELS:
        return np.array([values <= np.median(known)])
    return values == levels[np.argsort(-counts), None]


def _shifts_often(values: np.ndarray) -> bool:
    """Whether some level's rate differs significantly within many pairs of neighbouring stretches."""
    values = _known(values)
    width = min(max(len(values) // SHORT_STRETCHES, SHORTEST_STRETCH), LONGEST_STRETCH)
    pair_width = 2 * width
    pairs = len(values) // pair_width
    for indicator in _indicators(values):
        stretches = indicator[: pairs * pair_width].reshape(pairs, 2, width)
        earlier, later = stretches.sum(axis=2).T
        in_pair = earlier + later
        z = z_scores(two_by_two(both=earlier, left=np.full(pairs, width), right=in_pair, records=pair_width))
        shifted = (abs(z) > SHIFT_Z) & (abs(earlier - later) >= SMALLEST_SHIFT)
        could_shift = (in_pair > 0) & (in_pair < pair_width)
        if shifted.sum() >= max(FEWEST_SHIFTS, could_shift.sum() / SHIFTED_ONE_IN):
            return True
    return False


def _drifts(values: np.ndarray) -> bool:
    """Whether some level's intraclass correlation within long stretches is above DRIFT_SHARE.

    That is the share of its variance that lies between the stretches, less the share that chance puts there.
    """
    values = _known(values)
    if len(values) < FEWEST_FOR_DRIFT:
        return False
    by_chance = LONG_STRETCHES / len(values)
    for indicator in _indicators(values):
        if min(indicator.sum(), (~indicator).sum()) < FEWEST_EACH_WAY:
            continue
        rates = [stretch.mean() for stretch in np.array_split(indicator, LONG_STRETCHES)]
        if np.var(rates) / indicator.var() - by_chance > DRIFT_SHARE:
            return True
    return False
