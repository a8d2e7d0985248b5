"""Times with an offset from UTC. A column is on its plant's clock, since that is what shifts and days go by."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

UTC = "UTC"  # the clock of a run that put every time in UTC; any other has its offset, as in UTC+08:00
SUMMER_TIME = 60  # minutes
_OFFSET = (
    r"^(?P<time>.*\d:\d\d(?::[\d.]+)?(?: ?[AaPp][Mm])?) ?"
    r"(?P<offset>Z|UTC|GMT|(?:UTC|GMT)?[-+](?:0\d|1[0-4])(?::?[0-5]\d)?)$"
)


class OnClock(NamedTuple):
    """An entry per value."""

    times: pa.Array  # without their offsets
    shifts: np.ndarray  # what to add to each, to put it on the column's clock
    clock: str | None


def split(values: pa.Array, counts: np.ndarray, clock: str | None) -> OnClock:
    """The clock is that of the commonest offset, unless it is given. An hour's difference is summer time."""
    parts = pc.extract_regex(values, _OFFSET)
    if parts.null_count == len(parts):
        return OnClock(values, np.zeros(len(values), "m8[m]"), clock)
    times, written = parts.flatten()
    offsets = written.to_pandas().map({text: _minutes(text) for text in written.unique().drop_null().to_pylist()})
    if clock is None:
        commonest = int(pd.Series(counts).groupby(offsets).sum().idxmax())
        hours, minutes = divmod(abs(commonest), 60)
        clock = f"UTC{'-' if commonest < 0 else '+'}{hours:02}:{minutes:02}"
    shifts = (_minutes(clock) - offsets).fillna(0).to_numpy(int, copy=True)
    if clock != UTC:
        shifts[np.abs(shifts) == SUMMER_TIME] = 0
    return OnClock(pc.coalesce(times, values), shifts.astype("m8[m]"), clock)


def _minutes(offset: str) -> int:
    parts = re.search(r"([-+])(\d\d):?(\d\d)?", offset)
    if not parts:
        return 0
    minutes = 60 * int(parts[2]) + int(parts[3] or 0)
    return -minutes if parts[1] == "-" else minutes
