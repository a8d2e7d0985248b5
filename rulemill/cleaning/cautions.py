"""What cleaning saw that a reader should know before acting on the findings."""

import json
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.algorithms.significance import two_by_two, z_scores
from rulemill.cleaning import markers
from rulemill.cleaning.parsed import Parsed
from rulemill.errors import listing
from rulemill.sources import master
from rulemill.sources.extract import ROW, Extract
from rulemill.text import fold_value, percent, plural

CLEAR = 3  # standard errors
LEAST_ODDS_RATIO = 2
MOST_COLUMNS = 3  # that one caution describes


class Caution(NamedTuple):
    kind: str
    message: str


def of_columns(columns: dict[str, Parsed], unreadable: dict[str, pa.Table]) -> list[Caution]:
    """At most one of each kind, so that a wide table does not bury the other cautions."""
    parts = {
        "unreadable": (
            [part for name, cells in unreadable.items() if (part := _unreadable(name, cells))],
            "Their rows are kept, and the table `unreadable` lists the cells. `map` or `missing` says what they mean.",
        ),
        "markers": (
            [part for name, parsed in columns.items() if (part := _markers(name, parsed))],
            "Such a value is taken as it is. If it means that there is none, list it under the column's `missing`.",
        ),
        "type": (
            [f"{name} {parsed.note}" for name, parsed in columns.items() if parsed.doubtful],
            "The column's `type` settles it.",
        ),
    }
    cautions = []
    for kind, (sentences, remedy) in parts.items():
        if sentences:
            more = len(sentences) - MOST_COLUMNS
            rest = f", and likewise {plural(more, 'more column')}" if more > 0 else ""
            cautions.append(Caution(kind, f"{'; '.join(sentences[:MOST_COLUMNS])}{rest}. {remedy}"))
    return cautions


def likely_markers(parsed: Parsed) -> dict[str, int]:
    if parsed.type == "time":
        return markers.placeholder_dates(parsed.values.to_numpy(zero_copy_only=False))
    if parsed.type in ("number", "count"):
        return markers.likely_markers(parsed.values.to_numpy(zero_copy_only=False))
    return {}


def _unreadable(name: str, cells: pa.Table) -> str | None:
    """A state needs no caution, since rules can speak of it, unless it is a figure such as 70 °F."""
    cells = cells.filter(pc.or_(pc.is_null(cells["state"]), pc.match_substring_regex(cells["value"], r"\d")))
    if not len(cells):
        return None
    [(reason, _)] = Counter(cells["reason"].to_pylist()).most_common(1)
    example = cells.filter(pc.equal(cells["reason"], reason))[:1].to_pylist()[0]
    count = plural(len(cells), "unreadable cell")
    return f"{name} has {count}, such as {example['value'][:40]!r} in row {example[ROW]}, which {reason}"


def _markers(name: str, parsed: Parsed) -> str | None:
    values = [f"{value} in {plural(count, 'row')}" for value, count in likely_markers(parsed).items()]
    return f"{name} is {listing(values)}, far from all its other values" if values else None


def of_rows_set_aside(
    columns: dict[str, Parsed], kept: np.ndarray, source: Extract, source_names: dict[str, str], target: str
) -> list[Caution]:
    """If they lean to one class, the rows that remain understate it."""
    if target not in columns or (kept.all() and not source.rejected):
        return []
    classes = _classes(columns[target])
    aside = classes[~kept].value_counts().add(_unjoined(source, source_names[target], classes), fill_value=0)
    remaining = classes[kept].value_counts().reindex(aside.index, fill_value=0)
    aside_total, remaining_total = int(aside.sum()), int(classes[kept].count())
    if not aside_total or not remaining_total:
        return []
    totals = (aside + remaining).to_numpy()
    tables = two_by_two(aside.to_numpy(), np.full(len(aside), aside_total), totals, aside_total + remaining_total)
    a, b, c, d = tables
    strength = z_scores(tables) * (a * d >= LEAST_ODDS_RATIO * b * c) * (a > 2)
    if strength.max() <= CLEAR:
        return []
    name = aside.index[strength.argmax()]
    message = (
        f"The rows that were set aside lean to one class: {target} is {name} in {aside[name]:,.0f} of those "
        f"{aside_total:,}, against {percent(remaining[name] / remaining_total)} of the rest. "
        "The findings understate it. The table `quarantine` says why each was set aside."
    )
    return [Caution("set_aside", message)]


def _classes(target: Parsed) -> pd.Series:
    """A numeric target's classes are its two halves."""
    if target.type == "category":
        return target.values.cast(pa.string()).to_pandas()
    numbers = target.values.to_pandas()
    median = numbers.median()
    halves = np.where(numbers > median, f"above {median:g}", f"at most {median:g}")
    return pd.Series(halves, dtype="str").where(numbers.notna())


def _unjoined(source: Extract, target: str, classes: pd.Series) -> pd.Series:
    """The classes of the rows that lacked a master row, and so never reached cleaning."""
    spellings = {fold_value(name): name for name in classes.dropna().unique()}
    rows = (json.loads(row.original) for row in source.rejected if row.reason in (master.LACKING, master.CONTRADICTED))
    return pd.Series([spellings.get(fold_value(str(row.get(target)))) for row in rows], dtype="str").value_counts()
