"""A dictionary-encoded column of text, so that each distinct value is looked at once."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning.parsed import Unreadable

SAMPLE_SIZE = 200


class Encoded:
    """`values` are the distinct values. A `mask` has a boolean for each of them."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        encoded = pc.dictionary_encode(column.combine_chunks())
        self.values: pa.Array = encoded.dictionary
        self._codes: pa.Array = encoded.indices
        self.counts = np.bincount(encoded.indices.drop_null().to_numpy(), minlength=len(self.values))
        self.repairs: Counter[str] = Counter()

    @property
    def present(self) -> np.ndarray:
        return flags(self.values.is_valid())

    def total(self, mask: np.ndarray) -> int:
        """How many rows hold the chosen values."""
        return int(self.counts[mask].sum())

    def rows(self, mask: np.ndarray) -> np.ndarray:
        """The positions of the rows that hold the chosen values."""
        if not mask.any():
            return np.empty(0, int)
        return np.flatnonzero(flags(self.expand(pa.array(mask))))

    def unreadable(self, mask: np.ndarray, reason: str) -> list[Unreadable]:
        """The cells that hold the chosen values, if there are any."""
        rows = self.rows(mask)
        if not len(rows):
            return []
        return [Unreadable(rows, self.values.take(self._codes.take(rows)), reason)]

    def expand(self, distinct: pa.Array) -> pa.Array:
        """From something per distinct value to something per row."""
        return distinct.take(self._codes)

    def sample(self) -> pa.Array:
        values = self.values.drop_null()
        step = max(1, len(values) // SAMPLE_SIZE)
        return values.take(np.arange(0, len(values), step))

    def repair(self, name: str, mask: np.ndarray, change: Callable[[str], str | None]) -> None:
        """Rewrite the chosen values, and count the rows that this changes."""
        if mask.any():
            before = self.values
            self.values = rewritten(before, mask, change)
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
