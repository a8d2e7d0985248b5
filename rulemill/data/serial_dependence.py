"""Whether the order of some records shows that they depend on each other, as in a log of hours or of batches.

Each function takes a column as numbers, with NaN for a gap. Categories are numbered in order of first appearance.
"""

from collections.abc import Iterable

import numpy as np

from rulemill.algorithms.significance import two_by_two, z_scores

FEWEST_SPELLS = 10
STRETCHES = 32


def is_serial(target: np.ndarray | None, columns: Iterable[np.ndarray]) -> bool:
    """A false rule needs spells on both of its sides. Sorting makes a few long spells too, so it then takes many."""
    if target is not None and not (_many_spells(target) or _long_spells(target)):
        return False
    columns = [values for values in columns if len(np.unique(values[~np.isnan(values)])) > 1]
    free = [values for values in columns if not _is_sorted(values)]
    unsorted = len(free) == len(columns) and (target is None or not _is_sorted(target))

    def clings(values: np.ndarray) -> bool:
        return _many_spells(values) or (unsorted and _long_spells(values))

    if target is None:
        return sum(map(clings, free)) >= 2
    usual = _classes(target)[0]  # within one class, so that a real relation does not pass for a spell
    return clings(target) and any(clings(values[usual]) for values in free)


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _classes(values: np.ndarray) -> np.ndarray:
    """A row of flags for each value, the commonest first; or for high and low, if there are over ten."""
    known = values[~np.isnan(values)]
    distinct, counts = np.unique(known, return_counts=True)
    if len(distinct) > 10:
        return np.array([values <= np.median(known)])
    return values == distinct[np.argsort(-counts), None]


def _many_spells(values: np.ndarray) -> bool:
    """Whether a class differs between a fifth of the pairs of neighbouring stretches. By chance, a thirtieth do."""
    values = values[~np.isnan(values)]
    width = min(max(len(values) // 128, 8), 200)
    for flags in _classes(values):
        first, second = flags[: len(flags) // (2 * width) * 2 * width].reshape(-1, 2, width).sum(axis=2).T
        mixed = (first + second) % (2 * width) > 0
        z = z_scores(two_by_two(first, np.full(len(first), width), first + second, 2 * width))
        if ((abs(z) > 2.2) & (abs(first - second) > 3)).sum() >= max(FEWEST_SPELLS, mixed.sum() / 5):
            return True
    return False


def _long_spells(values: np.ndarray) -> bool:
    """Whether a fifth of a class's variance, beyond chance, lies between the stretches."""
    values = values[~np.isnan(values)]
    for flags in _classes(values) if len(values) >= 4 * STRETCHES else ():
        if min(flags.sum(), (~flags).sum()) >= 2 * FEWEST_SPELLS:
            between = np.var([stretch.mean() for stretch in np.array_split(flags, STRETCHES)])
            if between / flags.var() - STRETCHES / len(flags) > 0.2:
                return True
    return False
