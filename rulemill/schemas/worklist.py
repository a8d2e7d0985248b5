"""The table of the step worklist."""

import pyarrow as pa
from pandas import Series

from rulemill.schemas.base import column, count, number, table
from rulemill.schemas.invariants import agree, invariant, ordered


@invariant
def chance_is_proportional(sites: Series, cases: Series, top: Series, by_chance: Series) -> bool:
    """`by_chance` = `top` × `cases` / `sites`."""
    return agree(by_chance, top * cases / sites)


TABLES = [
    table(
        "worklist_backtest",
        "What the top of a past day's worklist would have caught, for several lengths of it. Sites that are tied share "
        "their cases, so a count need not be whole.",
        ordered("caught", "top", "sites"),
        ordered("caught", "cases"),
        chance_is_proportional,
        as_of=column(pa.date32(), "The day. The list and its model know nothing later."),
        sites=count("Those on the list that had a later record with an outcome."),
        cases=count("Those of them whose first such record was adverse."),
        top=count("How many of those sites are taken, the likeliest first.", unique=True),
        caught=number("The cases among them."),
        predicted=number("The sum of their `p_adverse`. It is near `caught` if that is calibrated."),
        by_last_outcome=number("The cases among as many sites, taking first those whose last outcome was adverse."),
        by_chance=number("The cases among as many sites drawn at random, on average."),
    )
]
