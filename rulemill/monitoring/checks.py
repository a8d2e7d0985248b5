"""All the checks of one batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from rulemill.algorithms.mining.incidence import Bitsets, Sets
from rulemill.config.monitoring import Monitoring
from rulemill.data.records import Records
from rulemill.data.remarks import named
from rulemill.monitoring import best, facts, new_rules, periods
from rulemill.monitoring.baseline import Baseline
from rulemill.monitoring.change import Change
from rulemill.monitoring.control import Reference
from rulemill.monitoring.episodes import Episode
from rulemill.monitoring.intake import Intake
from rulemill.monitoring.limits import Measured, assess
from rulemill.monitoring.rates import Rate, sets
from rulemill.sources.extract import ROW

_FAULTY = "The share of rows that are set aside or have a cell that cannot be read"
_SET_ASIDE = Rate("set aside", "rows", _FAULTY, (), (), 1, headline=True)


@dataclass
class Checked:
    changes: list[Change] = field(default_factory=list)
    complete: list[str] = field(default_factory=list)  # the checks that would have named any subject at fault
    batch: dict = field(default_factory=dict)  # what it adds to its row of `batches`
    outside: dict = field(default_factory=dict)  # the columns of the table `outside`


def check(
    baseline: Baseline,
    wanted: Monitoring,
    intake: Intake | None,
    rows: pa.Table | None,
    episodes: Sequence[Episode],
    accepted: dict,
) -> Checked:
    """How a file was made is checked when it comes, and its `rows` then or when their period is over."""
    found, levels = Checked(), accepted.get("levels", {})
    parts: list[Measured] = []
    if intake:
        faulty, read = np.array([[intake.set_aside + intake.unreadable], [intake.read]])
        parts.append(Measured([_SET_ASIDE], faulty, read, baseline.faults.at(np.zeros(0))))
        found.changes += facts.schema(baseline, intake.names)
        found.complete.append("schema")
        found.batch |= {"records": len(baseline.records(intake.rows)), "set_aside": intake.set_aside}
    if rows is not None and len(rows):
        records = baseline.records(rows)
        times = baseline.times(records)
        data, _ = baseline.traits.of(records, rows.column_names, np.ones(len(records), bool), baseline.learned)
        parts += _rates(baseline, data, times, wanted.period, episodes, accepted.get("rules", []))
        found.changes += [*facts.new_categories(baseline, records), *facts.site_risks(baseline, records, times, levels)]
        found.complete.append("new category")
        found.batch["records"], found.outside = len(records), _outside(baseline, records)
        if len(known := times[~np.isnat(times)].astype("datetime64[s]")):
            found.batch |= {"first_time": known.min(), "last_time": known.max()}
    found.changes = [change for change in found.changes if change.level or change.key not in levels]
    found.changes += assess(parts, wanted, levels)
    return found


def _rates(
    baseline: Baseline,
    data: Bitsets,
    times: np.ndarray,
    period: str | None,
    episodes: Sequence[Episode],
    accepted: list,
) -> Iterator[Measured]:
    """Those that are always watched, then the new rules: of open alerts, and those that this batch suggests."""
    shape, phases, cancel = periods.shape(times, data.records, period), periods.phases(times), baseline.tables.cancel

    def measured(rates: Sequence[Rate], sides: Sequence[Sets], tested: Bitsets, reference: Reference) -> Measured:
        hits, totals = (tested.count(side, cancel) for side in sides)
        return Measured(rates, hits, totals, reference.at(phases), reference.means.shape[2] > 1 and len(phases) > 0)

    yield measured(baseline.rates, baseline.sets, data, baseline.reference(shape))
    searched = new_rules.searched(data.records)
    rules = [baseline.maker.confidence("new rule", own.items[0], own.items[1]) for own in episodes if own.items]
    rules += new_rules.candidates(baseline, data.select(searched), accepted, cancel)
    if rules := [*{rule.subject: rule for rule in rules}.values()]:
        yield measured(rules, sets(rules, baseline.numbers), data.select(~searched), baseline.reference(shape, rules))


def _outside(baseline: Baseline, records: Records) -> dict:
    if not (beyond := best.outside(records, baseline.learned["ranges"])):
        return {}
    chosen = np.flatnonzero(np.any([*beyond.values()], axis=0))
    return {
        ROW: records.load(ROW).take(records.first_rows[chosen]),
        "record": records.labels(baseline.tables.id_column).take(chosen),
        "columns": named({name: flags[chosen] for name, flags in beyond.items()}, len(chosen)),
    }
