"""The best grade's ranges.

The quality paper takes the grade's likeliest bin in every column, but hardly a record lies in all of those. So
these cover only the columns that matter, and are widened together until they hold a stated share of the grade.
"""

import numpy as np
import pandas as pd

from rulemill.data.binning import number
from rulemill.data.records import Records
from rulemill.errors import listing

Ranges = dict[str, dict]  # by column: `lower` and `upper`, or `values`


def fit_ranges(records: Records, best: np.ndarray, numeric: dict[str, bool], coverage: float) -> Ranges:
    """A value's rarity is the share of the grade that is as far out. All columns are cut at the same rarity."""
    values, rarity = {}, {}
    for name, is_number in numeric.items():
        own = pd.Series(records.numbers(name) if is_number else records.column(name).cast("string").to_pandas())[best]
        values[name] = own = own.dropna()
        if is_number:
            rarity[name] = 2 * np.minimum(*(own.rank(method="max", pct=True, ascending=way) for way in (True, False)))
        else:
            rarity[name] = own.map(own.value_counts()).rank(method="max", pct=True)
    cut = pd.DataFrame(rarity).min(axis=1).quantile(1 - coverage, "lower")
    inside = {name: own[rarity[name] >= cut] for name, own in values.items() if len(own)}
    return {
        name: {"lower": own.min(), "upper": own.max()} if numeric[name] else {"values": sorted(own.unique())}
        for name, own in inside.items()
    }


def outside(records: Records, ranges: Ranges) -> dict[str, np.ndarray]:
    """By column, whether each record has a value outside its range."""
    found = {}
    for name, wanted in ranges.items():
        if "values" in wanted:
            numbers, values = records.categories(name)
            found[name] = np.array([*(value not in wanted["values"] for value in values), False])[numbers]
        else:
            found[name] = ((x := records.numbers(name)) < wanted["lower"]) | (x > wanted["upper"])
    return found


def describe(ranges: Ranges) -> str:
    return "; ".join(
        f"{name} {listing(own['values'])}"
        if "values" in own
        else f"{name} {number(own['lower'])} to {number(own['upper'])}"
        for name, own in ranges.items()
    )
