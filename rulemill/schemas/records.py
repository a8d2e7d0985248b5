"""The tables of the steps read, clean and split."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from pandas import Series
from pandera.pyarrow import Check, Column, DataFrameSchema

from rulemill.schemas.base import ITEM_LIST, column, count, flag, table, text
from rulemill.schemas.invariants import (
    implies,
    invariant,
    one_row_per,
    ordered,
    single_row,
)

_TRACES = ("source_row", "source_file")
_FILE = text("The file or sheet.", null=True)


@invariant
def value_has_its_column(column: Series, value: Series) -> Series:
    """A row with a `value` names its `column`."""
    return implies(value.notna(), column.notna())


@invariant
def some_record_is_mined(part: Series) -> bool:
    """At least one record is mined."""
    return (part == "mined").any()


@invariant
def method_has_its_grounds(by: Series, spells: Series, units: Series) -> Series:
    """Values that come in spells are split by row, and a split by group has groups for its units."""
    return implies(spells, by == "row") & implies(by == "group", units == "groups")


@invariant
def sharing_takes_two_sides(shared_units: Series, units: Series, holdout: Series) -> Series:
    """Units are shared only where there are units and a holdout."""
    return implies(shared_units, units.notna() & (holdout > 0))


@invariant
def unlabelled_takes_a_target(unlabelled: Series, target: Series) -> Series:
    """Without a target, no record is unlabelled."""
    return implies(target.isna(), unlabelled == 0)


TABLES = [
    table(
        "reading",
        "What was decided about each file.",
        source_file=_FILE,
        name=text("What was decided; mostly the key of `source` that overrides it."),
        value=text("The decision."),
    ),
    table(
        "quarantine",
        "A row for each source row that was set aside, with its first fault.",
        value_has_its_column,
        source_row=count("The row's number, as a spreadsheet shows it."),
        column=text("The column at fault, if it is one.", null=True),
        value=text("That column's value as written.", null=True),
        reason=text("Why the row was set aside."),
        original=text("The whole row as written, in JSON."),
        fault=flag("False for notes, summaries, repeated headers and copies, which never stop a run."),
        source_file=_FILE,
    ),
    table(
        "unreadable",
        "A row for each cell of `clean` that is not of its column's type.",
        source_row=count("Its row."),
        column=text("Its column."),
        value=text("Its text."),
        reason=text("Why it cannot be read."),
        state=text("If the text recurs among numbers: the value that rules know it by.", null=True),
        source_file=_FILE,
    ),
    table(
        "repairs",
        "How many values each repair changed.",
        one_row_per("column", "repair"),
        column=text("The column."),
        repair=text("What was done."),
        count=count("The number of values."),
    ),
    table(
        "columns",
        "How each column of `clean` was understood.",
        column=text("Its name.", unique=True),
        type=text("Its type.", "number", "category", "count", "time", "id", "ignore"),
        declared=flag("Whether the config names it."),
        missing=count("Rows without a value, the unreadable cells aside."),
        decimal=text("The decimal mark that its values show.", ".", ",", null=True),
        unit=text("The unit that was taken off its values; for times with an offset, their clock.", null=True),
        date_order=text("For dates that end with the year.", "day first", "month first", null=True),
        note=text("Why it got this type, where that is not plain.", null=True),
    ),
    table(
        "site_history",
        "The columns of `clean` that were made from each site's past unasked, in the keys of `history`.",
        column=text("Its name.", unique=True),
        of=text("The column that it looks back on."),
        take=text("What it takes from the earlier records that have a value there."),
        equals=text("The value that it looks for.", null=True),
        last=count("How many of those records it uses, if not all.", null=True),
        searched=flag("Whether a finding may use it. `p_adverse` uses them all."),
    ),
    table(
        "records",
        "A row per record, in source order.",
        some_record_is_mined,
        source_row=count("The record's first row in `clean`."),
        part=text("Where it went. A record without a target value is `unlabelled`.", "mined", "holdout", "unlabelled"),
        moment=column(pa.int64(), "Its place in time, if the records are taken as a series.", null=True),
        unit=count("A number shared by the records of one group, or by identical ones.", null=True),
    ),
    table(
        "split",
        "One row on how the holdout was chosen.",
        single_row(),
        ordered(1, "mined"),
        method_has_its_grounds,
        sharing_takes_two_sides,
        unlabelled_takes_a_target,
        by=text("The method.", "random", "time", "row", "group"),
        spells=flag("Whether `row` was chosen because values come in spells along the file."),
        mined=count("Records that were mined."),
        holdout=count("Records that were kept back."),
        unlabelled=count("Records that lack a value of a target."),
        units=text("What `records.unit` stands for.", "groups", "twins", null=True),
        shared_units=flag("Whether a group has records on both sides."),
        target=text("The target column, or the first of several.", null=True),
        targets=column(ITEM_LIST, "All of them."),
        group=text("The column that groups the records.", null=True),
        noticed_group=flag("Whether the run found that column, and the config did not name it."),
    ),
]


def clean(types: Mapping[str, str], limits: Mapping[str, Any], actual: pa.Schema) -> DataFrameSchema:
    """The schema of `clean` follows from the columns' types and the config's limits."""
    columns = {}
    for position, field in enumerate(actual):
        kind, declared = types.get(field.name), limits.get(field.name)
        checks = [Check.ge(declared.min)] if declared and declared.min is not None else []
        checks += [Check.le(declared.max)] if declared and declared.max is not None else []
        numeric = pa.int64() if pa.types.is_integer(field.type) else pa.float64()
        expected = {"number": numeric, "count": numeric, "time": pa.timestamp("us")}.get(kind or "")
        optional = field.name not in _TRACES and not (declared and declared.if_missing == "set_aside")
        # By position, since a name such as `*` or `^a$` would be taken for a pattern.
        columns[str(position)] = Column(expected, checks if expected else [], nullable=optional)
    return DataFrameSchema(columns, name="clean", strict=True)
