"""What makes two rows the same record: their key, or else their content. Both are judged after cleaning."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from rulemill.config.plan import Plan
from rulemill.monitoring import hashing
from rulemill.monitoring.baseline import Baseline
from rulemill.store.ledger import Ledger
from rulemill.text import fold


@dataclass(frozen=True)
class Identity:
    """The columns that identify records, and their hashes for each row of a table."""

    key: tuple[str, ...]  # the declared ids, or the key of events
    content: tuple[str, ...]  # the others, but for those that are ignored or made from earlier records
    codes: tuple[str, ...]  # those of the content that are compared as text, such as ids that were not declared
    time: str | None
    item: str | None  # of events
    watermark: str | None

    @classmethod
    def of(cls, baseline: Baseline, watermark: str | None) -> Self:
        config, plan = baseline.config, Plan.of(baseline.config)
        types = {name: column["type"] for name, column in baseline.dataset.columns.items()}
        if watermark:  # it counts even if it is ignored, since it tells apart the rows that one read of a database has
            watermark = next((name for name in types if fold(name) == fold(watermark)), watermark)
            types.setdefault(watermark, "ignore")

        is_events = baseline.layout.kind == "events"
        ids = [name for name in types if plan.column(name).type == "id" and not plan.role(name)]
        key = baseline.layout.record if is_events else tuple(ids)
        read = [name for name in types if name not in key and name not in config.history]
        content = tuple(name for name in read if types[name] != "ignore" or name == watermark)
        return cls(
            key=key,
            content=content,
            codes=tuple(name for name in content if types[name] in ("id", "ignore")),
            time=config.time,
            item=baseline.layout.item if is_events else None,
            watermark=watermark,
        )

    def has_key(self, rows: pa.Table) -> np.ndarray:
        if not self.key or not set(self.key) <= set(rows.column_names):
            return np.zeros(len(rows), bool)
        return np.logical_and.reduce([rows[name].is_valid().to_numpy() for name in self.key])

    def keys(self, rows: pa.Table) -> np.ndarray:
        return hashing.of_rows(rows, self.key, codes=self.key)

    def entries(self, rows: pa.Table) -> np.ndarray:
        """The key with an event's item, or with a record's time, since some ids start from 1 again each day."""
        return hashing.mixed(self.keys(rows) + self._of(rows, self.item or self.time))

    def contents(self, rows: pa.Table) -> np.ndarray:
        return hashing.of_rows(rows, self.content, self.codes)

    def times(self, rows: pa.Table) -> np.ndarray:
        """0 for a row without one."""
        return self._of(rows, self.time)

    def places(self, rows: pa.Table) -> np.ndarray:
        """Where each row belongs in the order of its source: by the watermark, or else by time."""
        return self._of(rows, self.watermark or self.time)

    def _of(self, rows: pa.Table, column: str | None) -> np.ndarray:
        return hashing.of_rows(rows, [column] if column else [], self.codes)


class Seen:
    """The ledger's numbers by hash, and the changes to them that are yet to be committed.

    kind       hash of                                number
    key        a record's key                         whether it was counted, or awaits its outcome
    entry      a key with its time or item            the hash of the content
    content    a row without a key                    how many such rows there have been
    sequence   all such rows of one time, in order    1
    set        the same, in any order                 1
    fault      a row that was set aside               how many such rows there have been
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.changes: dict[int, int] = {}

    def get(self, kind: str, hashes: np.ndarray) -> np.ndarray:
        """As it was committed, and 0 for a hash that has not been seen."""
        distinct, positions = np.unique(hashes + hashing.of_text(kind), return_inverse=True)
        found = np.array(self._ledger.seen(distinct.tolist()), np.int64).reshape(-1, 2)
        numbers = np.zeros(len(distinct), np.int64)
        numbers[np.searchsorted(distinct, found[:, 0])] = found[:, 1]
        return numbers[positions]

    def put(self, kind: str, hashes: np.ndarray, numbers: np.ndarray | int) -> None:
        stored = hashes + hashing.of_text(kind)
        self.changes.update(zip(stored.tolist(), np.broadcast_to(numbers, len(hashes)).tolist(), strict=True))
