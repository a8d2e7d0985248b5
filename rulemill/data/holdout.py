"""Choosing the records to keep back. Each function returns a boolean per record."""

import numpy as np


def at_random(units: np.ndarray, strata: np.ndarray, share: float, seed: int) -> np.ndarray:
    """A stratified sample of whole sampling units, in which each stratum gives its share of records.

    `units` and `strata` have a number per record. A unit's first record decides its stratum.
    """
    unit_count = int(units.max()) + 1
    sizes = np.bincount(units, minlength=unit_count)
    stratum_of = np.zeros(unit_count, np.int64)
    stratum_of[units[::-1]] = strata[::-1]  # backwards, so that the first record is written last

    shuffled = np.random.default_rng(seed).permutation(unit_count)
    narrow_type = np.min_scalar_type(stratum_of.max())  # NumPy sorts narrow integers in linear time
    by_stratum = shuffled[np.argsort(stratum_of[shuffled].astype(narrow_type), kind="stable")]
    stratum_starts = np.flatnonzero(np.diff(stratum_of[by_stratum])) + 1

    held = np.zeros(unit_count, bool)
    for members in np.split(by_stratum, stratum_starts):
        ends = np.cumsum(sizes[members])
        midpoints = ends - sizes[members] / 2
        held[members] = midpoints < share * ends[-1]  # a unit is drawn if most of it fits in the share
    return held[units]


def latest(moments: np.ndarray, share: float) -> np.ndarray:
    """The last records by their timestamps. Those of one time stay together, on the side that is nearer the share."""
    position = min(len(moments) - 1, round((1 - share) * len(moments)))
    boundary = np.partition(moments, position)[position]
    with_boundary = moments >= boundary
    after_boundary = moments > boundary
    if with_boundary.all():  # that would leave nothing to train on
        return after_boundary
    if not after_boundary.any():
        return with_boundary
    return min(with_boundary, after_boundary, key=lambda held: abs(held.mean() - share))
