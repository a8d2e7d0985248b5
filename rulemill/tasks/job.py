"""What a running step has to work with."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill import schemas, sql
from rulemill.algorithms.dependence import Units
from rulemill.algorithms.threads import Cancel
from rulemill.config.layout import Layout
from rulemill.items.records import Records
from rulemill.store import database
from rulemill.store.outputs import TABLES, Output, show
from rulemill.text import quoted


class Job:
    """The inputs' tables are visible to `connection` by name. Of two with one name, the later step's wins."""

    def __init__(self, inputs: Mapping[str, Output], folder: Path, config_folder: Path) -> None:
        self.inputs, self.folder, self.config_folder = inputs, folder, config_folder
        self.cancel = Cancel()
        self.connection = sql.connect()
        show(self.connection, inputs)
        database.attach_new(self.connection, folder / TABLES, "output")

    def stop(self) -> None:
        self.cancel.set()
        self.connection.interrupt()

    def table(self, name: str, columns: str = "*") -> pa.Table:
        self.cancel.check()
        with self.connection.cursor() as cursor:  # each thread needs its own
            return cursor.sql(f"SELECT {columns} FROM {quoted(name)}").to_arrow_table()

    def frame(self, name: str) -> pd.DataFrame:
        return self.table(name).to_pandas()

    def records(self, layout: Layout) -> Records:
        """The clean records, with the fills once those are learned."""
        fills = self.table("fills").to_pylist() if "discretize" in self.inputs else []
        rows = self.table("clean", "count(*)")[0][0].as_py()
        fills = {fill["column"]: fill["value"] for fill in fills}
        return Records(lambda name: self.table("clean", quoted(name))[0], rows, layout, fills)

    def part(self, name: str) -> np.ndarray:
        """Whether each record is in a part of the split."""
        return self.table("records", f"part = '{name}'")[0].to_numpy()

    @cached_property
    def split(self) -> dict[str, Any]:
        return self.table("split").to_pylist()[0]

    def units(self, chosen: np.ndarray) -> list[Units]:
        """The ways in which some records depend on each other."""
        units = []
        if chosen.any() and self.split["units"]:
            units.append(Units.groups(self.table("records", "unit")[0].to_numpy()[chosen]))
        if chosen.any() and self.split["by"] in ("time", "row"):
            units.append(Units.moments(self.table("records", "moment")[0].to_numpy()[chosen]))
        return units

    def write(self, name: str, data: Any, schema: Any = None) -> None:
        """Store a table once it has passed its schema. A schema given here knows its columns by position."""
        self.cancel.check()
        if schema is None:
            data = schemas.conform(data, schemas.TABLES[name])
        else:
            schemas.conform(data.rename_columns([*schema.columns]), schema)
        self.connection.register("written", data)
        self.connection.execute(f"CREATE TABLE output.{quoted(name)} AS FROM written")
        self.connection.unregister("written")
