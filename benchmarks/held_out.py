"""How well the findings on public data explain records that the run never saw.

RULEMILL_DATA=FOLDER python -m benchmarks.held_out

A class's findings, in their order, are a decision list for that class against the rest. The measure is the share of
the held-out log loss that the list saves against the base rate: 0 without findings, and below 0 if they mislead.
It is averaged over the classes, except one that holds most of the records.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from benchmarks.causes import findings_of, print_header, print_row
from benchmarks.planted import covers

CONFIGS = Path(__file__).parent.parent / "config" / "public"
HELD_OUT = 0.3
SPLITS = 5


def last_records(table: pd.DataFrame, target: str) -> Iterator[np.ndarray]:
    yield np.arange(len(table)) >= (1 - HELD_OUT) * len(table)


def random_records(table: pd.DataFrame, target: str) -> Iterator[np.ndarray]:
    """Stratified by class, with identical rows on one side."""
    group = table.groupby(list(table.columns.drop(target))).ngroup()
    classes = table[target].groupby(group).first()
    for seed in range(SPLITS):
        _, held_groups = train_test_split(classes.index, test_size=HELD_OUT, stratify=classes, random_state=seed)
        yield group.isin(held_groups).to_numpy()


def loss_saved(conditions: list[str], table: pd.DataFrame, is_class: np.ndarray, held_out: np.ndarray) -> float:
    """A record gets the rate of the first condition that covers it, or else the rate of the uncovered records.

    Rates come from the run's records, plus one record at the base rate, so that none is 0 or 1.
    """
    base_rate = is_class[~held_out].mean()
    predicted = np.empty(len(table))
    undecided = np.ones(len(table), dtype=bool)
    for condition in [*conditions, "true"]:
        decided = undecided & covers(condition, table)
        seen = is_class[decided & ~held_out]
        predicted[decided] = (seen.sum() + base_rate) / (len(seen) + 1)
        undecided &= ~decided
    actual = is_class[held_out]
    return 1 - log_loss(actual, predicted[held_out]) / log_loss(actual, np.full(len(actual), base_rate))


def load(name: str) -> tuple[pd.DataFrame, str, dict]:
    """A data set with its classes named as its config names them, its target, and the rest of that config."""
    config = yaml.safe_load((CONFIGS / f"{name}.yaml").read_text())
    table = pd.read_csv(os.path.expandvars(config.pop("source")["path"]), sep=None, engine="python")
    target = config["target"] if isinstance(config["target"], str) else config["target"]["column"]
    if class_names := config["columns"].pop(target, {}).get("map"):
        table[target] = table[target].astype(str).map(class_names)
    return table, target, config


def main() -> None:
    print_header("data", "log loss saved", "by split", "findings")
    for name, splits in {"steel": random_records, "seismic": last_records, "wine": random_records}.items():
        table, target, config = load(name)
        shares = table[target].value_counts(normalize=True)
        saved = []
        counts = []
        for held_out in splits(table, target):
            findings = findings_of(table[~held_out].reset_index(drop=True), **config).sort_values("rank")
            by_class = []
            for label in shares.index[shares <= 0.5]:
                conditions = findings.loc[findings["consequent"] == f"{target}={label}", "condition"].tolist()
                by_class.append(loss_saved(conditions, table, (table[target] == label).to_numpy(), held_out))
            saved.append(np.mean(by_class))
            counts.append(len(findings))
        by_split = ", ".join(f"{share:.1%}" for share in saved)
        print_row(name, f"{np.mean(saved):.1%}", by_split, f"{np.mean(counts):.1f}")


if __name__ == "__main__":
    main()
