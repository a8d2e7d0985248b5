"""The tables of the steps hubs and networks. The step risk adds its network to the same ones."""

import pyarrow as pa
from pandas import Series

from rulemill.schemas.base import column, count, number, share, table, text
from rulemill.schemas.invariants import (
    invariant,
    null_together,
    one_row_per,
    ordered,
)

_TARGET = text("What is predicted.")
_MODEL = text(
    "`bp_all` is a network on all inputs, and `total` a line on the record's total of other counts.",
    *("bp", "rbf", "linear", "mean", "bp_all", "total"),
)


@invariant
def target_is_no_input(target: Series, input: Series) -> Series:
    """No target is predicted from itself."""
    return target != input


@invariant
def networks_have_units(model: Series, units: Series) -> Series:
    """Networks have hidden `units`, and the other models have none."""
    return model.isin(["bp", "rbf", "bp_all"]) == (units > 0)


@invariant
def scale_is_positive(scale: Series) -> Series:
    """`scale` is above 0."""
    return scale > 0


@invariant
def units_take_the_same_inputs(target: Series, weights: Series) -> Series:
    """A target's units have equally many `weights`."""
    return weights.list.len().groupby(target).nunique() == 1


@invariant
def steps_rise(target: Series, model: Series, step: Series) -> Series:
    """`step` rises along each model's curve."""
    return step > step.groupby([target, model]).shift(fill_value=-1)


TABLES = [
    table(
        "hubs",
        "Each target's inputs, with the rule input → target where one selected it.",
        target_is_no_input,
        null_together("support", "confidence", "lift"),
        ordered("support", "confidence", "lift"),
        target=_TARGET,
        input=text("What it is predicted from."),
        support=share("The rule's, on the mined records.", null=True),
        confidence=share("The rule's.", null=True),
        lift=number("The rule's.", null=True),
    ),
    table(
        "models",
        "A row per target.",
        null_together("network", "applied", "intercept"),
        target=text("What is predicted.", unique=True),
        network=text("The network that `predictions` and the sentence are about.", "bp", "rbf", null=True),
        applied=text(
            "What `score` uses: the least holdout error, or the network without a holdout.",
            "bp",
            "rbf",
            "linear",
            null=True,
        ),
        intercept=number("That model's constant.", null=True),
        shortfall=number(
            "For a count: the (actual - predicted) / √predicted that 2% of records fall below.", null=True
        ),
        sentence=text("How the network did, in words."),
    ),
    table(
        "network_metrics",
        "How each model does. R is Pearson's, and null where either side is constant.",
        one_row_per("target", "model"),
        networks_have_units,
        ordered(0, "mined_mae", "mined_rmse"),
        null_together("holdout_mae", "holdout_rmse"),
        ordered(0, "holdout_mae", "holdout_rmse"),
        ordered(-1, "mined_r", 1),
        ordered(-1, "holdout_r", 1),
        target=_TARGET,
        model=_MODEL,
        inputs=count("How many it takes, counting each learned value of a category."),
        units=count("Its hidden units.", null=True),
        steps=count("The training steps that were tried at that size.", null=True),
        holdout_r=number("On the holdout.", null=True),
        holdout_rmse=number("The root mean square error there.", null=True),
        holdout_mae=number("The mean absolute error there.", null=True),
        mined_r=number("On the records that it learned from.", null=True),
        mined_rmse=number("The same."),
        mined_mae=number("The same."),
        slope=number("Of the line of predicted on actual, on the holdout if there is one.", null=True),
        offset=number("That line's value at 0.", null=True),
    ),
    table(
        "model_inputs",
        "The inputs of the applied models. Each is cut to its floor and ceiling, then standardised. "
        "A category has a row for each value that was learned, which is 1 or 0 in a record.",
        null_together("lower", "upper"),
        ordered("floor", "lower", "mean", "upper", "ceiling"),
        scale_is_positive,
        target=_TARGET,
        input=text("Its name."),
        importance=number("The rise in holdout RMSE when it is shuffled. A category's rows share theirs."),
        lower=number("The least value learned from.", null=True),
        upper=number("The greatest.", null=True),
        mean=number("What is taken off it, and stands in where it is missing."),
        scale=number("What it is then divided by."),
        floor=number("The low end of a risk indicator's range; otherwise -inf."),
        ceiling=number("The high end; otherwise inf."),
        value=text("For a category: the value, or an empty text for a blank cell.", null=True),
    ),
    table(
        "model_units",
        "The hidden units of the applied models. A linear model has one, without a sigmoid.",
        units_take_the_same_inputs,
        target=_TARGET,
        weights=column(pa.list_(pa.float64()), "One for each row of `model_inputs`; for an RBF network, the centre."),
        bias=number("For an RBF network, the width."),
        output=number("The unit's weight in the prediction."),
    ),
    table(
        "learning_curves",
        "The error as training went on.",
        steps_rise,
        ordered(0, "training_rmse"),
        ordered(0, "validation_rmse"),
        target=_TARGET,
        model=_MODEL,
        step=count("Steps so far."),
        training_rmse=number("On the records being fitted."),
        validation_rmse=number("On the fifth of the mined records that decides when to stop.", null=True),
    ),
    table(
        "predictions",
        "The network's answers on the holdout, or on the mined records if there is none.",
        target=_TARGET,
        source_row=count("The record's first row in `clean`."),
        actual=number("Its value."),
        predicted=number("By the BP network of a hub, or the RBF network of `risk`."),
    ),
]
