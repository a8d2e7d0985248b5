"""Testing rates against their usual levels, under one budget of false alarms."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from rulemill.config.monitoring import Monitoring
from rulemill.monitoring.change import Change
from rulemill.monitoring.control import Expectation
from rulemill.monitoring.rates import Rate
from rulemill.text import percents, plural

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
    changes: list[Change] = []
    for part in parts:
        rivals = np.array([max(len(families) * families[rate.check, rate.headline], 1) for rate in part.rates])
        changes += _tested(part, wanted.alpha / 2 / rivals, wanted.min_effect, accepted)
    return changes


def _tested(
    part: Measured, alpha: np.ndarray, min_effect: float, accepted: Mapping[str, list[float]]
) -> Iterator[Change]:
    usual, hits, totals = part.usual, part.hits, part.totals
    baseline_hits = usual.rate * totals
    for number, rate in enumerate(part.rates):
        if level := accepted.get(f"{rate.check} {rate.subject}"):
            usual.move(number, _log_odds(level[0], level[1]) - logit(level[2] / level[1]), level[1])
    share, expected = hits / np.maximum(totals, 1), usual.rate
    side = np.where(share >= expected, 1, -1)
    p, shift = usual.tail(hits, totals, side), side * np.abs(_log_odds(hits, totals) - logit(expected))
    flagged = (p <= alpha) & (np.abs(logit(share) - logit(expected)) >= np.log(min_effect))
    lower, upper = (usual.limit(totals, alpha, way, min_effect) for way in (-1, 1))
    reaches = np.nan_to_num(np.abs(logit([lower, upper]) - logit(expected)), nan=np.inf, posinf=np.inf).T.tolist()
    figures = {
        "records": totals,
        "rate": share,
        "expected": expected,
        "lower": lower,
        "upper": upper,
        "p_value": p.clip(0, 1),
    }
    season = ", as usual for the season," if part.seasonal else ""
    for n in np.flatnonzero(part.testable).tolist():
        rate, way = part.rates[n], "rose" if side[n] > 0 else "fell"
        before, after = percents(expected[n], share[n])
        moved = f"from {before}{season} to {after}, on {plural(totals[n], 'record')}"
        row = {name: values[n].item() for name, values in figures.items()}
        yield Change(
            rate.check,
            rate.subject,
            f"{rate.words} {way} {moved}.",
            rate.direction(side[n]),
            rate.topics,
            rate.conditions,
            flagged=bool(flagged[n]),
            away=bool(p[n] < AWAY),
            shift=float(shift[n]),
            reaches=reaches[n],
            level=[int(hits[n]), int(totals[n]), float(baseline_hits[n])],
            figures=row | {"rule_id": rate.rule_id, "kept": bool(rate.headline or flagged[n])},
            items=rate.sides if rate.check == "new rule" else [],
        )


def _log_odds(hits: np.ndarray | float, totals: np.ndarray | float) -> np.ndarray:
    return logit((hits + 0.5) / (totals + 1))
