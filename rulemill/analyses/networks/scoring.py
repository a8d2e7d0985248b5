"""A run's networks and risk scale, applied to new records."""

import numpy as np
import pandas as pd

from rulemill.analyses.networks.regression import Model, scaled_residuals
from rulemill.analyses.risk.scale import Scale
from rulemill.data.records import Records
from rulemill.data.remarks import both, named
from rulemill.data.tables import Tables
from rulemill.data.variables import Values, Variables


class Applied:
    def __init__(self, tables: Tables) -> None:
        self.variables, self.models, self.scale = Variables(tables), Model.stored(tables), Scale.stored(tables)
        self.inputs = [name for model in self.models for name in model.scaling.names]
        self.inputs += self.scale.names if self.scale else []

    def has(self, names: list[str], columns: list[str]) -> bool:
        return {*self.variables.columns_behind(names)} <= {*columns}

    def answers(self, records: Records, columns: list[str]) -> pd.DataFrame:
        """A row per record. `columns` are those that it has, which may include what is predicted."""
        values, found = Values(self.variables, records), pd.DataFrame(index=range(len(records)))
        outside: dict[str, np.ndarray] = {}
        lacking: dict[str, dict[str, np.ndarray]] = {"note": {}, "reason": {}}
        short, blind = {}, {}

        def inputs(names: list[str], part: Model | Scale, gaps: str) -> np.ndarray:
            x = values.matrix(names)
            beyond = part.scaling.outside(x) if isinstance(part, Model) else part.outside(x)
            outside.update(
                {name: outside.get(name, False) | flags for name, flags in zip(names, beyond.T, strict=True)}
            )
            lacking[gaps].update(zip(names, np.isnan(x).T, strict=True))
            return x

        for model in self.models:
            x = inputs(model.scaling.names, model, "note")
            blind[model.target] = np.isnan(x).all(axis=1)
            predicted = np.where(blind[model.target], np.nan, model.predict(x))
            found[f"predicted_{model.target}"] = predicted if model.shortfall is None else predicted.clip(0)
            if model.shortfall is not None and self.has([model.target], columns):
                actual = values.of(model.target)
                short[model.target] = (scaled_residuals(actual, predicted) < model.shortfall) & (
                    predicted >= actual + 1
                )
        if short:
            found["look_next"] = named(short, len(found))
        if self.scale:
            assessed = self.scale.assess(self.scale.contributions(inputs(self.scale.names, self.scale, "reason")))
            found = found.join(assessed.add_prefix("risk_"))
        found["outside_range"] = named(outside, len(found))
        unscored = "has no risk score without " + named(lacking["reason"], len(found))
        found["reason"] = both(unscored, "has no input for " + named(blind, len(found)))
        found["note"] = "the mean stands in for " + named(lacking["note"], len(found))
        return found
