"""Fitting `p_adverse`: boosted trees, cross-validated and calibrated.

Each fold of the records is predicted by trees that were grown on the other folds. Those predictions say when to stop,
and are what the calibration is fitted to. The model is the mean of the folds' trees, so nothing is fitted twice.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy.special import logit

from rulemill.algorithms.dependence import FEWEST_CLUSTERS
from rulemill.algorithms.threads import Cancel, parallel_map
from rulemill.analyses.causes.defects import Defects
from rulemill.analyses.causes.features import Feature, Scale
from rulemill.analyses.drivers import boosting
from rulemill.analyses.drivers.boosting import Inputs, Trees
from rulemill.analyses.drivers.calibration import Calibration, log_loss
from rulemill.analyses.drivers.inputs import Input
from rulemill.data.dataset import Dataset
from rulemill.data.split import Split

SAMPLE = 40_000  # records
FEWEST_CASES = 10  # and as many others; with fewer, every record gets the base rate
FOLDS = 5
PERIODS = 20  # into which records in time are cut, to be dealt to the folds
TREES_AT_ONCE = 10  # for each fold, between two looks at the loss
MOST_TREES = 150  # for each fold


@dataclass(frozen=True)
class AdverseModel:
    """A record's sum is of the value of its leaf in each tree. The calibration turns that into a probability."""

    classes: list[str]  # the adverse items
    records: int
    cases: int
    inputs: list[Input]
    trees: Trees
    calibration: Calibration
    auc: float | None  # cross-validated

    @classmethod
    def fit(cls, dataset: Dataset, features: list[Feature], adverse: Defects, random: np.random.Generator) -> Self:
        classes = dataset.vocabulary.items["item"].iloc[adverse.classes].tolist()
        is_case = adverse.cases
        case_rows = np.flatnonzero(is_case)
        other_rows = np.flatnonzero(adverse.given & ~is_case)
        records = len(case_rows) + len(other_rows)
        if not features or min(len(case_rows), len(other_rows)) < FEWEST_CASES:
            base_rate = Calibration.constant(logit((len(case_rows) + 0.5) / (records + 1)))
            return cls(classes, records, len(case_rows), [], boosting.leaves(0), base_rate, auc=None)

        rows = _sample(case_rows, other_rows, random)
        cases = is_case[rows]
        coded = Inputs(
            codes=np.array([feature.codes[rows] for feature in features]),
            sizes=np.array([feature.size for feature in features]),
            ordered=np.array([isinstance(feature, Scale) for feature in features]),
        )
        folds = _folds(dataset.split, rows, cases, random)
        trees, predicted = _cross_validate(coded, cases, folds, random, dataset.cancel)
        calibration = Calibration.fit(predicted, cases)
        # A sample that favours a class shifts all the log-odds alike (Prentice and Pyke, 1979).
        shift = math.log(len(case_rows) / len(other_rows)) - logit(cases.mean())
        return cls(
            classes=classes,
            records=records,
            cases=len(case_rows),
            inputs=[Input.of(feature) for feature in features],
            trees=trees._replace(values=trees.values / FOLDS),
            calibration=replace(calibration, log_odds=calibration.log_odds + shift),
            auc=_auc(predicted, cases),
        )

    @classmethod
    def load(cls, dataset: Dataset) -> Self | None:
        if "adverse_model" not in dataset.tables.names:
            return None
        [summary] = dataset.tables.rows("adverse_model")
        inputs = [Input.of_row(row, dataset.vocabulary) for row in dataset.tables.rows("adverse_inputs")]
        stored = dataset.tables.table("adverse_trees")
        arrays = (stored[name].combine_chunks().flatten().to_numpy() for name in Trees._fields)
        trees = Trees(*(array.reshape(-1, boosting.NODES).copy() for array in arrays))
        curve = dataset.tables.table("adverse_calibration")
        calibration = Calibration(curve["sum"].to_numpy(), curve["log_odds"].to_numpy())
        return cls(**summary, inputs=inputs, trees=trees, calibration=calibration)

    @property
    def base_rate(self) -> float:
        return self.cases / max(self.records, 1)

    def tables(self) -> dict[str, Any]:
        summary = {name: getattr(self, name) for name in ("classes", "records", "cases", "auc")}
        return {
            "adverse_model": [summary],
            "adverse_inputs": [{"input": number} | one.as_row() for number, one in enumerate(self.inputs)],
            "adverse_trees": {name: pa.array(list(array)) for name, array in self.trees._asdict().items()},
            "adverse_calibration": {"sum": self.calibration.sums, "log_odds": self.calibration.log_odds},
        }


def _sample(case_rows: np.ndarray, other_rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The rarer kind of record keeps as many as it can, up to half of the sample."""
    rarer, commoner = sorted([case_rows, other_rows], key=len)
    rarer = random.choice(rarer, min(len(rarer), SAMPLE // 2), replace=False)
    commoner = random.choice(commoner, min(len(commoner), SAMPLE - len(rarer)), replace=False)
    return np.sort(np.concatenate([rarer, commoner]))


def _folds(split: Split, rows: np.ndarray, cases: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each record's. A period, a group or equal rows stay together, or the trees would be rewarded for memory."""
    units = np.arange(len(rows))
    if split.timestamps is not None:
        units[np.argsort(split.timestamps[rows], kind="stable")] = np.arange(len(rows)) * PERIODS // len(rows)
    elif split.clusters is not None:
        distinct, clusters = np.unique(split.clusters[rows], return_inverse=True)
        if len(distinct) >= FEWEST_CLUSTERS:
            units = clusters
    # Dealing the units in the order of their cases gives each fold its share of them.
    cases_in_unit = np.bincount(units, cases)
    order = np.lexsort([random.random(len(cases_in_unit)), cases_in_unit])
    return (np.argsort(order) % FOLDS)[units]


def _cross_validate(
    inputs: Inputs, cases: np.ndarray, folds: np.ndarray, random: np.random.Generator, cancel: Cancel
) -> tuple[Trees, np.ndarray]:
    """The trees of all the folds, and for each record, what those that never saw it add to its log-odds."""
    start = logit(cases.mean())
    log_odds = np.full((FOLDS, len(cases)), start)

    def grow(job: tuple[int, int]) -> Trees:
        fold, seed = job
        return boosting.boost(inputs, cases, folds != fold, log_odds[fold], TREES_AT_ONCE, seed)

    kept = []
    least_loss = math.inf
    for _ in range(MOST_TREES // TREES_AT_ONCE):
        cancel.check()
        grown = parallel_map(grow, enumerate(random.integers(2**32, size=FOLDS).tolist()))
        out_of_fold = log_odds[folds, np.arange(len(cases))]
        loss = log_loss(out_of_fold, cases)
        if loss >= least_loss:
            break
        kept += grown
        least_loss = loss
        predicted = out_of_fold - start
    return boosting.joined(kept), predicted


def _auc(predicted: np.ndarray, cases: np.ndarray) -> float:
    """The chance that a case is predicted above another record. A tie counts half."""
    others = np.sort(predicted[~cases])
    below = np.searchsorted(others, predicted[cases], "left") + np.searchsorted(others, predicted[cases], "right")
    return float(below.mean() / 2 / len(others))
