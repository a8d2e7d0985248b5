"""Cells that hold a list of items, such as `rust; scale` or `["rust", "scale"]`."""

import re
from collections.abc import Collection

import pyarrow as pa

from rulemill.cleaning.encoded import Encoded
from rulemill.sources.baskets import LISTS
from rulemill.text import fold_value

_BRACKETS = re.compile(r"""^\[["'](.*)["']\]$|^\[\]$""", re.S)
_SEPARATOR = re.compile(r"""["']?\s*[;|；、\n]\s*["']?|["']\s*,\s*["']""")
_COMMA = re.compile(r"\s*[,，]\s*")


def as_lists(cells: pa.ChunkedArray, known: Collection[str] = ()) -> pa.Array:
    """Lists as they are, and text split into its items. `known` are the items of a finished run.

    A comma may also be part of an item, as in `crack, longitudinal; dent`. So in a column that has other
    separators, it separates only items that also stand alone.
    """
    if hasattr(cells.type, "value_field"):
        return cells.cast(LISTS).combine_chunks()
    column = Encoded(cells.cast(pa.string()))
    lists = [_SEPARATOR.split(_BRACKETS.sub(r"\1", cell)) for cell in column.values.to_pylist()]
    entries = {entry for entries in lists for entry in entries}
    known = {fold_value(item) for item in known}
    alone = known | {fold_value(entry) for entry in entries}
    only_commas = all(len(entries) == 1 for entries in lists)

    items = {}
    for entry in entries:
        parts = _COMMA.split(entry)
        separates = only_commas or all(fold_value(part) in alone for part in parts)
        items[entry] = parts if separates and fold_value(entry) not in known else [entry]
    split = [[item for entry in entries for item in items[entry]] for entries in lists]
    return column.expand(pa.array(split, LISTS))
