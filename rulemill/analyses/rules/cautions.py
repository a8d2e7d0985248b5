"""Things about the data that make findings mean less than they seem to."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from rulemill.algorithms.dependence import FEWEST_CLUSTERS
from rulemill.algorithms.mining.incidence import Incidence, Sets, labels
from rulemill.algorithms.significance import two_by_two, z_scores
from rulemill.algorithms.threads import Cancel
from rulemill.analyses.rules.verdicts import Outcome
from rulemill.data.dataset import Dataset
from rulemill.data.records import Records
from rulemill.data.vocabulary import Vocabulary

SAMPLE, FEWEST_SAMPLED = 2_000, 30  # records on which columns are compared
SAME_RANKS = 0.98  # the rank correlation beyond which two numbers repeat each other
FEWEST_UNUSUAL = 20  # records outside a category's commonest value, for two equal groupings to be no accident
MOST_LEVELS = 50  # of a column that may be said to fix the target
FEWEST_ERRORS, ERRORS_LEFT = 10, 0.1
DRIFT_ODDS_RATIO, DRIFT_ERRORS = 1.5, 3  # the errors are standard errors
GAP_ODDS_RATIO, GAP_ERRORS, MOST_GAPS = 2, 4, 3


@dataclass(frozen=True)
class Caution:
    kind: str  # as in the table `cautions`
    code: str  # its sentence in `wording`
    facts: dict[str, Any] = field(default_factory=dict)


def gather(
    dataset: Dataset,
    vocabulary: Vocabulary,
    data: Incidence,
    tested: Incidence,
    target: str | None,
    outcomes: np.ndarray,
) -> list[Caution]:
    split = dataset.split
    cautions = list(_repeated_columns(dataset.records, vocabulary, target))
    if target:
        cautions += _columns_that_fix(tested, vocabulary, target, dataset.cancel)
        cautions += _telling_gaps(dataset.records, data, vocabulary, target)
    if target and split.has_holdout and split.is_in_time:
        cautions += _drifting_rates(data.select(split.training), tested, vocabulary, target)
    if (outcomes == Outcome.TOO_FEW_CLUSTERS).any():
        cautions.append(Caution("untestable", "too_few_clusters", {"fewest": FEWEST_CLUSTERS}))
    if (outcomes == Outcome.VOID).any():
        cautions.append(Caution("untestable", "fitted_bins"))
    return cautions


def _repeated_columns(records: Records, vocabulary: Vocabulary, target: str | None) -> Iterator[Caution]:
    rows = np.unique(np.linspace(0, len(records) - 1, SAMPLE).astype(int))
    if len(rows) < FEWEST_SAMPLED:
        return

    def sample(kind: str) -> pd.DataFrame:
        names = vocabulary.items["column"][vocabulary.of_kind(kind) & ~vocabulary.of_column(target)].unique()
        return pd.DataFrame({name: records.column(name).take(rows).to_pandas() for name in names})

    for names in [*_same_ranks(sample("range")), *_same_groupings(sample("category"))]:
        if len(names) > 1:
            yield Caution("repeats", "repeats", {"others": names[:-1], "last": names[-1]})


def _same_ranks(numbers: pd.DataFrame) -> list[list[str]]:
    """By Spearman's correlation, with a gap at the mean rank. Each column joins the first that it is close to."""
    ranks = numbers.rank(pct=True)
    centred = (ranks - ranks.mean()).fillna(0).to_numpy()
    normalised = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    close = np.abs(normalised.T @ normalised) > SAME_RANKS
    groups: dict[int, list[str]] = {}
    for position, name in enumerate(numbers):
        if close[position, position]:  # or else it is constant
            groups.setdefault(int(close[position].argmax()), []).append(name)
    return list(groups.values())


def _same_groupings(categories: pd.DataFrame) -> list[list[str]]:
    """Columns that divide the records alike, whatever they call the parts."""
    groups: dict[bytes, list[str]] = {}
    for name in categories:
        grouping, _ = pd.factorize(categories[name])
        unusual = len(grouping) - np.bincount(grouping + 1).max()
        if unusual >= FEWEST_UNUSUAL and grouping.max() < len(grouping) / 2:
            groups.setdefault(grouping.tobytes(), []).append(name)
    return list(groups.values())


def _columns_that_fix(data: Incidence, vocabulary: Vocabulary, target: str, cancel: Cancel) -> Iterator[Caution]:
    """Those that alone remove nine tenths of the errors of always guessing the commonest class.

    That share is Goodman and Kruskal's lambda.
    """
    classes = np.flatnonzero(vocabulary.of_column(target))
    levels = np.bincount(vocabulary.groups, vocabulary.single)[vocabulary.groups]
    candidates = vocabulary.single & ~vocabulary.of_column(target) & ~vocabulary.of_kind("event", "group")
    items = np.flatnonzero(candidates & (levels <= min(MOST_LEVELS, data.records / 10)))
    pairs = Sets.singles(np.repeat(items, len(classes))).join(Sets.singles(np.tile(classes, len(items))))
    counts = pd.DataFrame(data.count(pairs, cancel).reshape(len(items), len(classes)))
    for name, table in counts.groupby(vocabulary.items["column"].to_numpy()[items], sort=False):
        records = table.to_numpy().sum()
        errors_without = records - table.sum().max()
        errors_with = records - table.max(axis=1).sum()
        if errors_without >= FEWEST_ERRORS and errors_with <= ERRORS_LEFT * errors_without:
            facts = {"column": name, "target": target, "told": 1 - errors_with / records}
            yield Caution("fixes_target", "fixes_target", facts)


def _drifting_rates(training: Incidence, holdout: Incidence, vocabulary: Vocabulary, target: str) -> Iterator[Caution]:
    earlier, later = training.counts(), holdout.counts()
    for item in np.flatnonzero(vocabulary.of_column(target)).tolist():
        table = [earlier[item], training.records - earlier[item], later[item], holdout.records - later[item]]
        a, b, c, d = table
        alike = a * d / DRIFT_ODDS_RATIO < b * c < a * d * DRIFT_ODDS_RATIO
        if not alike and abs(z_scores(np.array(table, float))) > DRIFT_ERRORS:
            yield Caution("drift", "drift", {"item": item, "earlier": a / (a + b), "later": c / (c + d)})


def _telling_gaps(records: Records, data: Incidence, vocabulary: Vocabulary, target: str) -> list[Caution]:
    """The columns whose gaps go most clearly with some class."""
    classes = np.flatnonzero(vocabulary.of_column(target))
    label = labels(data, classes)  # -1 without a class

    def class_sizes(of_records: np.ndarray) -> np.ndarray:
        return np.bincount(of_records + 1, minlength=len(classes) + 1)[1:]

    totals, ranked = class_sizes(label), []
    for name in vocabulary.items["column"][vocabulary.of_kind("range", "category")].unique():
        if name == target or not records.column(name).null_count:
            continue
        in_gaps = class_sizes(label[records.gaps(name)])
        tables = two_by_two(in_gaps, np.full(len(classes), in_gaps.sum()), totals, totals.sum())
        a, b, c, d = tables
        strength = z_scores(tables) * (a * d >= GAP_ODDS_RATIO * b * c)
        if strength.max() > GAP_ERRORS:
            a, b, c, d = tables[:, strength.argmax()]
            facts = {"column": name, "item": int(classes[strength.argmax()]), "records": int(a + b)}
            facts |= {"inside": a / (a + b), "outside": c / (c + d)}
            ranked.append((-strength.max(), name, Caution("gaps", "gaps", facts)))
    return [caution for _, _, caution in sorted(ranked)[:MOST_GAPS]]
