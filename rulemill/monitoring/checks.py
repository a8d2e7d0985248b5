"""All the checks of one batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from rulemill.algorithms.mining.incidence import Bitsets
from rulemill.config.monitoring import Monitoring
from rulemill.data.records import Records
from rulemill.data.remarks import named
from rulemill.monitoring import (
    best_ranges,
    budget,
    deterministic_checks,
    indicators,
    measurements,
    new_rules,
    periods,
    value_checks,
    volume,
)
from rulemill.monitoring.baseline import Baseline
from rulemill.monitoring.change import Change
from rulemill.monitoring.intake import Intake
from rulemill.monitoring.past import Past
from rulemill.monitoring.rate_model import RateModel
from rulemill.monitoring.rate_tests import RateCounts, assess
from rulemill.monitoring.rates import Rate, RateSets
from rulemill.monitoring.watchlist import ADVERSE
from rulemill.sources.extract import ROW, stacked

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
    outside: list[dict] = field(default_factory=list)  # rows of the table `outside`


def check_batch(
    baseline: Baseline, settings: Monitoring, intake: Intake | None, rows: pa.Table | None, past: Past
) -> Checked:
    """An `intake` is checked when it comes, for how it was made.

    Its `rows` are checked then too, or with their period.
    """
    checked = Checked()
    counts = [_count_faulty_rows(baseline, intake)] if intake else []
    if intake:
        _check_intake(checked, baseline, intake)

    if rows is None or not len(rows):
        checked.changes += assess(counts, settings, past)
    else:
        records = baseline.records(rows)
        times = baseline.times(records)
        shape = periods.batch_shape(times, len(records), settings.period)
        counts += _count_rates(baseline, records, times, shape, past)
        checked.changes += assess(counts, settings, past)
        checked.changes += deterministic_checks.drift(baseline, baseline.model(shape), settings.min_effect)
        _check_records(checked, baseline, settings, records, times, past)

    # A change that has no level, such as a new column, is not reported again once it is accepted.
    checked.changes = [change for change in checked.changes if change.level or change.key not in past.accepted_levels]
    return checked


def check_values(checked: Checked, baseline: Baseline, settings: Monitoring, intake: Intake) -> None:
    """Single values cannot wait for a period. Those of corrected records count too, though in no rate again."""
    value_checks.validate_limits(baseline, settings.limits)
    records = baseline.records(stacked([rows for rows in (intake.rows, intake.revision.rows) if len(rows)]))
    for breach in value_checks.breaches(baseline, settings, records) if records.rows else ():
        if len(intake.rows) or breach.offenders:
            checked.changes.append(breach.change)
            checked.outside += breach.offenders
    if len(intake.rows) and set(settings.limits).issubset(records.names):
        checked.complete.append("limit")


def check_revised(checked: Checked, baseline: Baseline, settings: Monitoring, rows: pa.Table, past: Past) -> None:
    """Where each record stands for a site, its new version may be a new survey, and so is graded again."""
    if not baseline.config.validation.group:
        checked.changes += _site_risks(baseline, settings, baseline.records(rows), past)


def _check_intake(checked: Checked, baseline: Baseline, intake: Intake) -> None:
    records = baseline.records(intake.rows)
    checked.changes += deterministic_checks.schema(baseline, intake.columns)
    checked.complete.append("schema")
    checked.batch |= {"records": len(records), "set_aside": intake.set_aside}


def _check_records(
    checked: Checked, baseline: Baseline, settings: Monitoring, records: Records, times: np.ndarray, past: Past
) -> None:
    """All but the rates, which have been checked."""
    calibration = baseline.calibration
    for change in checked.changes:
        if change.check == "new rule":
            change.detail = "Some of the records suggested this rule, and the figures are those of the others."
        if change.check == "level" and change.rate and change.flagged:
            [column] = change.topics
            usual = calibration.thresholds.measurements[column]
            change.detail = measurements.describe(column, usual, indicators.measured(records, column))

    checked.changes += _site_risks(baseline, settings, records, past)
    checked.changes += deterministic_checks.new_categories(baseline, records)
    checked.changes += volume.check(calibration, settings, times, past)
    checked.complete.append("new category")
    checked.batch |= {"records": len(records)} | _time_span(times)

    flagged = any(change.flagged for change in checked.changes if change.check == "outside")
    checked.outside += _records_outside(baseline, records, kept=flagged)


def _site_risks(baseline: Baseline, settings: Monitoring, records: Records, past: Past) -> list[Change]:
    watchlist = baseline.watchlist
    sites = indicators.site_risks(watchlist, records, order=np.argsort(baseline.times(records), kind="stable"))
    alpha = settings.alpha * budget.OTHER_TESTS
    regraded = baseline.calibration.site_risks.changes(sites, watchlist.risk_grades, alpha, past)
    return [*regraded, *deterministic_checks.forced_grades(baseline, records)]


def _count_faulty_rows(baseline: Baseline, intake: Intake) -> RateCounts:
    return RateCounts(
        rates=[_FAULTY_ROWS],
        hits=np.array([intake.set_aside + intake.unreadable]),
        totals=np.array([intake.rows_read]),
        usual=baseline.fault_model.predict(phases=np.zeros(0)),
    )


def _count_rates(
    baseline: Baseline, records: Records, times: np.ndarray, shape: periods.BatchShape, past: Past
) -> list[RateCounts]:
    """The standing rates, and then the new rules: those of open alerts, and those that this batch suggests."""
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
    open_rules = [episode.items for episode in past.episodes if episode.items]
    rules = [baseline.catalogue.confidence("new rule", antecedent, consequent) for antecedent, consequent in open_rules]
    rules += new_rules.candidates(baseline, bitsets.select(searched), past.accepted_rules)
    rules = list({rule.subject: rule for rule in rules}.values())
    if rules:
        sets = RateSets.of(rules, baseline.indicator_numbers)
        counts.append(count(rules, sets, bitsets.select(~searched), baseline.model_of(rules, shape)))
    return counts


def _time_span(times: np.ndarray) -> dict:
    known = periods.known(times).astype("datetime64[s]")
    return {"first_time": known.min(), "last_time": known.max()} if len(known) else {}


def _records_outside(baseline: Baseline, records: Records, kept: bool) -> list[dict]:
    by_column = best_ranges.outside(records, baseline.calibration.thresholds.ranges)
    if not by_column:
        return []
    outside = np.flatnonzero(np.any(list(by_column.values()), axis=0))
    table = {
        ROW: records.load(ROW).take(records.first_rows[outside]),
        "record": records.labels(baseline.dataset.id_column).take(outside),
        "columns": named({column: mask[outside] for column, mask in by_column.items()}, len(outside)),
    }
    return [row | {"check": "outside", "kept": kept} for row in pa.table(table).to_pylist()]
