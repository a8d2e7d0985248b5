"""All the checks of one batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from rulemill.algorithms.mining.incidence import Bitsets
from rulemill.config.monitoring import Monitoring
from rulemill.data.records import Records
from rulemill.data.remarks import named
from rulemill.monitoring import best_ranges, deterministic_checks, indicators, new_rules, periods
from rulemill.monitoring.baseline import Baseline
from rulemill.monitoring.change import Change
from rulemill.monitoring.episodes import Episode
from rulemill.monitoring.intake import Intake
from rulemill.monitoring.rate_model import RateModel
from rulemill.monitoring.rate_tests import RateCounts, assess
from rulemill.monitoring.rates import Rate, RateSets
from rulemill.monitoring.watchlist import ADVERSE
from rulemill.sources.extract import ROW

_FAULTY_ROWS = Rate(
    check="set aside",
    subject="rows",
    description="The share of rows that are set aside or have a cell that cannot be read",
    hit=(),  # it is counted in rows while they are read, not by indicators
    among=(),
    sign=ADVERSE,
    headline=True,
)


@dataclass
class Checked:
    changes: list[Change] = field(default_factory=list)
    complete: list[str] = field(default_factory=list)  # the checks that would have named any subject at fault
    batch: dict = field(default_factory=dict)  # what it adds to its row of `batches`
    outside: dict = field(default_factory=dict)  # the columns of the table `outside`


def check_batch(
    baseline: Baseline,
    settings: Monitoring,
    intake: Intake | None,
    rows: pa.Table | None,
    episodes: Sequence[Episode],
    accepted: dict,
) -> Checked:
    """An `intake` is checked for how it was made when it comes. Its `rows` are checked then, or with their period.

    `accepted` has the `levels` and the new `rules` that users have accepted.
    """
    checked = Checked()
    accepted_levels = accepted.get("levels", {})
    counts: list[RateCounts] = []

    if intake:
        counts.append(_count_faulty_rows(baseline, intake))
        checked.changes += deterministic_checks.schema(baseline, intake.columns)
        checked.complete.append("schema")
        checked.batch |= {"records": len(baseline.records(intake.rows)), "set_aside": intake.set_aside}

    if rows is not None and len(rows):
        records = baseline.records(rows)
        times = baseline.times(records)
        counts += _count_rates(baseline, records, times, settings.period, episodes, accepted.get("rules", []))
        checked.changes += deterministic_checks.new_categories(baseline, records)
        checked.changes += deterministic_checks.site_risks(baseline, records, times, accepted_levels)
        checked.changes += deterministic_checks.forced_grades(baseline, records)
        checked.complete.append("new category")
        checked.batch |= {"records": len(records)} | _time_span(times)
        checked.outside = _records_outside(baseline, records)

    # A change that has no level, such as a new column, is not reported again once it is accepted.
    checked.changes = [change for change in checked.changes if change.level or change.key not in accepted_levels]
    checked.changes += assess(counts, settings, accepted_levels)
    return checked


def _count_faulty_rows(baseline: Baseline, intake: Intake) -> RateCounts:
    return RateCounts(
        rates=[_FAULTY_ROWS],
        hits=np.array([intake.set_aside + intake.unreadable]),
        totals=np.array([intake.rows_read]),
        usual=baseline.fault_model.predict(phases=np.zeros(0)),
    )


def _count_rates(
    baseline: Baseline,
    records: Records,
    times: np.ndarray,
    period: str | None,
    episodes: Sequence[Episode],
    accepted_rules: list,
) -> list[RateCounts]:
    """The standing rates, and then the new rules: those of open alerts, and those that this batch suggests."""
    shape = periods.batch_shape(times, len(records), period)
    phases = periods.phases(times)
    unseen = np.ones(len(records), bool)
    bitsets, _ = indicators.encode(baseline.watchlist, baseline.calibration.thresholds, records, unseen)

    def count(rates: Sequence[Rate], sets: RateSets, among: Bitsets, model: RateModel) -> RateCounts:
        return RateCounts(
            rates=rates,
            hits=among.count(sets.hits, baseline.dataset.cancel),
            totals=among.count(sets.totals, baseline.dataset.cancel),
            usual=model.predict(phases),
            seasonal=model.seasons > 1 and len(phases) > 0,
        )

    counts = [count(baseline.rates, baseline.rate_sets, bitsets, baseline.model(shape))]

    searched = new_rules.search_sample(len(records))
    open_rules = [episode.items for episode in episodes if episode.items]
    rules = [baseline.catalogue.confidence("new rule", antecedent, consequent) for antecedent, consequent in open_rules]
    rules += new_rules.candidates(baseline, bitsets.select(searched), accepted_rules)
    rules = list({rule.subject: rule for rule in rules}.values())
    if rules:
        sets = RateSets.of(rules, baseline.indicator_numbers)
        counts.append(count(rules, sets, bitsets.select(~searched), baseline.model_of(rules, shape)))
    return counts


def _time_span(times: np.ndarray) -> dict:
    known = periods.known(times).astype("datetime64[s]")
    return {"first_time": known.min(), "last_time": known.max()} if len(known) else {}


def _records_outside(baseline: Baseline, records: Records) -> dict:
    by_column = best_ranges.outside(records, baseline.calibration.thresholds.ranges)
    if not by_column:
        return {}
    outside = np.flatnonzero(np.any(list(by_column.values()), axis=0))
    return {
        ROW: records.load(ROW).take(records.first_rows[outside]),
        "record": records.labels(baseline.dataset.id_column).take(outside),
        "columns": named({column: mask[outside] for column, mask in by_column.items()}, len(outside)),
    }
