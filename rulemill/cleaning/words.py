"""A column of text as its distinct values, so that each is looked at once."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


class Fault(NamedTuple):
    """Rows to set aside, by position. Those that are not `counted` were asked for, and never stop a run."""

    rows: np.ndarray
    column: str | None
    reason: str
    counted: bool = True


@dataclass
class Parsed:
    """A typed column, and the account of how it got so."""

    type: str
    values: pa.ChunkedArray | pa.Array
    faults: list[tuple[np.ndarray, str]] = field(default_factory=list)
    repairs: Counter[str] = field(default_factory=Counter)
    note: str | None = None
    decimal: str | None = None  # the mark that its values prove
    unit: str | None = None
    date_order: str | None = None


class Words:
    def __init__(self, column: pa.ChunkedArray) -> None:
        coded = pc.dictionary_encode(column.combine_chunks())
        self.values: pa.Array = coded.dictionary
        self._codes: pa.Array = coded.indices
        self.counts = np.bincount(coded.indices.drop_null().to_numpy(), minlength=len(self.values))
        self.repairs: Counter[str] = Counter()

    @property
    def present(self) -> np.ndarray:
        return flags(self.values.is_valid())

    def total(self, mask: np.ndarray) -> int:
        """How many rows hold the chosen values."""
        return int(self.counts[mask].sum())

    def rows(self, mask: np.ndarray) -> np.ndarray:
        return np.flatnonzero(flags(self.expand(pa.array(mask)))) if mask.any() else np.empty(0, int)

    def expand(self, distinct: pa.Array) -> pa.Array:
        """From something per distinct value to something per row."""
        return distinct.take(self._codes)

    def sample(self, size: int = 200) -> list[str]:
        values = self.values.drop_null()
        return values.take(np.arange(0, len(values), max(1, len(values) // size))).to_pylist()

    def repair(self, name: str, mask: np.ndarray, change: Callable[[str], str | None]) -> None:
        """Rewrite the chosen values, and count the rows that this changes."""
        before, self.values = self.values, rewritten(self.values, mask, change)
        if mask.any():
            self.repairs[name] += self.total(mask & ~flags(pc.equal(before, self.values)))


def flags(mask: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Booleans for NumPy, with null as false."""
    return pc.fill_null(mask, False).to_numpy(zero_copy_only=False)


def matches(values: pa.Array, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(values, pattern))


def only(values: pa.Array, mask: np.ndarray) -> pa.Array:
    """The values, null where the mask is false."""
    return pc.if_else(mask, values, None)


def rewritten(values: pa.Array, mask: np.ndarray, change: Callable[[str], str | None]) -> pa.Array:
    if not mask.any():
        return values
    changed = pa.array([change(value) for value in values.filter(mask).to_pylist()], pa.string())
    return pc.replace_with_mask(values, pa.array(mask), changed)
