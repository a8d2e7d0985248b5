"""The tables of the step causes. Without a target, the step validate writes them."""

from pandas import Series

from rulemill.schemas.base import ITEM_LIST, column, count, flag, number, share, table, text
from rulemill.schemas.invariants import agree, implies, invariant, null_together, numbered, one_row_per, ordered

LATER = ("held", "failed", "did_not_recur", "new", "unclear")
DOUBTS = ("reversed", "vanishes", "inseparable")


@invariant
def confidence_agrees(covered: Series, cases: Series, confidence: Series) -> bool:
    """`confidence` = `cases` / `covered`."""
    return agree(confidence, cases / covered)


@invariant
def kind_has_its_limits(kind: Series, lower: Series, upper: Series, values: Series) -> Series:
    """A range or a period has a `lower` limit below its `upper` one. Any other kind but a blank has `values`."""
    has_limits = kind.isin(["range", "period"])
    return implies(has_limits, lower < upper) & (values.notna() == (~has_limits & (kind != "blank")))


TABLES = [
    table(
        "findings",
        "The short list. With a target, its figures are those of all the records, and for a numeric target the cases "
        "are the records in its upper or lower half. Otherwise they are the holdout's, unless there is none.",
        numbered("rank"),
        ordered("lower", "expected", "confidence", "upper"),
        ordered("rate_elsewhere", "confidence"),
        ordered("new_cases", "cases", "covered"),
        confidence_agrees,
        null_together("effect", "effect_lower", "effect_upper"),
        ordered("effect_lower", "effect", "effect_upper"),
        null_together("later", "later_covered", "later_cases"),
        ordered("later_cases", "later_covered"),
        null_together("confounding", "confounded_by"),
        ordered("p_value", "p_adjusted"),
        rank=count("From 1.", unique=True),
        rule_id=text("Its row of `rules`.", unique=True),
        sentence=text("The finding in words."),
        covered=count("Records that meet its condition, and have a value of any target."),
        confidence=share("The share of those that are cases."),
        lower=share("The lower end of a 95% interval for that share in new records."),
        upper=share("The upper end."),
        base_rate=share("The share of all the records that are cases."),
        caught=share("The share of all the cases that it covers."),
        new_cases=count("Of those, how many no earlier finding covers."),
        condition=text("A DuckDB predicate that selects its records from `clean`, or from a table with those columns."),
        consequent=text("The item that makes a record a case, such as `quality=bad`; or a numeric target's column."),
        target=text("The target that it explains.", null=True),
        cases=count("The cases among its records."),
        cost=number(
            "`cases` times the target's `cost`, or times 1 without one. It is null for a single target without a "
            "cost, and for a number or a class that is no defect.",
            null=True,
        ),
        expected=share("`confidence`, less what the search has added to it by chance."),
        rate_elsewhere=share(
            "The share of cases where no finding of that class applies; for a number, where this one does not."
        ),
        effect=number(
            "For a numeric target: how much higher it is, allowing for the search and for the other findings.",
            null=True,
        ),
        effect_lower=number("The lower end of its 95% interval.", null=True),
        effect_upper=number("The upper end.", null=True),
        design_effect=number("Dependent records that are worth one independent record in its test."),
        p_value=share("Of its test."),
        p_adjusted=share("That, corrected for the whole search."),
        later=text("How it fared on the later records, if they have an order.", *LATER, null=True),
        later_covered=count("Those that meet its condition, but for any period that has ended.", null=True),
        later_cases=count("The cases among them.", null=True),
        coincides=text("A predicate: the period, or for a period the condition, that has the same records.", null=True),
        confounding=text(
            "What becomes of a condition within another column, if it does not stand.", *DOUBTS, null=True
        ),
        confounded_by=text("That column. For periods it is the time, or `source_row`.", null=True),
    ),
    table(
        "conditions",
        "The parts of each finding of the search for causes.",
        one_row_per("rank", "side", "item"),
        kind_has_its_limits,
        rank=count("The finding's."),
        side=text("Of its rule.", "antecedent", "consequent"),
        item=text("Its name in `rules`."),
        kind=text("What it asks of the column.", "range", "period", "among", "blank", "word", "present"),
        column=text("The column."),
        operator=text("For a range of the difference, product or ratio of two columns.", "-", "*", "/", null=True),
        other=text("The second of those columns.", null=True),
        lower=number("For a range, or in microseconds since 1970 for a period; -inf if it is open.", null=True),
        upper=number("Likewise; inf if it is open.", null=True),
        closed=text("The end that holds a value on a limit.", "left", "right", null=True),
        values=column(ITEM_LIST, "The categories, the word among numbers, or the item that is present.", null=True),
        negated=flag("Whether it asks for the opposite."),
    ),
    table(
        "target_parts",
        "What is left out of the findings and the drivers, as a part of the target or as fixing it.",
        name=text("A column, or an event's item.", unique=True),
    ),
]
