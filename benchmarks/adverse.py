"""`p_adverse` beside logistic regression and gradient boosting, on records that none of them saw.

RULEMILL_DATA=FOLDER python -m benchmarks.adverse [tables] [nyc]

The peers have scikit-learn's default settings, and the same columns as rulemill. AUCs are averaged over the
splits. The calibration error is the mean distance between the stated and the observed rate, in tenths of the held-out
records. Chance alone gives some, which is shown beside it.

`nyc` predicts each restaurant's next scored inspection after a day. The peers' history is worked out here, in pandas.
"""

import os
import sys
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
NYC = Path(__file__).parent.parent / "config/public/nyc_worklist.yaml"
AS_OF = ["2014-09-30", "2015-03-31"]
FAILING_SCORE = 14
CODES = 20  # the commonest, whose past the peers get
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


def print_results(name: str, actual: list[np.ndarray], answers: dict[str, list[np.ndarray]]) -> None:
    """Each list has an array per split. rulemill's answers come first."""
    ours, *theirs = (np.mean(list(map(roc_auc_score, actual, by_split, strict=True))) for by_split in answers.values())
    stated = np.concatenate(answers["rulemill"])
    happened = np.concatenate(actual)
    least_of_peers = min(calibration_error(np.concatenate(answers[peer]), happened) for peer in PEERS)
    print_row(
        name,
        *(f"{auc:.3f}" for auc in (ours, *theirs, max(theirs) - ours)),
        f"{calibration_error(stated, happened):.1%}",
        f"{least_of_peers:.1%}",
        f"{error_by_chance(stated):.1%}",
        f"{stated.mean():.1%}, {happened.mean():.1%}",
    )


def tables() -> None:
    for problem in problems():
        is_adverse = (problem.table[problem.target] == problem.adverse).to_numpy()
        answers = {"rulemill": [by_rulemill(problem, held_out) for held_out in problem.splits]}
        answers |= {peer: [by_peer(peer, problem, held_out) for held_out in problem.splits] for peer in PEERS}
        print_results(problem.name, [is_adverse[held_out] for held_out in problem.splits], answers)


def nyc_visits() -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row per inspection, in order of time; and whether each found each of the commonest violations."""
    path = Path(os.environ["RULEMILL_DATA"], "nyc/violations.csv.gz")
    rows = pd.read_csv(path, dtype={"camis": str, "cuisine_code": str}, parse_dates=["inspection_date"])
    rows = rows[rows["inspection_date"].dt.year > 1900]
    keys = [rows["inspection_date"], rows["camis"]]
    firsts = dict.fromkeys(["boro", "cuisine_code", "inspection_type"], "first")
    visits = rows.groupby(keys).agg(firsts | {"score": "max"}).reset_index()
    visits["fail"] = (visits["score"] >= FAILING_SCORE).astype(float).where(visits["score"] >= 0)
    visits["result"] = visits["fail"].map({1: "fail", 0: "pass"})
    commonest = rows["violation_code"].value_counts().index[:CODES]
    found = pd.DataFrame({code: rows["violation_code"] == code for code in commonest})
    return visits, found.groupby(keys).max().astype(float).reset_index(drop=True)


def history_after(visits: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    """Once each visit is over: the latest of some values, their sum over three visits, and their mean so far."""
    sites = visits["camis"]
    by_site = values.fillna(0).groupby(sites)
    recent = by_site.cumsum() - by_site.cumsum().groupby(sites).shift(3).fillna(0)
    mean = by_site.cumsum() / values.notna().groupby(sites).cumsum()
    parts = {"last": values.groupby(sites).ffill(), "recent": recent, "mean": mean}
    history = pd.concat([part.add_prefix(f"{name} ") for name, part in parts.items()], axis=1)
    return history.assign(visits=sites.groupby(sites).cumcount() + 1)


def next_visit(name: str, as_of: str, visits: pd.DataFrame, history: pd.DataFrame, own: list[str]) -> Problem:
    """The visits up to a day, and held out, each site's next. They have the history that was known before them.

    `own` are the columns that are taken from the visit itself.
    """
    is_known = visits["inspection_date"] <= as_of
    before = history[is_known].reindex(visits.index).groupby(visits["camis"]).shift()
    last_visits = visits["camis"][is_known].drop_duplicates(keep="last")
    latest = history.loc[last_visits.index].set_index(last_visits)
    scored = visits.dropna(subset="result")
    earlier = scored[is_known[scored.index] & before["visits"][scored.index].notna()]
    coming = scored[~is_known[scored.index] & scored["camis"].isin(latest.index)].drop_duplicates("camis")
    known = pd.concat([before.loc[earlier.index], latest.loc[coming["camis"]].set_index(coming.index)])
    table = known.join(visits[[*own, "result"]])
    return Problem(f"NYC after {as_of}, {name}", table, "result", "fail", [table.index.isin(coming.index)])


def print_beside_peers(problem: Problem, stated: pd.Series) -> None:
    [held_out] = problem.splits
    answers = {"rulemill": [stated.to_numpy(float)]} | {peer: [by_peer(peer, problem, held_out)] for peer in PEERS}
    print_results(problem.name, [(problem.table["result"][held_out] == "fail").to_numpy()], answers)


def nyc() -> None:
    """`worklist` knows only the past. `score` knows the past outcomes, and the date and type of the visit."""
    visits, found = nyc_visits()
    standing = ["boro", "cuisine_code"]
    gaps = visits.groupby("camis")["inspection_date"].diff().dt.days
    everything = history_after(visits, visits[["fail", "score"]].join(found))
    everything["last type"] = visits["inspection_type"]
    outcomes = history_after(visits, visits[["fail"]])
    for as_of in AS_OF:
        problem = next_visit("`worklist`", as_of, visits, everything, standing)
        coming = visits.loc[problem.table.index[problem.splits[0]]]
        sites = rulemill.worklist(NYC, as_of).set_index("camis")
        print_beside_peers(problem, sites["p_adverse"][coming["camis"]])

        own = [*standing, "inspection_type"]
        records = visits[["camis", "inspection_date", *own, "result"]]
        result = rulemill.analyse(
            records[records["inspection_date"] <= as_of],
            columns={"inspection_date": "time", "cuisine_code": "category"},
            target={"column": "result", "adverse": ["fail"]},
            validation={"group": "camis"},
        )
        last_seen = visits[visits["inspection_date"] <= as_of].groupby("camis")["inspection_date"].max()
        days = gaps.copy()
        days[coming.index] = (coming["inspection_date"] - coming["camis"].map(last_seen)).dt.days
        problem = next_visit("`score`", as_of, visits.assign(days=days), outcomes, [*own, "days"])
        print_beside_peers(problem, result.score(records.loc[coming.index].drop(columns="result"))["p_adverse"])


def main() -> None:
    calibration = ["calibration error", "least of the peers", "by chance, up to", "stated, observed"]
    print_header("data", "AUC", *PEERS, "behind the best", *calibration)
    for part in (tables, nyc):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()


if __name__ == "__main__":
    main()
