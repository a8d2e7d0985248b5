"""Fitting several models to one target on the training records, and comparing them on the holdout."""

from typing import Any

import numpy as np

from rulemill.analyses.networks import wording
from rulemill.analyses.networks.bp import fit_bp
from rulemill.analyses.networks.network import Network, fit_linear, rmse
from rulemill.analyses.networks.rbf import RBFNetwork
from rulemill.analyses.networks.regression import Regression, pearson_residuals
from rulemill.analyses.networks.scaling import Scaling
from rulemill.config.networks import Rbf
from rulemill.data.dataset import Dataset

TABLES = ("models", "network_metrics", "model_inputs", "model_units", "learning_curves", "predictions")
APPLICABLE = ("bp", "rbf", "linear")  # the others are only baselines
FEWEST_RECORDS, MOST_TRAINING, MOST_TESTED = 10, 40_000, 100_000
SHUFFLED_RECORDS, MOST_SHUFFLES = 10_000, 20  # for the importance of an input
SLIGHTLY, FAR = 0.99, 0.5  # times another model's error
RARELY = 0.02  # the share of records that count as having far fewer than predicted
ROUNDING = 1e-9


class ModelComparison:
    """`rows` are the records that take part: first those to fit, then those to test."""

    def __init__(self, dataset: Dataset, target: str, actual: np.ndarray, seed: int) -> None:
        random = np.random.default_rng(seed)

        def sample(part: np.ndarray, most: int) -> np.ndarray:
            return np.sort(random.permutation(np.flatnonzero(part & ~np.isnan(actual)))[:most])

        training = sample(dataset.split.training, MOST_TRAINING)
        holdout = sample(dataset.split.holdout, MOST_TESTED)
        self.target = target
        self.rows = np.concatenate([training, holdout])
        self.actual = actual[self.rows]
        self.held_out = len(holdout) > 0
        self.training = slice(len(training))
        self.tested = slice(len(training), None) if self.held_out else self.training
        self.networks: dict[str, Network] = {}
        self._predicted: dict[str, np.ndarray] = {}
        self._dataset, self._seed = dataset, seed

    @property
    def can_learn(self) -> bool:
        known = self.actual[self.training]
        return len(known) >= FEWEST_RECORDS and bool(np.ptp(known))

    def fit_usual(self, scaling: Scaling, scaled: np.ndarray, hidden: int | None, rbf: Rbf | None) -> None:
        """The networks, a linear model and the mean, on the same standardised inputs."""
        self.fit_bp("bp", scaling, scaled, hidden)
        if rbf:
            estimator = RBFNetwork(**{key: getattr(rbf, key) for key in Rbf.model_fields}, random_state=self._seed)
            network = estimator.fit(scaled[self.training], self.actual[self.training]).network_
            self._add("rbf", network, scaling.predict(network, scaled))
        self.fit_linear("linear", scaled)
        self.fit_linear("mean", scaled[:, :0])

    def fit_bp(self, name: str, scaling: Scaling, scaled: np.ndarray, hidden: int | None) -> None:
        network = fit_bp(scaled[self.training], self.actual[self.training], hidden, self._seed, self._dataset.cancel)
        self._add(name, network, scaling.predict(network, scaled))

    def fit_linear(self, name: str, x: np.ndarray) -> None:
        network = fit_linear(x[self.training], self.actual[self.training])
        self._add(name, network, network.predict(x))

    def error(self, name: str) -> float:
        """The RMSE on the tested records."""
        return rmse(self.actual[self.tested], self._predicted[name][self.tested])

    def correlation(self, name: str) -> float | None:
        return self._agreement(name, self.tested).get("r")

    def beats(self, one: str, other: str) -> bool:
        """By half the error, or else by a little and by two standard errors of the paired squared errors."""
        squares, other_squares = ((self._predicted[name] - self.actual)[self.tested] ** 2 for name in (one, other))
        gains = other_squares - squares
        clear = gains.mean() > 2 * gains.std() / np.sqrt(len(gains))
        return bool(squares.mean() < (SLIGHTLY if clear else FAR) ** 2 * other_squares.mean())

    def no_tables(self) -> dict[str, Any]:
        """Where there is nothing to learn."""
        sentence = wording.nothing_to_learn(self.target, len(self.actual[self.training]), FEWEST_RECORDS)
        return {name: [] for name in TABLES} | {"models": [{"target": self.target, "sentence": sentence}]}

    def tables(self, scaling: Scaling, scaled: np.ndarray, lead: str, is_count: bool) -> dict[str, Any]:
        """`lead` is the network that the sentence is about. The one applied is the best on the holdout."""
        candidates = [name for name in APPLICABLE if name in self.networks]
        applied = min(candidates, key=self.error) if self.held_out else lead
        regression = Regression(self.target, scaling, self.networks[applied])
        residuals = pearson_residuals(self.actual, self._predicted[applied])[self.training]
        model = {
            "target": self.target,
            "network": lead,
            "applied": applied,
            "intercept": regression.network.intercept,
            "shortfall": np.quantile(residuals, RARELY) if is_count else None,
            "sentence": wording.comparison(self, lead, len(scaling.names)),
        }
        importance = scaling.inputs["input"].map(self._importance(regression, scaled))
        inputs = scaling.inputs.assign(target=self.target, importance=importance)
        return {
            "models": [model],
            "network_metrics": [self._metrics(name) for name in self.networks],
            "model_inputs": inputs.to_dict("records"),
            "model_units": regression.units(),
            "learning_curves": self._learning_curves(),
            "predictions": {
                "target": [self.target] * len(self.actual[self.tested]),
                "source_row": self._dataset.split.source_rows.take(self.rows[self.tested]),
                "actual": self.actual[self.tested],
                "predicted": self._predicted[lead][self.tested],
            },
        }

    def _add(self, name: str, network: Network, predicted: np.ndarray) -> None:
        self.networks[name] = network
        self._predicted[name] = predicted

    def _metrics(self, name: str) -> dict[str, Any]:
        network = self.networks[name]
        row: dict[str, Any] = {"target": self.target, "model": name, "inputs": network.weights.shape[1]}
        if network.kind != "linear":
            row |= {"units": len(network.outputs), "steps": network.curve[-1][0] if network.curve else None}
        parts = {"mined": self.training, "holdout": self.tested} if self.held_out else {"mined": self.training}
        for part, rows in parts.items():
            actual, predicted = self.actual[rows], self._predicted[name][rows]
            row |= {f"{part}_rmse": rmse(actual, predicted), f"{part}_mae": np.abs(actual - predicted).mean()}
            if line := self._agreement(name, rows):
                row |= {f"{part}_r": line["r"], "slope": line["slope"], "offset": line["offset"]}
        return row

    def _agreement(self, name: str, rows: slice) -> dict[str, float]:
        """Pearson's R and the least-squares line of predicted on actual, unless either is constant."""
        actual, predicted = self.actual[rows], self._predicted[name][rows]
        if len(actual) <= 2 or not np.ptp(actual) or np.ptp(predicted) <= ROUNDING * np.ptp(actual):
            return {}
        slope = np.cov(actual, predicted)[0, 1] / actual.var(ddof=1)
        offset = predicted.mean() - slope * actual.mean()
        return {"r": np.corrcoef(actual, predicted)[0, 1], "slope": slope, "offset": offset}

    def _learning_curves(self) -> list[dict]:
        return [
            {"target": self.target, "model": name, "step": step, "training_rmse": error, "validation_rmse": validation}
            for name, network in self.networks.items()
            for step, error, validation in network.curve
        ]

    def _importance(self, regression: Regression, scaled: np.ndarray) -> dict[str, float]:
        """By how much the RMSE rises when one input is shuffled (Breiman, 2001). A category's columns move together."""
        network = regression.network
        x = scaled[self.tested][:SHUFFLED_RECORDS]
        actual = self.actual[self.tested][:SHUFFLED_RECORDS]
        random = np.random.default_rng(self._seed)
        shuffles = min(MOST_SHUFFLES, SHUFFLED_RECORDS // len(actual))
        usual_error = rmse(actual, network.predict(x))
        shuffled = x.copy()
        rises = {}
        for name, columns in regression.scaling.columns.items():
            errors = []
            for _ in range(shuffles):
                shuffled[:, columns] = random.permutation(x[:, columns])
                errors.append(rmse(actual, network.predict(shuffled)))
            shuffled[:, columns] = x[:, columns]
            rises[name] = float(np.mean(errors)) - usual_error
        return rises
