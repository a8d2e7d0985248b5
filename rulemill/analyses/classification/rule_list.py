"""A short ordered list of rules, in which the first that fits a record gives its class.

Fitted straight to a few hundred records, such a list learns their accidents. So a random forest is fitted
first, and the list learns to agree with it on many records made by mixing real ones (Breiman and Shang,
"Born again trees", 1996). Rules are then inserted and refitted wherever they most raise that agreement.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Incidence, holding_all
from rulemill.algorithms.significance import two_by_two, z_scores
from rulemill.algorithms.threads import Cancel, cores, kernel, parallel_map

REAL, MIXED = 12_000, 16_000  # the most records that the forest sees, and those that it labels
MIXING = 0.25  # the share of a mixed record's columns that come from a second record
MOST_ITEMS = 1_000
BEAM = 4
CONDITION_COST = 0.0004  # the share of agreement that a condition must earn
RARE = 10  # a class with fewer records weighs no more than one with this many


@dataclass(frozen=True)
class RuleList:
    """The last rule has no conditions."""

    conditions: list[np.ndarray]
    classes: list[int]

    def first_match(self, data: Incidence) -> np.ndarray:
        """For each record, the position of the rule that grades it."""
        position = np.zeros(data.records, np.int32)
        for number, items in reversed(list(enumerate(self.conditions))):
            position[holding_all(data, items)] = number
        return position


def telling_items(data: Incidence, labels: np.ndarray, allowed: np.ndarray, most: int) -> np.ndarray:
    """The items that best tell some class from the rest, in ascending order."""
    totals, strength = data.counts(), np.zeros(data.size)
    for label in np.unique(labels):
        inside, size = data.select(labels == label).counts(), np.count_nonzero(labels == label)
        tables = two_by_two(inside, totals, size, data.records)
        strength = np.maximum(strength, np.abs(z_scores(tables)))
    usable = np.flatnonzero(allowed & (totals > 0) & (totals < data.records))
    return np.sort(usable[np.argsort(-strength[usable], kind="stable")[:most]])


def even_sample(labels: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """A boolean per record. Only the classes that exceed an equal share of `size` are thinned."""
    counts = np.bincount(labels)
    return random.random(len(labels)) < (size / np.count_nonzero(counts) / np.maximum(counts, 1))[labels]


def fit(
    data: Incidence,
    labels: np.ndarray,
    groups: np.ndarray,
    allowed: np.ndarray,
    costs: np.ndarray,
    limits: tuple[int, int],
    seed: int,
    cancel: Cancel,
) -> RuleList:
    """Every class counts alike however rare, times its cost. `limits` are the most rules and conditions."""
    random, commonest = np.random.default_rng(seed), int(np.bincount(labels).argmax())
    chosen = even_sample(labels, REAL, random)
    data, labels = data.select(chosen), labels[chosen]
    items = telling_items(data, labels, allowed, MOST_ITEMS)
    flags = np.array([bits.unpack(row, data.records) for row in data.bitsets(items).words])
    teacher = _teacher(flags.T, labels, costs, seed, cancel) if len(items) else None
    if teacher is None:
        return RuleList([items[:0]], [commonest])

    weights = (costs / np.maximum(np.bincount(labels, minlength=len(costs)), RARE))[labels]
    first, second = (random.choice(len(labels), MIXED, p=weights / weights.sum()), random.choice(len(labels), MIXED))
    mixed = np.empty((len(items), MIXED), bool)
    for group in np.unique(groups[items]):
        own = groups[items] == group
        mixed[own] = flags[own][:, np.where(random.random(MIXED) < MIXING, second, first)]
    answers = teacher(mixed.T)
    defaults = [int(np.bincount(answers).argmax())]
    if (np.unique(groups[items], return_counts=True)[1] == 1).any():  # no condition can say that such an item is absent
        defaults.append(int(teacher(np.zeros((1, len(items))))[0]))
    learners = [_Learner(mixed, answers, groups[items], limits[1], own, cancel) for own in dict.fromkeys(defaults)]
    learner = max(learners, key=lambda learner: learner.learn(limits[0] - 1))
    conditions, classes = zip(*learner.rules, (items[:0], learner.default), strict=True)
    return RuleList([np.sort(items[own]) for own in conditions], list(classes))


def _teacher(
    flags: np.ndarray, labels: np.ndarray, costs: np.ndarray, seed: int, cancel: Cancel
) -> Callable[[np.ndarray], np.ndarray] | None:
    """The forest that does best on its out-of-bag records, as a function; None if none beats guessing."""
    from sklearn.ensemble import RandomForestClassifier

    present, counts = np.unique(labels, return_counts=True)
    features, floor = flags.astype(np.float32), np.maximum(counts, RARE)
    best: tuple[float, Any, Any] = (0.0, None, None)
    weights = costs[present] / floor
    # The most that guessing earns, and two and a half of its standard errors.
    guess = (weights * counts).max() + 2.5 * np.sqrt((weights**2 * counts).sum() / len(present))
    for leaf in (20, 5, 1):
        cancel.check()
        forest = RandomForestClassifier(60, min_samples_leaf=leaf, oob_score=True, random_state=seed, n_jobs=cores())
        with warnings.catch_warnings():  # its threads race to reset the filters, and can leave the process with none
            forest.fit(features, labels).set_params(n_jobs=1)  # threads would sum the votes in any order
        # A deep forest is overconfident, so a full correction for rarity may overshoot.
        scales = [costs[present] / floor**power for power in (1, 0.5)]
        answers = [(forest.oob_decision_function_ * scale).argmax(axis=1) for scale in scales]
        earned = [weights[answer][present[answer] == labels].sum() for answer in answers]
        if max(earned) <= 1.01 * best[0]:
            break
        best = (max(earned), forest, scales[int(np.argmax(earned))])
    earned_most, forest, scale = best
    if forest is None:
        return None
    # Classes that look alike do worse than chance out of bag, which must not hide one that stands out.
    answer = (forest.oob_decision_function_ * scale).argmax(axis=1)
    right, given = (np.bincount(own, minlength=len(present)) for own in (answer[present[answer] == labels], answer))
    stands_out = z_scores(two_by_two(right, given, counts, len(labels)))[right >= RARE].max(initial=0) > 4
    if not stands_out and earned_most <= min(guess, 0.9 * (weights * counts).sum()):
        return None
    return lambda mixed: present[(forest.predict_proba(mixed.astype(np.float32)) * scale).argmax(axis=1)]


class _Learner:
    def __init__(
        self, flags: np.ndarray, labels: np.ndarray, groups: np.ndarray, longest: int, default: int, cancel: Cancel
    ) -> None:
        self.words = np.array([bits.pack(row) for row in flags])
        self.of_class = {int(label): bits.pack(labels == label) for label in np.unique(labels)}
        self.groups, self.longest, self.cancel = groups, longest, cancel
        self.cost = CONDITION_COST * len(labels)
        self.default = default
        self.rules: list[tuple[np.ndarray, int]] = []

    def learn(self, most: int) -> float:
        """Find the rules, and return the records that they get right, less the cost of their conditions."""
        for _ in range(2):
            self.grow(most)
            self.refit()
        return bits.count(self._state(0)[1]) - self.cost * sum(len(items) for items, _ in self.rules)

    def grow(self, most: int) -> None:
        """Insert the best rule at the top, middle or bottom, until none earns its place."""
        while len(self.rules) < most:
            places = {place: self._state(place) for place in (0, len(self.rules) // 2, len(self.rules))}
            options = [(place, label, *state) for place, state in places.items() for label in self.of_class]
            offers = parallel_map(lambda option: self._best(*option[1:]), options)
            best = int(np.argmax([gain for gain, _ in offers]))
            if offers[best][0] <= self.cost:
                return
            self.rules.insert(options[best][0], (offers[best][1], options[best][1]))

    def refit(self) -> None:
        """Give each rule the best conditions in view of all the others, or drop it."""
        for place in reversed(range(len(self.rules))):
            items, label = self.rules.pop(place)
            reached, right = self._state(place)
            covered, wanted = reached & np.bitwise_and.reduce(self.words[items]), self.of_class[label]
            earned = bits.count(covered & wanted) - bits.count(covered & right) - self.cost * len(items)
            gain, better = self._best(label, reached, right)
            if max(gain, earned) > self.cost:
                self.rules.insert(place, (better if gain > earned else items, label))

    def _state(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        """The records that get as far as a place, and those that the rules from there on get right."""
        self.cancel.check()
        right = self.of_class[self.default]
        reached = ~np.zeros_like(right)
        for number, (items, label) in reversed(list(enumerate(self.rules))):
            covered = np.bitwise_and.reduce(self.words[items])
            if number < place:
                reached &= ~covered
            else:
                right = (right & ~covered) | (covered & self.of_class[label])
        return reached, right

    def _best(self, label: int, reached: np.ndarray, right: np.ndarray) -> tuple[float, np.ndarray]:
        wanted = self.of_class[label]
        mended, broken = reached & wanted & ~right, reached & right & ~wanted
        gain, items = _beam_search(self.words, self.groups, mended, broken, self.longest, self.cost)
        return gain, items[items >= 0]


@kernel
def _beam_search(
    words: np.ndarray, groups: np.ndarray, mended: np.ndarray, broken: np.ndarray, longest: int, cost: float
) -> tuple[float, np.ndarray]:
    """The conditions that cover the most of `mended` less `broken`, after their cost. -1 pads them."""
    top, best = 0.0, np.full(longest, -1)
    beam = [(mended, broken, best)]
    for depth in range(longest):
        promise = np.full((len(beam), len(words)), -np.inf)
        for entry, (good, bad, items) in enumerate(beam):
            for item in range(len(words)):
                fresh, gained, lost = True, 0, 0
                for earlier in range(depth):
                    fresh &= groups[items[earlier]] != groups[item]
                for w in range(words.shape[1] if fresh else 0):
                    gained += bits.popcount(good[w] & words[item, w])
                    lost += bits.popcount(bad[w] & words[item, w])
                if gained - lost - cost * (depth + 1) > top:
                    top, best = gained - lost - cost * (depth + 1), items.copy()
                    best[depth] = item
                if gained > top:  # early on, losses count for less, since later conditions can shed them
                    promise[entry, item] = gained - lost * (0.3 + 0.7 * (depth + 1) / longest)
        wider, beam = beam, beam[:0]
        while len(beam) < BEAM and promise.max() > -np.inf:
            entry, item = divmod(int(promise.argmax()), len(words))
            good, bad, items = wider[entry]
            beam.append((good & words[item], bad & words[item], items.copy()))
            beam[-1][2][depth] = item
            for other in range(len(words)):  # keep the beam varied
                if groups[other] == groups[item]:
                    promise[entry, other] = -np.inf
        if not beam:
            break
    return top, best
