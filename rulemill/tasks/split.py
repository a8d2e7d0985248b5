"""Keep some records back, so that rules can be tested on records that played no part in finding them."""

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.config.layout import Layout
from rulemill.data import holdout as choose
from rulemill.data.records import Records, codes
from rulemill.data.serial_dependence import is_serial
from rulemill.errors import ConfigError, DataError
from rulemill.schemas.records import PARTS
from rulemill.sources.extract import ROW
from rulemill.tasks.job import Job
from rulemill.text import quoted

HEAD, FIRST_COLUMNS = 25_600, 50  # the rows and columns that are searched for spells


def run(
    job: Job,
    layout: Layout,
    target: str | None,
    holdout: float,
    by: str,
    time: str | None,
    group: str | None,
    seed: int,
) -> None:
    records, types = job.records(layout), job.frame("columns").set_index("column")["type"]
    strata = _strata(records, target, target is not None and types[target] == "number")
    if target in job.states:  # a word among the target's numbers is a class too
        numbers, texts = records.states(target)
        is_state = np.append(np.isin(texts, job.states[target]), False)[numbers]
        strata = np.where(is_state, strata.max() + 1 + numbers, strata)
    measured = [name for name in types.index[types.isin(["number", "category"])] if name != target]
    labelled = strata >= 0
    if not labelled.any():
        raise ConfigError(f"is {target}, which has no values.", ("target",))
    spells = by == "auto" and not (time or group) and _in_spells(records, types, target, measured)
    by = by if by != "auto" else "time" if time else "group" if group else "row" if spells else "random"

    units = moments = None
    if group:
        units = codes(records.column(group, earliest=True))[0].astype(np.int64)
        units[units < 0] = units.max() + 1 + np.arange(np.count_nonzero(units < 0))
    elif layout.kind == "table":
        units = _twins(job, measured)
    if by == "row":
        moments = np.arange(len(records))
    elif by == "time" and time:
        times = records.column(time, earliest=True).cast(pa.int64())
        if times.null_count == len(times):
            raise DataError(f"{time} has no values, so it cannot order the records.")
        moments = times.fill_null(np.iinfo(np.int64).min // 2).to_numpy()  # undated records count as early

    held = np.zeros(len(records), bool)
    if holdout and moments is not None:
        held[labelled] = choose.latest(moments[labelled], holdout)
        if units is not None and not group:
            held &= ~np.isin(units, units[labelled & ~held])
    elif holdout:
        whole = units if units is not None and (by == "group" or not group) else np.arange(len(records))
        layers = strata[labelled] * (by != "group")
        held[labelled] = choose.at_random(whole[labelled], layers, holdout, seed)
    if not (labelled & ~held).any():
        held[:] = False  # too few records to keep any back

    parts = np.where(labelled, held, 2)
    rows = records.load(ROW).take(records.first_rows)
    extra = {name: values for name, values in (("moment", moments), ("unit", units)) if values is not None}
    job.write("records", {ROW: rows, "part": pa.array(PARTS).take(parts), **extra})
    summary = dict(zip(PARTS, np.bincount(parts, minlength=3).tolist(), strict=True))
    shared = units is not None and bool(np.isin(units[held], units[parts == 0]).any())
    kind = None if units is None else "groups" if group else "twins"
    job.write(
        "split", [summary | {"by": by, "spells": spells, "units": kind, "shared_units": shared, "target": target}]
    )


def _strata(records: Records, target: str | None, numeric: bool) -> np.ndarray:
    """Each record's class, or its tenth of a numeric target; -1 without a value."""
    if not target:
        return np.zeros(len(records), np.int64)
    if not numeric:
        return records.categories(target)[0]
    values = records.numbers(target)
    return np.where(np.isnan(values), -1, np.searchsorted(np.nanquantile(values, np.arange(1, 10) / 10), values))


def _in_spells(records: Records, types: pd.Series, target: str | None, measured: list[str]) -> bool:
    head = Records(lambda name: records.load(name)[:HEAD], min(records.rows, HEAD), records.layout)

    def numbers(name: str) -> np.ndarray:
        if types[name] != "category":
            return head.numbers(name)
        return np.where((found := head.categories(name)[0]) < 0, np.nan, found)

    names = [name for name in measured if name != records.layout.item][:FIRST_COLUMNS]
    return is_serial(numbers(target) if target else None, map(numbers, names))


def _twins(job: Job, names: list[str]) -> np.ndarray | None:
    """A number per record that identical records share, or None if there are none that chance cannot explain.

    A row that is very common, such as all zeros, is an ordinary outcome and no copy.
    """
    if len(names) < 3:
        return None
    columns = ", ".join(map(quoted, names))
    units = codes(job.table("clean", f"hash({columns})")[0])[0].astype(np.int64)
    if units.max() + 1 == len(units):
        return None
    sample = job.table("clean", columns).take(np.arange(0, len(units), 1 + len(units) // 5000))
    shares = (np.bincount(codes(column)[0] + 1) / len(sample) for column in sample.columns)
    if np.prod([(share**2).sum() for share in shares]) * len(units) > 0.01:
        return None
    common = np.bincount(units)[units] > max(10, 0.01 * len(units))
    return np.where(common, len(units) + np.arange(len(units)), units)
