"""The cause search's time beside its peers', on simulated tables of 22 columns with three planted causes.

python -m benchmarks.causes_speed [lightgbm] [pysubgroup] [forest]
"""

import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier

import rulemill
from benchmarks import peers
from benchmarks.causes import print_header, print_row
from benchmarks.pipeline import step_times
from benchmarks.planted import CATEGORIES, planted
from benchmarks.timing import best

STEP = "causes"


def search_seconds(table: pd.DataFrame) -> float:
    """The search with its tests: the best of three times of its step, within whole runs."""
    with TemporaryDirectory() as folder, chdir(folder):
        table.to_parquet("table.parquet")
        Path("table.yaml").write_text("source: table.parquet\ntarget: y")
        seconds, _ = step_times()
    return seconds[STEP]


def beside_lightgbm(table: pd.DataFrame) -> tuple[float, float]:
    features = table.drop(columns="y").astype(dict.fromkeys(CATEGORIES, "category"))
    bad = table["y"] == "bad"
    return search_seconds(table), best(lambda: LGBMClassifier(verbose=-1).fit(features, bad))


def beside_pysubgroup(table: pd.DataFrame) -> tuple[float, float]:
    with TemporaryDirectory() as folder:  # so that no kept answer is used
        [answer] = peers.answers("pysubgroup", [table], Path(folder))
    return search_seconds(table), answer.seconds


def beside_forest(table: pd.DataFrame) -> tuple[float, float]:
    features = pd.get_dummies(table.drop(columns="y"))
    bad = table["y"] == "bad"
    rulemill.analyse(table, target="y")  # to warm it
    return best(lambda: rulemill.analyse(table, target="y")), best(lambda: RandomForestClassifier().fit(features, bad))


COMPARISONS = {
    "lightgbm": (beside_lightgbm, 1_000_000, "the search", "LightGBM's default fit"),
    "pysubgroup": (beside_pysubgroup, 100_000, "the search", "pysubgroup's beam search"),
    "forest": (beside_forest, 5000, "all of `analyse`", "a default random forest's fit"),
}


def main(names: list[str]) -> None:
    print_header("simulated table", "rulemill", "peer", "share of the peer's time")
    for name in names:
        compare, records, work, peer = COMPARISONS[name]
        table, _ = planted("three causes", records, seed=100)
        ours, theirs = compare(table)
        print_row(f"{records:,} x 22", f"{work}, {ours:.2f} s", f"{peer}, {theirs:.2f} s", f"{ours / theirs:.3f}")


if __name__ == "__main__":
    main(sys.argv[1:] or list(COMPARISONS))
