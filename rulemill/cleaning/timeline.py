"""Records in order of series and time, and what each can take from those before it."""

import numpy as np
import pyarrow as pa

from rulemill import sql
from rulemill.config.columns import History

SECOND = 1_000_000  # in a timestamp
DAY = 86_400 * SECOND
DECIMALS_OF_A_DAY = 5  # which is about a second


class Timeline:
    """Only a record with a strictly earlier time counts as earlier. The arguments have an entry per record."""

    def __init__(self, series: np.ndarray, times: np.ndarray) -> None:
        """`series` numbers them from 0. A record with -1 has no past, and is part of none."""
        placed = np.flatnonzero(series >= 0)
        self._distinct_times, time_ranks = np.unique(times[placed], return_inverse=True)
        keys = series[placed] * len(self._distinct_times) + time_ranks
        order = np.argsort(keys, kind="stable")
        self._records = placed[order]
        self._times = times[self._records]
        self._keys = keys[order]  # which the records of one series and time share
        self._series_keys = self._keys - time_ranks[order]  # the least that a record of the same series can have
        self._series_starts = np.searchsorted(self._keys, self._series_keys)
        self._time_starts = np.searchsorted(self._keys, self._keys)
        self._positions = np.full(len(series), -1)
        self._positions[self._records] = np.arange(len(placed))

    def look_back(self, history: History, values: pa.Array, counted: np.ndarray) -> pa.Array:
        """For each record, what `history` takes from the earlier ones that are `counted`. Null if there are none."""
        counted = counted[self._records]
        counted_before = np.append(0, np.cumsum(counted))
        # The position of each counted record, and then that of the end, which -1 looks up too.
        counted_positions = np.append(np.flatnonzero(counted), len(counted))
        stops = self._time_starts
        has_past = counted_before[stops] > counted_before[self._series_starts]
        starts = self._window_starts(history)
        if history.last:
            oldest = np.maximum(counted_before[stops] - history.last, 0)
            starts = np.clip(counted_positions[oldest], starts, stops)

        if history.take in ("previous", "days_since"):
            has_past = counted_before[stops] > counted_before[starts]
            latest = np.where(has_past, counted_positions[counted_before[stops] - 1], 0)
            if history.take == "previous":
                taken = values.take(self._records[latest])
            else:
                taken = pa.array(((self._times - self._times[latest]) / DAY).round(DECIMALS_OF_A_DAY))
        else:
            numbers = np.where(counted, values.cast(pa.float64()).to_numpy(False)[self._records], np.nan)
            taken = _aggregate(history.take, numbers, starts, stops)
        is_null = ~np.append(has_past, False)[self._positions]
        return taken.take(pa.array(self._positions, mask=is_null))

    def coincide(self, chosen: np.ndarray) -> np.ndarray:
        """Whether each record has the series and time of a chosen one."""
        has_chosen = np.bincount(self._time_starts, chosen[self._records]) > 0
        return np.append(has_chosen[self._time_starts], False)[self._positions]

    def _window_starts(self, history: History) -> np.ndarray:
        if not history.within:
            return self._series_starts
        earliest = np.searchsorted(self._distinct_times, self._times - round(history.within * SECOND))
        return np.searchsorted(self._keys, self._series_keys + earliest)


def _aggregate(take: str, numbers: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> pa.Array:
    """Of each window, leaving out NaN. The numbers of a count are what each record adds to it."""
    if take == "count":
        totals = np.append(0, np.cumsum(np.nan_to_num(numbers).astype(np.int64)))
        return pa.array(totals[stops] - totals[starts])
    positions = np.arange(len(numbers))
    values = pa.array(numbers, from_pandas=True)
    windows = pa.table(
        {"position": positions, "value": values, "far": positions - starts, "near": positions - stops + 1}
    )
    frame = "ORDER BY position ROWS BETWEEN far PRECEDING AND near PRECEDING"
    with sql.connect() as connection:
        connection.register("windows", windows)
        query = f"SELECT {take}(value) OVER ({frame}) FROM windows ORDER BY position"
        return connection.sql(query).to_arrow_table()[0].combine_chunks()
