"""The tables of the steps mine and validate."""

import numpy as np
from pandas import Series
from pandera.pyarrow import Check

from rulemill.schemas.base import ITEM_LIST, column, count, flag, number, share, table, text
from rulemill.schemas.invariants import (
    agree,
    at_most,
    falling,
    implies,
    invariant,
    null_together,
    one_row_per,
    ordered,
    whole,
)

REASON_CODES = ("simpler_rule", "chance", "did_not_hold", "too_few_records", "too_few_clusters", "fitted_bins")
_GROUP = text("With `mining.per`: the item whose records were mined.", null=True)
_LATER = {"null": True}  # filled in by the step validate
_CAUTIONS = ("set_aside", "unreadable", "markers", "type", "repeats", "fixes_target", "groups", "drift", "untestable")


@invariant
def given_confidence_is_stated(chosen: Series, min_confidence: Series) -> Series:
    """`min_confidence` is null only where rulemill chose it."""
    return implies(min_confidence.isna(), chosen)


@invariant
def sides_have_items(antecedent: Series, consequent: Series) -> Series:
    """Neither side is empty."""
    return (antecedent.list.len() > 0) & (consequent.list.len() > 0)


@invariant
def count_bears_out_support(count: Series, support: Series, group: Series, origin: Series) -> bool:
    """`count` is at least 1, and at least `support` times the largest count of its group and origin."""
    fewest_records = count.groupby([group, origin], dropna=False, sort=False).transform("max")
    return at_most(1, count) and at_most(support * fewest_records, count)


@invariant
def lift_gives_a_base_rate(support: Series, confidence: Series, lift: Series) -> bool:
    """The consequent's base rate, `confidence` / `lift`, is from `support` to 1."""
    base_rate = confidence / lift
    return at_most(support, base_rate) and at_most(base_rate, 1)


@invariant
def leverage_agrees(support: Series, lift: Series, leverage: Series) -> bool:
    """`leverage` = `support` - `support` / `lift`."""
    return agree(leverage, support - support / lift)


@invariant
def conviction_agrees(confidence: Series, lift: Series, conviction: Series) -> bool:
    """`conviction` = (1 - base rate) / (1 - `confidence`), or inf where `confidence` is 1."""
    has_misses = confidence < 1
    base_rate = confidence / lift
    # Multiplied out, since the division would magnify rounding where there are few misses.
    agrees = agree(conviction.where(has_misses) * (1 - confidence), 1 - base_rate)
    return agrees and (has_misses | (conviction == np.inf)).all()


@invariant
def holdout_confidence_agrees(holdout_covered: Series, holdout_count: Series, holdout_confidence: Series) -> bool:
    """`holdout_confidence` = `holdout_count` / `holdout_covered`, and is null where no record is covered."""
    known = holdout_confidence.notna()
    return known.equals(holdout_covered > 0) and agree(holdout_confidence, holdout_count / holdout_covered)


@invariant
def correction_never_lowers_p(p_value: Series, p_adjusted: Series) -> Series:
    """`p_adjusted` is at least `p_value`, however small both are."""
    return ~(p_adjusted < p_value)


@invariant
def verdict_has_its_grounds(verdict: Series, reason: Series, p_value: Series) -> Series:
    """A confirmed rule has a `p_value` and no `reason`. Any other verdict has a `reason`."""
    confirmed = verdict == "confirmed"
    refused = verdict.notna() & ~confirmed
    return implies(confirmed, p_value.notna()) & (reason.notna() == refused)


@invariant
def thresholds_rise(min_support: Series) -> Series:
    """`min_support` rises from row to row."""
    return min_support > min_support.shift(fill_value=0)


@invariant
def maximal_is_closed(closed: Series, maximal: Series) -> Series:
    """A maximal itemset is closed."""
    return implies(maximal, closed)


def support_of(records: np.ndarray | int, fuzzy: bool) -> Check:
    """For `rules` and `itemsets`, whose rows do not say how many records were mined, or whether to a degree."""

    @invariant
    def count_agrees_with_support(count: Series, support: Series) -> bool:
        """`count` = `support` × the mined records. With a fuzzy taxonomy, it is from that to all of them."""
        if fuzzy:
            return at_most(support * records, count) and at_most(count, records)
        return agree(support * records, count)

    return count_agrees_with_support


@invariant
def count_agrees_with_confidence(count: Series, confidence: Series) -> bool:
    """`count` / `confidence` is a whole number of records, unless the taxonomy is fuzzy."""
    return whole(count / confidence)


# For the reference: the checks that the step mine adds as it writes.
WRITERS_CHECKS = {
    "rules": [support_of(records=0, fuzzy=False), count_agrees_with_confidence],
    "itemsets": [support_of(records=0, fuzzy=False)],
}


TABLES = [
    table(
        "thresholds",
        "The thresholds that were applied.",
        one_row_per("group", "consequent"),
        ordered(1, "min_count"),
        ordered(0, "min_support"),
        given_confidence_is_stated,
        group=_GROUP,
        consequent=text("The class, or null for all rules.", null=True),
        min_count=count("The fewest records behind a rule."),
        min_support=number("That, as a share of the mined records."),
        min_confidence=share("Null where it follows each consequent's base rate.", null=True),
        max_length=count("Null for no limit.", null=True),
        chosen=flag("Whether rulemill chose the support or the confidence."),
    ),
    table(
        "rules",
        "Every rule that meets the thresholds on the mined records, and the rule of each finding, by falling lift.",
        sides_have_items,
        count_bears_out_support,
        ordered("weighted_support", "support", "confidence"),
        lift_gives_a_base_rate,
        leverage_agrees,
        conviction_agrees,
        falling("lift"),
        null_together("holdout_covered", "holdout_count"),
        ordered("holdout_count", "holdout_covered"),
        holdout_confidence_agrees,
        null_together("holdout_confidence", "holdout_lower", "holdout_upper"),
        ordered("holdout_lower", "holdout_confidence", "holdout_upper"),
        ordered("holdout_confidence", "holdout_lift"),
        null_together("p_value", "p_adjusted", "design_effect"),
        ordered(1, "design_effect"),
        correction_never_lowers_p,
        verdict_has_its_grounds,
        null_together("reason", "reason_code"),
        rule_id=text("Depends only on the rule's items.", unique=True),
        antecedent=column(ITEM_LIST, "The items of the condition, sorted."),
        consequent=column(ITEM_LIST, "The items of the conclusion, sorted."),
        count=count("Mined records that hold both sides, to any degree."),
        support=share("Their share of the mined records (of its group, with `mining.per`), or their mean degree."),
        weighted_support=share("With `taxonomy.weights`: support times the mean weight of the items.", null=True),
        confidence=share("The share of the antecedent's records that hold the consequent."),
        lift=number("Confidence over the consequent's base rate."),
        leverage=number("Support less what independence would give."),
        conviction=number("The miss rate under independence over the actual one; inf without misses."),
        group=_GROUP,
        holdout_covered=count("Holdout records that hold the antecedent.", **_LATER),
        holdout_count=count("Holdout records that hold both sides.", **_LATER),
        holdout_confidence=share("Confidence on the holdout.", **_LATER),
        holdout_lower=share("The lower end of its 95% interval.", **_LATER),
        holdout_upper=share("The upper end.", **_LATER),
        holdout_lift=number("Lift on the holdout.", **_LATER),
        design_effect=number("Dependent records that are worth one independent record.", **_LATER),
        p_value=share("The largest p of its tests; null if it was not a candidate.", **_LATER),
        p_adjusted=share("That, corrected for all the tests.", **_LATER),
        verdict=text("The outcome.", "confirmed", "unconfirmed", "redundant", **_LATER),
        reason=text("Why it is not confirmed.", **_LATER),
        reason_code=text("The same as a code.", *REASON_CODES, **_LATER),
        reversed_within=text("For a confirmed rule: a column within whose values the opposite holds.", **_LATER),
        origin=text(
            "A finding that was not mined as well is from the search. Its items are in `conditions`, it is measured on "
            "all the records, and it has no holdout figures.",
            "mined",
            "search",
        ),
    ),
    table(
        "support_curve",
        "The number of rules against the support threshold.",
        thresholds_rise,
        falling("rules"),
        falling("rules_with_lift"),
        ordered("rules_with_lift", "rules"),
        min_support=share("The threshold."),
        rules=count("Rules that reach it, whatever their lift."),
        rules_with_lift=count("Those that also reach `min_lift`, or where that is 0, have a lift above 1."),
    ),
    table(
        "itemsets",
        "With `mining.itemsets`: those itemsets, on all the mined records.",
        ordered(1, "count"),
        falling("support"),
        maximal_is_closed,
        items=column(ITEM_LIST, "The items, sorted."),
        count=count("Mined records that hold them all."),
        support=share("That, as a share."),
        closed=flag("No larger itemset within `max_length` has the same count."),
        maximal=flag("No larger itemset within `max_length` is frequent."),
    ),
    table(
        "cautions",
        "What a reader should know before acting on the findings.",
        kind=text("What it is about.", *_CAUTIONS),
        message=text("The caution in words."),
    ),
]
