"""Showing the results of earlier releases as today's. Their files are never changed."""

from rulemill.sql import Connection, rows

_REASON_CODE = """CASE
    WHEN reason LIKE 'no better than rule %' THEN 'simpler_rule'
    WHEN reason = 'no better than chance' THEN 'chance'
    WHEN reason = 'did not hold' THEN 'did_not_hold'
    WHEN reason = 'too few records' THEN 'too_few_records'
    WHEN reason LIKE 'too few independent %' THEN 'too_few_clusters'
    WHEN reason LIKE 'its bins %' THEN 'fitted_bins'
    END"""


def _of_its_rule(expression: str) -> str:
    return f"(SELECT {expression} FROM results.rules WHERE rules.rule_id = findings.rule_id)"


# By table, the columns that 0.1.0 lacks, and what stands for each.
_ADDED = {
    "rules": {"reason_code": _REASON_CODE, "reversed_within": "NULL::VARCHAR", "origin": "'mined'"},
    "split": {"group": "NULL::VARCHAR", "noticed_group": "false", "targets": "if(target IS NULL, [], [target])"},
    "risk_weights": {"tail": "if(direction IS NULL, NULL, 0)::DOUBLE"},
    "risk_scores": dict.fromkeys(["site", "forced_by"], "NULL::VARCHAR"),
    "clusters": {"label_share": "NULL::DOUBLE"},
    "model_inputs": {"value": "NULL::VARCHAR"},
    "findings": {
        "target": "(SELECT target FROM results.split)",
        "condition": "NULL::VARCHAR",
        "consequent": _of_its_rule("array_to_string(rules.consequent, ', ')"),
        "cases": "round(covered * confidence)::BIGINT",
        "expected": "confidence",
        **dict.fromkeys(["rate_elsewhere", "effect", "effect_lower", "effect_upper", "cost"], "NULL::DOUBLE"),
        **{name: _of_its_rule(f"rules.{name}") for name in ("design_effect", "p_value", "p_adjusted")},
        "later": "NULL::VARCHAR",
        **dict.fromkeys(["later_covered", "later_cases"], "NULL::BIGINT"),
        **dict.fromkeys(["coincides", "confounding", "confounded_by"], "NULL::VARCHAR"),
    },
}


def apply(connection: Connection) -> None:
    """A view with the missing columns hides each table that lacks some. Other threads find it in `memory`."""
    stored = rows(connection, "SELECT table_name, column_name FROM duckdb_columns() WHERE database_name = 'results'")
    for table, added in _ADDED.items():
        columns = {row["column_name"] for row in stored if row["table_name"] == table}
        missing = [f'{expression} AS "{name}"' for name, expression in added.items() if name not in columns]
        if columns and missing:
            connection.execute(f"CREATE VIEW memory.{table} AS SELECT *, {', '.join(missing)} FROM results.{table}")
            connection.execute(f"CREATE TEMP VIEW {table} AS FROM memory.{table}")
