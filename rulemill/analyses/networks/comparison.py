"""Fitting several models to one target on the mined records, and comparing them on the holdout."""

from typing import Any

import numpy as np

from rulemill.analyses.networks.bp import fit_bp
from rulemill.analyses.networks.network import Network, fit_linear, rmse
from rulemill.analyses.networks.rbf import RBFNetwork
from rulemill.analyses.networks.regression import Model, Scaling, scaled_residuals
from rulemill.config.networks import Rbf
from rulemill.data.tables import Tables
from rulemill.text import plural

TABLES = ("models", "network_metrics", "model_inputs", "model_units", "learning_curves", "predictions")
FEWEST, MOST_FITTED, MOST_TESTED = 10, 40_000, 100_000  # records
BETTER = 0.99  # times another model's error
RARELY = 0.02  # the share of records that count as having far fewer than predicted
NAMES = {"bp": "a BP network", "rbf": "an RBF network", "linear": "a linear model"}


class Contest:
    """`rows` are the records that take part: first those to fit, then those to test."""

    def __init__(self, tables: Tables, target: str, actual: np.ndarray, seed: int) -> None:
        random, parts = np.random.default_rng(seed), []
        for part, most in (("mined", MOST_FITTED), ("holdout", MOST_TESTED)):
            parts.append(np.sort(random.permutation(np.flatnonzero(tables.part(part) & ~np.isnan(actual)))[:most]))
        self.rows, self.held_out = np.concatenate(parts), len(parts[1]) > 0
        self.fitted, self.tested = slice(len(parts[0])), slice(len(parts[0]) if self.held_out else 0, None)
        self._tables, self._target, self._y, self._seed = tables, target, actual[self.rows], seed
        self._networks: dict[str, Network] = {}
        self._predicted: dict[str, np.ndarray] = {}

    @property
    def obstacle(self) -> str | None:
        y = self._y[self.fitted]
        if len(y) < FEWEST:
            return f"{self._target} has {plural(len(y), 'record')} to learn from, and a network needs {FEWEST}."
        return None if np.ptp(y) else f"{self._target} has the same value throughout, so there is nothing to learn."

    def enter(self, name: str, z: np.ndarray, hidden: int | None = None, rbf: Rbf | None = None) -> None:
        """Fit a model on scaled inputs. Its name says which kind."""
        x, y = z[self.fitted], self._y[self.fitted]
        if rbf:
            settings = {key: getattr(rbf, key) for key in Rbf.model_fields}
            network = RBFNetwork(**settings, random_state=self._seed).fit(x, y).network_
        else:
            network = (
                fit_bp(x, y, hidden, self._seed, self._tables.cancel) if name.startswith("bp") else fit_linear(x, y)
            )
        self._networks[name], self._predicted[name] = network, network.predict(z)

    def enter_usual(self, z: np.ndarray, hidden: int | None, rbf: Rbf | None) -> None:
        self.enter("bp", z, hidden)
        if rbf:
            self.enter("rbf", z, rbf=rbf)
        self.enter("linear", z)
        self.enter("mean", z[:, :0])

    def results(self, scaling: Scaling, z: np.ndarray, counted: bool, lead: str) -> dict[str, Any]:
        """The rows of each table. `lead` is the network that the sentence is about."""
        y, target = self._y[self.tested], {"target": self._target}
        errors = {name: rmse(y, predicted[self.tested]) for name, predicted in self._predicted.items()}
        applied = min((name for name in NAMES if name in errors), key=errors.__getitem__) if self.held_out else lead
        model, predicted = Model(self._target, scaling, self._networks[applied]), self._predicted[applied]
        metrics = {name: self._metrics(name) for name in self._networks}
        residuals = scaled_residuals(self._y, predicted)[self.fitted]
        summary = {
            "network": lead,
            "applied": applied,
            "intercept": model.network.intercept,
            "shortfall": np.quantile(residuals, RARELY) if counted else None,
            "sentence": self._sentence(lead, metrics, errors, len(scaling.names)),
        }
        rises = self._importance(model.network, z[self.tested][:10_000], y[:10_000])
        source_rows = self._tables.table("records", "source_row")[0].take(self.rows[self.tested])
        return {
            "models": [target | summary],
            "network_metrics": [target | row for row in metrics.values()],
            "model_inputs": scaling.inputs.assign(**target, importance=rises).to_dict("records"),
            "model_units": model.units(),
            "learning_curves": [
                target | {"model": name, "step": step, "training_rmse": own, "validation_rmse": other}
                for name, network in self._networks.items()
                for step, own, other in network.curve
            ],
            "predictions": {
                "target": [self._target] * len(y),
                "source_row": source_rows,
                "actual": y,
                "predicted": self._predicted[lead][self.tested],
            },
        }

    def _metrics(self, name: str) -> dict[str, Any]:
        network = self._networks[name]
        row: dict[str, Any] = {"model": name, "inputs": network.weights.shape[1]}
        if network.kind != "linear":
            row |= {"units": len(network.outputs), "steps": network.curve[-1][0] if network.curve else None}
        for part, rows in {"mined": self.fitted, "holdout": self.tested if self.held_out else slice(0)}.items():
            y, predicted = self._y[rows], self._predicted[name][rows]
            if len(y):
                row |= {f"{part}_rmse": rmse(y, predicted), f"{part}_mae": np.abs(y - predicted).mean()}
            if len(y) > 2 and np.ptp(y) and np.ptp(predicted) > 1e-9 * np.ptp(y):
                slope = np.cov(y, predicted)[0, 1] / y.var(ddof=1)
                row |= {f"{part}_r": np.corrcoef(y, predicted)[0, 1], "slope": slope}
                row |= {"offset": predicted.mean() - slope * y.mean()}
        return row

    def _importance(self, network: Network, z: np.ndarray, y: np.ndarray) -> list[float]:
        """By how much the RMSE rises when one input is shuffled."""
        random, shuffled, rises = np.random.default_rng(self._seed), z.copy(), []
        repeats = min(20, 10_000 // len(y))
        for column in range(z.shape[1]):
            errors = []
            for _ in range(repeats):
                shuffled[:, column] = random.permutation(z[:, column])
                errors.append(rmse(y, network.predict(shuffled)))
            shuffled[:, column] = z[:, column]
            rises.append(float(np.mean(errors)))
        plain = rmse(y, network.predict(z))
        return [rise - plain for rise in rises]

    def _beats(self, one: str, other: str) -> bool:
        """By half the error, or else by a little and by two standard errors."""
        own, theirs = ((self._predicted[name] - self._y)[self.tested] ** 2 for name in (one, other))
        clear = (theirs - own).mean() > 2 * (theirs - own).std() / np.sqrt(len(own))
        return bool(own.mean() < (BETTER if clear else 0.5) ** 2 * theirs.mean())

    def _sentence(self, lead: str, metrics: dict[str, dict], errors: dict[str, float], inputs: int) -> str:
        def figures(name: str) -> str:
            r = metrics[name].get("holdout_r" if self.held_out else "mined_r")
            return f"{'' if r is None else f'R {r:.2f} and '}RMSE {errors[name]:.3g}"

        count = plural(len(self._y[self.tested]), "held-out record")
        basis = count if self.held_out else "the records that it learned from, which flatters it"
        sentence = f"{self._target}: {NAMES[lead]} on {plural(inputs, 'input')} has {figures(lead)} on {basis}"
        sentence += ". " if lead == "bp" else f"; a BP network has {figures('bp')}. "
        if errors["linear"] < 1e-9 * errors["mean"]:
            return sentence + "The network adds nothing: a linear model is exact."
        if not self.held_out:
            return sentence + f"A linear model has {figures('linear')}. It takes a holdout to tell which is better."
        if not self._beats(lead, "mean"):
            return sentence + "That is no better than always answering the mean."
        verdict = "beats" if self._beats(lead, "linear") else "adds nothing to"
        sentence += f"The network {verdict} a linear model, with {figures('linear')}."
        if lead == "bp" and "rbf" in errors:
            sentence += f" An RBF network has {figures('rbf')}."
        if "total" in errors and not self._beats(lead, "total"):
            sentence += f" A record's total of all other counts explains as much, with {figures('total')}."
        if "bp_all" in errors and self._beats("bp_all", lead):
            sentence += f" A network on all inputs does better, with {figures('bp_all')}."
        return sentence
