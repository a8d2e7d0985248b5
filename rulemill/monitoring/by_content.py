"""Rows without a key: which of them are new.

A row that equals an earlier one may be that record again, or another that happens to be like it. It is taken for the
same only if rows are never alike by chance, or if the arrival shows that it repeats what came before.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from rulemill.monitoring import hashing
from rulemill.monitoring.identity import Identity, Seen

MOST_ALIKE = 0.001  # the share of a baseline's rows that may equal another, if content is to identify a record
COINCIDENCE = 1e-4  # equal rows are a repeat if the chance of so many is below this


@dataclass(frozen=True)
class Likeness:
    """How alike the baseline's rows are."""

    distinctive: bool
    neighbours: float  # the chance that a row equals the one before it

    @classmethod
    def of(cls, rows: pa.Table, identity: Identity) -> Self:
        if not identity.time:  # then an id that was not declared may only number the rows of each file
            identity = replace(identity, content=tuple(set(identity.content) - set(identity.codes)))
        contents = identity.contents(rows)
        alike = len(contents) - _distinct(contents)
        like_neighbour = int((contents[1:] == contents[:-1]).sum())
        return cls(alike <= MOST_ALIKE * len(contents), (like_neighbour + 1) / (len(contents) + 1))


@dataclass(frozen=True)
class Previous:
    """The last read of the same source, or else of any."""

    places: np.ndarray  # of its rows without a key
    same_source: bool
    same_columns: bool


class Unkeyed:
    """One arrival's rows without a key, compared with all that have been seen."""

    def __init__(self, rows: pa.Table, identity: Identity, seen: Seen, likeness: Likeness, is_database: bool) -> None:
        self.places = identity.places(rows)
        self._contents = identity.contents(rows)
        self._times = identity.times(rows)
        self._seen = seen
        self._likeness = likeness
        self._is_database = is_database
        self._never_by_chance = likeness.distinctive or is_database  # what a database sends again is the same

        self._copies = seen.get("content", self._contents)
        self.is_copy = hashing.equal_before(self._contents) > 0  # of an earlier row of this arrival
        self.is_matched = hashing.equal_before(self._contents) < self._copies  # of three like two seen, not the last

    def new(self, previous: Previous) -> np.ndarray:
        rewritten = self._rewritten(previous)
        gained = self._gained(previous.places)
        overlaps_another = rewritten.any() and not previous.same_source
        if self._never_by_chance or overlaps_another:
            return ~self.is_matched & (gained | ~rewritten)
        return np.where(rewritten, gained, ~self._repeated(~rewritten, previous.same_source))

    def remember(self, is_new: np.ndarray, files: np.ndarray | int = 0) -> None:
        """`files` tells apart the rows of several."""
        added = hashing.equal_among(self._contents, self._contents[is_new])
        copies = np.maximum(self._copies + added, hashing.equal_among(self._contents, self._contents))
        more = copies > self._copies
        self._seen.put("content", self._contents[more], copies[more])
        if not self._likeness.distinctive:
            groups = self._times + files
            is_last = ~pd.Series(groups).duplicated(keep="last").to_numpy()
            self._seen.put("sequence", _sequences(self._contents, groups)[is_last], 1)
            self._seen.put("set", hashing.sums(self._contents, groups)[is_last], 1)

    def _rewritten(self, previous: Previous) -> np.ndarray:
        """The rows at the places that the previous read had too, if this is a later version of it."""
        shared = np.isin(self.places, previous.places)
        if _distinct(self.places[shared]) < 2:  # files that follow each other may well share one day
            return np.zeros_like(shared)
        if previous.same_source and (self._is_database or not previous.same_columns):
            return shared
        has_most = 2 * self.is_matched[shared].sum() > np.isin(previous.places, self.places).sum()
        return shared & (has_most and (previous.same_source or self._repeated(shared, same_source=False).any()))

    def _gained(self, previous_places: np.ndarray) -> np.ndarray:
        """As many rows as each place has gained, the unmatched and the last ones first. The rest were corrected."""
        gain = hashing.equal_among(self.places, self.places) - hashing.equal_among(self.places, previous_places)
        likeliest_first = np.lexsort((-np.arange(len(gain)), self.is_matched))
        ranks = np.empty_like(gain)
        ranks[likeliest_first] = hashing.equal_before(self.places[likeliest_first])
        return ranks < gain

    def _repeated(self, among: np.ndarray, same_source: bool) -> np.ndarray:
        """Those of some rows that came before."""
        matched = self.is_matched & among
        if self._never_by_chance:
            return matched
        in_sequence, in_set = self._in_known_sequence & among, self._in_known_set & among
        known = in_sequence & (same_source or self._is_no_coincidence(in_sequence.sum()))
        known |= in_set & self._is_no_coincidence(_distinct(self._times[in_set]))
        # An export that overlaps by several days repeats the rest of them too, such as a day that it has only part of.
        overlaps = _distinct(self._times[matched]) > 1 and 2 * known.sum() >= matched.sum()
        return matched if overlaps else known

    def _is_no_coincidence(self, matches: int) -> bool:
        return bool(self._likeness.neighbours**matches < COINCIDENCE)

    @cached_property
    def _in_known_set(self) -> np.ndarray:
        """The rows of each time of which an earlier arrival had just the same rows, in any order."""
        return self._seen.get("set", hashing.sums(self._contents, self._times)) > 0

    @cached_property
    def _in_known_sequence(self) -> np.ndarray:
        """The rows with which a time begins, if they are all that an earlier arrival had of it, in the same order."""
        positions = hashing.equal_before(self._times)
        ends_sequence = self._seen.get("sequence", _sequences(self._contents, self._times)) > 0
        lengths = pd.Series(np.where(ends_sequence, positions + 1, 0)).groupby(self._times).transform("max")
        return positions < lengths.to_numpy()


def _distinct(hashes: np.ndarray) -> int:
    return len(np.unique(hashes))


def _sequences(contents: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each row, a hash of its group's rows up to it, in their order."""
    order = np.argsort(groups, kind="stable")
    positions = hashing.equal_before(groups)[order]
    terms = hashing.mixed(contents[order] + positions)
    totals = np.cumsum(terms)
    before_group = (totals - terms)[np.arange(len(terms)) - positions]
    sequences = np.empty_like(contents)
    sequences[order] = totals - before_group
    return sequences
