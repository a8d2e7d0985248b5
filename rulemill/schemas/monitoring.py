"""The history of monitoring. It lives beside the runs, and `query` shows it with any of them."""

import pyarrow as pa
from pandas import Series

from rulemill.config.monitoring import CHECKS
from rulemill.schemas.base import column, count, flag, number, share, table, text
from rulemill.schemas.invariants import (
    at_most,
    implies,
    invariant,
    null_together,
    one_row_per,
    ordered,
    whole,
)

_NUMBER, _BATCH = count("The batch's number."), text("The batch's name.")
_RUN = text("The call of `monitor` that wrote the row.")
_TIME = pa.timestamp("s")
_ALERT = {
    "alert_id": text("The same from its start to its end."),
    "batch": text("The batch's name; empty where it is about none."),
    "check": text("The kind of check.", *CHECKS),
    "subject": text("What changed."),
    "status": text("What happened to it.", "new", "worsened", "ended", "accepted"),
    "direction": text("`changed` is for better or worse; `noted` is harmless.", "worse", "changed", "better", "noted"),
    "adverse": flag("Whether it wakes anyone: it is new or worsened, and worse or changed."),
    "message": text("In words."),
    "related": count("Other changes that it stands for. `checks` has them."),
    "number": count("The batch's number.", null=True),
    "raised_at": column(_TIME, "In UTC."),
    "run": _RUN,
    "since": text("The batch in which the change seems to have begun.", null=True),
    "since_number": count("That batch's number.", null=True),
    "next_step": text("For an adverse one: a line for each thing to do, which ends in its command.", null=True),
}


@invariant
def times_are_in_order(first_time: Series, last_time: Series) -> Series:
    """`first_time` is not after `last_time`."""
    return ~(first_time > last_time)


@invariant
def unreadable_is_unchecked(status: Series, records: Series, checks: Series) -> Series:
    """An unreadable batch has no records and no checks."""
    return implies(status == "unreadable", (records == 0) & (checks == 0))


@invariant
def rate_is_of_records(records: Series, rate: Series) -> bool:
    """`records` is at least 1, and `rate` × `records` is a whole number."""
    return at_most(1, records) and whole(rate * records)


@invariant
def flagged_is_kept(flagged: Series, kept: Series) -> Series:
    """A flagged rate is kept."""
    return implies(flagged, kept)


@invariant
def alert_is_for_flagged(flagged: Series, alert_id: Series) -> Series:
    """Only a flagged rate has an alert."""
    return implies(alert_id.notna(), flagged)


@invariant
def adverse_agrees(status: Series, direction: Series, adverse: Series) -> Series:
    """An alert is `adverse` if it is new or worsened and also worse or changed, and only then."""
    return adverse == (status.isin(["new", "worsened"]) & direction.isin(["worse", "changed"]))


@invariant
def named_batch_has_a_number(batch: Series, number: Series) -> Series:
    """An alert that names a batch has its `number`."""
    return implies(batch != "", number.notna())


@invariant
def outcome_takes_an_attempt(attempts: Series, error: Series, delivered_at: Series) -> Series:
    """A delivery that has failed or arrived has been attempted."""
    return implies(error.notna() | delivered_at.notna(), attempts > 0)


_ALERT_CHECKS = (adverse_agrees, named_batch_has_a_number)


TABLES = [
    table(
        "batches",
        "A row for each file, set of new rows or period that monitoring has taken.",
        ordered(1, "number"),
        null_together("first_time", "last_time"),
        times_are_in_order,
        unreadable_is_unchecked,
        number=count("From 1.", unique=True),
        batch=_BATCH,
        status=text("`held`: its records wait for their periods to end.", "checked", "held", "unreadable"),
        records=count("Its records."),
        set_aside=count("Its faulty rows."),
        checks=count("The rates that were checked."),
        first_time=column(_TIME, "Its earliest record's.", null=True),
        last_time=column(_TIME, "Its latest record's.", null=True),
        baseline=text("The run that it was compared with."),
        checked_at=column(_TIME, "In UTC."),
        run=_RUN,
        unchecked=text("What could not be checked in it, and why.", null=True),
    ),
    table(
        "checks",
        "Every rate of the latest 60 batches, and of earlier ones those that are kept.",
        rate_is_of_records,
        ordered("lower", "expected", "upper"),
        flagged_is_kept,
        alert_is_for_flagged,
        number=_NUMBER,
        batch=_BATCH,
        check=_ALERT["check"],
        subject=text("What was measured."),
        rule_id=text("The rule, where it is about one.", null=True),
        records=count("The records that the rate is a share of."),
        rate=share("In this batch."),
        expected=share("Its usual level, in this season."),
        lower=share("The smallest fall that this batch alone could show is to here; null if none.", null=True),
        upper=share("The same for a rise.", null=True),
        p_value=share("Of this batch alone: one-sided, before the correction for all the checks."),
        flagged=flag("True from when its evidence reaches the threshold until it is back at its usual level."),
        alert_id=text("The alert that stands for it.", null=True),
        kept=flag("True for the flagged ones, the findings' rules, and the rates of whole batches."),
        run=_RUN,
        evidence=number(
            "Accumulated, as -log10(p / √periods): of the batches since the change began, or else of the most unusual "
            "recent stretch. It is 0 if none differs by `min_effect`.",
            null=True,
        ),
        threshold=number("The evidence at which it is flagged.", null=True),
    ),
    table("alerts", "A row each time that an alert starts, worsens, ends or is accepted.", *_ALERT_CHECKS, **_ALERT),
    table(
        "open_alerts",
        "The first rows of the alerts that have not ended.",
        *_ALERT_CHECKS,
        **_ALERT,
        latest=text("Its figure in the latest batch, in words.", null=True),
    ),
    table(
        "alert_records",
        "For each adverse alert about a rise, up to 1,000 of the records that count towards it since it began. Those "
        "in the places that it names come first, and then the latest.",
        alert_id=text("Its row of `alerts`."),
        number=count("The `number` of that row."),
        batch=text("The batch that the record came in."),
        source_row=count("Its row in its file."),
        record=text("Its key, id or row."),
        place=text("If it is in a place that the alert names, that as a DuckDB predicate.", null=True),
        run=_RUN,
    ),
    table(
        "outside",
        "The records that are beyond a limit or have an extreme value. Also those outside the best grade's ranges: of "
        "the latest batch, and of those where their rate was flagged.",
        number=_NUMBER,
        batch=_BATCH,
        source_row=count("Its row in its file."),
        record=text("Its key, id or row."),
        columns=text("The columns in which it is outside."),
        kept=flag("Whether its check was flagged."),
        run=_RUN,
        check=text("The check that listed it; `level` is for an extreme value.", "outside", "limit", "level"),
    ),
    table(
        "deliveries",
        "A row for each batch with adverse alerts and each channel.",
        one_row_per("delivery_id", "channel"),
        outcome_takes_an_attempt,
        delivery_id=text("The same on every attempt, so that a receiver can drop repeats."),
        channel=text("Where it goes.", "event", "webhook", "block"),
        payload=text("What is sent, in JSON."),
        attempts=count("So far."),
        error=text("Why the last attempt failed.", null=True),
        delivered_at=column(_TIME, "In UTC; null while it is pending.", null=True),
        run=_RUN,
        refused_at=column(_TIME, "In UTC, if the receiver refused it for good.", null=True),
    ),
]
