"""Rules that a batch has and the baseline lacks. They are sought in half its records, and tested on the others."""

from collections.abc import Sequence

import numpy as np

from rulemill.algorithms.mining.incidence import Bitsets, Sets
from rulemill.algorithms.mining.rules import Rules
from rulemill.algorithms.mining.search import Miner, Side
from rulemill.algorithms.significance import two_by_two, z_scores
from rulemill.monitoring.baseline import Baseline
from rulemill.monitoring.indicators import EVERY_RECORD, Flag
from rulemill.monitoring.rates import Rate

FEWEST_RECORDS = 100  # of a batch that is searched at all
MOST_SEARCHED = 10_000  # records, which bounds the time that a batch takes
MOST_ITEMS = 3  # in a rule
MOST_SCREENED = 300  # rules, that are counted in the baseline too
MOST_CANDIDATES = 5  # rules that are tested, and so share alpha
LEAST_Z = 3  # both of a rule in the batch, and of its gain over the baseline

AcceptedRules = Sequence[Sequence[Sequence[str]]]  # an antecedent and a consequent each


def search_sample(records: int) -> np.ndarray:
    """Whether each of a batch's records is searched. The others are left for the test."""
    size = min(records // 2, MOST_SEARCHED) if records >= FEWEST_RECORDS else 0
    return np.random.default_rng(0).permutation(records) < size


def candidates(baseline: Baseline, sample: Bitsets, accepted: AcceptedRules) -> list[Rate]:
    """The few rules that are clear in a sample's indicators, and whose odds ratio is most above the baseline's."""
    watchlist = baseline.watchlist
    if not sample.records or "rules" not in baseline.tables.names:
        return []
    miner = _miner(baseline)
    rules, batch_tables = _strongest(_mine(baseline, miner, sample))
    gains = _log_odds_ratio_z(batch_tables, _baseline_tables(baseline, rules))

    item_names = watchlist.vocabulary.items["item"].to_numpy()
    rule_ids = [f"{number:016x}" for number in miner.ids(rules).tolist()]
    watched_ids = {rule["rule_id"] for rule in watchlist.rules}
    watched_subjects = {rate.subject for rate in baseline.rates}
    rates = []
    for rule in _clearest_first(gains).tolist():
        antecedent = item_names[rules.antecedent[rule]].tolist()
        consequent = item_names[rules.consequent[rule]].tolist()
        if rule_ids[rule] not in watched_ids and not _resembles(antecedent, consequent, accepted):
            rates.append(baseline.catalogue.confidence("new rule", antecedent, consequent, rule_ids[rule]))
    return [rate for rate in rates if rate.subject not in watched_subjects][:MOST_CANDIDATES]


def _miner(baseline: Baseline) -> Miner:
    vocabulary, target = baseline.watchlist.vocabulary, baseline.watchlist.target
    classes = vocabulary.of_column(target)
    searched = vocabulary.items["searched"].ne(False).to_numpy()
    return Miner(
        hashes=vocabulary.hashes,
        groups=vocabulary.groups,
        antecedent=Side(searched & ~classes),
        consequent=Side(classes if target else searched),
        cancel=baseline.dataset.cancel,
        by_class=bool(target),
        max_length=MOST_ITEMS,
        clashes=vocabulary.clashes,
    )


def _mine(baseline: Baseline, miner: Miner, sample: Bitsets) -> Rules:
    """Among the items only, and with a target only in the records that have a class."""
    vocabulary, target = baseline.watchlist.vocabulary, baseline.watchlist.target
    items = sample.bitsets(np.arange(len(vocabulary)))
    if target:
        items = items.select(items.holding(vocabulary.of_column(target)))
    rules, _ = miner.rules(items)
    return rules


def _strongest(rules: Rules) -> tuple[Rules, np.ndarray]:
    """Those that are furthest from independence, and their 2 x 2 tables."""
    tables = two_by_two(rules.count, rules.antecedent_count, rules.consequent_count, rules.records)
    strongest = _clearest_first(z_scores(tables))[:MOST_SCREENED]
    return rules.take(strongest), tables[:, strongest]


def _baseline_tables(baseline: Baseline, rules: Rules) -> np.ndarray:
    """The rules' 2 x 2 tables in the baseline's records, with a target only in those that have a class."""
    target = baseline.watchlist.target
    indicator = Flag("present", target) if target else EVERY_RECORD
    eligible = Sets.singles(np.full(len(rules), baseline.indicator_numbers[indicator]))

    def count(sets: Sets) -> np.ndarray:
        return baseline.calibration.bitsets.count(sets, baseline.dataset.cancel)

    return two_by_two(
        both=count(rules.antecedent.join(rules.consequent)),
        left=count(rules.antecedent.join(eligible)),
        right=count(rules.consequent),
        records=count(eligible),
    )


def _log_odds_ratio_z(after: np.ndarray, before: np.ndarray) -> np.ndarray:
    """The rise in each table's log odds ratio, in standard errors.

    With a half added to each cell, the log odds ratio is log(ad / bc), and its variance 1/a + 1/b + 1/c + 1/d (Woolf).
    """
    after, before = after + 0.5, before + 0.5
    contrast = [1, -1, -1, 1]
    rise = np.log(after).T @ contrast - np.log(before).T @ contrast
    return rise / np.sqrt((1 / after + 1 / before).sum(axis=0))


def _clearest_first(z: np.ndarray) -> np.ndarray:
    """The positions of the scores above LEAST_Z, from the highest."""
    return np.argsort(-z, kind="stable")[: np.count_nonzero(z > LEAST_Z)]


def _resembles(antecedent: list[str], consequent: list[str], accepted: AcceptedRules) -> bool:
    """Whether an accepted rule has the same consequent and shares a condition."""
    return any(consequent == then and not set(antecedent).isdisjoint(when) for when, then in accepted)
