"""The graders' balanced accuracy in five folds of public data, at default settings, through `run` and `score`.

RULEMILL_DATA=FOLDER python -m benchmarks.grading
"""

import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import recall_score
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import rulemill

PRODUCTION_RUN = ["Length_of_Conveyer", "Steel_Plate_Thickness", "TypeOfSteel_A300"]


def shuffled(table: pd.DataFrame, target: str) -> Iterable:
    return StratifiedKFold(5, shuffle=True, random_state=0).split(table, table[target])


def cross_validate(table: pd.DataFrame, target: str, folds: Iterable, peers: bool = True) -> pd.Series:
    """The mean over the folds. rulemill keeps 30% of each training part back, while the peers learn from all of it."""
    scores, x, y = [], pd.get_dummies(table.drop(columns=target)), table[target].astype(str)
    for train, test in folds:
        with TemporaryDirectory() as folder:
            table.iloc[train].to_csv(Path(folder, "train.csv"), index=False)
            table.iloc[test].drop(columns=target).to_csv(Path(folder, "test.csv"), index=False)
            (config := Path(folder, "fold.yaml")).write_text(f"source: train.csv\ntarget: {target}")
            rules = len(rulemill.run(config, track=False).table("rule_list"))
            graded = rulemill.score(config, Path(folder, "test.csv"), track=False)
        answers = {"rule list": graded["prediction"].astype(str), "profile": graded["profile"].astype(str)}
        for name, model in {"tree": DecisionTreeClassifier, "forest": RandomForestClassifier}.items() if peers else ():
            answers[name] = model(random_state=0).fit(x.iloc[train], y.iloc[train]).predict(x.iloc[test])
        actual, classes = y.iloc[test], np.unique(y.iloc[test])
        scores.append(
            {name: recall_score(actual, own, labels=classes, average="macro") for name, own in answers.items()}
        )
        scores[-1]["rules"] = rules
    return pd.DataFrame(scores).agg({**dict.fromkeys(scores[0], "mean"), "rules": "max"})


if __name__ == "__main__":
    data = Path(os.environ["RULEMILL_DATA"])
    steel, seismic = (pd.read_csv(data / name) for name in ("steel_plates.csv", "seismic-bumps.csv"))
    wine = pd.read_csv(data / "winequality-white.csv", sep=";").drop_duplicates()
    by_run = StratifiedGroupKFold(5, shuffle=True, random_state=0)
    cases = {
        "steel": (steel, "fault", shuffled(steel, "fault")),
        "steel, by production run": (
            steel,
            "fault",
            by_run.split(steel, steel["fault"], steel.groupby(PRODUCTION_RUN).ngroup()),
        ),
        "seismic bumps": (seismic, "class", shuffled(seismic, "class")),
        "wine, without duplicates": (wine, "quality", shuffled(wine, "quality")),
    }
    print(pd.DataFrame({name: cross_validate(*case) for name, case in cases.items()}).T.round(3))
