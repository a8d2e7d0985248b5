"""The tables of the step discretize."""

import numpy as np
import pyarrow as pa
from pandas import Series

from rulemill.schemas.base import ITEM_LIST, column, count, number, share, table, text
from rulemill.schemas.invariants import (
    implies,
    invariant,
    null_together,
)


@invariant
def edges_rise(lower: Series, upper: Series) -> Series:
    """`lower` is below `upper`."""
    return implies(lower.notna(), lower < upper)


@invariant
def bins_join_up(column: Series, lower: Series, upper: Series) -> Series:
    """A column's bins run from -inf to inf, and each starts where the one before it ends."""
    previous_upper = upper.groupby(column).shift(fill_value=-np.inf)
    last = ~column.duplicated(keep="last")
    return (lower == previous_upper) & implies(last, upper == np.inf)


@invariant
def bins_close_alike(column: Series, closed: Series) -> Series:
    """A column's bins are closed at the same end, so that each edge is in exactly one."""
    return implies(column == column.shift(), closed == closed.shift())


@invariant
def items_are_sorted(item: Series) -> bool:
    """The rows are in order of `item`."""
    return item.is_monotonic_increasing


@invariant
def kind_has_its_fields(kind: Series, value: Series, lower: Series, span: Series) -> Series:
    """Categories, states and events have a `value`, and ranges have edges. Only a range has a `span` other than 1."""
    is_range = kind == "range"
    has_value = kind.isin(["category", "state", "event"])
    return (value.notna() == has_value) & (lower.notna() == is_range) & (span >= 1) & implies(span > 1, is_range)


@invariant
def members_have_degrees(below: Series, degrees: Series) -> bool:
    """Each node in `below` has a degree above 0 and at most 1."""
    each = degrees.list.flatten()
    return below.list.len().equals(degrees.list.len()) and ((each > 0) & (each <= 1)).all()


TABLES = [
    table(
        "bins",
        "The bins of each numeric column.",
        edges_rise,
        bins_join_up,
        bins_close_alike,
        column=text("The column."),
        item=text("The bin's item.", unique=True),
        lower=number("Its lower edge; -inf for the first."),
        upper=number("Its upper edge; inf for the last."),
        closed=text("The end that holds a value on an edge.", "left", "right"),
        method=text("What gave the edges.", "kmeans", "quantile", "width", "supervised", "given"),
        count=count("Mined records in the bin."),
    ),
    table(
        "items",
        "Every item, in order of name, with what a record needs in order to hold it.",
        items_are_sorted,
        kind_has_its_fields,
        edges_rise,
        null_together("lower", "upper", "closed", "whole"),
        null_together("node", "level", "above", "below", "degrees", "searched"),
        members_have_degrees,
        item=text("Its name.", unique=True),
        column=text("The column that it comes from."),
        kind=text(
            "A value, a range, a word among numbers, a count above 0, an entry of events or baskets, or a group.",
            "category",
            "range",
            "state",
            "count",
            "event",
            "group",
        ),
        value=text("For a category, a state or an event.", null=True),
        lower=number("For a range.", null=True),
        upper=number("For a range.", null=True),
        closed=text("For a range.", "left", "right", null=True),
        whole=column(pa.bool_(), "For a range: whether its column holds only whole numbers.", null=True),
        span=count("The bins that a range covers; otherwise 1."),
        count=count("Mined records that hold it, to any degree."),
        node=text("With a taxonomy: its node.", null=True),
        name=text("What sentences call it.", null=True),
        level=count("Its node's level.", null=True),
        weight=share("Its node's weight, if one is given.", null=True),
        above=column(ITEM_LIST, "Its node and all above it.", null=True),
        below=column(ITEM_LIST, "The nodes whose items make it present.", null=True),
        degrees=column(pa.list_(pa.float64()), "To what degree each does.", null=True),
        searched=column(pa.bool_(), "False for an item that is rolled up.", null=True),
    ),
    table(
        "fills",
        "What stands in for missing values. It is learned on the mined records, and `clean` keeps the gaps.",
        column=text("The column.", unique=True),
        value=text("The stand-in."),
        count=count("Records that get it."),
    ),
    table(
        "left_out", "The columns that give no items.", column=text("The column.", unique=True), reason=text("Why not.")
    ),
]
