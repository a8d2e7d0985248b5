"""Changes that need no test of the batch: columns and values that come or go, forced risk grades, and past drift."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import logit

from rulemill.data.records import Records
from rulemill.errors import listing
from rulemill.monitoring import indicators
from rulemill.monitoring.baseline import Baseline
from rulemill.monitoring.change import Change
from rulemill.monitoring.rate_model import RateModel
from rulemill.text import percents, plural

DRIFT_CHECKS = ("grade", "level", "item", "risk")
MOST_NEW_VALUES = 20  # of one column, that are named
# New values are a surprise if their share is above this many times the expected one, plus the allowance.
SURPRISE_FACTOR, SURPRISE_ALLOWANCE = 3, 0.05


def schema(baseline: Baseline, columns: list[str]) -> Iterator[Change]:
    """The columns that are gone or new. New records may well lack the targets."""
    watchlist, config = baseline.watchlist, baseline.config
    expected = [name for name in baseline.dataset.columns if name not in config.history]
    used = {*watchlist.columns, *watchlist.model_columns, config.time}
    for name in expected:
        if name in columns or name in watchlist.targets:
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


def drift(baseline: Baseline, model: RateModel, min_effect: float) -> Iterator[Change]:
    """One note for all the simple rates that moved within the baseline. The targets' come first, from the adverse."""
    sizes = np.abs(np.diff(logit(model.drifts))[:, 0])
    drifted = [
        position
        for position in np.argsort(-sizes, kind="stable").tolist()
        if sizes[position] > np.log(min_effect) and baseline.rates[position].check in DRIFT_CHECKS
    ]
    drifted.sort(key=lambda position: (not baseline.rates[position].of_target, -baseline.rates[position].sign))
    if not drifted:
        return
    start, end = percents(*model.drifts[drifted[0]])
    sentences = [f"The baseline is not steady. {baseline.rates[drifted[0]].description} went from {start} to {end}."]
    if others := [baseline.rates[position].subject for position in drifted[1:]]:
        sentences.append(f"Others that moved: {listing(others)}.")
    sentences.append("Batches are compared with its average. `monitoring.baseline` can choose a steady part.")
    yield Change("drift", "baseline", " ".join(sentences), "noted")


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
            shift=len(grades) if count else 0,  # more than any change of grade, so that it leads the alert
            level=[count],  # with a level, accepting the alert does not silence the next one
        )
