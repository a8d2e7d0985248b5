"""Indicator variables: which items each record holds, what it lacks, and how the baseline's models fare on it.

Every rate that is watched is a conditional share: of the records with some indicators, those that have some more.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Bitsets, Incidence, labels
from rulemill.analyses.classification.model import Classifier
from rulemill.analyses.risk.sites import stored_column
from rulemill.data.records import Records
from rulemill.data.variables import Values
from rulemill.data.vocabulary import Vocabulary
from rulemill.monitoring import best_ranges
from rulemill.monitoring.measurements import Measurement
from rulemill.monitoring.site_risk import SiteRisks
from rulemill.monitoring.watchlist import Watchlist


class Flag(NamedTuple):
    """An indicator that is not an item.

    kind                          subject     is true of a record if
    record                                    always
    supplied                      a column    its batch has the column
    present, missing              a column    it has a value there; its cell is empty
    measured, above, unusual      a column    it has a number there; above the median; outside the usual range
    has ranges, outside                       its batch has the best grade's columns; it is outside their ranges
    classified, misclassified                 the rule list can be checked on it; the rule list is wrong
    predicted, mispredicted       a target    the network can be checked on it; the error is large
    site                          a site      it is of that site
    has risk                                  it has a risk grade
    risk                          a grade     its grade is that one or worse
    """

    kind: str
    subject: str = ""


Indicator = str | Flag  # an item or a finding's condition by its name, or a flag
EVERY_RECORD = Flag("record")


@dataclass(frozen=True)
class Thresholds:
    """What turns measurements into indicators. They are learned from the baseline."""

    ranges: best_ranges.Ranges
    large_errors: dict[str, float]  # by the target of each network
    measurements: dict[str, Measurement]  # by column


def encode(
    watchlist: Watchlist, thresholds: Thresholds, records: Records, unseen: np.ndarray
) -> tuple[Bitsets, list[Indicator]]:
    """A bitset of records for each indicator, and those indicators. The watched items come first.

    Models are judged only on the records that are `unseen` by them.
    """
    items = watchlist.all_items.encode(records)
    met = {name: watchlist.all_items.meeting(wanted, records, items) for name, wanted in watchlist.conditions.items()}
    flags = {EVERY_RECORD: np.ones(len(records), bool)}
    for column in watchlist.columns:
        flags |= _column_flags(watchlist, records, items, column)

    if site_column := watchlist.config.validation.group:
        codes, sites = records.categories(site_column)
        code_of = {site: code for code, site in enumerate(sites)}
        flags |= {Flag("site", site): codes == code_of.get(site, len(sites)) for site in watchlist.sites}

    for column, usual in thresholds.measurements.items():
        values = measured(records, column)
        flags[Flag("measured", column)] = ~np.isnan(values)
        flags[Flag("above", column)] = values > usual.middle
        flags[Flag("unusual", column)] = (values < usual.lower) | (values > usual.upper)

    if thresholds.ranges:
        outside = best_ranges.outside(records, thresholds.ranges)
        flags[Flag("has ranges")] = np.all([flags[Flag("supplied", name)] for name in thresholds.ranges], axis=0)
        flags[Flag("outside")] = np.any(list(outside.values()), axis=0)

    if watchlist.classifier:
        flags |= _rule_list_flags(watchlist.classifier, watchlist.all_items, records, items, unseen)

    for target, errors in network_errors(watchlist, records).items():
        if target in thresholds.large_errors:
            flags[Flag("predicted", target)] = unseen & ~np.isnan(errors)
            flags[Flag("mispredicted", target)] = errors > thresholds.large_errors[target]

    if watchlist.risk_scale:
        ranks = risk_ranks(watchlist, records)
        flags[Flag("has risk")] = ranks >= 0
        for rank, grade in enumerate(watchlist.risk_grades):
            flags[Flag("risk", grade)] = ranks >= rank

    words = np.vstack([items.bitsets(watchlist.item_numbers).words, *map(bits.pack, [*met.values(), *flags.values()])])
    return Bitsets(words, len(records)), [*watchlist.vocabulary.items["item"], *met, *flags]


def measured(records: Records, column: str) -> np.ndarray:
    """A column's numbers, with no gap filled."""
    return replace(records, fills={}).numbers(column)


def _column_flags(watchlist: Watchlist, records: Records, items: Incidence, column: str) -> dict[Flag, np.ndarray]:
    if column == records.layout.item:  # a record without events lacks nothing
        present = np.ones(len(records), bool)
        missing = ~present
    else:
        vocabulary = watchlist.all_items
        states = vocabulary.of_column(column) & vocabulary.of_kind("state")
        present = records.column(column).is_valid().to_numpy() | items.holding(states)
        missing = replace(records, fills={}).gaps(column)
    supplied = column in records.names
    if column in watchlist.targets and not present.any():  # new records may well have it left empty
        supplied = False
    return {
        Flag("present", column): present,
        Flag("missing", column): missing,
        Flag("supplied", column): np.full(len(records), supplied),
    }


def _rule_list_flags(
    classifier: Classifier, vocabulary: Vocabulary, records: Records, items: Incidence, unseen: np.ndarray
) -> dict[Flag, np.ndarray]:
    classes = vocabulary.numbers(classifier.classes)
    actual = labels(items, classes)
    applicable = set(classifier.columns_needed(vocabulary)).issubset(records.names)
    return {
        Flag("classified"): unseen & (actual >= 0) & applicable,
        Flag("misclassified"): classifier.apply(items, vocabulary) != classes[actual],
    }


def network_errors(watchlist: Watchlist, records: Records) -> dict[str, np.ndarray]:
    """By target, each record's absolute error. It is NaN without an actual value, or if an input's column is absent."""
    variables = watchlist.dataset.variables
    values = Values(variables, records)
    errors = {}
    for network in watchlist.networks:
        if variables.are_in(network.scaling.names, records.names):
            predicted = network.predict(network.scaling.encode(values))
            errors[network.target] = np.abs(values.of(network.target) - predicted)
        else:
            errors[network.target] = np.full(len(records), np.nan)
    return errors


def risk_ranks(watchlist: Watchlist, records: Records) -> np.ndarray:
    """Each record's risk grade, counted from 0 for the lowest; -1 where it has none."""
    scale = watchlist.risk_scale
    assert scale
    values = Values(watchlist.dataset.variables, records).matrix(scale.names)
    return scale.assess(values)["level"].to_numpy()


def site_risks(watchlist: Watchlist, records: Records, order: np.ndarray) -> SiteRisks:
    """With the records taken in the given order."""
    scale = watchlist.risk_scale
    if not scale:
        return SiteRisks({})
    assessed = scale.assess(Values(watchlist.dataset.variables, records).matrix(scale.names))
    return SiteRisks.of(assessed.assign(site=_sites(watchlist, records)).iloc[order])


def forced_to_worst(watchlist: Watchlist, records: Records) -> dict[tuple[str, str], int]:
    """By site and indicator, how many records it forces to the worst grade. The site is empty where there is none."""
    scale = watchlist.risk_scale
    if not (scale and scale.forces):
        return {}
    worst_forces = [force for force in scale.forces if force["grade"] == watchlist.risk_grades[-1]]
    x = Values(watchlist.dataset.variables, records).matrix(scale.names)
    sites = pd.Series(_sites(watchlist, records), dtype="str").fillna("")
    counts = {}
    for force in worst_forces:
        for site, count in pd.Series(scale.meets(force, x)).groupby(sites).sum().items():
            counts[site, force["indicator"]] = count
    return counts


def _sites(watchlist: Watchlist, records: Records) -> list[str | None]:
    """What each record is of: its group, or else its key or id."""
    if group := watchlist.config.validation.group or stored_column(watchlist.dataset.tables):
        return records.column(group, earliest=True).cast(pa.string()).to_pylist()
    if records.layout.record or watchlist.dataset.id_column:
        return records.labels(watchlist.dataset.id_column).to_pylist()
    return [None] * len(records)
