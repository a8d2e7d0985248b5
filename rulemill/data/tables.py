"""The tables of earlier steps or of a finished run, read into memory."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.algorithms.dependence import SamplingClusters
from rulemill.algorithms.threads import Cancel
from rulemill.config.layout import Layout
from rulemill.data.records import Records
from rulemill.store.database import Connection
from rulemill.text import quoted

BLOCK = 1_000_000  # cells of `clean` that are read at a time, since a query takes longer the wider its table is


class Tables:
    def __init__(self, connection: Connection) -> None:
        self.connection, self.cancel = connection, Cancel()
        self.names = {name for (name,) in connection.execute("SHOW TABLES").fetchall()}
        self._database = connection.execute("SELECT current_database()").fetchall()[0][0]

    def table(self, name: str, columns: str = "*", where: str = "true") -> pa.Table:
        self.cancel.check()
        with self.connection.cursor() as cursor:  # each thread needs its own
            return cursor.sql(f"SELECT {columns} FROM {self._database}.{quoted(name)} WHERE {where}").to_arrow_table()

    def frame(self, name: str) -> pd.DataFrame:
        return self.table(name).to_pandas()

    def rows(self, name: str) -> list[dict[str, Any]]:
        """Nothing for a table that the run does not have."""
        return self.table(name).to_pylist() if name in self.names else []

    @cached_property
    def id_column(self) -> str | None:
        return next((row["column"] for row in self.rows("columns") if row["type"] == "id"), None)

    @cached_property
    def fills(self) -> dict[str, str]:
        return {fill["column"]: fill["value"] for fill in self.rows("fills")}

    @cached_property
    def states(self) -> dict[str, list[str]]:
        """By column, the words that recur among its numbers."""
        states: dict[str, list[str]] = {}
        if "unreadable" in self.names:
            for row in self.table("unreadable", 'DISTINCT "column", state', "state NOT NULL").to_pylist():
                states.setdefault(row["column"], []).append(row["state"])
        return states

    def records(self, layout: Layout) -> Records:
        """The clean records, with the fills once those are learned."""
        rows, names = self.table("clean", "count(*)")[0][0].as_py(), self.table("clean", where="false").column_names
        width, places = 1 + BLOCK // max(rows, 1), {name: place for place, name in enumerate(names)}

        @lru_cache(4)
        def block(number: int) -> pa.Table:
            return self.table("clean", ", ".join(map(quoted, names[number * width : (number + 1) * width])))

        return Records(lambda name: block(places[name] // width)[name], rows, layout, self.fills, places)

    def part(self, name: str) -> np.ndarray:
        """Whether each record is in a part of the split."""
        return self.table("records", f"part = '{name}'")[0].to_numpy()

    @cached_property
    def split(self) -> dict[str, Any]:
        return self.table("split").to_pylist()[0]

    def units(self, chosen: np.ndarray) -> list[SamplingClusters]:
        """The ways in which some records depend on each other."""
        units = []
        if chosen.any() and self.split["units"]:
            units.append(SamplingClusters.groups(self.table("records", "unit")[0].to_numpy()[chosen]))
        if chosen.any() and self.split["by"] in ("time", "row"):
            units.append(SamplingClusters.periods(self.table("records", "moment")[0].to_numpy()[chosen]))
        return units
