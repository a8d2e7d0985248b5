"""A run's tables as a workbook or as CSV files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from rulemill import machine
from rulemill.api.pipeline import results
from rulemill.config.loader import load
from rulemill.errors import ConfigError, LimitError, RulemillError, suggest
from rulemill.registry import ANALYSES
from rulemill.sources import files
from rulemill.spreadsheets.delimited import save_csv
from rulemill.text import quoted
lazy from rulemill.spreadsheets.workbook import save_workbook

SHEET_ROWS = 1_048_575  # below the header
MAX_CELLS = 30_000_000  # of a workbook
_FIRST = (
    "findings",
    "alerts",
    *(name for analysis in ANALYSES for name in analysis.main_tables),
    "clean",
    "quarantine",
)


@machine.faults()
def export(config: str | Path, out: str | Path, *, tables: Sequence[str] = (), run: str | None = None) -> list[str]:
    """Write all the tables or some, to a workbook if `out` ends in .xlsx and else to a folder of CSV files.

    A table with more rows than a sheet holds goes on as `clean-2`, and so on. Returns the names that were written.
    """
    out, result, settings = Path(out), results(config, run), load(config).config
    known = [name for name in result.tables() if name != "format"]
    if unknown := next((name for name in tables if name not in known), None):
        raise ConfigError(f"Run {result.id} has no table {unknown}. {suggest(unknown, known)}")
    if out.suffix.lower() in (".csv", ".xls", ".xlsm", ".ods"):
        raise RulemillError(f"{out} must end in .xlsx, or name a folder for CSV files.")
    names = [*dict.fromkeys(tables or [*(name for name in _FIRST if name in known), *known])]
    workbook, written = out.suffix.lower() == ".xlsx", []
    for path in [out] if workbook else [out / f"{name}.csv" for name in names]:
        files.refuse_overwriting(path, settings.source)

    with result.connect() as connection:

        def parts() -> Iterator[tuple[str, str, pa.Table]]:
            for name in names:
                rows = connection.sql(f"FROM {quoted(name)}").to_arrow_table()
                for number, start in enumerate(range(0, len(rows) or 1, SHEET_ROWS), 1):
                    written.append(name if number == 1 else f"{name}-{number}")
                    yield written[-1], name, rows.slice(start, SHEET_ROWS)

        folder = out.parent if workbook else out
        try:
            with machine.faults(folder):
                folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise RulemillError(f"Cannot write to {out}: {error.strerror}.") from None
        if not workbook:
            for part, _, rows in parts():
                save_csv(rows, out / f"{part}.csv")
            return written
        cells = {
            name: len((table := connection.sql(f"FROM {quoted(name)}")).columns) * table.count("*").fetchall()[0][0]
            for name in names
        }
        if sum(cells.values()) > MAX_CELLS:
            raise LimitError(
                f"That is {sum(cells.values()):,} cells, most in {max(cells, key=cells.__getitem__)}, and a workbook's "
                f"limit is {MAX_CELLS:,}. Choose some tables with --table, or export to a folder."
            )
        overview = result.overview()
        lines = [*(sentence for block in overview.blocks for sentence in block.sentences), *overview.account]
        save_workbook(parts(), [f"{settings.name}, run {result.id}", *lines], out)
    return written
