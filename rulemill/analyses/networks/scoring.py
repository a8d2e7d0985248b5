"""A run's networks, applied to new records."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from rulemill.analyses.networks.regression import Regression, pearson_residuals
from rulemill.data.dataset import Dataset
from rulemill.data.records import Records
from rulemill.data.remarks import named
from rulemill.data.scores import Scores
from rulemill.data.variables import BLANK, Values, Variables


def load(dataset: Dataset) -> NetworkScorer | None:
    regressions = Regression.load_all(dataset.tables)
    return NetworkScorer(regressions, dataset.variables) if regressions else None


class NetworkScorer:
    def __init__(self, regressions: list[Regression], variables: Variables) -> None:
        self._regressions = regressions
        self._variables = variables
        self.needed = variables.columns_behind([name for model in regressions for name in model.scaling.names])
        self.optional = variables.columns_behind([model.target for model in regressions if model.shortfall is not None])

    def score(self, records: Records, columns: Collection[str]) -> Scores:
        """`look_next` names the counts of which a record has far fewer than its other counts suggest."""
        values = Values(self._variables, records)
        answers = pd.DataFrame(index=range(len(records)))
        outside: dict[str, np.ndarray] = {}
        missing: dict[str, np.ndarray] = {}
        without_inputs = {}
        too_few = {}
        for model in self._regressions:
            x = model.scaling.encode(values)
            _merge(outside, model.scaling.outside(x))
            _merge(missing, model.scaling.missing(x))
            without_inputs[model.target] = np.isnan(x).all(axis=1)
            predicted = np.where(without_inputs[model.target], np.nan, model.predict(x))
            answers[f"predicted_{model.target}"] = predicted if model.shortfall is None else predicted.clip(0)
            if model.shortfall is not None and self._variables.are_in([model.target], columns):
                actual = values.of(model.target)
                rare = pearson_residuals(actual, predicted) < model.shortfall
                too_few[model.target] = rare & (predicted >= actual + 1)
        if too_few:
            answers["look_next"] = named(too_few, len(records))
        notes = ["the mean stands in for " + named(missing, len(records))]
        for name in filter(values.is_category, missing):
            categories = pd.Series(values.categories(name), dtype="str")
            is_unknown = missing[name] & (categories != BLANK).to_numpy()
            outside[name] = outside[name] | is_unknown
            notes.append(f"{name} is " + categories[is_unknown] + ", which the run saw too rarely or never")
        return Scores(
            answers,
            reasons=["has no input for " + named(without_inputs, len(records))],
            notes=notes,
            outside=outside,
        )


def _merge(flags: dict[str, np.ndarray], more: dict[str, np.ndarray]) -> None:
    """By input, flag the records that any model flags."""
    for name, flagged in more.items():
        flags[name] = flags.get(name, False) | flagged
