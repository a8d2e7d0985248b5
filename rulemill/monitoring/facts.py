"""Changes that need no test: columns and values that come or go, and sites whose risk grade is worse."""

from collections.abc import Iterator, Mapping

import numpy as np

from rulemill.data.records import Records
from rulemill.monitoring.baseline import Baseline
from rulemill.monitoring.change import Change
from rulemill.text import plural

MOST_VALUES = 20  # new ones of a column that are named


def schema(baseline: Baseline, names: list[str]) -> Iterator[Change]:
    """New records may well lack the target."""
    traits = baseline.traits
    known = [row["column"] for row in baseline.tables.rows("columns") if row["column"] not in baseline.config.history]
    used = {*traits.columns, *traits.applied.variables.columns_behind(traits.applied.inputs), baseline.config.time}
    for name in known:
        if name not in names and name != traits.target:
            result = ", so what rests on it goes unchecked" if name in used else ""
            direction = "worse" if name in used else "noted"
            yield Change(
                "schema", name, f"The column {name} is gone{result}.", direction, frozenset([f"(columns {direction})"])
            )
    for name in names:
        if name not in known:
            yield Change("schema", name, f"The column {name} is new.", "noted", frozenset(["(columns noted)"]))


def new_categories(baseline: Baseline, records: Records) -> Iterator[Change]:
    """Where the baseline has values that it saw only once, more of the kind are to be expected (Good and Turing)."""
    items = baseline.traits.applied.variables.vocabulary.items
    for (name, kind), known in items[items["kind"].isin(["category", "event"])].groupby(["column", "kind"], sort=False):
        numbers, values = records.events()[1:3] if kind == "event" else records.categories(name)
        counts = np.bincount(numbers + 1, minlength=len(values) + 1)[1:] * ~np.isin(values, known["value"].tolist())
        singles = (known["count"] <= 1).sum() / max(known["count"].sum(), 1)
        surprising = counts.sum() > (0.05 + 3 * singles) * len(numbers) or not singles
        for value in np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MOST_VALUES)].tolist():
            message = (
                f"{name} has a value that the baseline never saw: {values[value]}, in {plural(counts[value], 'row')}."
            )
            yield Change(
                "new category",
                f"{name}={values[value]}",
                message,
                "changed" if surprising else "noted",
                frozenset([f"(new in {name})"]),
            )


def site_risks(
    baseline: Baseline, records: Records, times: np.ndarray, accepted: Mapping[str, list[float]]
) -> Iterator[Change]:
    """Each known site's latest grade, against its last in the baseline."""
    if not (scale := baseline.traits.applied.scale):
        return
    sites = baseline.sites(records)
    grades = baseline.traits.risk_grades(records).tolist()
    before = baseline.learned["sites"]
    latest = {
        sites[n]: grades[n] for n in np.argsort(times, kind="stable").tolist() if sites[n] in before and grades[n] >= 0
    }
    for site, grade in latest.items():
        earlier = int(accepted.get(f"site risk {site}", [before[site]])[0])
        message = f"The risk grade of {site} went from {scale.grades.index[earlier]} to {scale.grades.index[grade]}."
        worse = grade > earlier
        yield Change(
            "site risk",
            str(site),
            message,
            topics=frozenset(["(sites)", f"(site {site})"]),
            flagged=worse,
            away=worse,
            shift=max(grade - earlier, 0),
            level=[grade],
        )
