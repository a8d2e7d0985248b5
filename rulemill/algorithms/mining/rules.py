"""Association rules from frequent itemsets, and their measures."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from fractions import Fraction
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.algorithms.mining.incidence import Sets
from rulemill.algorithms.threads import Cancel

CHUNK = 1 << 20


def item_hashes(names: Iterable[str]) -> np.ndarray:
    """64 bits per item. A set's hash is the sum of its items', so a subset's is a subtraction away."""
    digests = (hashlib.blake2b(name.encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<u8")


def set_hashes(sets: Sets, hashes: np.ndarray) -> np.ndarray:
    running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes[sets.items])])
    return np.diff(running[sets.starts])


def rule_hashes(antecedent: np.ndarray, consequent: np.ndarray) -> np.ndarray:
    """From the hashes of the two sides. The odd multiplier keeps A → B apart from B → A."""
    return antecedent + consequent * np.uint64(0x9E3779B97F4A7C15)


def distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each value, and the first position of each number."""
    numbers, distinct = pd.factorize(values)
    first = np.empty(len(distinct), np.int64)
    first[numbers[::-1]] = np.arange(len(values))[::-1]
    return numbers, first


def hexadecimal(hashes: np.ndarray) -> pa.Array:
    """Hashes as text of 16 digits."""
    digits, offsets = (hashes.astype(">u8").tobytes().hex().encode(), 16 * np.arange(len(hashes) + 1, dtype=np.int32))
    return pa.StringArray.from_buffers(len(hashes), pa.py_buffer(offsets), pa.py_buffer(digits))


def at_least(numerator: np.ndarray, denominator: np.ndarray, threshold: Fraction) -> np.ndarray:
    """Whether each ratio of integers reaches a threshold. Close calls are settled in exact arithmetic."""
    margin = numerator - denominator * float(threshold)
    close = np.flatnonzero(np.abs(margin) <= 1e-12 * numerator)
    reached = margin > 0
    if numerator.dtype.kind == "f":  # sums of degrees, which are exact to no more than rounding
        return reached | (np.abs(margin) <= 1e-12 * numerator)
    left, right = numerator[close].astype(object), denominator[close].astype(object)
    reached[close] = left * threshold.denominator >= right * threshold.numerator
    return reached


@dataclass(frozen=True)
class Rules:
    """Antecedents and consequents, with the numbers of records that hold both, each, and that were mined."""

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
        nothing = np.zeros(0, np.int64)
        columns: list[Any] = [[getattr(part, field.name) for part in parts] for field in fields(cls)]
        left, right = (Sets.concatenate([Sets.of(nothing, nothing), *column]) for column in columns[:2])
        return cls(left, right, *(np.concatenate([nothing, *column]) for column in columns[2:]))

    def take(self, chosen: np.ndarray) -> Self:
        counts = (getattr(self, field.name)[chosen] for field in fields(self)[2:])
        return type(self)(self.antecedent.take(chosen), self.consequent.take(chosen), *counts)

    def measures(self) -> dict[str, np.ndarray]:
        """For A → C: support P(AC), confidence P(C|A), lift P(C|A) / P(C), leverage P(AC) - P(A) P(C), and
        conviction (1 - P(C)) / (1 - P(C|A)), which is infinite for a rule without exceptions."""
        support, confidence = self.count / self.records, np.minimum(self.count / self.antecedent_count, 1)
        base = self.consequent_count / self.records
        return {
            "support": support,
            "confidence": confidence,
            "lift": self.count * self.records / (self.antecedent_count * self.consequent_count),
            "leverage": support - self.antecedent_count / self.records * base,
            "conviction": np.divide(1 - base, 1 - confidence, np.full(len(self), np.inf), where=confidence < 1),
        }


@dataclass(frozen=True)
class Itemsets:
    """Sets, each with its items ascending, that include every subset of theirs."""

    sets: Sets
    counts: np.ndarray

    def splits(self, hashes: np.ndarray, most: int, cancel: Cancel) -> Iterator[tuple[np.ndarray, ...]]:
        """Every way to part a set into a rest and up to `most` items, in batches of (whole, rest, part)."""
        own, lengths = set_hashes(self.sets, hashes), self.sets.lengths
        index = pd.Index(own)
        for length in range(2, lengths.max(initial=0) + 1):
            members = np.flatnonzero(lengths == length)
            for whole in np.array_split(members, 1 + len(members) // CHUNK):
                starts = self.sets.starts[whole]
                for size in range(1, min(most, length - 1) + 1):
                    for places in combinations(range(length), size):
                        cancel.check()
                        part = np.sum([hashes[self.sets.items[starts + place]] for place in places], axis=0)
                        yield whole, index.get_indexer(own[whole] - part), index.get_indexer(part)

    def closed_and_maximal(self, hashes: np.ndarray, cancel: Cancel) -> tuple[np.ndarray, np.ndarray]:
        """A set is closed if no larger one here has its count, and maximal if no larger one is here at all."""
        closed, maximal = np.ones((2, len(self.counts)), bool)
        for whole, rest, _ in self.splits(hashes, 1, cancel):
            maximal[rest] = False
            closed[rest[self.counts[rest] == self.counts[whole]]] = False
        return closed, maximal
