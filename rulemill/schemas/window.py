"""The tables of the step window."""

from pandas import Series

from rulemill.schemas.base import count, share, table, text
from rulemill.schemas.invariants import agree, invariant, numbered, ordered


@invariant
def rate_agrees(records: Series, cases: Series, rate: Series) -> bool:
    """`rate` = `cases` / `records`."""
    return agree(rate, cases / records)


_CHECKS = rate_agrees, ordered("lower", "rate", "upper")
_COLUMNS = {
    "condition": text("A DuckDB predicate on the controllable columns."),
    "sentence": text("The window in words."),
    "records": count("Tested records inside it."),
    "cases": count("Those with a defect."),
    "rate": share("The share of them with a defect."),
    "lower": share("The lower end of its 95% interval."),
    "upper": share("The upper end."),
    "base_rate": share("The share with a defect of all the tested records whose settings are known."),
    "avoided": share("The share of those defects that lie outside it."),
    "left_out": share("The share of those records that lie outside it."),
}

TABLES = [
    table(
        "operating_window",
        "With `controllable` columns: the settings to keep to, if any help. Its figures are the holdout's.",
        *_CHECKS,
        **_COLUMNS,
    ),
    table(
        "window_trade_off",
        "Ever narrower windows, of which the last is the operating window.",
        numbered("step"),
        *_CHECKS,
        step=count("From 1.", unique=True),
        **_COLUMNS,
    ),
]
