"""Changes that need no statistical test: columns and values that come or go, and sites whose risk grade is worse."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulemill.data.records import Records
from rulemill.monitoring import indicators
from rulemill.monitoring.baseline import Baseline
from rulemill.monitoring.change import Change, key_of
from rulemill.monitoring.rate_tests import AcceptedLevels
from rulemill.text import plural

MOST_NEW_VALUES = 20  # of one column, that are named
# New values are a surprise if their share is above this many times the expected one, plus the allowance.
SURPRISE_FACTOR, SURPRISE_ALLOWANCE = 3, 0.05


def schema(baseline: Baseline, columns: list[str]) -> Iterator[Change]:
    """The columns that are gone or new. New records may well lack the target."""
    watchlist, config = baseline.watchlist, baseline.config
    expected = [name for name in baseline.dataset.columns if name not in config.history]
    used = {*watchlist.columns, *watchlist.model_columns, config.time}
    for name in expected:
        if name in columns or name == watchlist.target:
            continue
        if name in used:
            yield _schema_change(name, f"The column {name} is gone, so what rests on it goes unchecked.", "worse")
        else:
            yield _schema_change(name, f"The column {name} is gone.", "noted")
    for name in columns:
        if name not in expected:
            yield _schema_change(name, f"The column {name} is new.", "noted")


def _schema_change(column: str, message: str, direction: str) -> Change:
    """Those of one direction share a topic, so that they make one alert."""
    return Change("schema", column, message, direction, topics=frozenset([f"(columns {direction})"]))


def new_categories(baseline: Baseline, records: Records) -> Iterator[Change]:
    """The values that the baseline never saw, the commonest first."""
    items = baseline.watchlist.all_items.items
    categorical = items[items["kind"].isin(["category", "event"])]
    for (column, kind), known in categorical.groupby(["column", "kind"], sort=False):
        if kind == "event":
            events = records.events()
            codes, values = events.codes, events.values
        else:
            codes, values = records.categories(column)
        counts = np.bincount(codes[codes >= 0], minlength=len(values))
        counts[np.isin(values, known["value"].tolist())] = 0
        direction = "changed" if _is_surprising(int(counts.sum()), len(codes), known["count"]) else "noted"

        commonest_first = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        for code in commonest_first[:MOST_NEW_VALUES].tolist():
            value, rows = values[code], plural(counts[code], "row")
            yield Change(
                check="new category",
                subject=f"{column}={value}",
                message=f"{column} has a value that the baseline never saw: {value}, in {rows}.",
                direction=direction,
                topics=frozenset([f"(new in {column})"]),
            )


def _is_surprising(new: int, total: int, baseline_counts: pd.Series) -> bool:
    """Good and Turing estimate the share of new values by that of the values that were seen only once."""
    expected_share = (baseline_counts <= 1).sum() / max(baseline_counts.sum(), 1)
    return expected_share == 0 or new > (SURPRISE_ALLOWANCE + SURPRISE_FACTOR * expected_share) * total


def site_risks(baseline: Baseline, records: Records, times: np.ndarray, accepted: AcceptedLevels) -> Iterator[Change]:
    """Each known site's latest risk grade, against its last in the baseline or the one that was accepted."""
    grades = baseline.watchlist.risk_grades
    baseline_ranks = baseline.calibration.site_ranks
    latest_ranks = indicators.latest_risk_ranks(baseline.watchlist, records, order=np.argsort(times, kind="stable"))
    for site, rank in latest_ranks.items():
        if site not in baseline_ranks:
            continue
        accepted_level = accepted.get(key_of("site risk", site))
        usual_rank = int(accepted_level[0]) if accepted_level else baseline_ranks[site]
        yield Change(
            check="site risk",
            subject=site,
            message=f"The risk grade of {site} went from {grades[usual_rank]} to {grades[rank]}.",
            topics=frozenset(["(sites)", f"(site {site})"]),
            flagged=rank > usual_rank,
            unusual=rank > usual_rank,
            shift=max(rank - usual_rank, 0),
            level=[rank],
        )


def forced_grades(baseline: Baseline, records: Records) -> Iterator[Change]:
    """A record that is forced to the worst grade counts even at a site that is new, or that had that grade before."""
    grades = baseline.watchlist.risk_grades
    for (site, indicator), count in indicators.forced_to_worst(baseline.watchlist, records).items():
        of_site = f" of {site}" if site else ""
        subject = f"{indicator}{of_site}"
        yield Change(
            check="site risk",
            subject=subject,
            message=f"{indicator} forces the risk grade {grades[-1]} on {plural(count, 'record')}{of_site}.",
            topics=frozenset(["(sites)", f"(forced {subject})"]),
            flagged=count > 0,
            unusual=count > 0,
            shift=len(grades) if count else 0,  # more than any change of grade, so that it leads the alert
            level=[count],  # with a level, accepting the alert does not silence the next one
        )
