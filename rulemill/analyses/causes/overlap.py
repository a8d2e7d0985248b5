"""One finding for each cause: telling a new cause from more of an earlier one, and two causes from one."""

from dataclasses import replace

import numpy as np

from rulemill.analyses.causes.beam import Cut, Search, Space
from rulemill.analyses.causes.terms import Fitter, Term, meeting
from rulemill.data.conditions import Among, Range

LEAST_NEW = 1 / 3  # the share of a finding's cases that earlier ones must have left unexplained
CLEAR_Z = 3
MOST_BRANCHES = 3


def is_a_correction(terms: list[Term], cases: np.ndarray, explained: np.ndarray, fitter: Fitter) -> bool:
    """Whether a subgroup only amends earlier findings: most of its cases are theirs, or among theirs it is reversed."""
    inside = meeting(terms, fitter.among)
    if np.count_nonzero(inside & cases & ~explained) < LEAST_NEW * np.count_nonzero(inside & cases):
        return True
    return fitter.compare(~inside, explained).z(design_effect=1) >= CLEAR_Z


def is_a_slice(terms: list[Term], earlier: list[Term], same_side: bool) -> bool:
    """Whether a subgroup only carries an earlier one further, as the next step of a gradual effect does.

    Each of its conditions continues the earlier one on that column, or is on the values of a measurement in it. For a
    number, the other end of the same slope is a slice too.
    """
    before = {term.cut.feature: term.cut for term in earlier}
    measured = {column for term in earlier if isinstance(term.condition, Range) for column in term.condition.columns}

    def is_more_of_it(term: Term) -> bool:
        if same_side and term.cut.feature in before:
            return _continues(term, before[term.cut.feature])
        return (
            isinstance(term.condition, Range | Among)
            and not term.is_period
            and measured.issuperset(term.condition.columns)
        )

    return all(map(is_more_of_it, terms))


def _continues(term: Term, earlier: Cut) -> bool:
    chosen = term.cut.chosen
    if isinstance(term.condition, Range) and term.condition.is_bounded:
        return bool((np.convolve(chosen, [True] * 3, "same") & earlier.chosen).any())
    return bool(2 * (chosen & earlier.chosen).sum() >= min(chosen.sum(), earlier.chosen.sum()))


def branches(terms: list[Term], fitter: Fitter, space: Space) -> list[Cut]:
    """Where a subgroup is only what several causes have in common, the further condition of each.

    That is so if a few conditions take in all its excess, and leave the rest of its records like those outside it.
    """
    used = [term.cut.feature for term in terms]
    unused = [feature for feature in space.features if feature not in used]
    unused = [feature for feature in unused if not space.limits.is_known([*used, feature])]
    if len(terms) >= space.limits.most_conditions or not unused:
        return []
    space = space.only(unused)
    rest = meeting(terms, fitter.among)
    outside = fitter.among & ~rest
    cuts: list[Cut] = []
    while len(cuts) < MOST_BRANCHES and rest.any():
        best = Search(space, fitter.outcomes, np.flatnonzero(rest)).narrowed((), count=1)
        if not best or best[0].score <= 0:
            break
        cuts += best[0].cuts
        [branch] = replace(fitter, among=rest).placed([Term.of(cuts[-1])])
        rest = rest & ~branch.holds
        if len(cuts) > 1 and rest.any() and not _stands_out(rest, outside, fitter):
            return cuts
    return []


def _stands_out(rest: np.ndarray, outside: np.ndarray, fitter: Fitter) -> bool:
    return fitter.compare(rest, rest | outside).z(design_effect=1) >= CLEAR_Z
