"""How `alpha`, a batch's chance of a false alert, is shared out. The parts add up to it (Bonferroni)."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rulemill.monitoring.rates import FINDINGS, TARGET, Rate

OTHER_TESTS = 0.05  # the part of each of `volume`, `site risk` and the extreme values
RATES = 1 - 3 * OTHER_TESTS
FAMILY_WEIGHTS = {TARGET: 10, FINDINGS: 4}  # any other family of rates has 1


def one_sided(rates: Sequence[Rate], alpha: float) -> np.ndarray:
    """Each rate's part for a rise, which is also its part for a fall. A family's rates have equal parts."""
    tests: Counter[str] = Counter()
    for rate in rates:
        tests[rate.family] += 1 if rate.mirrored else 2  # the rise of one of two classes is the fall of the other
    weights = {family: FAMILY_WEIGHTS.get(family, 1) for family in tests}
    total = sum(weights.values())
    return np.array([RATES * alpha * weights[rate.family] / total / tests[rate.family] for rate in rates])
