"""Testing rates against their usual levels, under one budget of false alarms."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from rulemill.algorithms.control import Expectation
from rulemill.config.monitoring import Monitoring
from rulemill.monitoring.change import Change
from rulemill.monitoring.rates import Rate
from rulemill.text import percent, plural

AWAY = 0.16  # a rate with a smaller tail than this has not come back yet


@dataclass
class Measured:
    """Some rates in one batch."""

    rates: Sequence[Rate]
    hits: np.ndarray
    totals: np.ndarray
    usual: Expectation
    seasonal: bool = False

    @property
    def testable(self) -> np.ndarray:
        return (self.totals > 0) & (self.usual.records > 0)


def assess(parts: Sequence[Measured], wanted: Monitoring, accepted: Mapping[str, list[float]]) -> list[Change]:
    """Each kind of check gets an equal share of alpha, which its rates and their two sides share in turn."""
    families = Counter(
        (rate.check, rate.headline) for part in parts for rate, on in zip(part.rates, part.testable, strict=True) if on
    )
    changes = []
    for part in parts:
        usual, plain = part.usual, part.usual.rate
        for number, rate in enumerate(part.rates):
            if level := accepted.get(f"{rate.check} {rate.subject}"):
                hits, total, expected = level
                usual.move(number, logit((hits + 0.5) / (total + 1)) - logit(expected / total), total)
        alpha = wanted.alpha / 2 / np.array([max(len(families) * families[r.check, r.headline], 1) for r in part.rates])
        share, expected = part.hits / np.maximum(part.totals, 1), usual.rate
        side = np.where(share >= expected, 1, -1)
        p, shift = (
            usual.tail(part.hits, part.totals, side),
            logit((part.hits + 0.5) / (part.totals + 1)) - logit(expected),
        )
        flagged = (p <= alpha) & (np.abs(logit(share) - logit(expected)) >= np.log(wanted.min_effect))
        lower, upper = (usual.limit(part.totals, alpha, way, wanted.min_effect) for way in (-1, 1))
        reach = np.nan_to_num(np.abs(logit(np.where(side > 0, upper, lower)) - logit(expected)), nan=np.inf)
        for n in np.flatnonzero(part.testable).tolist():
            rate, total = part.rates[n], int(part.totals[n])
            figures = {
                "records": total,
                "rate": share[n],
                "expected": expected[n],
                "lower": lower[n],
                "upper": upper[n],
            }
            season = ", as usual for the season," if part.seasonal else ""
            changes.append(
                Change(
                    rate.check,
                    rate.subject,
                    f"{rate.words} {'rose' if side[n] > 0 else 'fell'} from {percent(expected[n])}{season} "
                    f"to {percent(share[n])}, on {plural(total, 'record')}.",
                    ("changed", "worse", "better")[rate.sign * side[n]],
                    rate.topics,
                    rate.conditions,
                    flagged=bool(flagged[n]),
                    away=bool(p[n] < AWAY),
                    shift=float(side[n] * abs(shift[n])),
                    reach=float(reach[n]),
                    level=[int(part.hits[n]), total, float(plain[n] * total)],
                    figures=figures
                    | {"p_value": min(p[n], 1), "rule_id": rate.rule_id, "kept": bool(rate.headline or flagged[n])},
                    items=[[t for t in side if isinstance(t, str)] for side in (rate.among, rate.hit)]
                    if rate.check == "new rule"
                    else [],
                )
            )
    return changes
