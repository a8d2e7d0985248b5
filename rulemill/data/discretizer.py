"""The bins of a run, as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from rulemill.algorithms.threads import parallel_map
from rulemill.data import binning

METHODS = ("auto", "kmeans", "quantile", "width", "supervised")
_NUMBERS = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class Discretizer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Replace each number by the number of its bin, from 0. A bin holds its lower edge, and NaN stays NaN.

    `method` and `count` are as in the config's `discretize`. Given classes in `y`, `auto` cuts where they change.
    Once fitted, it has each column's inner `edges_`, and the `methods_` that gave them.

    >>> Discretizer("kmeans", 2).fit([[1], [2], [11], [12]]).transform([[0], [20]]).tolist()
    [[0.0], [1.0]]
    """

    def __init__(self, method: str = "auto", count: Any = "auto") -> None:
        self.method = method
        self.count = count

    def fit(self, X: Any, y: Any = None) -> Self:
        if self.method not in METHODS:
            raise ValueError(f"method is {self.method!r}, but must be one of {', '.join(METHODS)}.")
        count: Any = None if self.count in (None, "auto") else self.count
        if count is not None and not (isinstance(count, int | np.integer) and count >= 2):
            raise ValueError(f"count is {self.count!r}, but must be 'auto' or a whole number from 2 up.")
        count = count and int(count)
        labels = None
        if y is None or self.method not in ("auto", "supervised"):
            x = validate_data(self, X, **_NUMBERS)
        else:
            x, y = validate_data(self, X, y, **_NUMBERS)
            labels = _labels(y)
        if self.method == "supervised" and labels is None:
            raise ValueError("method is 'supervised', which requires y to be passed, but the target y is None.")
        fitted = parallel_map(lambda values: binning.fit_edges(values, self.method, count, labels), x.T)
        self.edges_ = [np.array(edges) for edges, _ in fitted]
        self.methods_ = [method for _, method in fitted]
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        x = validate_data(self, X, reset=False, **_NUMBERS)
        bins = [np.searchsorted(edges, values, "right") for edges, values in zip(self.edges_, x.T, strict=True)]
        return np.where(np.isnan(x), np.nan, np.column_stack(bins))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = self.method == "supervised"
        return tags


def _labels(y: np.ndarray) -> np.ndarray:
    """Classes by number. A continuous target is binned first, as in a run."""
    if type_of_target(y) == "continuous":
        edges, _ = binning.fit_edges(y.astype(float), "auto")
        return np.searchsorted(edges, y, "right")
    return pd.factorize(y)[0]
