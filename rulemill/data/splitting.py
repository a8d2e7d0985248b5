"""Choosing the split: by time, by group, by row or at random, whichever keeps the holdout apart from the rest."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.algorithms.dependence import FEWEST_CLUSTERS
from rulemill.data import grouping, holdout
from rulemill.data.dataset import Dataset
from rulemill.data.records import Records, codes
from rulemill.data.serial_dependence import is_serial
from rulemill.data.split import DUPLICATES, GROUPS, UNLABELLED, Split
from rulemill.errors import BLANK_CLASS, ConfigError, DataError, listing
from rulemill.sources.extract import ROW

HEAD, FIRST_COLUMNS = 25_600, 50  # the rows and columns that are searched for serial dependence
UNDATED = np.iinfo(np.int64).min // 2  # so that a record without a time counts as early
FEWEST_COLUMNS = 3  # for equal rows to be taken for duplicates
CHANCE_SAMPLE = 5_000  # rows that show how often two would be equal by chance
RARELY = 0.01  # the most chance matches that a row may expect; and the share from which a row is a usual outcome
FEW_COPIES = 10


@dataclass(frozen=True)
class SplitSettings:
    targets: tuple[str, ...]
    holdout: float
    by: str
    time: str | None
    group: str | None
    seed: int
    not_groups: tuple[str, ...] = ()  # columns that the config wants searched, whatever they look like


def split(dataset: Dataset, settings: SplitSettings) -> Split:
    records = dataset.records
    strata = _joint_strata(dataset, settings.targets)
    labelled = strata >= 0
    measured = [name for name, column in dataset.columns.items() if column["type"] in ("number", "category")]
    measured = [name for name in measured if name not in settings.targets]

    by = _method(dataset, settings, measured)
    noticed = None
    if not settings.group and dataset.layout.kind == "table":
        noticed = grouping.find(dataset, measured, barred=[*settings.targets, *settings.not_groups])
        settings = replace(settings, group=noticed)
    clusters = None
    if settings.group:
        clusters = _groups(records, settings.group)
    elif dataset.layout.kind == "table":
        clusters = _duplicates(records, measured)
    if noticed and settings.by == "auto" and by == "random" and _fill_a_holdout(clusters, settings.holdout):
        by = "group"
    timestamps = _timestamps(records, by, settings.time)
    held = _held_out(settings, by, strata, timestamps, clusters)
    return Split(
        source_rows=records.load(ROW).take(records.first_rows),
        parts=np.where(labelled, held, UNLABELLED),
        by=by,
        targets=settings.targets,
        serially_dependent=settings.by == "auto" and by == "row",
        timestamps=timestamps,
        clusters=clusters,
        cluster_kind=None if clusters is None else GROUPS if settings.group else DUPLICATES,
        group=settings.group,
        noticed_group=noticed is not None,
    )


def _fill_a_holdout(groups: np.ndarray | None, share: float) -> bool:
    """Whether a share of some groups is enough to test on, with a margin for their unequal sizes."""
    return groups is not None and share * (groups.max() + 1) >= 1.5 * FEWEST_CLUSTERS


def _method(dataset: Dataset, settings: SplitSettings, measured: list[str]) -> str:
    if settings.by != "auto":
        return settings.by
    if settings.time:
        return "time"
    if settings.group:
        return "group"
    in_spells = any(_is_serial(dataset, target, measured) for target in settings.targets or [None])
    return "row" if in_spells else "random"


def _held_out(
    settings: SplitSettings, by: str, strata: np.ndarray, timestamps: np.ndarray | None, clusters: np.ndarray | None
) -> np.ndarray:
    """Duplicate rows always stay on one side. A group does only where the split is by group."""
    labelled = strata >= 0
    held = np.zeros(len(strata), bool)
    if not settings.holdout:
        return held
    together = clusters if by == "group" or not settings.group else None
    if timestamps is None:
        drawn = np.arange(len(strata)) if together is None else together
        layers = np.zeros_like(strata) if by == "group" else strata
        held[labelled] = holdout.at_random(drawn[labelled], layers[labelled], settings.holdout, settings.seed)
    else:
        held[labelled] = holdout.latest(timestamps[labelled], settings.holdout)
        if together is not None:
            held &= ~np.isin(together, together[labelled & ~held])
    leaves_some = (labelled & ~held).any()
    return held & leaves_some


def _joint_strata(dataset: Dataset, targets: tuple[str, ...]) -> np.ndarray:
    """A number that the records with the same strata of all the targets share; -1 for those that lack a value."""
    joint = np.zeros(len(dataset.records), np.int64)
    for target in targets:
        strata = _strata(dataset, target)
        if (strata < 0).all():
            raise ConfigError(f"is {target}, which has no values.", ("target",))
        labelled = (joint >= 0) & (strata >= 0)
        if not labelled.any():
            raise ConfigError(f"names {listing(targets)}, but no record has them all. {BLANK_CLASS}", ("target",))
        combined = joint * (strata.max() + 1) + strata
        joint = np.full(len(joint), -1)
        joint[labelled], _ = pd.factorize(combined[labelled], sort=True)
    return joint


def _strata(dataset: Dataset, target: str) -> np.ndarray:
    """Each record's class, or its tenth of a numeric target; -1 without a value."""
    records = dataset.records
    if dataset.columns[target]["type"] == "number":
        values = records.numbers(target)
        deciles = np.nanquantile(values, np.arange(1, 10) / 10)
        strata = np.where(np.isnan(values), -1, np.searchsorted(deciles, values))
    else:
        strata, _ = records.categories(target)
    if target in dataset.states:  # a word among the target's numbers is a class too
        numbers, texts = records.states(target)
        is_state = np.append(np.isin(texts, dataset.states[target]), False)[numbers]
        strata = np.where(is_state, strata.max() + 1 + numbers, strata)
    return strata


def _timestamps(records: Records, by: str, time: str | None) -> np.ndarray | None:
    if by == "row":
        return np.arange(len(records))
    if by != "time" or not time:
        return None
    times = records.column(time, earliest=True).cast(pa.int64())
    if times.null_count == len(times):
        raise DataError(f"{time} has no values, so it cannot order the records.")
    return times.fill_null(UNDATED).to_numpy()


def _groups(records: Records, column: str) -> np.ndarray:
    """A record without a group is a group of its own."""
    groups = codes(records.column(column, earliest=True))[0].astype(np.int64)
    alone = groups < 0
    groups[alone] = groups.max() + 1 + np.arange(alone.sum())
    return groups


def _is_serial(dataset: Dataset, target: str | None, measured: list[str]) -> bool:
    records = dataset.records
    head = Records(lambda name: records.load(name)[:HEAD], min(records.rows, HEAD), records.layout)

    def numbers(name: str) -> np.ndarray:
        if dataset.columns[name]["type"] != "category":
            return head.numbers(name)
        categories, _ = head.categories(name)
        return np.where(categories < 0, np.nan, categories)

    names = [name for name in measured if name != records.layout.item][:FIRST_COLUMNS]
    return is_serial(numbers(target) if target else None, map(numbers, names))


def _duplicates(records: Records, names: list[str]) -> np.ndarray | None:
    """A number per record that equal rows share, or None if there are none that chance cannot explain.

    A row that is very common, such as all zeros, is an ordinary outcome and no copy.
    """
    if len(names) < FEWEST_COLUMNS or not _rarely_equal_by_chance(records, names):
        return None
    suspects = np.arange(len(records))  # the rows that equal another in the columns so far
    kinds = np.zeros(len(records), np.int64)
    for name in names:
        values, distinct = codes(records.load(name).take(suspects))
        kinds, _ = pd.factorize(kinds * (len(distinct) + 1) + values + 1)
        repeated = np.bincount(kinds)[kinds] > 1
        suspects, kinds = suspects[repeated], kinds[repeated]
        if not len(suspects):
            return None
    keys = np.arange(len(records))
    keys[suspects] = -1 - kinds
    clusters, _ = pd.factorize(keys)
    usual = np.bincount(clusters)[clusters] > max(FEW_COPIES, RARELY * len(clusters))
    return np.where(usual, len(clusters) + np.arange(len(clusters)), clusters)


def _rarely_equal_by_chance(records: Records, names: list[str]) -> bool:
    """If the columns are independent, two rows are equal with the product of each column's Σ share²."""
    sample = np.arange(0, len(records), 1 + len(records) // CHANCE_SAMPLE)
    expected_matches = float(len(records))
    for name in names:
        values, _ = codes(records.load(name).take(sample))
        expected_matches *= ((np.bincount(values + 1) / len(sample)) ** 2).sum()
        if expected_matches <= RARELY:
            return True
    return False
