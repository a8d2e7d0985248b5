"""Noticing a column that groups the records, such as the lot, where the config names none.

Records of one lot share their settings, so they are not independent evidence about those settings. Such a column has
many values, each of several records, and other columns vary mainly between them: a high intraclass correlation.
"""

from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.config.layout import Layout
from rulemill.data.dataset import Dataset
from rulemill.data.records import Records, codes
from rulemill.text import fold

SAMPLE = 10_000  # records
MOST_COLUMNS = 30  # that are tried as the grouping, and that it is compared with
FEWEST_GROUPS = 20  # a column with fewer values, such as the machine, is a possible cause instead
FEWEST_COMPANIONS = 2  # that a record has in its group, on average
FEWEST_SHARED = 2  # columns that vary by group; one alone may just be another name for it
LEAST_CORRELATION = 0.2  # within a group, for a column to vary by group
CLEAR_Z = 4  # standard errors by which that must exceed chance
LEAST_EVENNESS = 0.7  # see `_could_be_labels`


def find(dataset: Dataset, measured: list[str], barred: list[str]) -> str | None:
    """The column that groups the records most strongly, if any does. `measured` are the numbers and categories."""
    records = dataset.records
    rows = np.random.default_rng(0).choice(len(records), min(len(records), SAMPLE), replace=False)
    sample = Records(lambda name: records.column(name).take(rows), len(rows), Layout.table())
    ids = [name for name, column in dataset.columns.items() if column["type"] == "id"]
    names = [name for name in [*ids, *measured] if fold(name) not in map(fold, barred)]
    names = [name for name in names if not pa.types.is_floating(dataset.schema.field(name).type)]
    names.sort(key=lambda name: dataset.columns[name]["type"] == "number")  # text is likelier to be a label
    groupings = ((name, _groups(sample, name, dataset)) for name in names)
    candidates = dict(islice(((name, groups) for name, groups in groupings if groups is not None), MOST_COLUMNS))
    if not candidates:
        return None

    others = pd.DataFrame({name: _scores(sample, name, dataset) for name in measured[:MOST_COLUMNS]})
    strengths = {}
    for name, groups in candidates.items():
        correlations = _intraclass_correlations(others.drop(columns=name, errors="ignore"), groups)
        shared = correlations[correlations >= LEAST_CORRELATION]
        if len(shared) >= max(1, min(FEWEST_SHARED, len(correlations))):
            strengths[name] = shared.sum()
    return max(strengths, key=strengths.__getitem__, default=None)


def _groups(sample: Records, name: str, dataset: Dataset) -> np.ndarray | None:
    """Each record's group, or -1, if the column could be a grouping. Numbers keep their order."""
    is_number = dataset.columns[name]["type"] == "number"
    if is_number:
        groups, _ = pd.factorize(sample.numbers(name), sort=True)
    else:
        groups, _ = codes(sample.column(name))
    sizes = np.bincount(groups[groups >= 0])
    if (sizes > 1).sum() < FEWEST_GROUPS:
        return None
    chance_of_sharing = (sizes * (sizes - 1)).sum() / (len(sample) * (len(sample) - 1))
    companions = chance_of_sharing * (len(dataset.records) - 1)
    if companions < FEWEST_COMPANIONS or (is_number and not _could_be_labels(sizes)):
        return None
    return groups


def _could_be_labels(sizes: np.ndarray) -> bool:
    """Lots are of roughly even size. The values of a measurement are not: a few are common and many rare."""
    evenness = sizes.sum() ** 2 / (len(sizes) * (sizes**2).sum())
    return evenness >= LEAST_EVENNESS


def _scores(sample: Records, name: str, dataset: Dataset) -> np.ndarray:
    """A number's rank, or whether a category is in one half of its values. A gap is in the middle."""
    if dataset.columns[name]["type"] == "number":
        return pd.Series(sample.numbers(name)).rank(pct=True).fillna(0.5).to_numpy()
    categories, _ = codes(sample.column(name))
    return np.where(categories < 0, 0.5, categories % 2)


def _intraclass_correlations(scores: pd.DataFrame, groups: np.ndarray) -> np.ndarray:
    """For each column, the share of its variance that lies between the groups; 0 where that could be chance.

    It is estimated from the differences between neighbouring groups (von Neumann, 1941), so that a smooth relation with
    a measurement in whole numbers does not count.
    """
    scores = scores[groups >= 0]
    by_group = scores.groupby(groups[groups >= 0])
    sizes = by_group.size().to_numpy()
    means = by_group.mean().to_numpy()
    within = ((scores.to_numpy() - means[groups[groups >= 0]]) ** 2).sum(axis=0) / (sizes.sum() - len(sizes))

    observed = (np.diff(means, axis=0) ** 2).mean(axis=0) / 2
    by_chance = within * (1 / sizes).mean()
    relative_error = np.sqrt(3 / len(sizes) + 2 / (sizes.sum() - len(sizes)))
    is_clear = observed > by_chance * (1 + CLEAR_Z * relative_error)
    variance = scores.var().to_numpy()
    return np.divide(observed - by_chance, variance, out=np.zeros(len(variance)), where=is_clear)
