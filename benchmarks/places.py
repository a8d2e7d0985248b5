"""Whether an alert names the place of a planted rise: `python -m benchmarks.places`. The records are simulated.

Each week has 210 inspections in 20 districts. 15% fail, and more on line A than on the others.
"""

import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit, logit

from benchmarks.monitoring import days_of, watched
from rulemill.analyses.causes.features import Categories, Scale
from rulemill.config.layout import Layout
from rulemill.data.conditions import Measure, Range
from rulemill.data.records import Records
from rulemill.monitoring.places import Contrast

RECORDS, TRIALS, FIRST_SEED = 210, 40, 2000
CONFIG = {"columns": {"id": "id", "day": "time"}, "target": {"column": "grade", "adverse": ["bad"]}}

type Rates = Callable[[pd.DataFrame, np.random.Generator], np.ndarray]


def usual_rate(week: pd.DataFrame, _: object = None) -> np.ndarray:
    return np.where(week["line"] == "A", 0.3, 0.1)


def in_district(name: str, rate: float) -> Rates:
    return lambda week, _: np.where(week["district"] == name, rate, usual_rate(week))


def everywhere(week: pd.DataFrame, _: object) -> np.ndarray:
    return expit(logit(usual_rate(week)) + 0.5)


def weeks(random: np.random.Generator, numbers: range, rates: Rates = usual_rate) -> list[pd.DataFrame]:
    tables = []
    for number in numbers:
        columns = {
            "id": [f"I{number}-{position}" for position in range(RECORDS)],
            "day": days_of(random, number, RECORDS),
            "district": random.choice([f"D{district}" for district in range(20)], RECORDS),
            "line": random.choice(list("ABCD"), RECORDS),
            "heat": random.normal(200, 10, RECORDS).round(),
            "damp": random.normal(50, 10, RECORDS).round(),
        }
        week = pd.DataFrame(columns)
        fails = random.random(RECORDS) < rates(week, random)
        tables.append(week.assign(grade=np.where(fails, "bad", "ok")))
    return tables


def found(random: np.random.Generator, rates: Rates) -> list[str]:
    """The places that the search alone finds in five changed weeks."""
    table = pa.Table.from_pandas(pd.concat(weeks(random, range(30)) + weeks(random, range(30, 35), rates)))
    records = Records(table.column, len(table), Layout.table())
    features = [*Categories.of(name, *records.categories(name)) for name in ("district", "line")]
    features += [Scale.on_grid(records.numbers(name), Range(Measure(name))) for name in ("heat", "damp")]
    contrast = Contrast(records, table["grade"].to_numpy() == "bad", np.arange(len(table)) >= 30 * RECORDS)
    places = contrast.places(features, among=np.ones(len(table), bool))
    return [" and ".join(condition.item for condition in place.conditions) for place in places]


def first_alert(seed: int, rates: Rates, **sections: object) -> str | None:
    """The message of the first adverse alert in twelve changed weeks, after thirty of baseline."""
    random = np.random.default_rng(seed)
    baseline = pd.concat(weeks(random, range(30)))
    with TemporaryDirectory() as folder:
        result = watched(Path(folder), baseline, weeks(random, range(30, 42), rates), **CONFIG | sections)
        return next(iter(result.query("FROM alerts WHERE adverse ORDER BY number")["message"]), None)


def main() -> None:
    print("| change | trials with an alert | D7 is the first district named | and the only one |")
    print("| --- | --- | --- | --- |")
    for name, rates in {"D7 to 45%": in_district("D7", 0.45), "D7 to 90%": in_district("D7", 0.9)}.items():
        messages = filter(None, (first_alert(FIRST_SEED + trial, rates) for trial in range(TRIALS)))
        named = [re.findall(r"\bD\d+", message.partition(" Related: ")[0]) for message in messages]
        first = sum(districts[:1] == ["D7"] for districts in named)
        only = sum(set(districts) == {"D7"} for districts in named)
        print(f"| {name} | {len(named)} of {TRIALS} | {first} | {only} |")
    named = sum(bool(found(np.random.default_rng(FIRST_SEED + trial), everywhere)) for trial in range(200))
    print(f"\nA rise that is the same everywhere is given a place in {named} of 200 trials.")


if __name__ == "__main__":
    main()
