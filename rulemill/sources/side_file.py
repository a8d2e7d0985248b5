"""A small file that stands in for part of the config, such as a taxonomy or a sheet of judgements."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from rulemill.config.source import SideFile, Source
from rulemill.errors import DataError, LimitError, RulemillError
from rulemill.sources import reader
from rulemill.sources.extract import FILE, ROW
from rulemill.text import fold, tidy

MAX_ROWS = 200_000


@dataclass(frozen=True)
class Row:
    """An empty cell is "", and so is that of no column."""

    cells: dict[str, str]
    place: str
    sheet: str | None  # where several are read

    def __getitem__(self, column: str | None) -> str:
        return self.cells[column] if column else ""

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except RulemillError as error:
            raise DataError(f"{self.place}: {error}") from None


@dataclass(frozen=True)
class Sheet:
    name: str
    columns: list[str]
    rows: list[Row]

    def column(self, wanted: str) -> str | None:
        """The column of that name, however it is spelled."""
        return next((name for name in self.columns if fold(name) == fold(wanted)), None)


def read(file: SideFile, key: str) -> Sheet:
    """`key` is the file's place in the config, for messages that name a setting."""
    try:
        extract = reader.read(Source(**{name: getattr(file, name) for name in SideFile.model_fields}, pad=True), Path())
    except DataError as error:
        raise DataError(str(error).replace("source.", f"{key}.")) from None
    if fault := next((row for row in extract.rejected if row.fault), None):
        raise DataError(f"{file.path.name}: row {fault.source_row} {fault.reason}.")
    if len(extract.table) > MAX_ROWS:
        raise LimitError(f"{file.path.name} has {len(extract.table):,} rows, and the limit is {MAX_ROWS:,}.")
    cells = pa.table({name: extract.column(name).cast(pa.string()).fill_null("") for name in extract.names})
    rows = []
    for row, trace in zip(cells.to_pylist(), extract.table.select(extract.traces).to_pylist(), strict=True):
        part = trace.get(FILE)
        place, sheet = (
            f"{part or file.path.name}, row {trace[ROW]}",
            part and part.rpartition(" [")[2].removesuffix("]"),
        )
        rows.append(Row({name: tidy(cell) for name, cell in row.items()}, place, sheet))
    return Sheet(file.path.name, extract.names, rows)
