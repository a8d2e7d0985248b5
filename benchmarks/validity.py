"""How often rules are confirmed on simulated tables: on noise, and where one is planted.

python -m benchmarks.validity [TABLES] [SCENARIO...]
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.signal import lfilter

import rulemill

PAPER = {"mining": {"min_support": 0.0052, "min_confidence": 0.02}}
BY_TIME, BY_SITE = {"columns": {"day": "time"}}, {"validation": {"group": "site"}}
Noise = Callable[[], np.ndarray]


def independent(random: np.random.Generator, records: int) -> tuple[Noise, dict]:
    return lambda: random.normal(size=records), {}


def series(random: np.random.Generator, records: int) -> tuple[Noise, dict]:
    """AR(0.95), a record a day."""

    def noise() -> np.ndarray:
        return lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], random.normal(size=records + 200))[200:]

    return noise, {"day": pd.date_range("2000-01-01", periods=records)}


def sites(random: np.random.Generator, records: int) -> tuple[Noise, dict]:
    """Sites of uneven size, 20 records on average, that account for nine tenths of each column's variance."""
    sizes = random.lognormal(sigma=0.7, size=records // 20)
    site = random.choice(len(sizes), records, p=sizes / sizes.sum())

    def noise() -> np.ndarray:
        return 0.9**0.5 * random.normal(size=len(sizes))[site] + 0.1**0.5 * random.normal(size=records)

    return noise, {"site": site}


def undeclared(random: np.random.Generator, records: int) -> tuple[Noise, dict]:
    """Batches of 25 in a row, which account for nine tenths of the variance. No column names them."""
    batch = np.arange(records) // 25
    return lambda: 0.9**0.5 * random.normal(size=records)[batch] + 0.1**0.5 * random.normal(size=records), {}


def noise_table(noise: Noise) -> dict[str, np.ndarray]:
    """Normal, skewed and categorical columns, and a skewed target, all independent of each other."""
    columns = {f"normal{n}": noise().round(3) for n in range(3)}
    columns |= {f"skewed{n}": np.exp(1.5 * noise()).round(3) for n in range(3)}
    columns |= {f"kind{n}": np.array(list("abc"))[np.digitize(noise(), [0.8, 1.6])] for n in range(2)}
    return columns | {"grade": np.array(["ok", "best", "bad"])[np.digitize(noise(), [0.4, 1.3])]}


def planted_table(noise: Noise, random: np.random.Generator) -> dict[str, np.ndarray]:
    """a=yes and b=yes cover 6% of the records, of which 60% are bad, against 10% elsewhere."""
    a, b = noise() > 0.842, noise() > 0.524
    bad = random.random(len(a)) < np.where(a & b, 0.6, 0.1)
    flags = {"a": a, "b": b, "grade": bad}
    return noise_table(noise) | {name: np.where(flag, "yes", "no") for name, flag in flags.items()}


SCENARIOS = {
    "noise": (independent, 5000, PAPER),
    "noise-supervised": (independent, 5000, PAPER | {"discretize": {"method": "supervised", "count": 4}}),
    "noise-no-holdout": (independent, 5000, PAPER | {"validation": {"holdout": 0}}),
    "noise-series": (series, 1461, PAPER | BY_TIME),
    "noise-sites": (sites, 5000, PAPER | BY_SITE),
    "noise-undeclared": (undeclared, 5000, PAPER),
    "planted": (independent, 5000, {}),
    "planted-series": (series, 5000, BY_TIME),
    "planted-sites": (sites, 5000, BY_SITE),
}


def rules_of(scenario: str, seed: int, folder: Path) -> pd.DataFrame:
    dependence, records, settings = SCENARIOS[scenario]
    random = np.random.default_rng([seed, len(scenario)])
    noise, keys = dependence(random, records)
    columns = planted_table(noise, random) if scenario.startswith("planted") else noise_table(noise)
    pd.DataFrame(keys | columns).to_csv(folder / "table.csv", index=False)
    config = {"source": "table.csv", "target": "grade", "seed": seed} | settings
    (folder / "table.yaml").write_text(yaml.safe_dump(config))
    return rulemill.run(folder / "table.yaml", track=False, until="validate").table("rules")


def measure(scenario: str, tables: int) -> str:
    any_rule = planted = extended = 0
    fewest = np.inf
    for seed in range(tables):
        with tempfile.TemporaryDirectory() as folder:
            rules = rules_of(scenario, seed, Path(folder))
        confirmed = [set(items) for items in rules.query("verdict == 'confirmed'")["antecedent"]]
        any_rule, fewest = any_rule + bool(confirmed), min(fewest, len(rules))
        planted += {"a=yes", "b=yes"} in confirmed
        extended += any(items > {"a=yes", "b=yes"} for items in confirmed)
    if scenario.startswith("planted"):
        return f"the planted rule is confirmed in {planted} of {tables} tables, an extension of it in {extended}"
    return f"{any_rule} of {tables} tables confirm any rule; each has at least {fewest} candidates"


if __name__ == "__main__":
    for name in sys.argv[2:] or SCENARIOS:
        print(f"{name}: {measure(name, int(sys.argv[1]) if len(sys.argv) > 1 else 200)}", flush=True)
