"""Remarks on many records, as a Series of text that is missing where there is none."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import pandas as pd


def named(flags: dict[str, np.ndarray], records: int) -> pd.Series:
    """For each record, the names whose flag is set."""
    names = np.full(records, "", object)
    for name, chosen in sorted(flags.items()):
        names[chosen] += f", {name}"
    return pd.Series(names, dtype="str").str.removeprefix(", ").replace("", None)


def joined(remarks: Iterable[pd.Series], records: int, separator: str = "; ") -> pd.Series:
    """Several remarks on each record as one. Each is indexed by the records that it is about."""

    def join(first: pd.Series, second: pd.Series) -> pd.Series:
        second = second.astype("str").reindex(first.index)
        return (first + separator + second).fillna(first).fillna(second)

    return reduce(join, remarks, pd.Series(None, range(records), "str"))
