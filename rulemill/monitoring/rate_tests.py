"""Testing a batch's rates against their usual levels, with one family-wise error rate for them all."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.special import logit

from rulemill.config.monitoring import Monitoring
from rulemill.monitoring.change import Change
from rulemill.monitoring.control_limits import FALL, RISE, Expectation, log_odds
from rulemill.monitoring.rates import Rate
from rulemill.text import percents, plural

ONE_SIGMA_TAIL = 0.16  # a rate with a smaller p-value than this is not yet back to normal

AcceptedLevels = Mapping[str, list[float]]  # `Change.level`, by `Change.key`


@dataclass
class RateCounts:
    """Some rates in one batch."""

    rates: Sequence[Rate]
    hits: np.ndarray
    totals: np.ndarray
    usual: Expectation
    seasonal: bool = False  # whether `usual` is for the batch's own season

    @property
    def testable(self) -> np.ndarray:
        return (self.totals > 0) & (self.usual.records > 0)


def assess(groups: Sequence[RateCounts], settings: Monitoring, accepted: AcceptedLevels) -> list[Change]:
    """A change for each rate that can be tested, flagged or not.

    Alpha is split by Bonferroni's rule: equally between the families, then between a family's rates, and then between
    a rate's two sides.
    """
    family_sizes = Counter(rate.family for counts in groups for rate in compress(counts.rates, counts.testable))
    changes: list[Change] = []
    for counts in groups:
        divisors = np.array([max(len(family_sizes) * family_sizes[rate.family], 1) for rate in counts.rates])
        changes += _test(counts, settings.alpha / 2 / divisors, settings.min_effect, accepted)
    return changes


def _test(counts: RateCounts, alpha: np.ndarray, min_effect: float, accepted: AcceptedLevels) -> Iterator[Change]:
    hits, totals, usual = counts.hits, counts.totals, counts.usual
    baseline_hits = usual.rate * totals  # before any accepted level, since the next is also relative to the baseline
    _shift_to_accepted_levels(counts, accepted)

    observed = hits / np.maximum(totals, 1)
    expected = usual.rate
    sides = np.where(observed >= expected, RISE, FALL)
    p_values = usual.tail(hits, totals, sides)
    large_enough = np.abs(logit(observed) - logit(expected)) >= np.log(min_effect)
    flagged = (p_values <= alpha) & large_enough
    shifts = sides * np.abs(log_odds(hits, totals) - logit(expected))

    lower = usual.limit(totals, alpha, FALL, min_effect)
    upper = usual.limit(totals, alpha, RISE, min_effect)
    detectable_falls = _distance(lower, expected)
    detectable_rises = _distance(upper, expected)

    columns = {
        "records": totals,
        "rate": observed,
        "expected": expected,
        "lower": lower,
        "upper": upper,
        "p_value": p_values.clip(0, 1),
    }
    for position in np.flatnonzero(counts.testable).tolist():
        rate = counts.rates[position]
        is_flagged = bool(flagged[position])
        figures = {name: values[position].item() for name, values in columns.items()}
        yield Change(
            check=rate.check,
            subject=rate.subject,
            message=_message(rate, figures, counts.seasonal),
            direction=rate.direction(sides[position]),
            topics=rate.topics,
            conditions=rate.conditions,
            flagged=is_flagged,
            unusual=bool(p_values[position] < ONE_SIGMA_TAIL),
            shift=float(shifts[position]),
            detectable_fall=detectable_falls[position],
            detectable_rise=detectable_rises[position],
            level=[int(hits[position]), int(totals[position]), float(baseline_hits[position])],
            figures=figures | {"rule_id": rate.rule_id, "kept": rate.headline or is_flagged},
            items=[rate.antecedent, rate.consequent] if rate.check == "new rule" else [],
        )


def _shift_to_accepted_levels(counts: RateCounts, accepted: AcceptedLevels) -> None:
    for position, rate in enumerate(counts.rates):
        if level := accepted.get(rate.key):
            hits, records, baseline_hits = level
            shift = log_odds(hits, records) - logit(baseline_hits / records)
            counts.usual.shift_level(position, float(shift), records)


def _distance(limits: np.ndarray, expected: np.ndarray) -> list[float]:
    """In log odds; infinite where there is no limit."""
    distances = np.abs(logit(limits) - logit(expected))
    return np.where(np.isnan(distances), np.inf, distances).tolist()


def _message(rate: Rate, figures: dict, seasonal: bool) -> str:
    verb = "rose" if figures["rate"] >= figures["expected"] else "fell"
    before, after = percents(figures["expected"], figures["rate"])
    season = ", as usual for the season," if seasonal else ""
    return f"{rate.description} {verb} from {before}{season} to {after}, on {plural(figures['records'], 'record')}."
