"""What every result offers, whether it is stored or in memory."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

lazy import pandas as pd
lazy import plotly.graph_objects as go

from rulemill import machine, sql
from rulemill.analyses import gathered
from rulemill.config.loader import Pipeline
from rulemill.errors import ConfigError, RulemillError, suggest
from rulemill.report.account import source_name
from rulemill.report.overview import Overview
from rulemill.sources.files import refuse_overwriting
from rulemill.store.ledger import HISTORY
from rulemill.text import quoted
lazy from rulemill.data.dataset import Dataset
lazy from rulemill.report.page import for_notebook
lazy from rulemill.result.explanation import Explanation
lazy from rulemill.scoring.answers import score
lazy from rulemill.spreadsheets.delimited import replacing


class BaseResult(ABC):
    @property
    @abstractmethod
    def title(self) -> str:
        """What messages call it."""

    @property
    @abstractmethod
    def pipeline(self) -> Pipeline:
        """The config that it ran with."""

    @abstractmethod
    def connect(self, history: Iterable[str] = HISTORY) -> AbstractContextManager[sql.Connection]:
        """A DuckDB connection to its tables, for a `with` statement."""

    @abstractmethod
    def dataset(self) -> AbstractContextManager[Dataset]:
        """Its records, with all that was learned of them."""

    @abstractmethod
    def tables(self) -> list[str]:
        """The names of its tables."""

    def table(self, name: str) -> pd.DataFrame:
        if name not in (names := self.tables()):
            raise ConfigError(f"{self.title} has no table {name}. {suggest(name, names)}")
        return self.query(f"FROM {quoted(name)}")

    @machine.faults()
    def query(self, query: str) -> pd.DataFrame:
        """The result of some SQL, as on `connect`. A list, such as a rule's antecedent, comes as a Python list."""
        with self.connect(history_in(query)) as connection, sql.blamed_on(()):
            table = sql.fetch(connection, query)
        # Arrow mixes up the types of columns with one name, such as those of a join, so they go by position.
        frame = table.rename_columns([*map(str, range(table.num_columns))]).to_pandas()
        frame.columns = table.column_names
        for position, column in enumerate(table.columns):
            if hasattr(column.type, "value_field"):
                frame.isetitem(position, type(frame.iloc[:, position])(column.to_pylist(), dtype=object))
        return frame

    @machine.faults()
    def score(self, records: Any, *, sheet: str | None = None) -> pd.DataFrame:
        """Grade the records of a frame or a file. The result has a row per record, in order, with a frame's index."""
        with self.dataset() as dataset:
            return score(self.pipeline, dataset, self.title, records, sheet)

    @machine.faults()
    def explain(self, finding: int | str) -> Explanation:
        """The evidence for a finding, by its rank, or for a SQL condition of your own such as "pressure > 60"."""
        with self.dataset() as dataset, self.connect(history=()) as connection:
            return Explanation.of(finding, self.pipeline.config, dataset, connection)

    def save_report(self, path: str | Path) -> Path:
        """Write the HTML report, which is one file that works offline."""
        config, path = self.pipeline.config, Path(path)
        refuse_overwriting(path, config.source)
        with self.connect(history=()) as connection:
            page = gathered.report(config.name, connection, source=source_name(config.source))
        try:
            with replacing(path) as draft:
                draft.write_text(page, encoding="utf-8")
        except OSError as error:
            raise RulemillError(f"Cannot write to {path}: {error.strerror}.") from None
        return path

    def charts(self) -> dict[str, go.Figure]:
        """The report's charts by name, as Plotly figures."""
        with self.connect(history=()) as connection:
            return {chart.name: chart.figure() for chart in gathered.charts(connection)}

    def overview(self) -> Overview:
        with self.connect(history=()) as connection:
            return gathered.overview(connection)

    def _repr_html_(self) -> str:
        return for_notebook(self.overview())


def history_in(query: str) -> list[str]:
    """The history tables that a query may need. They are copied into memory, so the others are left out."""
    return [name for name in HISTORY if re.search(f"{name}|show|tables", query, re.I)]
