"""The tables of the step classify."""

import pyarrow as pa
from pandas import Series

from rulemill.schemas.base import ITEM_LIST, column, count, share, table, text
from rulemill.schemas.invariants import (
    invariant,
    null_together,
    numbered,
    one_row_per,
    ordered,
    whole,
)

_MODEL = text("The grader or baseline.", "rule_list", "profile", "tree", "commonest")


@invariant
def last_rule_fits_everything(antecedent: Series) -> bool:
    """The last rule has no conditions."""
    return len(antecedent.iloc[-1]) == 0


@invariant
def recall_is_of_records(records: Series, recall: Series) -> bool:
    """`recall` × `records` is a whole number. `recall` is null for a class without records."""
    return recall.isna().equals(records == 0) and whole(recall * records)


@invariant
def models_grade_the_same_records(model: Series, actual: Series, count: Series) -> bool:
    """A class has as many records under each model."""
    records = count.groupby([actual, model]).sum()
    by_class = records.groupby(level="actual")
    return by_class.min().equals(by_class.max()) and len(records) == actual.nunique() * model.nunique()


TABLES = [
    table(
        "profiles",
        "Each class's most likely range or value in each column, on the mined records.",
        one_row_per("consequent", "column"),
        consequent=text("The class."),
        column=text("The column."),
        item=text("Its most likely item in that class."),
        confidence=share("The share of the class that holds it."),
        base_rate=share("The share of all records that do."),
    ),
    table(
        "rule_list",
        "The rules that `score` applies. The first that fits gives the class, and the last fits everything.",
        numbered("position"),
        last_rule_fits_everything,
        ordered("count", "covered"),
        ordered("holdout_count", "holdout_covered"),
        position=count("From 1.", unique=True),
        rule_id=text("Made as in `rules`, though the rule need not be there."),
        antecedent=column(ITEM_LIST, "The conditions."),
        consequent=text("The class."),
        covered=count("Mined records that it grades."),
        count=count("Those that it grades correctly."),
        holdout_covered=count("Holdout records that it grades."),
        holdout_count=count("Those that it grades correctly."),
        probability=share("Its holdout share of correct grades, with the mined share worth five records more."),
    ),
    table(
        "grader_metrics",
        "How each grader does on the holdout, or on the mined records if there is none.",
        one_row_per("model"),
        null_together("p_value", "beats_guessing"),
        model=_MODEL,
        accuracy=share("The share graded correctly."),
        balanced_accuracy=share("The mean recall of the classes."),
        p_value=share("Against answers that are independent of the class.", null=True),
        beats_guessing=column(pa.bool_(), "Null where that cannot be tested.", null=True),
        sentence=text("The same in words."),
    ),
    table(
        "grader_recall",
        "The same, class by class.",
        one_row_per("model", "actual"),
        recall_is_of_records,
        model=_MODEL,
        actual=text("The class."),
        records=count("Its records."),
        recall=share("The share of them graded correctly.", null=True),
    ),
    table(
        "confusion",
        "The confusion matrices, without their empty cells.",
        one_row_per("model", "actual", "predicted"),
        ordered(1, "count"),
        models_grade_the_same_records,
        model=_MODEL,
        actual=text("The true class."),
        predicted=text("The answer."),
        count=count("Records."),
    ),
]
