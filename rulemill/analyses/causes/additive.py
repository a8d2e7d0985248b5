"""The causes of a number add up. So each is listed on its own, and measured with the others held equal."""

from dataclasses import replace

import numpy as np

from rulemill.analyses.causes.beam import Cut, Search, Subgroup
from rulemill.analyses.causes.kernels import CODES
from rulemill.analyses.causes.outcomes import Outcome
from rulemill.analyses.causes.terms import Term, meeting

TAIL = 0.01  # of the values at each end, which are drawn in before means are taken
STILL_THERE = 1 / 3  # an effect that keeps this share of its size without a condition does not depend on it
CLEAR_Z = 3


def without_other_causes(subgroup: Subgroup, outcome: Outcome, search: Search) -> Subgroup:
    """The lowest values of all lie where two causes meet, but that is no interaction, and no single finding."""
    if len(subgroup.cuts) < 2 or outcome.numbers is None:
        return subgroup
    among = np.zeros(len(outcome.numbers), bool)
    among[search.rows] = True
    numbers = _without_tails(outcome.sign * outcome.numbers, among)
    simpler = []
    for cut in subgroup.cuts:
        rest = subgroup.without(cut)
        inside, holds = meeting(map(Term.of, rest), among), Term.of(cut).holds
        effect_with, _ = _difference(numbers, inside, among & holds)
        effect_without, error = _difference(numbers, inside, among & ~holds)
        is_complete = search.space.limits.missing(other.feature for other in rest) is None
        if is_complete and effect_without > max(STILL_THERE * effect_with, CLEAR_Z * error):
            simpler.append(Subgroup(rest, search.evidence(rest) - sum(other.price for other in rest)))
    if not simpler:
        return subgroup
    return without_other_causes(max(simpler, key=lambda option: option.score), outcome, search)


def opposite(cut: Cut) -> Cut:
    """Of a limit or a set."""
    return replace(cut, chosen=~cut.chosen & (np.arange(CODES) < cut.feature.size))


def net_of_the_others(numbers: np.ndarray, insides: list[np.ndarray], among: np.ndarray) -> list[np.ndarray]:
    """For each of some subgroups, the numbers less the others' effects, which are fitted together by least squares."""
    if len(insides) < 2:
        return [numbers] * len(insides)
    indicators = [among, *(inside & among for inside in insides)]
    known = _without_tails(numbers, among)
    overlaps = [[np.count_nonzero(first & second) for second in indicators] for first in indicators]
    _, *effects = np.linalg.lstsq(np.array(overlaps, float), [known[chosen].sum() for chosen in indicators])[0]
    parts = list(zip(effects, insides, strict=True))
    net = numbers - sum(effect * inside for effect, inside in parts)
    return [net + effect * inside for effect, inside in parts]


def _without_tails(numbers: np.ndarray, among: np.ndarray) -> np.ndarray:
    return numbers.clip(*np.quantile(numbers[among], [TAIL, 1 - TAIL]))


def _difference(numbers: np.ndarray, inside: np.ndarray, among: np.ndarray) -> tuple[float, float]:
    """Between the means inside and outside, and its standard error."""
    first, second = numbers[among & inside], numbers[among & ~inside]
    if min(len(first), len(second)) < 2:
        return 0.0, 0.0
    return first.mean() - second.mean(), numbers[among].std() * np.sqrt(1 / len(first) + 1 / len(second))
