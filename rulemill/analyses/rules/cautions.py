"""Things about the data that make findings mean less than they seem to."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulemill.algorithms.dependence import FEWEST_CLUSTERS
from rulemill.algorithms.mining.incidence import Incidence
from rulemill.algorithms.significance import z_scores
from rulemill.analyses.rules.verdicts import Outcome
from rulemill.data.cautions import Caution
from rulemill.data.dataset import Dataset
from rulemill.data.records import Records
from rulemill.data.vocabulary import Vocabulary

SAMPLE, FEWEST_SAMPLED = 2_000, 30  # records on which columns are compared
SAME_RANKS = 0.98  # the rank correlation beyond which two numbers repeat each other
FEWEST_UNUSUAL = 20  # records outside a category's commonest value, for two equal groupings to be no accident
DRIFT_ODDS_RATIO, DRIFT_ERRORS = 1.5, 3  # the errors are standard errors


def gather(
    dataset: Dataset, vocabulary: Vocabulary, data: Incidence, tested: Incidence, outcomes: np.ndarray
) -> list[Caution]:
    split = dataset.split
    cautions = list(_repeated_columns(dataset.records, vocabulary, split.targets))
    if split.has_holdout and split.is_in_time:
        cautions += _drifting_rates(data.select(split.training), tested, vocabulary, split.targets)
    if (outcomes == Outcome.TOO_FEW_CLUSTERS).any():
        cautions.append(Caution("untestable", "too_few_clusters", {"fewest": FEWEST_CLUSTERS}))
    if (outcomes == Outcome.VOID).any():
        cautions.append(Caution("untestable", "fitted_bins"))
    return cautions


def _repeated_columns(records: Records, vocabulary: Vocabulary, targets: tuple[str, ...]) -> Iterator[Caution]:
    rows = np.unique(np.linspace(0, len(records) - 1, SAMPLE).astype(int))
    if len(rows) < FEWEST_SAMPLED:
        return

    def sample(kind: str) -> pd.DataFrame:
        names = vocabulary.items["column"][vocabulary.of_kind(kind) & ~vocabulary.of_columns(targets)].unique()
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


def _drifting_rates(
    training: Incidence, holdout: Incidence, vocabulary: Vocabulary, targets: tuple[str, ...]
) -> Iterator[Caution]:
    earlier, later = training.counts(), holdout.counts()
    classes = []
    for target in targets:
        items = np.flatnonzero(vocabulary.of_column(target)).tolist()
        classes += [min(items, key=earlier.__getitem__)] if len(items) == 2 else items  # the other is its mirror
    for item in classes:
        table = [earlier[item], training.records - earlier[item], later[item], holdout.records - later[item]]
        a, b, c, d = table
        alike = a * d / DRIFT_ODDS_RATIO < b * c < a * d * DRIFT_ODDS_RATIO
        if not alike and abs(z_scores(np.array(table, float))) > DRIFT_ERRORS:
            yield Caution("drift", "drift", {"item": item, "earlier": a / (a + b), "later": c / (c + d)})
