"""Association rules from frequent itemsets, and their measures."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.algorithms.mining.incidence import Sets
from rulemill.algorithms.threads import Cancel

SETS_AT_ONCE = 1 << 20  # split in one batch, which bounds the memory
ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio; stored rule ids depend on it
HEX_DIGITS = 16  # of a hash
ROUNDING = 1e-12  # the relative error that floating-point arithmetic may have left in a count


def item_hashes(names: Iterable[str]) -> np.ndarray:
    """64 bits per item. A set's hash is the sum of its items', so a subset's is a subtraction away."""
    digests = (hashlib.blake2b(name.encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<u8")


def set_hashes(sets: Sets, hashes: np.ndarray) -> np.ndarray:
    """For each set, the sum of its items' hashes, modulo 2⁶⁴."""
    running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes[sets.items])])
    return np.diff(running[sets.starts])


def rule_hashes(antecedent: np.ndarray, consequent: np.ndarray) -> np.ndarray:
    """From the hashes of the two sides. The odd multiplier keeps A → B apart from B → A."""
    return antecedent + consequent * ODD_MULTIPLIER


def distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each value, and the first position of each number."""
    numbers, uniques = pd.factorize(values)
    first = np.empty(len(uniques), np.int64)
    first[numbers[::-1]] = np.arange(len(values))[::-1]  # backwards, so that the first is written last
    return numbers, first


def hexadecimal(hashes: np.ndarray) -> pa.Array:
    """Hashes as text of 16 digits."""
    digits = hashes.astype(">u8").tobytes().hex().encode()
    offsets = HEX_DIGITS * np.arange(len(hashes) + 1, dtype=np.int32)
    return pa.StringArray.from_buffers(len(hashes), pa.py_buffer(offsets), pa.py_buffer(digits))


def at_least(numerator: np.ndarray, denominator: np.ndarray, threshold: Fraction) -> np.ndarray:
    """Whether each ratio of integers reaches a threshold. Close calls are settled in exact arithmetic."""
    margin = numerator - denominator * float(threshold)
    reached = margin > 0
    close = np.flatnonzero(np.abs(margin) <= ROUNDING * numerator)
    if numerator.dtype.kind == "f":  # sums of degrees, which are exact to no more than rounding
        reached[close] = True
    else:
        left = numerator[close].astype(object) * threshold.denominator  # Python's integers do not overflow
        right = denominator[close].astype(object) * threshold.numerator
        reached[close] = left >= right
    return reached


@dataclass(frozen=True)
class Rules:
    """Antecedents and consequents, with the numbers of records that hold both, that hold each, and in all."""

    antecedent: Sets
    consequent: Sets
    count: np.ndarray
    antecedent_count: np.ndarray
    consequent_count: np.ndarray
    records: np.ndarray

    def __len__(self) -> int:
        return len(self.count)

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        """The rules of all the parts, of which there may be none."""
        nothing = np.zeros(0, np.int64)
        no_sets = Sets.of(nothing, nothing)
        parts = [cls(no_sets, no_sets, nothing, nothing, nothing, nothing), *parts]
        return cls(
            antecedent=Sets.concatenate([part.antecedent for part in parts]),
            consequent=Sets.concatenate([part.consequent for part in parts]),
            count=np.concatenate([part.count for part in parts]),
            antecedent_count=np.concatenate([part.antecedent_count for part in parts]),
            consequent_count=np.concatenate([part.consequent_count for part in parts]),
            records=np.concatenate([part.records for part in parts]),
        )

    def take(self, chosen: np.ndarray) -> Self:
        """The rules at the given positions, or where a mask is true."""
        return type(self)(
            antecedent=self.antecedent.take(chosen),
            consequent=self.consequent.take(chosen),
            count=self.count[chosen],
            antecedent_count=self.antecedent_count[chosen],
            consequent_count=self.consequent_count[chosen],
            records=self.records[chosen],
        )

    def measures(self) -> dict[str, np.ndarray]:
        """For each rule A → C:

        support     P(AC)
        confidence  P(C|A)
        lift        P(C|A) / P(C)
        leverage    P(AC) - P(A) P(C)
        conviction  (1 - P(C)) / (1 - P(C|A)), which is infinite for a rule without exceptions
        """
        support = self.count / self.records
        confidence = np.minimum(self.count / self.antecedent_count, 1)  # a sum of degrees may round to above 1
        coverage = self.antecedent_count / self.records
        base_rate = self.consequent_count / self.records
        infinite = np.full(len(self), np.inf)
        return {
            "support": support,
            "confidence": confidence,
            "lift": self.count * self.records / (self.antecedent_count * self.consequent_count),
            "leverage": support - coverage * base_rate,
            "conviction": np.divide(1 - base_rate, 1 - confidence, out=infinite, where=confidence < 1),
        }


@dataclass(frozen=True)
class Itemsets:
    """Sets, each with its items ascending, that include every subset of theirs."""

    sets: Sets
    counts: np.ndarray

    def splits(self, hashes: np.ndarray, most: int, cancel: Cancel) -> Iterator[tuple[np.ndarray, ...]]:
        """Every way to split a set into a part of up to `most` items and the rest.

        Each batch is three arrays of positions in `sets`: the whole, the rest and the part.
        """
        whole_hashes = set_hashes(self.sets, hashes)
        by_hash = pd.Index(whole_hashes)
        for length, whole in self._batches_of_one_length():
            starts = self.sets.starts[whole]
            for part_length in range(1, min(most, length - 1) + 1):
                for places in combinations(range(length), part_length):
                    cancel.check()
                    part_hashes = np.sum([hashes[self.sets.items[starts + place]] for place in places], axis=0)
                    rest_hashes = whole_hashes[whole] - part_hashes
                    yield whole, by_hash.get_indexer(rest_hashes), by_hash.get_indexer(part_hashes)

    def closed_and_maximal(self, hashes: np.ndarray, cancel: Cancel) -> tuple[np.ndarray, np.ndarray]:
        """A set is closed if no superset here has its count, and maximal if no superset is here at all."""
        closed = np.ones(len(self.counts), bool)
        maximal = np.ones(len(self.counts), bool)
        for superset, subset, _ in self.splits(hashes, most=1, cancel=cancel):
            same_count = self.counts[subset] == self.counts[superset]
            closed[subset[same_count]] = False
            maximal[subset] = False
        return closed, maximal

    def _batches_of_one_length(self) -> Iterator[tuple[int, np.ndarray]]:
        """A length from 2 up, and the positions of some sets that have it."""
        lengths = self.sets.lengths
        for length in range(2, lengths.max(initial=0) + 1):
            positions = np.flatnonzero(lengths == length)
            for batch in np.array_split(positions, 1 + len(positions) // SETS_AT_ONCE):
                yield length, batch
