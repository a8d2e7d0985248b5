"""The rule list of a run, as a scikit-learn classifier."""

from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from rulemill.algorithms.threads import Cancel
from rulemill.analyses.classification import rule_list, wording
from rulemill.analyses.classification.rule_list import RuleList
from rulemill.config.columns import Bins
from rulemill.config.layout import Layout
from rulemill.data import column_items
from rulemill.data.records import Records
from rulemill.data.vocabulary import Vocabulary

_NUMBERS = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal")  # as pandas infers types
_TABLE = Layout("table", record=(), item=None, count=None)


class RuleListClassifier(ClassifierMixin, BaseEstimator):
    """A short ordered list of rules, in which the first that fits a record gives its class.

    Numbers are binned where the classes change. A DataFrame may have columns of categories, and any cell may be
    missing. Each class counts alike however rare, times its `cost`, which is a mapping by class. Once fitted, `rules_`
    has each rule's `condition` in words and its `prediction`.
    """

    def __init__(self, max_rules: int = 50, max_conditions: int = 3, cost: Any = None, random_state: Any = 0) -> None:
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.cost = cost
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        if not all(isinstance(limit, Integral) and limit >= 1 for limit in (self.max_rules, self.max_conditions)):
            raise ValueError("max_rules and max_conditions must be whole numbers from 1 up.")
        y = validate_data(self, y=y)
        X = _as_pandas(X)
        self.categories_ = _categories(X)
        table = self._table(X, reset=True)
        check_consistent_length(np.empty(len(table)), y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)

        records = Records(table.column, len(table), _TABLE)
        self.items_ = self._items(records, table.column_names, labels)
        self.rule_list_ = self._rule_list(records, labels)
        vocabulary = Vocabulary(self.items_)
        self.rules_ = pd.DataFrame(
            {
                "condition": [wording.conditions(items, vocabulary) for items in self.rule_list_.conditions],
                "prediction": self.classes_[self.rule_list_.classes],
            }
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        table = self._table(_as_pandas(X), reset=False)
        data = Vocabulary(self.items_).encode(Records(table.column, len(table), _TABLE))
        return self.classes_[self.rule_list_.classes][self.rule_list_.first_match(data)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _table(self, X: Any, reset: bool) -> pa.Table:
        """With text for the categories, and floats for the rest."""
        if not self.categories_:
            columns = list(validate_data(self, X, reset=reset, **_NUMBERS).T)
        else:
            frame = pd.DataFrame(validate_data(self, X, reset=reset, skip_check_array=True))
            columns = [self._column(position, values) for position, (_, values) in enumerate(frame.items())]
        names = getattr(self, "feature_names_in_", [f"x{position}" for position in range(len(columns))])
        return pa.table([pa.array(values, from_pandas=True) for values in columns], list(names))

    def _column(self, position: int, values: pd.Series) -> pd.Series:
        """A category is looked up by its value, so 1, 1.0 and True are the same."""
        if position not in self.categories_:
            return values.mask(values.isna(), np.nan).astype(float)
        codes, distinct = pd.factorize(values)
        names = [*map(self.categories_[position].get, distinct), None]
        return pd.Series(names, dtype="str").take(codes)

    def _items(self, records: Records, names: list[str], labels: np.ndarray) -> pd.DataFrame:
        every, items = np.ones(len(records), bool), []
        for position, name in enumerate(names):
            if position in self.categories_:
                items += column_items.fit_categories(records, name, every).items
            else:
                items += column_items.fit_ranges(records, name, Bins(), every, labels).items
        return pd.DataFrame(items) if items else pd.DataFrame(columns=["item", "column", "kind"])

    def _rule_list(self, records: Records, labels: np.ndarray) -> RuleList:
        costs = self.cost or {}
        if unknown := set(costs).difference(self.classes_.tolist()):
            raise ValueError(f"cost names {unknown.pop()!r}, which is no class of y.")
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(np.iinfo(np.int32).max)
        vocabulary = Vocabulary(self.items_)
        return rule_list.fit(
            vocabulary.encode(records),
            labels,
            vocabulary.groups,
            np.ones(len(vocabulary), bool),
            np.array([costs.get(name, 1.0) for name in self.classes_.tolist()], float),
            (self.max_rules, self.max_conditions),
            int(seed),
            Cancel(),
        )


def _as_pandas(X: Any) -> Any:
    return X.to_pandas() if hasattr(X, "to_pandas") else X


def _categories(X: Any) -> dict[int, dict[Any, str]]:
    """By position, for a DataFrame's columns that are no numbers, each value's name.

    A value that only one record has, such as an id, can predict nothing, and is left out.
    """
    categories = {}
    for position, (_, values) in enumerate(X.items() if isinstance(X, pd.DataFrame) else ()):
        if pd.api.types.infer_dtype(values) not in _NUMERIC:
            counts = values.value_counts(sort=False)
            categories[position] = {value: str(value) for value in counts.index[counts > 1]}
    return categories
