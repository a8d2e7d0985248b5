"""The networks' accuracy, speed and memory.

python -m benchmarks.networks [ahp] [wine] [nyc] [speed] [million]

`wine`, `nyc` and `speed` need RULEMILL_DATA.
"""

import os
import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import rulemill
from benchmarks.timing import process
from rulemill.algorithms.steady import steady_blas
from rulemill.algorithms.threads import Cancel, parallel_map
from rulemill.analyses.networks.bp import fit_bp

NYC = Path(__file__).parent.parent / "config/public/nyc_networks.yaml"


def standardised(train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scaler = StandardScaler().fit(train)
    return scaler.transform(train), scaler.transform(test)


def ahp_errors(splits: int) -> pd.DataFrame:
    """Mean absolute errors on the last 4 of 24 samples of 15 uniform indicators."""
    rows = []
    for seed in range(splits):
        random = np.random.default_rng(seed)
        x = random.random((24, 15))
        y, (train, test) = x @ random.dirichlet(np.full(15, 2)), standardised(x[:20], x[20:])
        descent = rulemill.RBFNetwork(solver="momentum").fit(train, y[:20])
        answers = {
            "rbf": rulemill.RBFNetwork().fit(train, y[:20]).predict(test),
            "rbf by descent": descent.predict(test),
            "bp": fit_bp(train, y[:20], None, seed, Cancel()).predict(test),
            "mean": y[:20].mean(),
        }
        rows.append(
            {name: np.abs(answer - y[20:]).mean() for name, answer in answers.items()} | {"steps": descent.steps_}
        )
    return pd.DataFrame(rows)


def ahp() -> None:
    errors = ahp_errors(50).mean()
    shares = (f"{name} {errors[name] / errors['mean']:.3%}" for name in ("rbf", "rbf by descent", "bp"))
    print(f"AHP score, error as a share of the mean model's {errors['mean']:.4f}:", ", ".join(shares))
    print(f"  the descent takes {errors['steps']:,.0f} steps on average")


def holdout_r(config: Path, seeds: int = 3) -> pd.DataFrame:
    with TemporaryDirectory() as folder:
        runs = [rulemill.run(config, track=False, overrides=[f"workspace={folder}", f"seed={n}"]) for n in range(seeds)]
        metrics = pd.concat([run.table("network_metrics") for run in runs], keys=range(seeds), names=["seed", "row"])
    return metrics.pivot_table("holdout_r", ["target", "seed"], "model")


def wine() -> None:
    print(holdout_r(NYC.with_name("wine_rbf.yaml")).round(3))


def nyc() -> None:
    found = holdout_r(NYC)
    print(
        found.groupby("target").mean().round(3),
        f"\nleast lead over linear: {(found['bp'] - found['linear']).min():.4f}",
    )


def speed() -> None:
    """NYC's three hubs. Each side has both cores."""
    with TemporaryDirectory() as folder:
        result = rulemill.run(NYC, track=False, until="hubs", overrides=[f"workspace={folder}"])
        clean, hubs = result.table("clean"), result.table("hubs").groupby("target")["input"].agg(list)
    train, test = train_test_split(
        pd.crosstab(clean["camis"], clean["category"]).astype(float), test_size=0.3, random_state=0
    )

    def ours(hub: str) -> np.ndarray:
        x, new = standardised(train[hubs[hub]], test[hubs[hub]])
        return fit_bp(x, train[hub].to_numpy(), None, 0, Cancel()).predict(new)

    def searched(hub: str, solver: str) -> np.ndarray:
        scaler = MinMaxScaler().fit(train[hubs[hub]])
        model = MLPRegressor(activation="logistic", solver=solver, random_state=0)
        search = GridSearchCV(model, {"hidden_layer_sizes": [4, 12, 36]}, cv=3, n_jobs=-1)
        return search.fit(scaler.transform(train[hubs[hub]]), train[hub]).predict(scaler.transform(test[hubs[hub]]))

    warnings.simplefilter("ignore")
    os.environ["PYTHONWARNINGS"] = "ignore"
    for name in ("rulemill", "lbfgs", "adam"):
        start = time.perf_counter()
        with steady_blas:
            answers = (
                parallel_map(ours, hubs.index) if name == "rulemill" else [searched(hub, name) for hub in hubs.index]
            )
        figures = [
            round(np.corrcoef(answer, test[hub])[0, 1].item(), 3)
            for hub, answer in zip(hubs.index, answers, strict=True)
        ]
        print(f"{name}: {time.perf_counter() - start:.1f} s, R {figures}")


def million() -> None:
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.poisson(random.gamma(4, 0.25, (1_000_000, 1)), (1_000_000, 18))).add_prefix("c")
    table = table.assign(a=random.poisson(3 + 2 * table["c0"] * (table["c1"] > 0)), b=random.poisson(3 + table["c2"]))
    with TemporaryDirectory() as folder:
        duckdb.from_df(table).to_csv(f"{folder}/table.csv")
        columns = ", ".join(f"{name}: count" for name in table)
        (config := Path(folder, "table.yaml")).write_text(f"source: table.csv\ncolumns: {{{columns}}}\nnetworks: {{}}")
        print("1,000,000 records, 20 counts, 2 hubs:", process("-m", "rulemill", "run", str(config), "--no-track"))


if __name__ == "__main__":
    for part in (ahp, wine, nyc, speed, million):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
