"""Guesses that are too bold to make silently in a run, but right often enough to propose."""

import re
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.config.source import Origin
from rulemill.sources import delimited, ditto, files
from rulemill.sources.baskets import as_lists
from rulemill.sources.header import HEAD

_SENTINEL = re.compile(r"-?9{2,}(\.9+)?|-(1|200|1000|9998|3276[78])|3276[67]|65535")
_PLACEHOLDERS = ("0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01", "9999-12-31")
_SITE = re.compile(
    r"(^|[\W_])(id|site|plant|machine|station|shop|store|sensor|device|mine|company|order|visit|batch|lot)($|[\W_])"
    r"|企业|单位|设备|站点|编号",
    re.I,
)
FEWEST_SITES = 30  # fewer would leave too few in the holdout to test on


def is_baskets(path: Path, origin: Origin) -> bool:
    """Whether the lines are sets of items: no value twice in a line, and no fixed column for each."""
    if files.kind_of(path) != "text":
        return False
    text = delimited.Text(path, origin, baskets=True)
    rows = [row for row in islice(text.rows(), 5 * HEAD) if any(row)]
    items = [[cell for cell in row if cell] for row in rows]
    packed = [
        row[: len(cells)] == cells and len({*cells}) == len(cells) for row, cells in zip(rows, items, strict=True)
    ]
    if not rows or np.mean(packed) < 0.9:
        return False
    if text.separator == " " and all(cell.isdecimal() for cells in items for cell in cells):
        return True
    cells = pd.DataFrame([(cell, place) for row in items for place, cell in enumerate(row)], columns=["item", "place"])
    wandering = (cells.groupby("item")["place"].transform("nunique") > 1).mean()
    recurring = set(items[0]) & {cell for row in items[1:] for cell in row}  # a header's names do not recur
    return bool(recurring) and len({*map(len, items)}) > 1 and wandering > 0.3


def written_once(raw: pa.Table, types: dict[str, str], target: str | None) -> list[str]:
    """The columns that a log fills in only on the first row of each visit. It must open with a date or a site."""
    names = [
        name for name in raw.column_names if not (raw[name].type.num_fields or pa.types.is_interval(raw[name].type))
    ]
    names = [name for name in names if types[name] != "ignore"]
    blank = pd.DataFrame({name: ditto.is_ditto(raw[name]) for name in names})
    first = next((name for name in names[:2] if blank[name].mean() >= 0.25 and not blank[name][0]), None)
    if first is None or not (types[first] == "time" or _SITE.search(first)):
        return []
    alike = blank.eq(blank[first], axis=0).mean() >= 0.95
    if target in names and not alike[target] and raw[target].filter(~blank[first].to_numpy()).to_pandas().nunique() < 2:
        return []  # such as the date of a repair, which only failures have
    return [*alike.index[alike]] if (blank.loc[blank[first], ~alike].mean() < 0.1).any() else []


def list_column(raw: pa.Table, types: dict[str, str]) -> str | None:
    """A column of lists, or of cells such as `rust; scale` most of whose entries also stand alone."""
    for name in raw.column_names:
        if pa.types.is_list(raw[name].type) and pa.types.is_string(raw[name].type.value_type):
            return name
        if types[name] == "category":
            lists = pd.Series(
                as_lists(pa.chunked_array([raw[name].cast(pa.string()).unique().drop_null()])).to_pylist()
            )
            alone, entries = (lists[wanted].explode() for wanted in (lists.map(len) == 1, lists.map(len) > 1))
            if len(entries) >= 6 and entries.isin(alone).mean() > 0.6:
                return name
    return None


def sentinels(numbers: pd.DataFrame) -> dict[str, list[str]]:
    """For each column, the repeated values such as -200 or 9999 that lie far outside all its others."""
    found: dict[str, list[str]] = {}
    for name, values in numbers.items():
        for end in dict.fromkeys((values.min(), values.max())):
            if not _SENTINEL.fullmatch(text := f"{end:.15g}"):
                continue
            rest = values[values != end].dropna()
            if rest.nunique() < 5 or (values == end).sum() < 2:
                continue
            gap, spread = (rest - end).abs().min(), rest.quantile(0.9) - rest.quantile(0.1)
            only_negative = end < -1 and rest.min() >= 0
            if only_negative or gap > 2 * spread:
                found.setdefault(str(name), []).append(text)
    return found


def placeholder_dates(times: pd.Series) -> list[str]:
    """Dates that stand for none, where they lie years from all the rest."""
    days = times.dropna().to_numpy().astype("M8[D]")
    known = np.array(_PLACEHOLDERS, "M8[D]")
    real = days[~np.isin(days, known)]
    return [str(day) for day in known if day in days and len(real) and abs(real - day).min() > np.timedelta64(1000)]


def site_column(frame: pd.DataFrame, types: dict[str, str], target: str | None) -> str | None:
    """A column whose many values each come again, and that is named like a site or fixes another column."""
    categories = [name for name in frame if types[name] == "category"]
    levels = {}
    for name, values in frame.drop(columns=target or []).items():
        whole = types[name] == "number" and not (values % 1).any()
        if not (whole or name in categories) or not FEWEST_SITES <= (count := values.nunique()) <= len(frame) / 1.5:
            continue
        named = bool(_SITE.search(str(name)))
        code = not whole or (values.min() >= 10_000 and values.max() < 10 * values.min())
        others = categories
        if not (named or code):  # a batch's number comes in one spell; so does a sorted age, but its age group too
            others = [other for other in categories if _spells(values) == count < 5 * _spells(frame[other])]
        if (named and code) or any(_fixes(frame, [name], other) and _varied(frame[other], count) for other in others):
            levels[str(name)] = count
    return max(levels, key=levels.__getitem__, default=None)


def item_column(frame: pd.DataFrame, types: dict[str, str], record: list[str]) -> str | None:
    """The column of items, if rows come several to a record and differ in just that one category."""
    if frame[record].isna().any(axis=None) or frame.duplicated(record).mean() < 0.25:
        return None
    others = [name for name in frame if name not in record and types[name] in ("category", "number")]
    varying = [name for name in others if not _fixes(frame, record, name, 0.8)]
    if len(varying) != 1 or types[varying[0]] != "category":
        return None
    return varying[0] if frame.dropna(subset=varying).duplicated([*record, *varying]).mean() < 0.1 else None


def _fixes(frame: pd.DataFrame, key: list, other: str, share: float = 0.99) -> bool:
    values = frame.groupby(key)[other].agg(["nunique", "size"])
    return bool((values["nunique"][values["size"] > 1] <= 1).mean() >= share)


def _varied(values: pd.Series, sites: int) -> bool:
    shares = values.value_counts(normalize=True)
    return 1 < len(shares) <= sites / 5 and shares.iloc[0] < 0.9


def _spells(values: pd.Series) -> int:
    """How many runs of equal values there are."""
    values = values.dropna()
    return int(values.ne(values.shift()).sum())
