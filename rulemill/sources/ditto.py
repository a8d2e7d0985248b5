"""Logs that write a site or a date once, and leave it blank in the rows below."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.errors import ConfigError, suggest
from rulemill.sources.extract import FILE, ROW, Decision, Extract
from rulemill.text import fold, plural

MARKS = ("", '"', "''", "〃", "同上", "ditto")


def is_ditto(values: pa.ChunkedArray) -> np.ndarray:
    text = pc.utf8_trim_whitespace(values.cast(pa.string()).fill_null(""))
    return pc.is_in(text, pa.array(MARKS)).to_numpy()


def fill_down(extract: Extract, wanted: tuple[str, ...]) -> Extract:
    """A value holds until the next one, a new value of a column listed before it, an unreadable row or a new file."""
    table, notes, names = extract.table, [], {fold(name): name for name in extract.names}
    files = table[FILE].to_numpy() if FILE in extract.traces else np.zeros(len(table))
    starts = np.append(True, files[1:] != files[:-1])
    lost = [(row.source_file if FILE in extract.traces else 0, row.source_row) for row in extract.rejected if row.fault]
    if broken := {*lost}:
        starts |= [(file, row - 1) in broken for file, row in zip(files.tolist(), table[ROW].to_pylist(), strict=True)]
    for given in wanted:
        if not (name := names.get(fold(given))):
            hint = suggest(given, extract.names)
            raise ConfigError(f"names {given}, which the source lacks. {hint}", ("source", "fill_down"))
        blank = is_ditto(table[name])
        starts |= ~blank
        above = np.maximum.accumulate(np.where(starts, np.arange(len(table)), 0))
        filled = table[name].take(pa.array(above, mask=blank[above]))
        table = table.set_column(table.column_names.index(name), name, filled)
        notes.append(Decision("fill_down", f"{name} ({plural(int((blank & ~blank[above]).sum()), 'cell')})"))
    return replace(extract, table=table, decisions=extract.decisions + notes)
