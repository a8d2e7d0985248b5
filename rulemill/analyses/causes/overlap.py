"""One finding for each cause: telling a new cause from more of an earlier one, and two causes from one."""

from dataclasses import replace

import numpy as np

from rulemill.analyses.causes.beam import Cut, Search, Space
from rulemill.analyses.causes.terms import Fitter, Term, meeting
from rulemill.data.conditions import Range

LEAST_NEW = 1 / 3  # the share of a finding's cases that earlier ones must have left unexplained
CLEAR_Z = 3
MOST_BRANCHES = 3


def is_a_correction(terms: list[Term], cases: np.ndarray, explained: np.ndarray, fitter: Fitter) -> bool:
    """Whether a subgroup only amends earlier findings: most of its cases are theirs, or among theirs it is reversed."""
    inside = meeting(terms, fitter.among)
    if np.count_nonzero(inside & cases & ~explained) < LEAST_NEW * np.count_nonzero(inside & cases):
        return True
    return fitter.compare(~inside, explained).z(design_effect=1) >= CLEAR_Z


def is_a_slice(terms: list[Term], earlier: list[Term], same_outcome: bool) -> bool:
    """Whether a subgroup only carries an earlier one further, as the next step of a gradual effect does.

    It has no column of its own, and no condition that is apart from the earlier one on that column. For a number, the
    other end of the same slope is a slice too.
    """
    if not _columns(terms) <= _columns(earlier):
        return False
    before = {term.cut.feature: term.cut for term in earlier}
    shared = [term for term in terms if term.cut.feature in before]
    return not same_outcome or all(_continues(term, before[term.cut.feature]) for term in shared)


def _columns(terms: list[Term]) -> set[str]:
    return {column for term in terms for column in term.condition.columns}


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
