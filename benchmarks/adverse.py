"""`p_adverse` beside logistic regression and gradient boosting, on records that none of them saw.

RULEMILL_DATA=FOLDER python -m benchmarks.adverse

The peers have scikit-learn's default settings, and the same columns as rulemill. AUCs are averaged over the
splits. The calibration error is the mean distance between the stated and the observed rate, in tenths of the held-out
records. Chance alone gives some, which is shown beside it.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rulemill
from benchmarks.causes import print_header, print_row
from benchmarks.held_out import last_records, load
from benchmarks.planted import planted

FOLDS = 5
PERIODS = 15
SIMULATED = 5000  # records to learn from
FRESH = 20_000
FAULTS = ["Bumps", "Other_Faults", "Pastry", "Z_Scratch"]
PEERS = {
    "logistic": LogisticRegression(max_iter=2000),
    "boosting": GradientBoostingClassifier(random_state=0),
    "histogram boosting": HistGradientBoostingClassifier(random_state=0),
}


class Problem(NamedTuple):
    name: str
    table: pd.DataFrame
    target: str
    adverse: str
    splits: list[np.ndarray]  # whether each record is held out


def at_random(classes: pd.Series) -> list[np.ndarray]:
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(classes, classes)
    return [np.isin(np.arange(len(classes)), held_out) for _, held_out in folds]


def by_period(records: int) -> list[np.ndarray]:
    """Neighbours in the file are often of one job, so whole stretches are held out."""
    stretches = np.arange(records) * PERIODS // records
    return [stretches % FOLDS == fold for fold in range(FOLDS)]


def problems() -> Iterator[Problem]:
    seismic, target, _ = load("seismic")
    yield Problem("seismic, later records", seismic, target, "hazardous", list(last_records(seismic, target)))

    steel, target, config = load("steel")
    steel = steel.drop(columns=list(config["columns"]))
    for fault in FAULTS:
        yield Problem(f"steel, {fault}", steel, target, fault, at_random(steel[target]))

    bands = pd.read_csv(Path(os.environ["RULEMILL_DATA"]) / "cylinder_bands.csv", na_values="?")
    bands = bands.drop(columns=["timestamp", "cylinder", "job"])
    for name in bands.select_dtypes("str").columns.drop("band"):
        bands[name] = bands[name].str.upper()  # the later records are in lower case
    for name in ("press", "unit", "plating_tank"):
        bands[name] = bands[name].map("no. {:.0f}".format, na_action="ignore")
    yield Problem("cylinder bands, random records", bands, "band", "band", at_random(bands["band"]))
    yield Problem("cylinder bands, other periods", bands, "band", "band", by_period(len(bands)))

    fresh = [np.arange(SIMULATED + FRESH) >= SIMULATED]
    table, _ = planted("three causes", SIMULATED + FRESH, seed=100)
    yield Problem("simulated, three causes", table, "y", "bad", fresh)
    yield Problem("simulated, linear log-odds", linear(SIMULATED + FRESH), "y", "bad", fresh)


def linear(records: int) -> pd.DataFrame:
    """Logistic regression is the true model here, which is the worst case for trees."""
    random = np.random.default_rng(0)
    x = random.normal(size=(records, 20))
    is_bad = random.random(records) < expit(x[:, :6] @ [0.8, 0.6, 0.5, 0.4, 0.3, 0.2] - 1.5)
    return pd.DataFrame(x.round(3)).add_prefix("x").assign(y=np.where(is_bad, "bad", "ok"))


def by_rulemill(problem: Problem, held_out: np.ndarray) -> np.ndarray:
    target = {"column": problem.target, "adverse": [problem.adverse]}
    result = rulemill.analyse(problem.table[~held_out], target=target)
    return result.score(problem.table[held_out].drop(columns=problem.target))["p_adverse"].to_numpy(float)


def by_peer(peer: str, problem: Problem, held_out: np.ndarray) -> np.ndarray:
    x = pd.get_dummies(problem.table.drop(columns=problem.target), dtype=float)
    y = problem.table[problem.target] == problem.adverse
    model = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler(), clone(PEERS[peer]))
    return model.fit(x[~held_out], y[~held_out]).predict_proba(x[held_out])[:, 1]


def calibration_error(stated: np.ndarray, happened: np.ndarray) -> float:
    tenths = np.array_split(np.argsort(stated), 10)
    return np.mean([abs(stated[tenth].mean() - happened[tenth].mean()) for tenth in tenths])


def error_by_chance(stated: np.ndarray) -> float:
    """What 95% of samples stay under, if the stated probabilities are the true ones."""
    draws = np.random.default_rng(0).random((200, len(stated))) < stated
    return np.quantile([calibration_error(stated, happened) for happened in draws], 0.95)


def main() -> None:
    print_header("data", "AUC", *PEERS, "behind the best", "calibration error", "by chance, up to", "stated, observed")
    for problem in problems():
        is_adverse = (problem.table[problem.target] == problem.adverse).to_numpy()
        actual = [is_adverse[held_out] for held_out in problem.splits]
        answers = {"rulemill": [by_rulemill(problem, held_out) for held_out in problem.splits]}
        answers |= {peer: [by_peer(peer, problem, held_out) for held_out in problem.splits] for peer in PEERS}
        ours, *theirs = (
            np.mean(list(map(roc_auc_score, actual, by_split, strict=True))) for by_split in answers.values()
        )
        stated = np.concatenate(answers["rulemill"])
        happened = np.concatenate(actual)
        print_row(
            problem.name,
            *(f"{auc:.3f}" for auc in (ours, *theirs, max(theirs) - ours)),
            f"{calibration_error(stated, happened):.1%}",
            f"{error_by_chance(stated):.1%}",
            f"{stated.mean():.1%}, {happened.mean():.1%}",
        )


if __name__ == "__main__":
    main()
