"""On simulated tables: how often a proxy is marked and a true cause is not, and how good the operating window is.

python -m benchmarks.decisions [--first-seed 100] [--seeds 100]
"""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.causes import print_header, print_row, search
from benchmarks.planted import covers, seeded

RECORDS = 3000
FRESH_RECORDS = 50_000
SETTINGS = ["heat", "speed", "pressure", "nozzle"]


def plant(random: np.random.Generator, records: int = RECORDS) -> pd.DataFrame:
    """Heat differs by machine, and humidity drifts over the days."""
    machine = random.integers(6, size=records)
    drift = np.linspace(-1.5, 1.5, records)
    return pd.DataFrame(
        {
            "day": pd.date_range("2024-01-01", periods=records, freq="3h"),
            "machine": [f"M{number}" for number in machine],
            "shift": random.choice(["day", "evening", "night"], records),
            "nozzle": random.choice(list("ABCDE"), records),
            "heat": (200 + 4 * machine + random.normal(0, 3, records)).round(1),
            "humidity": (50 + 10 * drift + random.normal(0, 4, records)).round(1),
            "speed": random.normal(1500, 100, records).round(),
            "pressure": random.lognormal(2, 0.3, records).round(2),
        }
    )


def with_defects(table: pd.DataFrame, rate: np.ndarray, random: np.random.Generator) -> pd.DataFrame:
    return table.assign(y=np.where(random.random(len(table)) < rate, "bad", "ok"))


# What truly sets the defect rate, the column that is suspected, and whether it is to blame.
SUSPICIONS: dict[str, tuple[Callable[[pd.DataFrame], pd.Series], str, bool]] = {
    "heat is a proxy for the machine": (lambda table: table["machine"] >= "M4", "heat >= 214", False),
    "humidity is a proxy for the period": (lambda table: table["day"] >= "2024-09-15", "humidity >= 55", False),
    "heat is the cause": (lambda table: table["heat"] >= 214, "heat >= 214", True),
    "humidity is the cause": (lambda table: table["humidity"] >= 55, "humidity >= 55", True),
    "speed is the cause": (lambda table: table["speed"] >= 1550, "speed >= 1550", True),
}


def suspicion(kind: str, seed: int) -> dict[str, bool]:
    """Whether the suspect is marked as a hunch, is a finding, and is marked when only it may be one."""
    at_risk, hunch, _ = SUSPICIONS[kind]
    random = seeded(kind, seed)
    table = plant(random)
    table = with_defects(table, np.where(at_risk(table), 0.25, 0.05), random)
    column = hunch.split()[0]
    result = search(table, target="y", columns={"day": "time"})
    findings = result.table("findings")
    alone = search(table, target="y", columns={"day": "time"}, mining={"antecedent": {"allow": column}})
    return {
        "hunch": (result.explain(hunch).within["verdict"] != "stands").any(),
        "unmarked": (findings["condition"].str.contains(column) & findings["confounding"].isna()).any(),
        "found": len(alone.table("findings")) > 0,
        "marked": alone.table("findings")["confounding"].notna().any(),
    }


# Where the defect rate is 40% and not 2%, and the best window.
WINDOWS = {
    "one limit": ("heat >= 216", "heat < 216"),
    "both ends": ("speed < 1400 OR speed >= 1620", "speed >= 1400 AND speed < 1620"),
    "three settings": ("heat >= 220 OR pressure < 5 OR nozzle = 'C'", "heat < 220 AND pressure >= 5 AND nozzle <> 'C'"),
    "with an uncontrollable": ("pressure >= 9 AND shift = 'night'", "pressure < 9"),
    "two together": ("pressure >= 9 AND speed >= 1450", "pressure < 9"),
}


def window(kind: str, seed: int) -> dict[str, float]:
    """On fresh records: the defects that it avoids and the production that it leaves out, over the best window's."""
    at_risk, best = WINDOWS[kind]
    random = seeded(kind, seed)
    table, fresh = plant(random), plant(random, FRESH_RECORDS)
    table = with_defects(table, np.where(covers(at_risk, table), 0.4, 0.02), random)
    columns = {name: {"controllable": True} for name in SETTINGS}
    [chosen] = search(table, target="y", columns=columns).table("operating_window").itertuples()
    rate = np.where(covers(at_risk, fresh), 0.4, 0.02)
    inside, inside_best = covers(chosen.condition, fresh), covers(best, fresh)
    return {
        "avoided": rate[~inside].sum() / rate[~inside_best].sum(),
        "left_out": (~inside).sum() / (~inside_best).sum(),
        "holds": chosen.lower <= rate[inside].mean() <= chosen.upper,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=100, help="how many tables of each kind")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)

    print_header("simulated truth", "marked as a hunch", "an unmarked finding", "marked, if it is the only column")
    for kind in SUSPICIONS:
        counts = pd.DataFrame(suspicion(kind, seed) for seed in seeds).sum()
        of_all = (f"{counts[name]} of {len(seeds)}" for name in ("hunch", "unmarked"))
        print_row(kind, *of_all, f"{counts['marked']} of {counts['found']}")

    print_header("simulated cause", "defects avoided, mean", "least", "production left out", "intervals that hold")
    for kind in WINDOWS:
        scores = pd.DataFrame(window(kind, seed) for seed in seeds)
        shares = scores["avoided"].mean(), scores["avoided"].min(), scores["left_out"].mean(), scores["holds"].mean()
        print_row(kind, *(f"{share:.0%}" for share in shares))


if __name__ == "__main__":
    main()
