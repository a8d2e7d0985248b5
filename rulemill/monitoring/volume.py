"""The number of records in a batch, against that in like stretches of the baseline, or else in earlier batches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from rulemill.config.monitoring import Monitoring
from rulemill.monitoring import budget, periods
from rulemill.monitoring.calibration import Calibration
from rulemill.monitoring.change import Change, key_of
from rulemill.monitoring.past import Past
from rulemill.text import plural

SUBJECT = "records"
LEAST_FACTOR = 2  # by which a number must differ from the usual one, however sure the difference is
_NO_TIME, _DAY, _WEEK = np.timedelta64(0, "D"), np.timedelta64(1, "D"), np.timedelta64(7, "D")


class Comparison(NamedTuple):
    records: int
    most: np.ndarray  # in each of some like stretches or batches
    fewest: np.ndarray  # the same, without the days that the batch may cover only in part
    basis: str


def check(calibration: Calibration, settings: Monitoring, times: np.ndarray, past: Past) -> Iterator[Change]:
    """Nothing, if there is nothing to compare the batch with."""
    comparison = _compare(calibration, settings.period, times, past)
    if not comparison:
        return
    [scale] = past.accepted_levels.get(key_of("volume", SUBJECT), [1])
    alpha = settings.alpha * budget.OTHER_TESTS / 2
    lower, _ = _prediction_interval(comparison.fewest * scale, alpha)
    _, upper = _prediction_interval(comparison.most * scale, alpha)
    usual = float(np.median(comparison.most[comparison.most > 0]))
    yield Change(
        check="volume",
        subject=SUBJECT,
        message=f"The batch has {plural(comparison.records, 'record')}, where about {usual * scale:,.0f} are usual "
        f"{comparison.basis}.",
        direction="changed",
        flagged=not lower <= comparison.records <= upper,
        shift=float(np.log(comparison.records / usual / scale)),
        level=[comparison.records / usual],
    )


def _compare(calibration: Calibration, period: str | None, times: np.ndarray, past: Past) -> Comparison | None:
    dated = np.sort(periods.known(times))
    new = _not_late(dated, past)
    if len(dated) > len(times) / 2:
        if len(new) <= len(dated) / 2:
            return None  # it completes earlier batches
        by_time = _by_time(periods.known(calibration.times), new, period)
        if by_time or period:
            return by_time
    elif period:
        return None

    files = np.bincount(calibration.files)
    earlier = np.array([batch["records"] for batch in past.batches])
    for sizes, basis in ((earlier, "in the batches before it"), (files, "in the baseline's files")):
        if np.count_nonzero(sizes) >= periods.FEWEST_PERIODS:
            return Comparison(len(times), sizes, sizes, basis)
    return None


def _not_late(times: np.ndarray, past: Past) -> np.ndarray:
    """Those from the end of the last batch on."""
    if past.batches and (last_time := past.batches[0]["last_time"]):
        return times[times >= np.datetime64(last_time)]
    return times


def _by_time(baseline: np.ndarray, times: np.ndarray, period: str | None) -> Comparison | None:
    """Against stretches of the same length that begin at the same time of the week. Both are in order of time."""
    if not len(baseline):
        return None
    if period:
        start = periods.starts(times[:1], period)[0].astype(times.dtype)
        length = np.timedelta64(round(24 * periods.DAYS_IN[period]), "h")
        margin = _NO_TIME
        if start <= baseline[-1]:  # some of its records are the baseline's
            return None
    else:
        strays = len(times) // 100  # at each end, as for a batch's shape
        start, last = times[[strays, -1 - strays]]
        dates_only = (times == times.astype("datetime64[D]")).all()
        margin = _DAY if dates_only else _NO_TIME
        length = last - start + margin
    if length <= 2 * margin:
        return None

    step = _WEEK * int(np.ceil(length / _WEEK))
    first = baseline[0] + (start - baseline[0]) % step
    starts = np.arange(first, baseline[-1] + _DAY - length, step)

    def counts(margin: np.timedelta64) -> np.ndarray:
        return np.searchsorted(baseline, starts + length - margin) - np.searchsorted(baseline, starts + margin)

    most = counts(_NO_TIME)
    if np.count_nonzero(most) < periods.FEWEST_PERIODS:
        return None
    return Comparison(len(times), most, counts(margin), "for that length of time")


def _prediction_interval(counts: np.ndarray, alpha: float) -> tuple[float, float]:
    """Student's, on a logarithmic scale, and at least as wide as Poisson's. Like a batch, a count must not be empty."""
    logs = np.log(counts[counts > 0])
    if len(logs) < periods.FEWEST_PERIODS:
        return 0, np.inf
    centre = logs.mean()
    variance = max(logs.var(ddof=1), np.exp(-centre)) * (1 + 1 / len(logs))
    reach = max(-stdtrit(len(logs) - 1, alpha) * np.sqrt(variance), np.log(LEAST_FACTOR))
    return np.exp(centre - reach), np.exp(centre + reach)
