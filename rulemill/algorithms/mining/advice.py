"""Refusing a search that gives too many itemsets, with settings that were tried and do fit."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rulemill.algorithms.mining.incidence import Incidence
from rulemill.algorithms.mining.itemsets import Search, TooManyItemsets, Tree, frequent
from rulemill.algorithms.threads import Cancel
from rulemill.errors import LimitError

SAMPLED_COUNT = 100  # the records that a barely frequent itemset has in a sample
SAMPLING_MARGIN = 0.3  # three standard errors of that count, as a share of it
LARGEST_SAMPLE = 0.1  # a greater share of the records saves too little
WORTH_SAMPLING = 100_000  # fewer records reach the limit quickly anyway
LONGEST_COUNTED = 10  # sets of this length are enough to show that the limit is within reach


def frequent_or_advise(data: Incidence, search: Search, cancel: Cancel, records: int, extra: int = 0) -> Tree:
    """As `frequent`, but a search past the limit is a LimitError with remedies.

    Support is a share of `records`, and the user's `max_length` counts `extra` more items than these sets.
    """
    trials = _Trials(data, search, cancel)
    if trials.may_fit():
        with suppress(TooManyItemsets):
            return frequent(data, search, cancel)
    remedies = [f"max_length to {trials.length_that_fits() + extra}"]
    min_count = trials.count_that_fits()
    if min_count <= data.counts().max():
        remedies.append(f"min_support to {_rounded_up(min_count / records):g}")
    raise LimitError(
        f"These thresholds give more than {search.limit:,} frequent itemsets, which is the limit. "
        f"To fit, set {', or '.join(remedies)}."
    )


class _Trials:
    """Tries settings against the limit. Many records take long to reach it, so a sample stands in for them."""

    def __init__(self, data: Incidence, search: Search, cancel: Cancel) -> None:
        self._search = search
        self._cancel = cancel
        self._records = data.records
        self._share = SAMPLED_COUNT / search.min_count

        length = min(search.max_length or data.size, data.size // 2, LONGEST_COUNTED)
        limit_in_reach = math.comb(data.size, length) > search.limit
        self._sampling = limit_in_reach and self._share < LARGEST_SAMPLE and data.records >= WORTH_SAMPLING
        self._sample = data
        if self._sampling:
            self._sample = data.select(np.random.default_rng(0).random(data.records) < self._share)

    def may_fit(self) -> bool:
        """False only if a sample shows beyond doubt that the search passes its limit."""
        if not self._sampling:
            return True
        return self._fits(self._search.min_count, self._search.max_length, margin=SAMPLING_MARGIN)

    def length_that_fits(self) -> int:
        """The greatest length that fits at the search's count."""
        length = 1
        while length + 1 != self._search.max_length and self._fits(self._search.min_count, length + 1):
            length += 1
        return length

    def count_that_fits(self) -> int:
        """The search's count, doubled until it fits at the search's length or exceeds the records."""
        min_count = 2 * self._search.min_count
        while min_count <= self._records and not self._fits(min_count, self._search.max_length):
            min_count *= 2
        return min_count

    def _fits(self, min_count: int, max_length: int | None, margin: float = -SAMPLING_MARGIN) -> bool:
        """On a sample the count is moved by `margin`. A negative one makes a yes safe, and a positive one a no."""
        if self._sampling:
            min_count = round(min_count * self._share * (1 + margin))
        try:
            frequent(self._sample, replace(self._search, min_count=min_count, max_length=max_length), self._cancel)
        except TooManyItemsets:
            return False
        return True


def _rounded_up(support: float) -> float:
    """To two significant digits."""
    decimals = 1 - math.floor(math.log10(support))
    return math.ceil(support * 10**decimals) / 10**decimals
