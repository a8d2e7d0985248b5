"""Printing. The user's text never reaches the terminal as markup or as control codes."""

import json
import math
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

lazy from rulemill.result.stored import Result

MOST_ROWS = 1_000  # in a table for the eye
MOST_CAUTIONS = 8
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str = "", lead: str = "", file: TextIO | None = None, wrap: bool = True) -> None:
    """Wrapped on a terminal, and one line in a pipe."""
    text = _CONTROL.sub("\ufffd", text)
    if wrap and (file or sys.stdout).isatty() and "\n" not in text:
        width, indent = min(shutil.get_terminal_size().columns, 110), " " * len(lead)
        text = textwrap.fill(text, width - len(lead), break_long_words=False, break_on_hyphens=False)
        text = text.replace("\n", "\n" + indent)
    print(lead + text, file=file, flush=True)


def complain(error: Exception) -> None:
    say(str(error), "Error: ", sys.stderr)


def show_result(result: Result, name: str, trial: bool) -> None:
    overview = result.overview()
    say(f"\n{name}")
    for line in overview.account:
        say(line, "  ")
    for block in overview.blocks:
        say(f"\n{block.heading}")
        if block.lines is overview.cautions:
            _show_cautions(block.lines)
            continue
        for line in block.lines:
            say(line, "  ")
        for number, line in enumerate(block.numbered, 1):
            say(line, f"{number:3}. ")
    say()
    if trial:
        say(f"This trial is not the latest run. To query it, add --run {result.id}")
    if result.report:
        say(str(result.report), "Report:   ")
    say(str(result.database), "Database: ")


def _show_cautions(cautions: list[str]) -> None:
    for caution in cautions[:MOST_CAUTIONS]:
        say(caution, "  - ")
    if len(cautions) > MOST_CAUTIONS:
        say(f"And {len(cautions) - MOST_CAUTIONS:,} more, none graver. The table `cautions` has them all.", "  ")


def show_table(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    def cell(value: Any) -> Text:
        value = f"{value:.6g}" if isinstance(value, float) and abs(value) < 1e6 else value
        value = ", ".join(map(str, value)) if isinstance(value, list) else value
        return Text(_CONTROL.sub("\ufffd", "" if value is None else str(value)), overflow="fold")

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in names:
        table.add_column(cell(name), overflow="fold")
    for count, row in enumerate(rows):
        if count == MOST_ROWS:
            say(f"These are the first {MOST_ROWS:,} rows. --format csv gives them all.", file=sys.stderr)
            break
        table.add_row(*map(cell, row))
    Console(width=None if sys.stdout.isatty() else 100_000).print(table)


def write_json(names: Sequence[str], rows: Iterable[Sequence[Any]], file: TextIO) -> None:
    """An array of objects. JSON has no infinity, so that is written as null."""
    names = [f"{name}_{before + 1}" if (before := names[:n].count(name)) else name for n, name in enumerate(names)]
    file.write("[")
    for count, row in enumerate(rows):
        record = _plain(dict(zip(names, row, strict=True)))
        file.write(("," if count else "") + "\n" + json.dumps(record, ensure_ascii=False, default=str))
    file.write("\n]\n")


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_plain(inner) for inner in value]
    value = float(value) if type(value).__name__ == "Decimal" else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
