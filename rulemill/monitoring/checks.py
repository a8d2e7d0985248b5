"""All the checks of one batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from rulemill.config.monitoring import Monitoring
from rulemill.items.words import named
from rulemill.monitoring import best, facts, new_rules, periods
from rulemill.monitoring.baseline import Baseline
from rulemill.monitoring.change import Change
from rulemill.monitoring.episodes import Episode
from rulemill.monitoring.intake import Intake
from rulemill.monitoring.limits import Measured, assess
from rulemill.monitoring.rates import Rate, sets
from rulemill.sources.extract import ROW

_SET_ASIDE = Rate("set aside", "rows", "The share of rows that are set aside as faulty", (), (), 1, headline=True)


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
    found, parts, levels = Checked(), [], accepted.get("levels", {})
    if intake:
        counts = np.array([intake.set_aside]), np.array([intake.read])
        parts.append(Measured([_SET_ASIDE], *counts, baseline.faults.at(np.zeros(0))))
        found.changes += facts.schema(baseline, intake.names)
        found.complete.append("schema")
        found.batch |= {"records": len(baseline.records(intake.rows)), "set_aside": intake.set_aside}
    if rows is not None and len(rows):
        records = baseline.records(rows)
        times, columns = baseline.times(records), rows.column_names
        data, _ = baseline.traits.of(records, columns, np.ones(len(records), bool), baseline.learned)
        shape, cancel = periods.shape(times, len(records), wanted.period), baseline.tables.cancel
        reference, phases = baseline.reference(shape), periods.phases(times)
        seasonal = reference.means.shape[2] > 1 and len(phases) > 0
        parts.append(
            Measured(
                baseline.rates, *(data.count(side, cancel) for side in baseline.sets), reference.at(phases), seasonal
            )
        )

        searched = new_rules.searched(len(records))
        rules = [baseline.maker.confidence("new rule", *episode.items, None) for episode in episodes if episode.items]
        rules += new_rules.candidates(baseline, data.select(searched), accepted.get("rules", []), cancel)
        if rules := [*{rule.subject: rule for rule in rules}.values()]:
            counts = tuple(data.select(~searched).count(side, cancel) for side in sets(rules, baseline.numbers))
            parts.append(Measured(rules, *counts, baseline.reference(shape, rules).at(phases), seasonal))

        found.changes += [*facts.new_categories(baseline, records), *facts.site_risks(baseline, records, times, levels)]
        found.complete.append("new category")
        known = np.sort(times[~np.isnat(times)]).astype("datetime64[s]")
        found.batch |= {"records": len(records)} | (
            {"first_time": known[0], "last_time": known[-1]} if len(known) else {}
        )
        if beyond := best.outside(records, baseline.learned["ranges"]):
            chosen = np.flatnonzero(np.any([*beyond.values()], axis=0))
            found.outside = {
                ROW: rows[ROW].take(records.first_rows[chosen]),
                "record": records.labels(baseline.tables.id_column).take(chosen),
                "columns": named({name: flags[chosen] for name, flags in beyond.items()}, len(chosen)),
            }
    found.changes = [change for change in found.changes if change.level or change.key not in levels]
    found.changes += assess(parts, wanted, levels)
    return found
