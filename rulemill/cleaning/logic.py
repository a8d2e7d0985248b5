"""The missing-value and logic passes: the rows that break what the config asks of them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill import sql
from rulemill.cleaning.encoded import flags
from rulemill.cleaning.parsed import Fault, Parsed
from rulemill.config.plan import Plan

CONTRADICTS = "is shared by rows that contradict each other"
REPEATS = "repeats an earlier row"


def faults(columns: dict[str, Parsed], plan: Plan) -> Iterator[Fault]:
    """Values beyond a column's limits, values that a row must have and lacks, and broken conditions."""
    for parsed in columns.values():
        yield from parsed.faults
    for name, parsed in columns.items():
        if name in plan.record or plan.column(name).if_missing == "set_aside":
            yield from (Fault(cells.rows, name, cells.reason) for cells in parsed.unreadable)
            yield Fault(np.flatnonzero(flags(parsed.values.is_null())), name, "is missing")
    for position, condition in enumerate(plan.cleaning.require):
        with sql.connect() as connection:
            connection.register("source", pa.table({name: parsed.values for name, parsed in columns.items()}))
            query = f"SELECT (\n{condition}\n) IS FALSE FROM source"
            broken = sql.select(connection, query, ("cleaning", "require", position))[0]
        yield Fault(np.flatnonzero(flags(broken)), None, f"breaks the condition {condition}")


def repeated_rows(table: pa.Table, sound: np.ndarray, plan: Plan) -> Iterator[Fault]:
    """Among the sound rows, the copies of an earlier row, and all rows that give one id different values.

    Only a declared id counts. Without one, equal rows are separate observations unless the config says not.
    """
    key = [name for name in table.column_names if plan.column(name).type == "id" and not plan.role(name)]
    compared = [name for name in table.column_names if plan.column(name).type != "ignore"]
    if key:
        ids = _frame(table.select(key), np.flatnonzero(sound)).dropna()
        rows = _frame(table.select(compared), ids.index[ids.duplicated(keep=False)].to_numpy())
        copies = rows.duplicated()
        versions = (~copies).groupby([rows[name] for name in key]).transform("sum")
        yield Fault(rows.index[versions > 1].to_numpy(), key[0], CONTRADICTS)
        yield Fault(rows.index[copies].to_numpy(), key[0], REPEATS, counted=False)
    if plan.cleaning.duplicates == "set_aside":
        rows = _frame(table.select(compared), np.flatnonzero(sound))
        yield Fault(rows.index[rows.duplicated()].to_numpy(), None, REPEATS, counted=False)


def _frame(table: pa.Table, rows: np.ndarray) -> pd.DataFrame:
    """Baskets become sets, so that they can be compared."""
    frame = table.take(rows).to_pandas().set_axis(rows)
    for name in (field.name for field in table.schema if pa.types.is_list(field.type)):
        frame[name] = frame[name].map(frozenset)
    return frame
