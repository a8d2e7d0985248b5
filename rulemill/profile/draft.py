"""Writing the config, with a comment on each choice."""

import json
import re
from collections import Counter
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.cleaning.passes import Cleaned
from rulemill.config.layout import Layout
from rulemill.config.pipeline import Config
from rulemill.errors import BLANK_CLASS, listing
from rulemill.profile import guesses
from rulemill.sources.extract import Extract
from rulemill.text import trim

MOST_LISTED = 30  # with more columns, only those that need a setting are listed
SAMPLE = 200_000
_READING = ("encoding", "separator", "sheet", "header_row")


def reshaped(given: dict[str, Any], config: Config, extract: Extract, cleaned: Cleaned) -> dict[str, Any]:
    """The settings, with any that change how the file is read."""
    raw = extract.table.select(extract.names)[:SAMPLE].rename_columns([*cleaned.columns][: len(extract.names)])
    types, source = {name: parsed.type for name, parsed in cleaned.columns.items()}, dict(given["source"])
    if "query" not in source and (once := guesses.written_once(raw, types, config.target_column)):
        source.setdefault("fill_down", once)
    if "layout" not in source and (item := guesses.list_column(raw, types)):
        source |= {"layout": "baskets", "item": item}
        if item == config.target_column:  # each of its items is explained by the other columns
            sides = {"antecedent": {"bar": [item]}, "consequent": {"allow": [item]}}
            given = {key: value for key, value in given.items() if key != "target"}
            given["mining"] = sides | given.get("mining", {})
    return given | {"source": source}


def draft(given: dict[str, Any], config: Config, extract: Extract, cleaned: Cleaned) -> str:
    """`given` holds the settings so far, as plain data. They win over every guess."""
    types = {name: parsed.type for name, parsed in cleaned.columns.items() if name not in config.history}
    target = config.target.column if config.target else None
    lists = [Layout.of(config.source).item] if config.source.layout == "baskets" else []
    frame = cleaned.table.select([name for name in types if name not in lists]).to_pandas()
    columns, comments = _columns(frame, cleaned, extract, target)
    comments["fill_down"] = "check that a blank in these means the same as the row above"
    comments["item"] = "a cell may list several items" if config.source.layout == "baskets" else None
    source, validation = dict(given["source"]), {}
    time = config.time or next((name for name in frame if columns[name]["type"] == "time"), None)
    if site := config.validation.group or guesses.site_column(frame[:SAMPLE], types, target):
        validation["group"] = site
        comments["group"] = "its records are not independent, so they are tested as one"
        columns[site] = {"type": "id"}
        record = [site, time] if time else [site]
        if "layout" not in source and (item := guesses.item_column(frame[:SAMPLE], types, record)) not in (
            None,
            target,
        ):
            source |= {"layout": "events", "record": record, "item": item}
            comments["layout"] = "several rows make one record, with an item each"
            if not time:
                validation.clear()
    if time and frame[time].nunique() < 4 * guesses.FEWEST_SITES // 3 and not config.time:
        validation["by"] = "group" if validation else "random"
        comments["by"] = f"{time} has too few values to split on"

    if source.get("layout") == "events":  # only listed columns are mined, and a missing key would lose the row
        kept = {*source["record"], target, site, time}
        comments["columns"] = (
            f"list any of these to mine it too: {listing([n for n in columns if n not in {*kept, source['item']}], 9)}"
        )
        columns = {
            n: c if n == target else {k: v for k, v in c.items() if k != "missing"}
            for n, c in columns.items()
            if n in kept
        }
    elif len(columns) > MOST_LISTED and "item" not in source:
        plain = {n: c["type"] for n, c in columns.items() if len(c) == 1 and c["type"] in ("number", "category")}
        comments["columns"] = (
            f"the others are inferred: {listing(f'{n} of type {kind}' for kind, n in Counter(plain.values()).items())}"
        )
        columns = {name: column for name, column in columns.items() if name not in plain}
    for name, own in given.get("columns", {}).items():
        columns[name] = (columns.get(name, {}) | own) if isinstance(own, dict) and "type" not in own else own

    lines = [f"# yaml-language-server: $schema={files('rulemill.config') / 'schema.json'}", "source:"]
    lines += [_line(1, key, value, comments.get(key)) for key, value in source.items()]
    found: dict[str, Any] = {d.name: d.value for d in extract.decisions if d.name in _READING}
    if ", " in found.get("header_row", ""):
        found["header_row"] = found["header_row"].split(", ")
    if any(parsed.decimal == "," for parsed in cleaned.columns.values()):
        found["decimal"] = ","
    if found := {key: value for key, value in found.items() if key not in source}:
        lines.append("  # These are worked out on each run. To fix or change one, take away its #.")
        lines += [f"  # {_line(0, key, value)}" for key, value in found.items()]
    if columns or "columns" in comments:
        lines += ["", _line(0, "columns", None, comments.get("columns", "number, category, count, time, id or ignore"))]
        lines += [_line(1, name, column, comments.get(("column", name))) for name, column in columns.items()]
    if target:
        lines += ["", _line(0, "target", given["target"], "or {column: ..., adverse: [the bad values], best: ...}")]
    elif config.source.layout == "table":
        lines += ["", "# target: COLUMN  # to find what goes with the values of one column"]
    if validation := validation | given.get("validation", {}):
        lines += ["", "validation:", *(_line(1, key, value, comments.get(key)) for key, value in validation.items())]
    rest = {key: value for key, value in given.items() if key not in ("source", "columns", "target", "validation")}
    return "\n".join([*lines, *(f"\n{_line(0, key, value)}" for key, value in rest.items()), ""])


def _columns(frame: pd.DataFrame, cleaned: Cleaned, extract: Extract, target: str | None) -> tuple[dict, dict]:
    """Each column's settings, and a comment that describes its values."""
    columns: dict[str, dict[str, Any]] = {}
    comments: dict[Any, str] = {}
    markers = guesses.sentinels(frame[[name for name in frame if cleaned.columns[name].type == "number"]])
    for position, (name, values) in enumerate(frame.items()):
        parsed, column = cleaned.columns[name], columns.setdefault(name, {"type": cleaned.columns[name].type})
        unread = [row for rows, _ in parsed.faults for row in rows[:1000]]
        strays = [*dict.fromkeys(extract.table[position].take(np.array(unread, int)).to_pylist())]
        missing = markers.get(name, []) + ([*map(str, strays)] if len(strays) <= 5 else [])
        if parsed.type == "time":
            missing += guesses.placeholder_dates(values)
        if parsed.date_order:
            column["format"] = _date_format(extract.table[position], parsed.date_order)
        if missing:
            column["missing"] = missing
        values = values.dropna()
        if values.empty:
            column["type"], about = "ignore" if name != target else parsed.type, "empty"
        elif parsed.type == "number":
            real = values[~values.isin([*map(float, markers.get(name, []))])]
            about = f"{real.min():.10g} to {real.max():.10g} {parsed.unit or ''}"
        elif parsed.type == "time" and 2 * len(values) < len(frame):
            column["type"], about = "ignore", "a time, but too often blank to order the records"
        elif parsed.type == "time":
            about = f"{values.min():%Y-%m-%d} to {values.max():%Y-%m-%d}"
        elif parsed.type == "id" and values.duplicated().any():
            column["type"], about = "ignore", "nearly unique; as an id, its repeats would be set aside"
        else:
            about = parsed.note or listing(values.value_counts().index.map(lambda value: str(value)[:20]), 4)
        if name == target and values.nunique() == 1 and len(values) < len(frame):
            column["map"], about = {"": "none"}, f"{about} or blank"
        elif name == target and parsed.type == "category" and 3 * len(values) < 2 * len(frame):
            about += f". {BLANK_CLASS}"
        comments["column", name] = about.strip() + (
            "; check that these mean missing, or else use `map`" if missing else ""
        )
    return columns, comments


def _date_format(raw: pa.ChunkedArray, order: str) -> str:
    dates = (re.match(r"\s*\d\d?([-/.])\d\d?[-/.](\d{4}|\d\d)", str(text)) for text in raw.drop_null())
    mark, year = next((date.groups() for date in dates if date), ("/", "0000"))
    return mark.join([*(("%d", "%m") if order == "day first" else ("%m", "%d")), "%Y" if len(year) == 4 else "%y"])


def _line(depth: int, key: str, value: Any, comment: str | None = None) -> str:
    setting = f"{'  ' * depth}{_yaml(key)}:{'' if value is None and not depth else ' ' + _yaml(value)}"
    return f"{setting:<44}  # {trim(comment)}" if comment else setting


def _yaml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_yaml(key)}: {_yaml(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    plain = isinstance(value, str) and re.fullmatch(r"(-?\w|\.{0,2}/)([\w./() -]*[\w)])?", value) and value != "null"
    return value if plain else json.dumps(value, ensure_ascii=False)
