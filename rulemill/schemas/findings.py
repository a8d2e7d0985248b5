"""The tables of the step validate, which also completes `rules`."""

from pandas import Series

from rulemill.schemas.base import count, share, table, text
from rulemill.schemas.invariants import (
    at_most,
    invariant,
    numbered,
    ordered,
    whole,
)

_CAUTIONS = ("set_aside", "unreadable", "markers", "type", "repeats", "fixes_target", "gaps", "drift", "untestable")


@invariant
def cases_add_up(covered: Series, confidence: Series, new_cases: Series) -> bool:
    """The rule's cases, `covered` × `confidence`, are a whole number and at least `new_cases`."""
    cases = covered * confidence
    return whole(cases) and at_most(new_cases, cases)


TABLES = [
    table(
        "findings",
        "The short list of confirmed rules. Its figures are the holdout's, unless there is none.",
        numbered("rank"),
        ordered("lower", "confidence", "upper"),
        ordered("base_rate", "confidence"),
        cases_add_up,
        rank=count("From 1.", unique=True),
        rule_id=text("The rule.", unique=True),
        sentence=text("The finding in words."),
        covered=count("Tested records that hold the antecedent."),
        confidence=share("The share of those that hold the consequent."),
        lower=share("The lower end of its 95% interval."),
        upper=share("The upper end."),
        base_rate=share("The share of all tested records that hold the consequent."),
        caught=share("The share of the consequent's records that the rule covers."),
        new_cases=count("Of those, how many no earlier finding covers."),
    ),
    table(
        "cautions",
        "What a reader should know before acting on the findings.",
        kind=text("What it is about.", *_CAUTIONS),
        message=text("The caution in words."),
    ),
]
