"""Testing a batch's rates, together with the batches before it, against their usual levels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.special import expit, logit

from rulemill.config.monitoring import Monitoring
from rulemill.monitoring import budget, evidence
from rulemill.monitoring.change import Change
from rulemill.monitoring.control_limits import FALL, RISE, Usual, log_odds
from rulemill.monitoring.evidence import QUIET, Evidence, Verdicts
from rulemill.monitoring.past import Past
from rulemill.monitoring.rates import Rate
from rulemill.text import percents, plural


@dataclass
class RateCounts:
    """Some rates in one batch."""

    rates: Sequence[Rate]
    hits: np.ndarray
    totals: np.ndarray
    usual: Usual
    seasonal: bool = False  # whether `usual` is for the batch's own season

    @property
    def testable(self) -> np.ndarray:
        return (self.totals > 0) & (self.usual.records > 0)


def assess(groups: Sequence[RateCounts], settings: Monitoring, past: Past) -> list[Change]:
    """A change for each rate that can be tested, flagged or not."""
    tested = [rate for counts in groups for rate in compress(counts.rates, counts.testable)]
    parts = iter(budget.one_sided(tested, settings.alpha))
    changes: list[Change] = []
    for counts in groups:
        alphas = np.array([next(parts) if testable else settings.alpha for testable in counts.testable])
        changes += _test(counts, alphas, settings.min_effect, past)
    return changes


def _test(counts: RateCounts, alphas: np.ndarray, min_effect: float, past: Past) -> Iterator[Change]:
    accepted_shifts = _shift_to_accepted_levels(counts, past)
    accumulated = _evidence_so_far(counts.rates, past)
    verdicts = accumulated.add(counts.hits, counts.totals, past.number, counts.usual, alphas, min_effect)
    columns = _figures(counts, verdicts, alphas, min_effect)

    usual_log_odds = logit(columns["expected"])
    batch_shifts = log_odds(counts.hits, counts.totals) - usual_log_odds
    detectable_falls = _distance(columns["lower"], usual_log_odds)
    detectable_rises = _distance(columns["upper"], usual_log_odds)
    shifts = evidence.shifts(verdicts.stretches)

    for position in np.flatnonzero(counts.testable).tolist():
        rate = counts.rates[position]
        flagged = bool(verdicts.sides[position] != QUIET)
        side = int(verdicts.sides[position]) if flagged else int(np.sign(shifts[position]))
        figures = {name: values[position].item() for name, values in columns.items()}
        hits, records, expected, _, since = verdicts.stretches[position].item()
        baseline_rate = expit(logit(expected / records) - accepted_shifts[position])
        yield Change(
            check=rate.check,
            subject=rate.subject,
            message=_message(rate, expected / records, hits / records, int(records), counts.seasonal),
            latest=_current_figure(rate, figures["expected"], figures["rate"], figures["records"]),
            direction=rate.direction(side),
            topics=rate.topics,
            conditions=rate.conditions,
            flagged=flagged,
            since=since,
            shift=side * abs(float(shifts[position])),
            batch_shift=float(batch_shifts[position]),
            detectable_fall=detectable_falls[position],
            detectable_rise=detectable_rises[position],
            level=[hits, records, float(baseline_rate * records)],
            figures=figures | {"rule_id": rate.rule_id, "kept": rate.headline or flagged},
            items=[rate.antecedent, rate.consequent] if rate.check == "new rule" else [],
            rate=rate,
            evidence=accumulated.stored(position) if flagged or rate.check != "new rule" else None,
        )


def _figures(counts: RateCounts, verdicts: Verdicts, alphas: np.ndarray, min_effect: float) -> dict[str, np.ndarray]:
    """Columns of `checks`. The limits and the p-value are those of this batch alone."""
    hits, totals = counts.hits, counts.totals
    observed = hits / np.maximum(totals, 1)
    expected = counts.usual.rate
    alone = counts.usual.of_batch()
    least_p_values = alphas / evidence.LOOKS
    return {
        "records": totals,
        "rate": observed,
        "expected": expected,
        "lower": alone.limit(totals, least_p_values, FALL, nearest=expit(logit(expected) - np.log(min_effect))),
        "upper": alone.limit(totals, least_p_values, RISE, nearest=expit(logit(expected) + np.log(min_effect))),
        "p_value": alone.tail(hits, totals, np.where(observed >= expected, RISE, FALL)).clip(0, 1),
        "evidence": verdicts.evidence,
        "threshold": evidence.threshold(alphas),
    }


def _evidence_so_far(rates: Sequence[Rate], past: Past) -> Evidence:
    """The open alerts of release 0.1.0 have none, so theirs is made from their levels."""
    keys = [rate.key for rate in rates]
    accumulated = Evidence.load(keys, past.evidence)
    for episode in past.episodes:
        if episode.key not in past.evidence and episode.key in keys:
            accumulated.resume_alarm(keys.index(episode.key), episode.levels[episode.key], episode.shift)
    return accumulated


def _shift_to_accepted_levels(counts: RateCounts, past: Past) -> np.ndarray:
    """Returns how far each rate was moved from the baseline's level, in log odds."""
    shifts = np.zeros(len(counts.rates))
    for position, rate in enumerate(counts.rates):
        if level := past.accepted_levels.get(rate.key):
            hits, records, baseline_hits = level
            shifts[position] = log_odds(hits, records) - logit(baseline_hits / records)
            counts.usual.shift_level(position, shifts[position], records)
    return shifts


def _distance(limits: np.ndarray, usual_log_odds: np.ndarray) -> list[float]:
    """In log odds; infinite where there is no limit."""
    distances = np.abs(logit(limits) - usual_log_odds)
    return np.where(np.isnan(distances), np.inf, distances).tolist()


def _message(rate: Rate, expected: float, observed: float, records: int, seasonal: bool) -> str:
    verb = "rose" if observed >= expected else "fell"
    before, after = percents(expected, observed)
    season = ", as usual for the season," if seasonal else ""
    level = f"{round(observed * records):,} of" if before == after else f"{after}, on"  # two rare ones look alike
    return f"{rate.description} {verb} from {before}{season} to {level} {plural(records, 'record')}."


def _current_figure(rate: Rate, expected: float, observed: float, records: int) -> str:
    usual, now = percents(expected, observed)
    return f"{rate.description} was {now} on {plural(records, 'record')}, against a usual {usual}."
