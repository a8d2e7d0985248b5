"""A greedy search for the rule list that agrees best with some labels.

Rules are inserted and refitted wherever they most raise the agreement. Each rule's conditions come from a beam search.
"""

from typing import NamedTuple

import numpy as np

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Bitsets
from rulemill.algorithms.threads import Cancel, kernel, parallel_map

CONDITION_COST = 0.0004  # the share of the records that a condition must put right to be worth having
PASSES = 2  # of growing and refitting, since refitting can make room for more rules
BEAM_WIDTH = 4
EARLY_LOSS_WEIGHT = 0.3  # what a loss counts for at the start of a rule, since later conditions can still shed it
NO_ITEM = -1  # pads the conditions of a rule under search


class Rule(NamedTuple):
    conditions: np.ndarray  # items
    label: int


class _Slot(NamedTuple):
    """A position in the list, and what a rule inserted there would meet. The records are bitsets."""

    position: int
    reaching: np.ndarray  # the records that no earlier rule covers
    right: np.ndarray  # the records that the later rules, on their own, get right


class _Proposal(NamedTuple):
    rule: Rule
    position: int
    gain: float  # in agreement


class ListSearch:
    """`indicators` has a row per item and a column per record. A rule has at most one item from each of `columns`."""

    def __init__(
        self,
        indicators: np.ndarray,
        labels: np.ndarray,
        columns: np.ndarray,
        *,
        most_conditions: int,
        default: int,
        cancel: Cancel,
    ) -> None:
        self.rules: list[Rule] = []
        self.default = default  # the class of a record that no rule covers
        self._data = Bitsets(np.array([bits.pack(row) for row in indicators]), len(labels))
        self._class_records = {int(label): bits.pack(labels == label) for label in np.unique(labels)}
        self._columns = columns
        self._most_conditions = most_conditions
        self._condition_cost = CONDITION_COST * len(labels)
        self._cancel = cancel

    def run(self, most_rules: int) -> None:
        """Find the `rules`."""
        for _ in range(PASSES):
            self._grow(most_rules)
            self._refit()

    def agreement(self) -> float:
        """The records that the list gets right, less the cost of its conditions."""
        conditions = sum(len(rule.conditions) for rule in self.rules)
        return bits.count(self._slot(0).right) - self._condition_cost * conditions

    def _grow(self, most_rules: int) -> None:
        """Insert the best rule at the top, middle or bottom, until none earns its place."""
        while len(self.rules) < most_rules:
            positions = sorted({0, len(self.rules) // 2, len(self.rules)})
            slots = [self._slot(position) for position in positions]
            options = [(slot, label) for slot in slots for label in self._class_records]
            proposals = parallel_map(lambda option: self._propose(*option), options)
            best = max(proposals, key=lambda proposal: proposal.gain)
            if best.gain <= self._condition_cost:
                return
            self.rules.insert(best.position, best.rule)

    def _refit(self) -> None:
        """Give each rule the best conditions in view of all the others, or drop it."""
        for position in reversed(range(len(self.rules))):
            rule = self.rules.pop(position)
            slot = self._slot(position)
            gain = self._gain(slot, rule)
            proposal = self._propose(slot, rule.label)
            if proposal.gain > gain:
                rule = proposal.rule
                gain = proposal.gain
            if gain > self._condition_cost:
                self.rules.insert(position, rule)

    def _slot(self, position: int) -> _Slot:
        self._cancel.check()
        right = self._class_records[self.default]
        for rule in reversed(self.rules[position:]):
            covered = self._data.all_of(rule.conditions)
            right = (right & ~covered) | (covered & self._class_records[rule.label])
        reaching = ~np.zeros_like(right)
        for rule in self.rules[:position]:
            reaching &= ~self._data.all_of(rule.conditions)
        return _Slot(position=position, reaching=reaching, right=right)

    def _gain(self, slot: _Slot, rule: Rule) -> float:
        """By how much a rule in this slot raises the agreement."""
        covered = slot.reaching & self._data.all_of(rule.conditions)
        right_with = bits.count(covered & self._class_records[rule.label])
        right_without = bits.count(covered & slot.right)
        return right_with - right_without - self._condition_cost * len(rule.conditions)

    def _propose(self, slot: _Slot, label: int) -> _Proposal:
        """The best rule for a class in this slot."""
        in_class = self._class_records[label]
        to_win = slot.reaching & in_class & ~slot.right
        to_lose = slot.reaching & ~in_class & slot.right
        gain, padded = _beam_search(
            self._data.words, self._columns, to_win, to_lose, self._most_conditions, self._condition_cost
        )
        rule = Rule(conditions=padded[padded != NO_ITEM], label=label)
        return _Proposal(rule=rule, position=slot.position, gain=gain)


class _Partial(NamedTuple):
    """A rule in the beam, and the records at stake that it covers."""

    conditions: np.ndarray
    wins: np.ndarray
    losses: np.ndarray


@kernel
def _beam_search(
    words: np.ndarray, columns: np.ndarray, to_win: np.ndarray, to_lose: np.ndarray, longest: int, cost: float
) -> tuple[float, np.ndarray]:
    """The highest gain, and the conditions that have it.

    Their gain is the records of `to_win` that they cover, less those of `to_lose`, less `cost` for each condition.
    """
    best_gain = 0.0
    best_conditions = np.full(longest, NO_ITEM)
    beam = [_Partial(best_conditions, to_win, to_lose)]
    for depth in range(longest):
        loss_weight = EARLY_LOSS_WEIGHT + (1 - EARLY_LOSS_WEIGHT) * (depth + 1) / longest
        promise = np.full((len(beam), len(words)), -np.inf)  # of each rule in the beam, with each item added
        for entry, partial in enumerate(beam):
            for item in range(len(words)):
                if _uses_column(partial.conditions, columns, columns[item]):
                    continue
                wins = 0
                losses = 0
                for word in range(words.shape[1]):
                    wins += bits.popcount(partial.wins[word] & words[item, word])
                    losses += bits.popcount(partial.losses[word] & words[item, word])
                gain = wins - losses - cost * (depth + 1)
                if gain > best_gain:
                    best_gain = gain
                    best_conditions = partial.conditions.copy()
                    best_conditions[depth] = item
                if wins > best_gain:  # or else no further condition could make it the best
                    promise[entry, item] = wins - losses * loss_weight
        beam = _next_beam(beam, promise, words, columns, depth)
        if not beam:
            break
    return best_gain, best_conditions


@kernel
def _uses_column(conditions: np.ndarray, columns: np.ndarray, column: int) -> bool:
    uses = False
    for item in conditions:
        uses |= item != NO_ITEM and columns[item] == column
    return uses


@kernel
def _next_beam(
    beam: list[_Partial], promise: np.ndarray, words: np.ndarray, columns: np.ndarray, depth: int
) -> list[_Partial]:
    """The most promising rules with one more condition. For variety, each rule is extended once by any one column."""
    extended = beam[:0]  # empty, and of a type that Numba knows
    while len(extended) < BEAM_WIDTH and promise.max() > -np.inf:
        entry, item = divmod(int(promise.argmax()), len(words))
        partial = beam[entry]
        conditions = partial.conditions.copy()
        conditions[depth] = item
        extended.append(_Partial(conditions, partial.wins & words[item], partial.losses & words[item]))
        for other in range(len(words)):
            if columns[other] == columns[item]:
                promise[entry, other] = -np.inf
    return extended
