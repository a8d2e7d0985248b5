"""The table `drivers` on simulated tables: whether planted columns lead it, and how often noise beats its noise level.

python -m benchmarks.drivers [TABLES]
"""

import re
import sys

import numpy as np

import rulemill
from benchmarks.causes import print_header, print_row
from benchmarks.planted import KINDS, NOISES, planted, pure_noise

FIRST_SEED = 100
RECORDS = 5000


def planted_columns_lead(kind: str, seed: int) -> bool:
    table, truth = planted(kind, RECORDS, seed)
    causes = set(re.findall(r"\w+", " ".join(truth.regions))) & set(table.columns)
    drivers = rulemill.analyse(table, target="y").table("drivers")
    return set(drivers["column"][: len(causes)]) == causes


def noise_beats_noise(kind: str, seed: int) -> bool:
    """The day is left aside, since a target that drifts does depend on it."""
    table, config = pure_noise(kind, seed)
    drivers = rulemill.analyse(table, **{"target": "y"} | config).table("drivers").query("column != 'day'")
    return bool((drivers["score"] > drivers["noise"]).any())


def main(tables: int) -> None:
    seeds = range(FIRST_SEED, FIRST_SEED + tables)
    print_header("noise", f"tables of {tables} in which a column beats noise")
    for kind in NOISES:
        print_row(kind, np.sum([noise_beats_noise(kind, seed) for seed in seeds]))
    print_header("planted", "the planted columns rank first")
    for kind in KINDS:
        print_row(kind, "yes" if planted_columns_lead(kind, FIRST_SEED) else "no")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
