"""Where an alert's change is, from the records since it began and those of the baseline."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rulemill.algorithms.mining.incidence import holding_all
from rulemill.analyses.causes import parts
from rulemill.analyses.causes.candidates import Candidates
from rulemill.analyses.causes.features import Categories, Feature, Flag
from rulemill.analyses.causes.outcomes import Answers
from rulemill.data.conditions import Present
from rulemill.data.dataset import Dataset
from rulemill.data.predicates import predicate
from rulemill.monitoring import indicators
from rulemill.monitoring.baseline import Baseline
from rulemill.monitoring.change import Change, Location
from rulemill.monitoring.indicators import EVERY_RECORD, Indicator
from rulemill.monitoring.places import Contrast, Place
from rulemill.monitoring.rates import Rate
from rulemill.sources.extract import ROW, stacked
from rulemill.text import percent, percents

MOST_BASELINE_RECORDS = 100_000
MOST_LISTED = 1_000  # records of one alert
UNLOCATED = ("set aside", "model error")  # the baseline's clean records cannot be compared for these


@dataclass(frozen=True)
class Batch:
    number: int
    name: str
    rows: pa.Table  # cleaned


@dataclass(frozen=True)
class Locator:
    baseline: Baseline
    batches: list[Batch]  # the latest, oldest first

    def locate(self, change: Change) -> Location:
        batches = [batch for batch in self.batches if batch.number >= (change.since or self.batches[-1].number)]
        if not change.rate or change.check in UNLOCATED or not batches:
            return Location()
        earlier = self.baseline.sample(MOST_BASELINE_RECORDS)
        dataset = Dataset(self.baseline.tables, self.baseline.layout)
        dataset.records = records = self.baseline.records(stacked([earlier, *(batch.rows for batch in batches)]))
        ends = np.cumsum([len(earlier), *(len(batch.rows) for batch in batches)])
        batch_of_record = np.searchsorted(ends, records.first_rows, side="right") - 1

        among, is_hit = self._counted(change.rate, dataset)
        contrast = Contrast(records, is_case=is_hit == change.rose, is_recent=batch_of_record >= 0)
        features = self._features(change.rate, dataset, Answers([], np.where(among, is_hit, -1), numbers=None))
        places = list(contrast.places(features, among))

        place_of_record = np.full(len(records), len(places))
        for position, place in reversed(list(enumerate(places))):
            place_of_record[place.holds] = position
        cases = np.flatnonzero(among & is_hit & contrast.is_recent)[::-1]
        listed = cases[np.argsort(place_of_record[cases], kind="stable")][:MOST_LISTED]
        conditions = [*(predicate(place.conditions, dataset) for place in places), None]
        listing = {
            "batch": [batches[position].name for position in batch_of_record[listed]],
            ROW: records.load(ROW).take(records.first_rows[listed]),
            "record": records.labels(dataset.id_column).take(listed),
            "place": pa.array(conditions, pa.string()).take(place_of_record[listed]),
        }
        sentences = _in_words(places, contrast.rise(among), change.rose, dataset)
        return Location(" ".join(sentences), pa.table(listing).to_pylist() if change.rose else [])

    def _counted(self, rate: Rate, dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """Which records a rate is a share of, and which are its hits."""
        baseline, records = self.baseline, dataset.records
        unseen = np.zeros(len(records), bool)
        bitsets, names = indicators.encode(baseline.watchlist, baseline.calibration.thresholds, records, unseen)

        def holding(wanted: Iterable[Indicator]) -> np.ndarray:
            return holding_all(bitsets, np.array([names.index(name) for name in wanted]))

        return holding([EVERY_RECORD, *rate.among]), holding(rate.hit)

    def _features(self, rate: Rate, dataset: Dataset, answers: Answers) -> list[Feature]:
        """Sites, categories and ranges. Events and outcomes come with a case, and do not say where it is."""
        config = self.baseline.config
        barred = {*rate.topics, *config.target_columns, config.validation.group}
        barred |= {row["name"] for row in dataset.tables.rows("target_parts")}
        barred |= {row["column"] for row in dataset.tables.rows("site_history")}
        candidates = Candidates(dataset, config.mining.antecedent, binned=(), time=None).features(barred)
        features = [one for one in candidates if not (isinstance(one, Flag) and isinstance(one.holds, Present))]
        outcomes = parts.find(features, answers, dataset.records)
        features = [feature for feature in features if parts.name_of(feature) not in outcomes]
        if site := config.validation.group:
            features += Categories.of(site, *dataset.records.categories(site))
        return features


def _in_words(places: list[Place], whole_rise: float, rose: bool, dataset: Dataset) -> Iterator[str]:
    """For a fall, the places' cases are the records that are no hits."""
    for position, place in enumerate(places):
        where = " and ".join(map(dataset.vocabulary.describe, place.conditions))
        part = percent(min(place.rise / whole_rise, 1))
        opening = "Among the other records, where" if position else "Where"
        yield f"{opening} {where}, {_what_changed(place, rose)}. That accounts for {part} of the change."


def _what_changed(place: Place, rose: bool) -> str:
    def rate(of_cases: float) -> float:
        return of_cases if rose else 1 - of_cases

    before, now = place.before, place.now
    rate_before, rate_now = percents(rate(before.inside.rate), rate(now.inside.rate))
    share_before, share_now = percents(before.share, now.share)
    hits = now.inside.cases if rose else now.inside.records - now.inside.cases
    counts = f"{hits:,} of {now.inside.records:,}"
    of_rate = f"the rate went from {rate_before} to {rate_now} ({counts})"
    of_share = f"the share of the records went from {share_before} to {share_now}"
    if not place.share_rose:
        return of_rate
    if place.rate_rose:
        return f"{of_rate}, and {of_share}"
    return f"{of_share}; the rate there is {rate_now} ({counts}), against {percent(rate(now.outside.rate))} elsewhere"
