"""A small file that stands in for part of the config, such as a taxonomy or a sheet of judgements."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from rulemill.config.source import SideFile, Source
from rulemill.errors import DataError, LimitError, RulemillError
from rulemill.sources import reader
from rulemill.sources.extract import ROW
from rulemill.text import fold, tidy

MAX_ROWS = 200_000


@dataclass(frozen=True)
class Sheet:
    name: str
    columns: list[str]
    rows: dict[int, dict[str, str]]  # by row number, then by column; an empty cell is ""

    def column(self, wanted: str) -> str | None:
        """The column of that name, however it is spelled."""
        return next((name for name in self.columns if fold(name) == fold(wanted)), None)

    @contextmanager
    def blamed_on(self, row: int) -> Iterator[None]:
        try:
            yield
        except RulemillError as error:
            raise DataError(f"{self.name}, row {row}: {error}") from None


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
    rows = [{name: tidy(cell) for name, cell in row.items()} for row in cells.to_pylist()]
    return Sheet(file.path.name, extract.names, dict(zip(extract.column(ROW).to_pylist(), rows, strict=True)))
