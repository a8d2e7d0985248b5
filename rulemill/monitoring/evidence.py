"""Evidence that accumulates from batch to batch, for many rates at once.

Each rate has a few CUSUM charts (Page 1954), each the running log likelihood ratio of one change in its odds:

    S = max(0, S + hits × log(ratio) - records × log(1 - usual + usual × ratio))

The batches since a chart was last at 0 are the likeliest stretch for a change of that size. A chart takes the usual
rate for exact, though, and an error in it would pile up as evidence too. So the charts only propose stretches. Each is
then tested as one large batch, which allows for that error and for overdispersion.

A rate that passes its threshold is in alarm, until one more chart shows that it is back at its usual level.
"""

from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logit

from rulemill.monitoring.control_limits import FALL, RISE, Usual, log_odds

ODDS_RATIOS = np.array([2.5, 1.6, 1.25, 1.1])  # that the charts look for, each way
CHART_SHIFTS = np.concatenate([np.log(ODDS_RATIOS), -np.log(ODDS_RATIOS)])
CHART_SIDES = np.sign(CHART_SHIFTS).astype(int)
LOOKS = 2  # the stretches overlap, and start false alarms about as often as this many separate tests would
RETURN_THRESHOLD = 4.0  # a log likelihood ratio: odds of 55 to 1 that the rate is back at its usual level
FEWEST_CALM_BATCHES = 2  # that it takes to reach that, however large they are
RETURN_SHIFT = 2  # in a batch's standard errors: the most that a return is weighed against, lest halfway count as back
MOST_PERIODS = 50  # that count in the allowance for a stretch's length
LEAST_P_VALUE = 1e-99
QUIET = 0  # the side of a rate that is not in alarm

# Consecutive batches: the sums of their hits, records, usual hits and squared sizes, and the number of the first.
STRETCH = np.dtype([("hits", "<f8"), ("records", "<f8"), ("expected", "<f8"), ("squares", "<f8"), ("since", "<i8")])
# What is remembered of a rate. The ledger stores these bytes, so a change to them needs a migration.
STATE = np.dtype(
    [
        ("charts", "<f8", len(CHART_SHIFTS)),
        ("stretches", STRETCH, len(CHART_SHIFTS)),  # since each chart was last at 0
        ("side", "<i8"),  # of its alarm
        ("alarm", STRETCH),  # since the change began
        ("size", "<f8"),  # of the change, in log odds, when there was last no sign of a return
        ("calm", "<f8"),  # the chart of a return
    ]
)

Stored = Mapping[str, str]  # each rate's STATE as text, by its key


@dataclass(frozen=True)
class Verdicts:
    """For each rate, after one batch."""

    sides: np.ndarray  # of its alarm, or QUIET
    stretches: np.ndarray  # that of its alarm, or else the batch alone
    evidence: np.ndarray  # of its alarm, or else the most among the stretches that differ by enough


@dataclass
class Evidence:
    states: np.ndarray

    @classmethod
    def blank(cls, rates: int) -> Self:
        return cls(np.zeros(rates, STATE))

    @classmethod
    def load(cls, keys: Sequence[str], stored: Stored) -> Self:
        blank = bytes(STATE.itemsize)
        content = bytearray().join(b64decode(stored[key]) if key in stored else blank for key in keys)
        return cls(np.frombuffer(content, STATE))

    def stored(self, position: int) -> str:
        return b64encode(self.states[position].tobytes()).decode()

    def resume_alarm(self, position: int, level: Sequence[float], shift: float) -> None:
        """For an alert that was stored without evidence. `level` has its hits, records and usual hits so far."""
        hits, records, expected = level
        self.states["side"][position] = np.sign(shift)
        self.states["size"][position] = abs(shift)
        self.states["alarm"][position] = (hits, records, expected, records**2, 0)

    def add(
        self, hits: np.ndarray, totals: np.ndarray, number: int, usual: Usual, alphas: np.ndarray, min_effect: float
    ) -> Verdicts:
        """Take in the batch with this number. `alphas` has each rate's chance of a false alarm on one side."""
        batch = np.zeros(len(hits), STRETCH)
        batch["hits"] = hits
        batch["records"] = totals
        batch["expected"] = usual.rate * totals
        batch["squares"] = batch["records"] ** 2
        batch["since"] = number

        self._advance_charts(batch, usual)
        self._follow_alarms(batch, usual, min_effect)
        sides, stretches, evidence = self._strongest(batch, usual, min_effect)
        self._raise_alarms(evidence >= threshold(alphas), sides, stretches)

        states = self.states
        alarmed = np.flatnonzero(states["side"])
        evidence[alarmed] = _evidence(states["alarm"][alarmed], states["side"][alarmed], usual, alarmed)
        return Verdicts(states["side"].copy(), np.where(states["side"] == QUIET, batch, states["alarm"]), evidence)

    def _advance_charts(self, batch: np.ndarray, usual: Usual) -> None:
        """Those on the side of an alarm rest while it lasts."""
        states = self.states
        ratios = _log_likelihood_ratio(batch[:, None], usual.rate[:, None], CHART_SHIFTS)
        states["charts"] = np.maximum(states["charts"] + ratios, 0)
        states["charts"][states["side"][:, None] == CHART_SIDES] = 0
        states["stretches"] = _joined(states["stretches"], batch[:, None])
        states["stretches"][states["charts"] == 0] = 0

    def _follow_alarms(self, batch: np.ndarray, usual: Usual, min_effect: float) -> None:
        """Weigh the usual level against the changed one, and forget all about a rate that has returned."""
        states = self.states
        alarmed = states["side"] != QUIET
        information = batch["records"] * usual.rate * (1 - usual.rate)
        design_effect = 1 + information * usual.overdispersion**2
        standard_error = np.sqrt(design_effect / np.maximum(information, 1e-9))
        size = np.minimum(states["size"], RETURN_SHIFT * standard_error)
        size = np.maximum(size, np.log(max(min_effect, ODDS_RATIOS.min())))
        for_return = -_log_likelihood_ratio(batch, usual.rate, states["side"] * size) / design_effect
        for_return = np.minimum(for_return, RETURN_THRESHOLD / FEWEST_CALM_BATCHES)

        states["calm"] = np.maximum(states["calm"] + for_return, 0)
        states["alarm"][alarmed] = _joined(states["alarm"], batch)[alarmed]
        going_on = alarmed & (states["calm"] == 0)
        states["size"][going_on] = _least_size(states["alarm"][going_on])
        states[states["calm"] >= RETURN_THRESHOLD] = 0

    def _strongest(self, batch: np.ndarray, usual: Usual, min_effect: float) -> tuple[np.ndarray, ...]:
        """Each rate's side, stretch and evidence: the most among the batch alone and the charts' stretches."""
        sides = np.append([RISE, FALL], CHART_SIDES)
        stretches = np.column_stack([batch, batch, self.states["stretches"]])
        with np.errstate(invalid="ignore"):  # a stretch may be empty
            effects = logit(stretches["hits"] / stretches["records"]) - _usual_log_odds(stretches)
        worth_testing = (sides * effects >= np.log(min_effect)) & (sides != self.states["side"][:, None])

        rates, columns = np.nonzero(worth_testing)
        evidence = np.zeros(stretches.shape)
        evidence[rates, columns] = _evidence(stretches[rates, columns], sides[columns], usual, rates)
        best = evidence.argmax(axis=1)
        return sides[best], stretches[np.arange(len(batch)), best], evidence.max(axis=1)

    def _raise_alarms(self, raised: np.ndarray, sides: np.ndarray, stretches: np.ndarray) -> None:
        """One takes the place of an alarm on the other side."""
        states = self.states
        states[raised] = 0
        states["side"][raised] = sides[raised]
        states["alarm"][raised] = stretches[raised]
        states["size"][raised] = _least_size(stretches[raised])


def threshold(alphas: np.ndarray) -> np.ndarray:
    """The evidence at which an alarm is raised."""
    return -np.log10(alphas / LOOKS)


def shifts(stretches: np.ndarray) -> np.ndarray:
    """How far each is from its usual level, in log odds."""
    sides = np.where(stretches["hits"] >= stretches["expected"], RISE, FALL)
    return sides * np.abs(log_odds(stretches["hits"], stretches["records"]) - _usual_log_odds(stretches))


def _least_size(stretches: np.ndarray) -> np.ndarray:
    """Of each shift: a standard error less than it seems, since a stretch is chosen for being far out."""
    misses = stretches["records"] - stretches["hits"]
    standard_errors = np.sqrt(1 / (stretches["hits"] + 0.5) + 1 / (misses + 0.5))
    return np.abs(shifts(stretches)) - standard_errors


def _usual_log_odds(stretches: np.ndarray) -> np.ndarray:
    return logit(stretches["expected"] / np.maximum(stretches["records"], 1))


def _evidence(stretches: np.ndarray, sides: np.ndarray, usual: Usual, rates: np.ndarray) -> np.ndarray:
    """-log10(p / √periods). `rates` has the position in `usual` of each stretch's rate.

    A long stretch changes little from one batch to the next, so it has fewer fresh chances of a false alarm.
    """
    expectation = usual.of_stretches(rates, stretches["records"], stretches["expected"], stretches["squares"])
    p_values = expectation.tail(stretches["hits"], stretches["records"], sides)
    periods = np.minimum(usual.periods(rates, stretches["records"], stretches["squares"]), MOST_PERIODS)
    return np.abs(np.log10((p_values / np.sqrt(periods)).clip(LEAST_P_VALUE, 1)))


def _log_likelihood_ratio(batch: np.ndarray, rates: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Of log odds that are higher by `shift` than those of the usual `rates`."""
    return batch["hits"] * shift - batch["records"] * np.log1p(rates * np.expm1(shift))


def _joined(stretches: np.ndarray, batch: np.ndarray) -> np.ndarray:
    longer = stretches.copy()
    for name in ("hits", "records", "expected", "squares"):
        longer[name] += batch[name]
    longer["since"] = np.where(stretches["records"] > 0, stretches["since"], batch["since"])
    return longer
