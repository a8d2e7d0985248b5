"""The evidence for the findings. The step that lists the findings writes it."""

from rulemill.schemas.base import ITEM_LIST, column, count, flag, number, share, table, text

_RANK = count("The finding's.")
_FIGURES = {
    "records": count("The records that the row is about."),
    "cases": count("The cases among them. Null for a numeric target.", null=True),
    "rate": share("Their share.", null=True),
    "median": number("For a numeric target: its median in those records.", null=True),
}

TABLES = [
    table(
        "outcomes",
        "With a target: each class or number that was to be explained, and how much of it the findings account for.",
        target=text("The target's column."),
        consequent=text("As in `findings`.", unique=True),
        conclusion=text("That in words."),
        is_defect=flag("Whether it is an adverse class, or where the target names none, any class but the best."),
        **_FIGURES,
        unit_cost=number("The target's `cost`.", null=True),
        covered=count("Records that meet one of its findings."),
        explained=share("The share of its cases among those; for a number, of its ranks' variance that they explain."),
    ),
    table(
        "evidence",
        "Each finding in its parts.",
        rank=count("The finding's.", unique=True),
        conditions=column(ITEM_LIST, "Its conditions in words."),
        conclusion=text("What it concludes in words, or a numeric target's column."),
        stands_within=column(ITEM_LIST, "The other columns within which all its conditions stand."),
    ),
    table(
        "evidence_rates",
        "What each finding's charts show. It is counted on all the records that have a value of its target.",
        rank=_RANK,
        view=text(
            "Along one condition or two, where the others hold; over time; or within another column.",
            "along",
            "pair",
            "time",
            "within",
        ),
        part=text("The condition that is shown, unless it is all of them.", null=True),
        measure=text("The column, or the difference, product or ratio of two."),
        value=text("Its band or category."),
        start=text("For `along`: where the band meets the one before it.", null=True),
        other=text("For `pair`: the second measure.", null=True),
        other_value=text("Its band or category.", null=True),
        time=text("For `time`: the median time of the period's records.", null=True),
        inside=share("The share of the row's records that meet the condition."),
        **_FIGURES,
    ),
    table(
        "evidence_stand_ins",
        "With a target: conditions on other columns that select much the same records as one of a finding's.",
        rank=_RANK,
        **{"for": text("The finding's condition.")},
        words=text("The stand-in."),
        condition=text("That as a DuckDB predicate."),
        agreement=share("The correlation between the two, where the finding's other conditions hold."),
        **_FIGURES,
    ),
    table(
        "evidence_records",
        "Up to eight records of each finding, at even intervals.",
        rank=_RANK,
        is_case=flag("Whether it is a case."),
        columns=column(ITEM_LIST, "The columns that identify it, and those that the finding looks at."),
        cells=column(ITEM_LIST, "Their values in its first row."),
    ),
]
