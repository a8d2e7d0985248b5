"""The miner on its own."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.algorithms.mining.advice import frequent_or_advise
from rulemill.algorithms.mining.inputs import incidence
from rulemill.algorithms.mining.itemsets import Search, least_count
from rulemill.algorithms.threads import Cancel
from rulemill.errors import ConfigError


def frequent_itemsets(data: Any, min_support: float = 0.01, max_length: int | None = None) -> pd.DataFrame:
    """Every set of items that at least `min_support` of the records hold.

    `data` is a boolean one-hot DataFrame, a list of baskets, or a SciPy sparse matrix with a column per
    item. The result has the columns `items` (a list), `count` and `support`.
    """
    if not isinstance(min_support, Real) or not 0 < min_support <= 1:
        raise ConfigError(f"min_support is {min_support!r} but must be above 0 and at most 1. For 5%, write 0.05.")
    if max_length is not None and (not isinstance(max_length, Integral) or max_length < 1):
        raise ConfigError(f"max_length is {max_length!r} but must be a whole number from 1 up, or None.")
    baskets, labels = incidence(data)
    search = Search(
        min_count=least_count(float(min_support), baskets.records),
        max_length=None if max_length is None else int(max_length),
    )
    tree = frequent_or_advise(baskets, search, Cancel(), records=baskets.records)
    if labels is not None and labels.equals(pa.array(np.arange(len(labels)))):
        labels = None  # the columns 0, 1, 2... need no looking up
    items = pd.arrays.ArrowExtensionArray(tree.sets().to_arrow(labels))
    counts = tree.counts
    return pd.DataFrame({"items": items, "count": counts, "support": counts / baskets.records}, copy=False)
