"""Joining a master table to the source's detail rows."""

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.errors import ConfigError, suggest
from rulemill.sources.extract import FILE, ROW, Decision, Extract, Rejected, as_json, data_columns, unique_names
from rulemill.text import fold, plural, tidy

LACKING, CONTRADICTED = "has no master row", "has master rows that contradict each other"


def join(detail: Extract, master: Extract, key: tuple[str, ...]) -> Extract:
    """Add the master's columns. A detail row with no master row, or with several that differ, is set aside."""
    wanted, offered = _keys(detail.table, key, "source"), _keys(master.table, key, "master table")
    added = [name for name in data_columns(master.table) if fold(name) not in map(fold, key)]
    distinct = pd.concat([offered.rename(None), master.table.select(added).to_pandas()], axis=1)
    distinct = offered[~distinct.astype(str).duplicated() & offered.notna()]
    unique = distinct.drop_duplicates(keep=False)
    found = pd.Index(unique).get_indexer(wanted)

    lost = np.flatnonzero(found < 0)
    contradicted, rows = wanted.iloc[lost].isin(distinct), detail.table.take(lost)
    files = rows[FILE].to_pylist() if FILE in rows.column_names else [None] * len(lost)
    reasons = np.where(contradicted, CONTRADICTED, LACKING).tolist()
    rejected = [*map(Rejected, rows[ROW].to_pylist(), reasons, as_json(rows), [True] * len(lost), files, strict=True)]

    table, names = detail.table.filter(found >= 0), data_columns(detail.table)
    columns = master.table.select(added).take(unique.index.to_numpy()[found[found >= 0]]).columns
    for position, name in enumerate(unique_names(names + added)[len(names) :]):
        table = table.add_column(len(names) + position, name, columns[position])
    notes = [decision._replace(name=f"master.{decision.name}") for decision in master.decisions]
    notes += [Decision("master.skipped", f"row {row.source_row} {row.reason}") for row in master.rejected[:20]]
    notes += [Decision("master", plural(len(master.table), "row"))]
    return Extract(table, detail.rejected + rejected, detail.decisions + notes)


def _keys(table: pa.Table, key: tuple[str, ...], side: str) -> pd.Series:
    """Each row's key as one piece of text, or missing if any part of it is."""
    names = {fold(name): name for name in data_columns(table)}
    joined = ""
    for name in key:
        if fold(name) not in names:
            hint = suggest(name, names.values())
            raise ConfigError(f"names {name}, which the {side} lacks. {hint}", ("source", "master", "key"))
        part = table[names[fold(name)]].cast(pa.string()).to_pandas()
        joined = (
            joined + part.map({value: tidy(value) or None for value in part.dropna().unique()}).astype("str") + "\0"
        )
    return pd.Series(joined)
