"""How a file's rows make records: guesses too bold to make silently in a run, but right often enough to propose."""

from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.cleaning.lists import as_lists
from rulemill.config.layout import ITEMS
from rulemill.config.source import Origin
from rulemill.profile import names
from rulemill.sources import baskets, ditto, files
from rulemill.sources.delimited import Delimited
from rulemill.sources.header import HEAD

FEWEST_SITES = 30  # fewer would leave too few in the holdout to test on
NEARLY_ALL = 0.9
FEWEST_LISTED = 6  # entries in the cells that hold several


def is_baskets(path: Path, origin: Origin) -> bool:
    """Whether the lines are sets of items: no value twice in a line, and no fixed column for each."""
    if files.kind_of(path) != "text":
        return False
    text = Delimited(path, origin, baskets=True)
    rows = list(islice(text.rows(), 5 * HEAD))
    if np.mean([_is_set(row) for row in rows if any(row)] or 0) < NEARLY_ALL:
        return False
    lines = baskets.from_rows(pa.array(rows, baskets.LISTS), skip=0).table[ITEMS].to_pylist()
    entries = pd.DataFrame([entry for line in lines for entry in enumerate(line)], columns=["place", "item"])
    if text.separator == " " and entries["item"].str.isdecimal().all():
        return True
    changes_place = entries.groupby("item")["place"].transform("nunique") > 1
    first_line_recurs = entries["item"][len(lines[0]) :].isin(lines[0]).any()  # a header's names would not
    return first_line_recurs and len(set(map(len, lines))) > 1 and changes_place.mean() > 0.3


def written_once(raw: pa.Table, types: dict[str, str], target: str | None) -> list[str]:
    """The columns that a log fills in only on the first row of each visit. It must open with a date or a site."""
    plain = [field.name for field in raw.schema if not (field.type.num_fields or pa.types.is_interval(field.type))]
    blank = pd.DataFrame({name: ditto.is_ditto(raw[name]) for name in plain if types[name] != "ignore"})
    first = next((name for name in blank.columns[:2] if blank[name].mean() >= 0.25 and not blank[name][0]), None)
    if first is None or not (types[first] == "time" or names.says_site(first)):
        return []
    blank_together = blank.eq(blank[first], axis=0).mean() >= 0.95
    if target in blank and not blank_together[target]:
        outcomes = raw[target].filter(~blank[first].to_numpy()).to_pandas()
        if outcomes.nunique() < 2:  # such as the date of a repair, which only failures have
            return []
    filled_below = blank.loc[blank[first], ~blank_together].mean() < 1 - NEARLY_ALL
    return list(blank.columns[blank_together]) if filled_below.any() else []


def list_column(raw: pa.Table, types: dict[str, str]) -> str | None:
    """A column of lists, or of cells such as `rust; scale` most of whose entries recur in others."""
    for name in raw.column_names:
        if pa.types.is_list(raw[name].type) and pa.types.is_string(raw[name].type.value_type):
            return name
        if types[name] == "category":
            distinct = raw[name].cast(pa.string()).unique().drop_null()
            lists = pd.Series(as_lists(pa.chunked_array([distinct])).to_pylist())
            alone, listed = lists[lists.map(len) == 1].explode(), lists[lists.map(len) > 1].explode()
            in_any_place = listed.groupby(level=0).cumcount().groupby(listed.to_numpy()).transform("nunique") > 1
            if len(listed) >= FEWEST_LISTED and (listed.isin(alone) | in_any_place.to_numpy()).mean() > 0.6:
                return name
    return None


def site_column(frame: pd.DataFrame, types: dict[str, str], target: str | None) -> str | None:
    """Of the columns whose many values each come again, the finest that looks like a site or batch."""
    categories = [name for name in frame if types[name] == "category"]
    sites = {}
    for name in frame.columns.drop(target or []):
        whole = types[name] == "number" and not (frame[name] % 1).any()
        if whole or name in categories:
            count = frame[name].nunique()
            if FEWEST_SITES <= count <= len(frame) / 1.5 and _is_site(frame, name, count, categories):
                sites[name] = count
    return max(sites, key=sites.__getitem__, default=None)


def item_column(frame: pd.DataFrame, types: dict[str, str], record: list[str]) -> str | None:
    """The column of items, if rows come several to a record and differ in just that one category."""
    if frame[record].isna().any(axis=None) or frame.duplicated(record).mean() < 0.25:
        return None
    others = [name for name in frame if name not in record and types[name] in ("category", "number")]
    varying = [name for name in others if _share_fixed(frame, record, name) < 0.8]
    if len(varying) != 1 or types[varying[0]] != "category":
        return None
    repeated = frame.dropna(subset=varying).duplicated([*record, *varying])
    return varying[0] if repeated.mean() < 1 - NEARLY_ALL else None


def _is_set(row: list[str]) -> bool:
    filled = [cell for cell in row if cell]
    return row[: len(filled)] == filled and len(set(filled)) == len(filled)


def _is_site(frame: pd.DataFrame, name: str, count: int, categories: list[str]) -> bool:
    """It is a code that is named like a site, or it fixes another category, as a site does its region."""
    values = frame[name]
    is_code = name in categories or (values.min() >= 10_000 and values.max() < 10 * values.min())
    if is_code and names.says_site(name):
        return True
    if not (is_code or names.says_site(name)):
        # A batch's number comes in one run. So does a sorted age, but then its age group does too.
        categories = [other for other in categories if _runs(values) == count < 5 * _runs(frame[other])]
    return any(_share_fixed(frame, [name], other) >= 0.99 and _is_coarser(frame[other], count) for other in categories)


def _share_fixed(frame: pd.DataFrame, key: list[str], other: str) -> float:
    """Of the keys with several rows, the share whose rows agree on another column."""
    groups = frame.groupby(key)[other].agg(["nunique", "size"])
    return np.nan_to_num((groups["nunique"][groups["size"] > 1] <= 1).mean())


def _is_coarser(values: pd.Series, sites: int) -> bool:
    shares = values.value_counts(normalize=True)
    return 1 < len(shares) <= sites / 5 and shares.iloc[0] < NEARLY_ALL


def _runs(values: pd.Series) -> int:
    """How many runs of equal values there are."""
    values = values.dropna()
    return int(values.ne(values.shift()).sum())
