"""The tables of the step risk."""

import numpy as np
import pandas as pd
from pandas import Series

from rulemill.config.risk import GOAL
from rulemill.schemas.base import count, number, share, table, text
from rulemill.schemas.invariants import (
    agree,
    at_most,
    invariant,
    null_together,
    one_row_per,
    ordered,
)


@invariant
def siblings_sum_to_one(parent: Series, local_weight: Series) -> bool:
    """The local weights under each parent sum to 1."""
    return agree(local_weight.groupby(parent).sum(), 1)


@invariant
def weights_multiply_down(node: Series, parent: Series, local_weight: Series, weight: Series) -> bool:
    """Each parent is a node or the goal, which weighs 1, and `weight` = `local_weight` × the parent's weight."""
    weights = {GOAL: 1.0} | dict(zip(node, weight, strict=True))
    parent_weight = parent.map(weights)
    return parent_weight.notna().all() and agree(weight, local_weight * parent_weight)


@invariant
def indicators_are_the_leaves(node: Series, parent: Series, variable: Series) -> Series:
    """A node has either children or a `variable`."""
    return node.isin(parent) == variable.isna()


@invariant
def whole_comes_last(criterion: Series) -> bool:
    """The last row, and no other, is without a `criterion`."""
    return pd.isna(criterion.iloc[-1]) and criterion.iloc[:-1].notna().all()


@invariant
def open_pairs_exist(size: Series, open: Series) -> bool:
    """No more pairs are `open` than the matrix has."""
    return at_most(open, size * (size - 1) / 2)


@invariant
def index_agrees(size: Series, lambda_max: Series, consistency_index: Series, random_index: Series) -> bool:
    """`consistency_index` = (`lambda_max` - `size`) / (`size` - 1), wherever `random_index` is above 0."""
    index = (lambda_max - size) / (size - 1)
    return agree(consistency_index, index.where(random_index > 0))


@invariant
def ratio_agrees(consistency_index: Series, random_index: Series, consistency_ratio: Series) -> bool:
    """`consistency_ratio` = `consistency_index` / `random_index`, or 0 where `random_index` is 0."""
    ratio = consistency_index / random_index
    return agree(consistency_ratio, ratio.where(random_index > 0, 0))


@invariant
def grades_rise_from_zero(lower: Series) -> bool:
    """`lower` starts at 0, and rises from row to row."""
    return lower.iloc[0] == 0 and (np.diff(lower) > 0).all()


@invariant
def rank_follows_score(score: Series, grade: Series, rank: Series) -> bool:
    """Each grade's ranks lie together. Within it, `rank` rises by 1 for each higher score."""
    places = score.fillna(-1).groupby(grade).rank(method="min", ascending=False)
    first_of_grade = rank.groupby(grade).transform("min")
    return agree(rank, first_of_grade + places - 1) and agree(rank, rank.rank(method="min"))


@invariant
def grades_are_bands(score: Series, grade: Series, rank: Series, forced_by: Series) -> bool:
    """Where no grade is forced, the scores of two grades do not overlap, and the higher ones rank first."""
    by_score = forced_by.isna()
    bands = score[by_score].groupby(grade).agg(["min", "max"]).sort_values("min")
    overlap = bands["min"] <= bands["max"].shift()
    return not overlap.any() and agree(rank[by_score].rank(), score[by_score].rank(ascending=False))


@invariant
def grade_has_its_grounds(score: Series, grade: Series, forced_by: Series) -> Series:
    """There is a `grade` where there is a `score` or a `forced_by`, and only there."""
    return grade.notna() == (score.notna() | forced_by.notna())


@invariant
def risk_has_a_driver(score: Series, driver: Series) -> Series:
    """A record has a `driver` if its score is above 0, and only then."""
    return driver.notna() == (score > 0)


@invariant
def moves_leave_a_share(weight: Series, grade_move: Series, rank_move: Series, top_move: Series) -> bool:
    """After any move, the weight is still from 0 to 1."""
    moved = [weight + grade_move, weight + rank_move, weight + top_move]
    return at_most(0, moved) and at_most(moved, 1)


TABLES = [
    table(
        "risk_weights",
        "The criteria and indicators, in the hierarchy's order.",
        siblings_sum_to_one,
        weights_multiply_down,
        indicators_are_the_leaves,
        null_together("variable", "direction", "lower", "upper", "tail"),
        ordered("lower", "upper"),
        node=text("Its name.", unique=True),
        parent=text("The criterion above it, or `(goal)`."),
        local_weight=share("Its share among its siblings."),
        weight=share("Its share of the whole."),
        variable=text("For an indicator: its column or item.", null=True),
        direction=text("For an indicator.", "higher_is_worse", "higher_is_better", null=True),
        lower=number("The low end of its range.", null=True),
        upper=number("The high end.", null=True),
        tail=share("The share of its scale that is kept for outliers beyond the risky end.", null=True),
    ),
    table(
        "risk_consistency",
        "A row per matrix, and a last one for the whole hierarchy.",
        whole_comes_last,
        null_together("criterion", "size", "open", "lambda_max"),
        open_pairs_exist,
        ordered("size", "lambda_max"),
        index_agrees,
        ratio_agrees,
        criterion=text("Whose children it compares; null for the whole.", null=True),
        expert=text("Where there are several: whose it is, or null for them pooled.", null=True),
        size=count("Its rows.", null=True),
        open=count("The pairs that were not judged.", null=True),
        lambda_max=number("Its largest eigenvalue, as the method estimates it.", null=True),
        consistency_index=number("(lambda_max - size) / (size - 1). The whole adds them up by weight."),
        random_index=number("The same for random judgements."),
        consistency_ratio=number("The one over the other."),
    ),
    table(
        "risk_grades",
        "The grades, from the least risk.",
        grades_rise_from_zero,
        grade=text("Its name.", unique=True),
        lower=share("Its lowest score."),
        records=count("Records with it."),
    ),
    table(
        "risk_forces",
        "The values that force a grade.",
        one_row_per("indicator", "grade"),
        indicator=text("The indicator."),
        grade=text("The least grade that a record then has."),
        threshold=number("The value. Any riskier one forces the grade too."),
    ),
    table(
        "risk_scores",
        "A row per record, in source order. One that lacks an indicator has no score.",
        null_together("grade", "rank"),
        grade_has_its_grounds,
        rank_follows_score,
        grades_are_bands,
        risk_has_a_driver,
        null_together("grade_move", "grade_node"),
        ordered(-1, "grade_move", 1),
        source_row=count("Its first row in `clean`."),
        record=text("Its key or id; else its site with its date or row; else its row."),
        score=share("From 0, the least risk, to 1.", null=True),
        grade=text("Its grade.", null=True),
        rank=count("From 1, the riskiest: by grade, then by score.", null=True),
        driver=text("The indicator that contributes most.", null=True),
        grade_move=number("The least change of one weight that changes its grade.", null=True),
        grade_node=text("Which weight that is.", null=True),
        site=text("Its site.", null=True),
        forced_by=text("The indicator that forces this grade on it, if one does.", null=True),
    ),
    table(
        "risk_sites",
        "A row per site, the riskiest first. It is empty unless a column names the sites.",
        null_together("grade", "rank", "worst_record", "worst_grade"),
        grade_has_its_grounds,
        rank_follows_score,
        grades_are_bands,
        rank=count("From 1, the riskiest: by grade, then by score.", null=True),
        site=text("Its name.", unique=True),
        score=share("The mean of its records' scores.", null=True),
        grade=text("That score's, or the highest that is forced on any of its records.", null=True),
        forced_by=text("The indicator that forces this grade on one of its records, if one does.", null=True),
        records=count("How many it has."),
        worst_record=text("Its riskiest record.", null=True),
        worst_grade=text("That record's grade.", null=True),
        latest_grade=text("The grade of its latest record that has one, if the config has a time.", null=True),
        column=text("The column that names the sites."),
    ),
    table(
        "risk_contributions",
        "A row per record and indicator. A record's add up to its score.",
        ordered(0, "contribution", 1),
        source_row=count("The record's first row in `clean`."),
        indicator=text("The indicator."),
        contribution=number("Its weight times its scaled value.", null=True),
    ),
    table(
        "risk_sensitivity",
        "How far each weight must move to matter, the others keeping their proportions. Null if no move does.",
        null_together("grade_move", "grade_record"),
        null_together("rank_move", "rank_record"),
        null_together("top_move", "top_record"),
        moves_leave_a_share,
        node=text("The criterion or indicator.", unique=True),
        weight=share("Its weight now."),
        grade_move=number("The least change, up or down, at which some record's grade changes.", null=True),
        grade_record=text("That record.", null=True),
        rank_move=number("The least change at which the three riskiest records, or their order, change.", null=True),
        rank_record=text("The record that moves up.", null=True),
        top_move=number("The least change at which another record draws level with the riskiest.", null=True),
        top_record=text("That record.", null=True),
    ),
]
