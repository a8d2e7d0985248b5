"""The settings to propose for each column, with a comment that describes its values."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.cleaning.cautions import likely_markers
from rulemill.cleaning.parsed import Parsed
from rulemill.errors import BLANK_CLASS, listing
from rulemill.profile import names

DAY_NUMBERS = (30_000, 60_000)  # a spreadsheet's, from 1982 to 2064
COMPACT_DATES = (19_000_101, 20_991_231)
MOST_SHOWN = 4  # values in a comment
CHECK_MARKERS = "; check that these mean missing, or else use `map`"
_NEARLY_UNIQUE = "nearly unique; as an id, its repeats would be set aside"


@dataclass
class Proposal:
    settings: dict[str, Any]
    comment: str


def types_by_name(frame: pd.DataFrame, types: dict[str, str], target: str | None) -> dict[str, str]:
    """For the columns of numbers whose names say that they are dates or codes, and whose values could be."""
    proposed = {}
    for name in frame:
        values = frame[name].dropna()
        if types[name] not in ("number", "id") or name == target or values.dtype.kind not in "if" or values.empty:
            continue
        could_be_dates = (values.between(*DAY_NUMBERS) | values.between(*COMPACT_DATES)).all()
        if names.says_date(name) and could_be_dates:
            proposed[name] = "time"
        elif names.says_code(name) and types[name] == "number" and (values % 1 == 0).all() and values.min() >= 0:
            proposed[name] = "id" if values.is_unique else "category"
    return proposed


def propose(parsed: Parsed, raw: pa.ChunkedArray, unreadable: pa.Table | None, is_target: bool) -> Proposal:
    values = parsed.values.to_pandas().dropna()
    markers = list(likely_markers(parsed))
    proposal = _described(parsed, values, markers)
    if parsed.date_order and proposal.settings["type"] == "time":
        proposal.settings["format"] = _date_format(raw, parsed.date_order)
    if is_target:
        proposal.settings["type"] = parsed.type
        _mind_blank_classes(proposal, values, parsed.values.null_count - (len(unreadable) if unreadable else 0))
    if unreadable:
        if states := unreadable["state"].drop_null().unique().to_pylist():
            proposal.comment += f", or {listing(states, MOST_SHOWN)}"
        if others := unreadable["value"].filter(unreadable["state"].is_null()).unique().to_pylist():
            proposal.comment += f"; cannot read {listing(others, MOST_SHOWN)}"
    if markers:
        proposal.settings["missing"] = markers
        proposal.comment += CHECK_MARKERS
    return proposal


def _described(parsed: Parsed, values: pd.Series, markers: list[str]) -> Proposal:
    if values.empty:
        return Proposal({"type": "ignore"}, "empty")
    if parsed.type == "time" and len(values) < parsed.values.null_count:
        return Proposal({"type": "ignore"}, "a time, but too often blank to order the records")
    if parsed.type == "id" and not values.is_unique:
        return Proposal({"type": "ignore"}, parsed.note if parsed.doubtful and parsed.note else _NEARLY_UNIQUE)
    if parsed.type == "time":
        real = values[~values.dt.normalize().isin(pd.to_datetime(markers))]
        comment = f"{real.min():%Y-%m-%d} to {real.max():%Y-%m-%d}"
    elif parsed.type == "number":
        real = values[~values.isin(np.array(markers, float))]
        comment = f"{real.min():.10g} to {real.max():.10g} {parsed.unit or ''}".strip()
    else:
        comment = parsed.note or listing((str(value)[:20] for value in values.value_counts().index), MOST_SHOWN)
    return Proposal({"type": parsed.type}, comment)


def _mind_blank_classes(proposal: Proposal, values: pd.Series, blanks: int) -> None:
    """A column of defects is often left blank where there is none."""
    if values.nunique() == 1 and blanks:
        proposal.settings["map"] = {"": "none"}
        proposal.comment += " or blank"
    elif proposal.settings["type"] == "category" and 2 * blanks > len(values):
        proposal.comment += f". {BLANK_CLASS}"


def _date_format(raw: pa.ChunkedArray, order: str) -> str:
    dates = (re.match(r"\s*\d\d?([-/.])\d\d?[-/.](\d{4}|\d\d)", str(text)) for text in raw.drop_null())
    mark, year = next((date.groups() for date in dates if date), ("/", "0000"))
    day_and_month = ["%d", "%m"] if order == "day first" else ["%m", "%d"]
    return mark.join([*day_and_month, "%Y" if len(year) == 4 else "%y"])
