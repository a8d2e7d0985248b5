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


def fit(records: Records, best: np.ndarray, is_numeric: dict[str, bool], coverage: float) -> Ranges:
    """Ranges that hold the share `coverage` of the records where `best` is true.

    A value's depth is the share of those records that are at least as far out, and a record's is the least of its
    values'. All columns are cut at one depth: the 1 - coverage quantile of the records'.
    """
    values, depths = {}, {}
    for name, numeric in is_numeric.items():
        column = records.numbers(name) if numeric else records.column(name).cast("string").to_pandas()
        values[name] = pd.Series(column)[best].dropna()
        depths[name] = _number_depths(values[name]) if numeric else _category_depths(values[name])
    least_depth = pd.DataFrame(depths).min(axis=1).quantile(1 - coverage, interpolation="lower")

    ranges: Ranges = {}
    for name, numeric in is_numeric.items():
        if values[name].empty:
            continue
        inside = values[name][depths[name] >= least_depth]
        if numeric:
            ranges[name] = {"lower": inside.min(), "upper": inside.max()}
        else:
            ranges[name] = {"values": sorted(inside.unique())}
    return ranges


def _number_depths(values: pd.Series) -> pd.Series:
    """Twice the smaller tail."""
    at_most = values.rank(method="max", pct=True)
    at_least = values.rank(method="max", pct=True, ascending=False)
    return 2 * np.minimum(at_most, at_least)


def _category_depths(values: pd.Series) -> pd.Series:
    """The share of the records whose value is no commoner."""
    return values.map(values.value_counts()).rank(method="max", pct=True)


def outside(records: Records, ranges: Ranges) -> dict[str, np.ndarray]:
    """By column, whether each record has a value outside its range. A gap is not outside."""
    masks = {}
    for name, allowed in ranges.items():
        if "values" in allowed:
            codes, categories = records.categories(name)
            barred = [code for code, category in enumerate(categories) if category not in allowed["values"]]
            masks[name] = np.isin(codes, barred)
        else:
            values = records.numbers(name)
            masks[name] = (values < allowed["lower"]) | (values > allowed["upper"])
    return masks


def describe(ranges: Ranges) -> str:
    phrases = []
    for name, allowed in ranges.items():
        if "values" in allowed:
            phrases.append(f"{name} {listing(allowed['values'])}")
        else:
            phrases.append(f"{name} {number(allowed['lower'])} to {number(allowed['upper'])}")
    return "; ".join(phrases)
