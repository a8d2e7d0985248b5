"""The themes, the networks, the risk scores and monitoring in words."""

from rulemill.errors import listing
from rulemill.store.database import Connection, rows
from rulemill.store.results import Monitored
from rulemill.text import percent, plural


def themes(connection: Connection) -> list[str]:
    """A sentence on the map, then one for each cluster."""
    return [rows(connection, "FROM map")[0]["sentence"]] + [
        f"{row['label']} ({plural(row['rules'], 'rule')}, covering {percent(row['coverage'])} of the records)"
        for row in rows(connection, "FROM clusters")
    ]


def networks(connection: Connection) -> list[str]:
    return [row["sentence"] for row in rows(connection, "FROM models")] or [
        "No rule reaches the thresholds, so there are no hubs. "
        "Lower networks.min_confidence or networks.min_support, or name networks.targets."
    ]


def risk(connection: Connection) -> list[str]:
    indicators = rows(connection, "FROM risk_weights WHERE direction NOT NULL ORDER BY weight DESC, node")
    overall = rows(connection, "FROM risk_consistency")[-1]
    tested = f"The judgements have an overall consistency ratio of {overall['consistency_ratio']:.3f}."
    tested = tested if overall["random_index"] else "No judgement checks another, so their consistency is untested."
    heaviest = listing((f"{row['node']} {percent(row['weight'])}" for row in indicators), 3)
    grades = listing((f"{row['records']:,} {row['grade']}" for row in rows(connection, "FROM risk_grades")[::-1]), 12)
    told = [
        f"{tested} The weights: {heaviest}.",
        f"Grades: {grades}.",
    ]
    if top := rows(connection, "FROM risk_scores WHERE score NOT NULL ORDER BY rank, source_row LIMIT 3"):
        riskiest = (f"{row['record']} ({row['score']:.2f}, {row['grade']}, most from {row['driver']})" for row in top)
        told.append(f"The riskiest: {listing(riskiest)}.")
    for row in rows(connection, "FROM risk_sensitivity WHERE rank_move NOT NULL ORDER BY abs(rank_move), node LIMIT 1"):
        move = f"from {row['weight']:.3f} to {row['weight'] + row['rank_move']:.3f}"
        told.append(f"That order first changes when the weight of {row['node']} moves {move}.")
    if unscored := rows(connection, "SELECT count(*) n FROM risk_scores WHERE score IS NULL")[0]["n"]:
        told.append(
            f"No score for {plural(unscored, 'record')} with a missing indicator. A column's `fill` stands in for gaps."
        )
    if flat := [row["node"] for row in indicators if row["lower"] == row["upper"]]:
        told.append(f"{listing(flat)} never varies, and so adds nothing. Give it a `min` and `max`.")
    return told


def monitoring_lines(result: Monitored) -> list[str]:
    """One call of `monitor`: each batch with its alerts, then what is still open."""
    alerts, lines = result.history("alerts"), []

    def told(number: int | None) -> list[str]:
        own = (alert for alert in alerts if alert["number"] == number)
        return [f"  {'ALERT' if a['adverse'] else 'noted'} {a['alert_id']}: {a['message']}" for a in own]

    for batch in result.history("batches"):
        records = plural(batch["records"], "record")
        aside = f", {batch['set_aside']:,} set aside" * bool(batch["set_aside"])
        quiet = "" if told(batch["number"]) else ", nothing new"
        outcome = {
            "checked": f"{records}{aside}, {plural(batch['checks'], 'check')}{quiet}.",
            "held": f"{records}{aside}, to be checked by period.",
            "unreadable": "unreadable.",
        }
        lines += [f"{batch['batch']}: {outcome[batch['status']]}", *told(batch["number"])]
    lines = (lines or ["No new batch."]) + told(None)
    lines += [f"Still being written: {listing(result.unfinished)}."] * bool(result.unfinished)
    older = result.ledger.rows("SELECT * FROM open_alerts WHERE adverse AND run <> ?", result.run)
    return lines + [f"Still open since {a['batch'] or a['raised_at']}: {a['alert_id']}, {a['subject']}." for a in older]
