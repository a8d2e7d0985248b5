"""Choosing the records to keep back. Each function returns a boolean per record."""

import numpy as np


def at_random(units: np.ndarray, strata: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Whole units, drawn so that each stratum gives its share. A unit's first record decides its stratum."""
    size = int(units.max()) + 1
    stratum = np.zeros(size, np.int64)
    stratum[units[::-1]] = strata[::-1]
    sizes = np.bincount(units, minlength=size)
    order = np.random.default_rng(seed).permutation(size)
    order = order[np.argsort(stratum[order].astype(np.min_scalar_type(stratum.max())), kind="stable")]
    held = np.zeros(size, bool)
    for members in np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1):
        reached = np.cumsum(sizes[members])
        held[members] = reached - sizes[members] / 2 < share * reached[-1]
    return held[units]


def latest(moments: np.ndarray, share: float) -> np.ndarray:
    """The last records. Those of one moment stay together, on the side that comes nearer the share."""
    cut = np.partition(moments, at := min(len(moments) - 1, round((1 - share) * len(moments))))[at]
    options = [held for held in (moments >= cut, moments > cut) if not held.all()]
    return min(options, key=lambda held: abs(held.mean() - share) + (not held.any()))
