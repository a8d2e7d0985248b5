"""Flags on many records, as text."""

import numpy as np
import pandas as pd


def named(flags: dict[str, np.ndarray], records: int) -> pd.Series:
    """For each record, the names whose flag is set, or nothing."""
    names = np.full(records, "", object)
    for name, chosen in sorted(flags.items()):
        names[chosen] += f", {name}"
    return pd.Series(names, dtype="str").str.slice(2).replace("", None)


def both(first: pd.Series, second: pd.Series) -> pd.Series:
    """Two remarks on each record, either of which may be missing."""
    return (first + "; " + second).fillna(first).fillna(second)
