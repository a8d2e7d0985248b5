"""What could not be checked in a batch, in phrases that follow "Not checked:"."""

from collections.abc import Iterator

import pyarrow as pa

from rulemill.errors import listing
from rulemill.monitoring.baseline import Baseline
from rulemill.monitoring.by_key import has_outcome
from rulemill.monitoring.change import Change
from rulemill.monitoring.intake import Intake
from rulemill.text import plural

FEWEST_BLANK = 30  # rows; the results of fewer may all just be pending
FEWEST_EXPECTED = 10  # records with an item, for its absence to be no chance


def of_rows(baseline: Baseline, rows: pa.Table) -> Iterator[str]:
    targets, watchlist = baseline.config.target_columns, baseline.watchlist
    for target in targets:
        if not has_outcome(rows, [target]).any():
            yield f"the target {target}, which is {_how_absent(target, rows.column_names)}, and so the findings"
    used = dict.fromkeys([*watchlist.columns, *watchlist.model_columns])
    gone = [name for name in used if name in baseline.schema.names and name not in (*rows.column_names, *targets)]
    if gone:
        yield f"what rests on {listing(gone)}, which it lacks"


def of_revised(records: int) -> Iterator[str]:
    if records:
        yield f"{plural(records, 'earlier record')} that it corrects or completes"


def of_waiting(items: list[str]) -> Iterator[str]:
    if items:
        yield f"its records, until the next arrival. None has {listing(items)}, so such rows may be late"


def of_still_missing(items: list[str]) -> Iterator[str]:
    yield f"{listing(items)}, whose rows have still not come"


def vanished_targets(baseline: Baseline, intake: Intake) -> Iterator[Change]:
    """Without its target, a batch would look calm whatever had happened."""
    for target in intake.blank_targets:
        if target not in intake.columns or len(intake.rows) >= FEWEST_BLANK:
            how = _how_absent(target, intake.columns)
            message = f"The target {target} is {how}, so its rate and the findings go unchecked."
            yield Change("schema", target, message, topics=frozenset(["(columns worse)"]))


def yet_to_come(baseline: Baseline, rows: pa.Table, last_batch: pa.Table | None) -> list[str]:
    """The usual items that no record of some events has, though the last batch had them. Such rows may be late."""
    item = baseline.layout.item
    if not (len(rows) and item):
        return []
    items = baseline.watchlist.all_items.items
    expected = items["count"] / baseline.dataset.split.training.sum() * len(baseline.records(rows))
    usual = items["value"][(items["kind"] == "event") & (expected >= FEWEST_EXPECTED)]
    absent = set(usual) - _values(rows, item)
    return sorted(absent if last_batch is None else absent & _values(last_batch, item))


def _values(rows: pa.Table, column: str | None) -> set[str]:
    return set(rows[column].unique().cast(pa.string()).to_pylist()) if column in rows.column_names else set()


def _how_absent(target: str, columns: list[str]) -> str:
    return "blank" if target in columns else "gone"
