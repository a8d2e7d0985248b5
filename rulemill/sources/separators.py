"""Finding what separates the cells of a text file, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from rulemill.sources.cells import is_comment, is_figure

SEPARATORS = "\t;|,"  # a tie goes to the first, since commas also turn up inside values
WIDE_GAP = r" {2,}"


def split(lines: Iterable[str], separator: str) -> list[list[str]]:
    """The rows up to the first that cannot be parsed."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    return rows


def find(head: list[str], baskets: bool) -> str:
    """The separator that cuts most lines into the same number of cells; for baskets, into several."""
    if head and (stated := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):
        return stated[1]
    lines = _without_comments(head)
    support = {separator: _support(split(lines, separator), separator, baskets) for separator in SEPARATORS}
    best = max(support, key=support.__getitem__)
    if support[best]:
        return best
    words = [line.split() for line in lines]
    if any(len(row) > 1 for row in words) and (baskets or _are_columns(words) or are_aligned(head)):
        return " "
    return ";" if any("," in line for line in lines) else ","  # one column, which neither must split


def are_aligned(head: list[str]) -> bool:
    """Whether wide gaps divide the columns, and single spaces only the words of a cell, as in North Plant."""
    lines = _without_comments(head)
    body = lines[len(lines) // 2 :]
    widths = {len(re.split(WIDE_GAP, line.strip())) for line in body}
    header_fits = any(len(re.split(WIDE_GAP, line.strip())) in widths for line in lines[: len(lines) // 2])
    return len(widths) == 1 and widths != {1} and header_fits and not any('"' in line for line in body)


def _without_comments(head: list[str]) -> list[str]:
    lines = [line for line in head if line.strip()]
    return [line for line in lines if not is_comment(line)] or lines


def _support(rows: list[list[str]], separator: str, baskets: bool) -> int:
    """How many lines speak for a separator."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if baskets or not widths:
        return widths.total()
    # One column of numbers with decimal commas splits evenly too, but its header does not.
    only_figures = all(is_figure(cell) for row in rows if len(row) > 1 for cell in row)
    if separator == "," and len(rows[0]) == 1 and only_figures:
        return 0
    return max(widths.values()) if 3 * widths.total() >= len(rows) else 0


def _are_columns(words: list[list[str]]) -> bool:
    """Whether the later lines all have a figure among several words, and the line above such lines has several too."""
    is_record = [len(row) > 1 and any(map(is_figure, row)) for row in words]
    if not all(is_record[len(words) // 2 :]):
        return False
    above = [row for row, record in zip(words, is_record, strict=True) if not record]
    return not above or len(above[-1]) > 1
