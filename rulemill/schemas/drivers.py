"""The tables of the step drivers, and the columns that it adds to the output of `score`."""

import pyarrow as pa
from pandas import Series

from rulemill.schemas import causes
from rulemill.schemas.base import ITEM_LIST, column, count, number, share, table, text
from rulemill.schemas.invariants import implies, invariant, numbered, one_row_per, ordered

[_CONDITIONS] = [schema for schema in causes.TABLES if schema.name == "conditions"]
_OF_A_CONDITION = {name: declared for name, declared in _CONDITIONS.columns.items() if name not in ("rank", "side")}


@invariant
def ranks_count_each_target(target: Series, rank: Series) -> Series:
    """`rank` counts the rows of each target from 1."""
    return rank == rank.groupby(target).cumcount() + 1


@invariant
def clear_drivers_come_first(target: Series, score: Series, noise: Series) -> bool:
    """For each target, the rows whose `score` is above their `noise` come first."""
    return bool((score > noise).groupby(target).is_monotonic_decreasing.all())


@invariant
def scales_have_edges(coding: Series, edges: Series) -> Series:
    """A scale has `edges`, and nothing else has."""
    return (coding == "scale") == edges.notna()


@invariant
def nodes_are_complete(inputs: Series, cuts: Series, values: Series) -> Series:
    """`inputs`, `cuts` and `values` are equally long."""
    return (inputs.list.len() == values.list.len()) & (cuts.list.len() == values.list.len())


@invariant
def curve_rises(sum: Series, log_odds: Series) -> bool:
    """Neither `sum` nor `log_odds` falls from one row to the next."""
    return sum.is_monotonic_increasing and log_odds.is_monotonic_increasing


@invariant
def reasons_take_a_probability(p_adverse: Series, adverse_reasons: Series) -> Series:
    """Only a record with a `p_adverse` has `adverse_reasons`."""
    return implies(adverse_reasons.notna(), p_adverse.notna())


TABLES = [
    table(
        "drivers",
        "Every usable column, by how much it tells of the target. Those that beat noise come first, by their lead "
        "over it, and then the rest, by how near they come.",
        ranks_count_each_target,
        one_row_per("target", "column"),
        clear_drivers_come_first,
        ordered(1, "design_effect"),
        target=text("The target's column."),
        column=text("The column. An event, or a group of a taxonomy, has a row of its own."),
        rank=count("From 1, for each target."),
        score=share("The share of the target's entropy, or of its ranks' variance, that its best condition explains."),
        noise=share("The score that it takes to beat chance, allowing for all the columns and conditions tried."),
        design_effect=number("By how many times groups and order raise `noise`."),
        together_with=column(ITEM_LIST, "The other columns of a finding, if it tells more with them than alone."),
    ),
    table(
        "adverse_model",
        "One row, on the model of `p_adverse`: the calibrated sum of the values of a record's leaf in each tree.",
        ordered("cases", "records"),
        classes=column(ITEM_LIST, "The adverse items."),
        records=count("Those with a value of the target."),
        cases=count("The adverse ones among them."),
        auc=share("The area under the ROC curve, cross-validated. Null if there was too little to learn.", null=True),
    ),
    table(
        "adverse_inputs",
        "How that model codes a record. A scale's code is the number of its edges at or below the value, a category's "
        "is its position in `values` from 0, and a flag's is 0 where its condition holds. No value has the code 255.",
        numbered("input", start=0),
        scales_have_edges,
        ordered("low_below", "high_from"),
        input=count("From 0."),
        coding=text("How it is coded.", "scale", "categories", "flag"),
        **_OF_A_CONDITION,
        edges=column(pa.list_(pa.float64()), "Of a scale, rising.", null=True),
        low_below=number("A reason calls a value below this low. About the first quartile, or -inf."),
        high_from=number("Likewise high. About the third quartile, or inf."),
    ),
    table(
        "adverse_trees",
        "A row per tree of that model, with an entry per node in each list. From node k, counted from 0, a record goes "
        "to 2k + 1 if its code is the cut, or for a scale below it, and otherwise to 2k + 2.",
        nodes_are_complete,
        inputs=column(pa.list_(pa.int32()), "The input that the node tests, or -1 at a leaf."),
        cuts=column(pa.list_(pa.int32()), "The code that it is compared with."),
        values=column(pa.list_(pa.float64()), "What a record that ends there adds to its sum."),
    ),
    table(
        "adverse_calibration",
        "Points of the curve from a record's sum to its log-odds. It is straight between them, and level beyond.",
        curve_rises,
        sum=number("Of the values of a record's leaves."),
        log_odds=number("Of being adverse."),
    ),
]

SCORES = table(
    "score",
    "What this analysis adds to the output of `score`, which is not stored.",
    reasons_take_a_probability,
    p_adverse=share("The probability of an adverse class.", null=True),
    adverse_reasons=text("The values that do most to raise it, if it is above the base rate.", null=True),
)
