"""What is learned once from the baseline's records, and their indicators in order of time."""

import json
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Bitsets
from rulemill.algorithms.significance import two_by_two, z_scores
from rulemill.data.records import Records, codes
from rulemill.monitoring import best_ranges, indicators
from rulemill.monitoring.indicators import Flag, Indicator, Thresholds
from rulemill.monitoring.measurements import Measurement
from rulemill.monitoring.site_risk import Site, SiteRisks
from rulemill.monitoring.watchlist import BEST, Watchlist
from rulemill.sources.extract import FILE

LARGE_ERROR_QUANTILE = 0.9  # of a network's errors in the baseline
SPARSE_SHARE = 0.2  # in a column with more gaps than this, a gap may well mean "no defect"
MOST_RANGES = 5  # with more columns, each range would have to be too wide to say much
FEWEST_BEST_RECORDS = 20  # to fit ranges to
CLEAR_ASSOCIATION = 4  # the z-score at which an item takes on the sign of a class

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Calibration:
    thresholds: Thresholds
    coverage: float  # the share of the best grade that its ranges hold
    sparse_columns: list[str]
    item_signs: dict[str, int]  # of the items that clearly go with the adverse classes, or with the best
    level_signs: dict[str, int]  # likewise, of the columns whose higher values do
    site_risks: SiteRisks
    indicators: list[Indicator]  # the rows of `bitsets`
    bitsets: Bitsets  # from here on, of the records in order of time
    times: np.ndarray
    files: np.ndarray  # a number for each source file

    @classmethod
    def fit(
        cls,
        watchlist: Watchlist,
        records: Records,
        times: np.ndarray,
        chosen: np.ndarray,
        unseen: np.ndarray,
        coverage: float,
    ) -> Self:
        """From the `chosen` ones of a run's records. Its models were not trained on those that are `unseen`."""
        thresholds = Thresholds(
            ranges=_best_ranges(watchlist, records, chosen, coverage),
            large_errors=_large_errors(watchlist, records, chosen & unseen),
            measurements=_measurements(watchlist, records, chosen),
        )
        bitsets, names = indicators.encode(watchlist, thresholds, records, unseen)
        order, files = _order_and_files(watchlist, records, times, chosen)
        words = np.array([bits.pack(bits.unpack(row, len(records))[order]) for row in bitsets.words])
        ordered = Bitsets(words, len(order))
        gaps = {name: records.column(name).null_count for name in watchlist.columns}
        signs = _signs(watchlist, ordered, names)
        is_target = watchlist.of_targets(watchlist.vocabulary)
        return cls(
            thresholds=thresholds,
            coverage=coverage,
            sparse_columns=[name for name, count in gaps.items() if count > SPARSE_SHARE * len(records)],
            item_signs={item: signs[item] for item in watchlist.vocabulary.items["item"][~is_target] if signs[item]},
            level_signs={column: signs[Flag("above", column)] for column in thresholds.measurements},
            site_risks=indicators.site_risks(watchlist, records, order),
            indicators=names,
            bitsets=ordered,
            times=times[order],
            files=files[order],
        )

    def to_arrays(self) -> Arrays:
        plain = {
            "thresholds": asdict(self.thresholds),
            "coverage": self.coverage,
            "sparse_columns": self.sparse_columns,
            "item_signs": self.item_signs,
            "level_signs": self.level_signs,
            "site_risks": vars(self.site_risks),
            "indicators": self.indicators,
        }
        return {
            "words": self.bitsets.words,
            "times": self.times,
            "files": self.files,
            "json": np.array(json.dumps(plain)),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        plain = json.loads(arrays["json"].item())
        thresholds, risks = plain["thresholds"], plain["site_risks"]
        thresholds["measurements"] = {name: Measurement(**usual) for name, usual in thresholds["measurements"].items()}
        risks["sites"] = {name: Site(*site) for name, site in risks["sites"].items()}
        plain["thresholds"] = Thresholds(**thresholds)
        plain["site_risks"] = SiteRisks(**risks)
        plain["indicators"] = [name if isinstance(name, str) else Flag(*name) for name in plain["indicators"]]
        bitsets = Bitsets(arrays["words"], len(arrays["times"]))
        return cls(**plain, bitsets=bitsets, times=arrays["times"], files=arrays["files"])


def _best_ranges(watchlist: Watchlist, records: Records, chosen: np.ndarray, coverage: float) -> best_ranges.Ranges:
    best = next((item for item, sign in watchlist.class_signs.items() if sign == BEST), None)
    if best is None:
        return {}
    is_numeric = _columns_that_matter(watchlist, best)
    vocabulary = watchlist.all_items
    members = chosen & watchlist.dataset.incidence.holding((vocabulary.items["item"] == best).to_numpy())
    if not is_numeric or members.sum() < FEWEST_BEST_RECORDS:
        return {}
    return best_ranges.fit(records, members, is_numeric, coverage)


def _columns_that_matter(watchlist: Watchlist, best: str) -> dict[str, bool]:
    """Whether each is numeric. Those of the best class's own rules come first, then those of the other findings."""
    findings = [rule for rule in watchlist.rules if rule["finding"]]
    rules = [rule for rule in findings if rule["consequent"] == [best]]
    if not rules:
        rules = [rule for rule in watchlist.rules if rule["consequent"] == [best]]
    rules += [rule for rule in findings if rule["consequent"][0] in watchlist.class_signs]

    items = watchlist.all_items.items
    is_numeric = (
        items[items["kind"].isin(["range", "category", "count"])].groupby("column")["kind"].first() != "category"
    )
    columns = [column for rule in rules for item in rule["antecedent"] for column in watchlist.columns_of_item[item]]
    leading = [column for column in dict.fromkeys(columns) if column in is_numeric][:MOST_RANGES]
    return {column: bool(is_numeric[column]) for column in leading}


def _large_errors(watchlist: Watchlist, records: Records, judged: np.ndarray) -> dict[str, float]:
    thresholds = {}
    for target, errors in indicators.network_errors(watchlist, records).items():
        known = errors[judged & ~np.isnan(errors)]
        if len(known):
            thresholds[target] = np.quantile(known, LARGE_ERROR_QUANTILE)
    return thresholds


def _measurements(watchlist: Watchlist, records: Records, chosen: np.ndarray) -> dict[str, Measurement]:
    fitted = {name: Measurement.fit(indicators.measured(records, name)[chosen]) for name in watchlist.measured_columns}
    return {name: usual for name, usual in fitted.items() if usual}


def _order_and_files(
    watchlist: Watchlist, records: Records, times: np.ndarray, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chosen records in order of time, or else as they were read, and the number of every record's file."""
    order = np.flatnonzero(chosen)[np.argsort(times[chosen], kind="stable")]
    one_file = np.zeros(len(records), int)
    if watchlist.target and np.isnat(times).all() and _is_sorted_by(records, watchlist.target):
        return np.random.default_rng(0).permutation(order), one_file  # their order says nothing of time
    if FILE not in records.names:
        return order, one_file
    files, _ = codes(records.load(FILE).take(records.first_rows))
    return order, files


def _is_sorted_by(records: Records, column: str) -> bool:
    """Whether the value changes at most twice as often as it would if they were."""
    classes, _ = codes(records.column(column))
    return bool(np.count_nonzero(np.diff(classes)) <= 2 * classes.max())


def _signs(watchlist: Watchlist, bitsets: Bitsets, names: list[Indicator]) -> dict[Indicator, int]:
    """By the sum over the classes of each one's sign times the z-score of its association with the indicator."""
    counts = np.bitwise_count(bitsets.words).sum(axis=1, dtype=float)
    scores = np.zeros(len(names))
    for class_item, sign in watchlist.class_signs.items():
        class_words = bitsets.words[names.index(class_item)]
        both = np.bitwise_count(bitsets.words & class_words).sum(axis=1, dtype=float)
        scores += sign * z_scores(two_by_two(both, counts, bits.count(class_words), bitsets.records))
    signs = np.sign(scores) * (np.abs(scores) > CLEAR_ASSOCIATION)
    return dict(zip(names, signs.astype(int).tolist(), strict=True))
