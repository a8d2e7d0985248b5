"""What a cell looks like, before its column has a type."""

import re

FIGURE_SHARE = 0.6  # of a column's values, for it to be a column of figures
COMMENT = r"^(#|//)( |$|[^\d/!?]+( |$))"  # but #12 is a number, and #N/A and #REF! are a spreadsheet's
_FIGURE = re.compile(
    r"[-+−(<>$€£¥ ]*[.,]?\d[\d.,:/ \-eET+Z±]*\)? ?[^\d\s]{0,4}|\d+ ?[dhm][a-z]*,? ?\d[\d.: dhms]*[a-z]*"
)
_PLACEHOLDER = re.compile(r"n/?a|nan|null|none|--?|[?.]|#N/A|#.+[!?]", re.I)


def is_figure(cell: str) -> bool:
    """A number, a date or a duration."""
    return bool(_FIGURE.fullmatch(cell))


def is_placeholder(cell: str) -> bool:
    """Text that stands for no value, in a column of any type."""
    return bool(_PLACEHOLDER.fullmatch(cell))


def is_comment(line: str) -> bool:
    return bool(re.match(COMMENT, line))


def has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def are_figures(cells: list[str]) -> bool:
    values = [cell for cell in cells if cell and not is_placeholder(cell)]
    return bool(values) and sum(map(is_figure, values)) >= FIGURE_SHARE * len(values)
