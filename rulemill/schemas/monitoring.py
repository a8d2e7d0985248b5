"""The history of monitoring. It lives beside the runs, and `query` shows it with any of them."""

import pyarrow as pa

from rulemill.config.monitoring import CHECKS
from rulemill.schemas.base import column, count, flag, share, table, text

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
}

TABLES = [
    table(
        "batches",
        "A row for each file, set of new rows or period that monitoring has taken.",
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
    ),
    table(
        "checks",
        "Every rate of the latest 60 batches, and of earlier ones those that are kept.",
        number=_NUMBER,
        batch=_BATCH,
        check=_ALERT["check"],
        subject=text("What was measured."),
        rule_id=text("The rule, where it is about one.", null=True),
        records=count("The records that the rate is a share of."),
        rate=share("In this batch."),
        expected=share("Its usual level, in this season."),
        lower=share("The smallest fall that this batch could show is to here; null if none.", null=True),
        upper=share("The same for a rise.", null=True),
        p_value=share("One-sided, before the correction for all the checks."),
        flagged=flag("Whether it is beyond a limit."),
        alert_id=text("The alert that stands for it.", null=True),
        kept=flag("True for the flagged ones, the findings' rules, and the rates of whole batches."),
        run=_RUN,
    ),
    table("alerts", "A row each time that an alert starts, worsens, ends or is accepted.", **_ALERT),
    table("open_alerts", "The first rows of the alerts that have not ended.", **_ALERT),
    table(
        "outside",
        "The records outside the best grade's ranges: of the latest batch, and of those where their rate was flagged.",
        number=_NUMBER,
        batch=_BATCH,
        source_row=count("The record's first row in its file."),
        record=text("Its key, id or row."),
        columns=text("The columns in which it is outside."),
        kept=flag("Whether the rate was flagged."),
        run=_RUN,
    ),
    table(
        "deliveries",
        "A row for each batch with adverse alerts and each channel.",
        delivery_id=text("The same on every attempt, so that a receiver can drop repeats."),
        channel=text("Where it goes.", "event", "webhook", "block"),
        payload=text("What is sent, in JSON."),
        attempts=count("So far."),
        error=text("Why the last attempt failed.", null=True),
        delivered_at=column(_TIME, "In UTC; null while it is pending.", null=True),
        run=_RUN,
    ),
]
