"""An indicator's range: as the config gives it, or learned so that outliers cannot stretch it."""

import numpy as np

from rulemill.config.risk import Indicator
from rulemill.errors import ConfigError

FAR_OUT = 7  # median absolute deviations; for symmetric data, Tukey's outer fence of 3 interquartile ranges
FEW = 10  # values, whose deviation is so uncertain that the fence is twice as far
OUTLIER_ONE_IN = 10  # records, at each end. More than that are a part of the population.
TAIL = 0.1  # the share of the scale that is kept for outliers at the risky end, so that they stay in order


def fit_range(name: str, wanted: Indicator, values: np.ndarray) -> dict:
    """The indicator's `direction`, `lower`, `upper` and `tail`, as in the table `risk_weights`."""
    values = values[~np.isnan(values)]
    if not len(values):
        raise ConfigError(f"has {name}, which has no values.", ("risk", "hierarchy"))
    lower = values.min() if wanted.min is None else wanted.min
    upper = values.max() if wanted.max is None else wanted.max
    if lower > upper:
        message = f"would range from {lower:g} down to {upper:g}. Give both `min` and `max`."
        raise ConfigError(message, ("risk", "indicators", name))

    values = values.clip(lower, upper)
    usual = _without_outliers(values)
    if wanted.min is None:
        lower = usual.min()
    if wanted.max is None:
        upper = usual.max()
    beyond_risky_end = values > upper if wanted.direction == "higher_is_worse" else values < lower
    tail = TAIL if beyond_risky_end.any() else 0.0
    return {"direction": wanted.direction, "lower": float(lower), "upper": float(upper), "tail": tail}


def _without_outliers(values: np.ndarray) -> np.ndarray:
    """Values at the median do not count towards the deviation, which would be 0 for a count that is mostly 0."""
    values = np.sort(values)
    deviations = np.abs(values - np.median(values))
    if not deviations.any():
        return values
    typical_deviation = np.quantile(deviations[deviations > 0], 0.5, method="lower")
    fence = FAR_OUT * typical_deviation * (1 + (FEW / len(values)) ** 2)
    is_usual = deviations <= fence
    most_outliers = max(len(values) // OUTLIER_ONE_IN, 1)
    is_usual[most_outliers:-most_outliers] = True
    return values[is_usual]
