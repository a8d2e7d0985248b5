"""One rate's delays and false alarms, in thousands of simulated histories, beside a CUSUM that knows both rates.

The usual case has a baseline of 30 weeks of 210 records, of which 15% fail. The histories go through the product's
own model and evidence, as arrays with a row each.
"""

from dataclasses import dataclass, fields

import numpy as np
from scipy.special import expit, logit

from rulemill.defaults import LEAST_ODDS_RATIO
from rulemill.monitoring.control_limits import RISE
from rulemill.monitoring.evidence import Evidence
from rulemill.monitoring.rate_model import RateModel

RECORDS, RATE, BASELINE_WEEKS = 210, 0.15, 30
STANDARD_ERROR = np.sqrt(RATE * (1 - RATE) / RECORDS)
TARGET_ALPHA = 0.0018  # a target's part of the default alpha on one side, when every other kind of rate is there too
RATES_TOGETHER = 25  # that share a prior, as those of one small dataset do


@dataclass
class Histories:
    """Each has a baseline of its own."""

    random: np.random.Generator
    count: int
    weeks: int = BASELINE_WEEKS
    overdispersion: float = 0
    autocorrelation: float = 0
    rate: float = RATE
    records: int = RECORDS

    def __post_init__(self) -> None:
        self._effects = self.overdispersion * self.random.normal(size=self.count)
        hits = np.column_stack([self._week(self.rate) for _ in range(self.weeks)])
        groups = np.array_split(hits, self.count // RATES_TOGETHER)
        models = [RateModel.fit(group, np.full(group.shape, self.records)) for group in groups]
        parts = {part.name: np.concatenate([vars(model)[part.name] for model in models]) for part in fields(RateModel)}
        self.model = RateModel(**parts)

    def alarms(self, rate: float, weeks: int, min_effect: float = LEAST_ODDS_RATIO) -> np.ndarray:
        """For each history and each further week at this rate, the side that it is in alarm on, or 0."""
        evidence, usual = Evidence.blank(self.count), self.model.predict(np.zeros(0))
        totals, alphas = np.full(self.count, self.records), np.full(self.count, TARGET_ALPHA)
        verdicts = [evidence.add(self._week(rate), totals, week, usual, alphas, min_effect) for week in range(weeks)]
        return np.column_stack([verdict.sides for verdict in verdicts])

    def _week(self, rate: float) -> np.ndarray:
        innovations = self.overdispersion * np.sqrt(1 - self.autocorrelation**2) * self.random.normal(size=self.count)
        self._effects = self.autocorrelation * self._effects + innovations
        return self.random.binomial(self.records, expit(logit(rate) + self._effects))


def onsets(alarms: np.ndarray, side: int = RISE) -> float:
    """The share of the weeks in which an alarm begins."""
    return float((np.diff((alarms == side).astype(int), prepend=0) == 1).mean())


def delays(raised: np.ndarray) -> np.ndarray:
    """The week of each history's first alarm, from 1; infinite if it has none."""
    return np.where(raised.any(axis=1), raised.argmax(axis=1) + 1, np.inf)


def share_open(raised: np.ndarray) -> float:
    """Of the weeks after the first alarm."""
    after = np.arange(1, raised.shape[1] + 1) > delays(raised)[:, None]
    return float(raised[after].mean())


def oracle_delays(random: np.random.Generator, rate: float, false_alarms: float, count: int, weeks: int) -> np.ndarray:
    """Of Page's chart for RATE against `rate`, with the threshold that gives this share of false alarms."""

    def ratios(true_rate: float, weeks: int) -> np.ndarray:
        hits = random.binomial(RECORDS, true_rate, (weeks, count))
        return hits * np.log(rate / RATE) + (RECORDS - hits) * np.log((1 - rate) / (1 - RATE))

    def crossings(ratios: np.ndarray, threshold: float) -> np.ndarray:
        chart, crossed = np.zeros(count), []
        for ratio in ratios:
            chart = np.maximum(chart + ratio, 0)
            crossed.append(chart >= threshold)
            chart[crossed[-1]] = 0
        return np.column_stack(crossed)

    unchanged = ratios(RATE, weeks)
    low, high = 0.0, 15.0
    for _ in range(12):
        middle = (low + high) / 2
        if crossings(unchanged, middle).mean() > false_alarms:
            low = middle
        else:
            high = middle
    return delays(crossings(ratios(rate, weeks), high))
