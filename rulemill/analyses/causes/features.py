"""What conditions are made of: measures, categories and flags, each coded in one byte per record."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rulemill.analyses.causes import kernels
from rulemill.analyses.causes.kernels import NO_VALUE
from rulemill.data.conditions import Among, Condition, Period, Range

GRID_SAMPLE = 30_000  # values that the edges are taken from
MOST_EDGES = 63
MOST_CATEGORIES = 5_000  # of one column, the commonest first
# The quantiles at which a limit is first tried: evenly spaced, and then halving towards each tail.
_TAIL = 1 / 44 / 2.0 ** np.arange(1, 11)
GRID = np.concatenate([_TAIL, np.arange(1, 44) / 44, 1 - _TAIL])


@dataclass(frozen=True, eq=False)
class Scale:
    """A measure or a time, cut into cells."""

    codes: np.ndarray
    everything: Range  # the condition without limits
    edges: np.ndarray
    fixed: bool = False  # whether a limit must be one of the edges
    surcharge: float = 0  # the price of fixed edges that were themselves fitted to the target

    @classmethod
    def on_grid(cls, values: np.ndarray, everything: Range) -> Self:
        sample = np.sort(values[:: 1 + len(values) // GRID_SAMPLE])
        sample = sample[np.isfinite(sample)]
        edges = sample[1:][sample[1:] > sample[:-1]]
        if len(edges) > MOST_EDGES:
            quantiles = sample[(GRID * len(sample)).astype(int)]
            above_lowest = np.maximum(quantiles, edges[0])  # so that a common lowest value, such as 0, is a cell
            edges = np.unique(above_lowest)
        return cls(kernels.encode(_plain(values), edges), everything, edges)

    @classmethod
    def on_bins(cls, values: np.ndarray, everything: Range, edges: np.ndarray, supervised: bool) -> Self:
        edges = edges[:: math.ceil(len(edges) / (NO_VALUE - 1))]
        first_inside = edges if everything.closed == "left" else np.nextafter(edges, math.inf)
        codes = kernels.encode(_plain(values), _plain(first_inside))
        return cls(codes, everything, edges, fixed=True, surcharge=math.log(MOST_EDGES) if supervised else 0)

    @property
    def size(self) -> int:
        return len(self.edges) + 1

    @property
    def columns(self) -> tuple[str, ...]:
        return self.everything.columns

    def condition(self, chosen: np.ndarray) -> Range:
        cells = np.flatnonzero(chosen)
        edges = [-math.inf, *self.edges.tolist(), math.inf]
        return replace(self.everything, lower=edges[cells[0]], upper=edges[cells[-1] + 1])


@dataclass(frozen=True, eq=False)
class Categories:
    codes: np.ndarray
    column: str
    values: list[str]
    complete: bool  # whether the column has no other values, so that a condition may name those that it leaves out

    @classmethod
    def of(cls, column: str, codes: np.ndarray, values: list[str]) -> Iterator[Self]:
        """A column with more values than a byte can code gives several. `codes` has -1 for a gap."""
        counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
        commonest_first = np.argsort(-counts, kind="stable")
        complete = len(values) <= NO_VALUE
        if not complete:
            commonest_first = commonest_first[: min(np.count_nonzero(counts > 1), MOST_CATEGORIES)]
        for start in range(0, len(commonest_first), NO_VALUE):
            members = commonest_first[start : start + NO_VALUE]
            recoded = np.full(len(values) + 1, NO_VALUE, np.uint8)  # the last entry is for -1
            recoded[members] = np.arange(len(members))
            yield cls(recoded[codes], column, [values[member] for member in members], complete)

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def condition(self, chosen: np.ndarray) -> Among:
        negated = self.complete and 2 * np.count_nonzero(chosen) > self.size
        named = [value for value, is_chosen in zip(self.values, chosen, strict=False) if is_chosen != negated]
        return Among(self.column, tuple(sorted(named, key=lambda value: (len(value), value))), bool(negated))


@dataclass(frozen=True, eq=False)
class Flag:
    """One condition, which has the code 0, and unless its `size` is 1, the opposite of it."""

    codes: np.ndarray
    holds: Condition
    size: int

    @classmethod
    def of(cls, condition: Condition, holders: np.ndarray, negatable: bool = True) -> Self:
        otherwise = 1 if negatable else NO_VALUE
        return cls(~holders * np.uint8(otherwise), condition, size=2 if negatable else 1)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.holds.columns

    def condition(self, chosen: np.ndarray) -> Condition:
        if chosen[0] or isinstance(self.holds, Range):
            return self.holds
        return replace(self.holds, negated=True)


Feature = Scale | Categories | Flag


def is_time(feature: Feature) -> bool:
    return isinstance(feature, Scale) and isinstance(feature.everything, Period)


def names_of(feature: Feature) -> set[str]:
    """What the config may call it."""
    return {*feature.columns, feature.holds.item} if isinstance(feature, Flag) else set(feature.columns)


def _plain(values: np.ndarray) -> np.ndarray:
    """Numba would compile a kernel again for an array that is read-only, as Arrow's are, or strided."""
    return np.require(values, float, ["C", "W"])
