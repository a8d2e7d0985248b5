"""The findings of the search for causes as rules, so that each has its row in the table `rules`."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.algorithms.mining.incidence import Sets
from rulemill.algorithms.mining.rules import Rules
from rulemill.analyses.rules.wording import REASONS
from rulemill.data.tables import Tables
from rulemill.schemas import TABLES
from rulemill.schemas.base import typed


def with_searched_rules(mined: dict[str, Any], tables: Tables, per: str | None) -> pa.Table:
    """The table `rules`, still by falling lift. A finding that was mined as well keeps that row."""
    rules = typed(mined, TABLES["rules"])
    findings = tables.table("findings")
    was_mined = rules["rule_id"].filter(pc.is_in(rules["rule_id"], findings["rule_id"].combine_chunks())).to_pylist()
    conditions = tables.rows("conditions")
    rows = [_row(finding, conditions, per) for finding in findings.to_pylist() if finding["rule_id"] not in was_mined]
    return pa.concat_tables([rules, pa.Table.from_pylist(rows, rules.schema)]).sort_by([("lift", "descending")])


def _row(finding: dict[str, Any], conditions: list[dict[str, Any]], per: str | None) -> dict[str, Any]:
    parts = [condition for condition in conditions if condition["rank"] == finding["rank"]]
    antecedent = [part for part in parts if part["side"] == "antecedent"]
    all_cases = round(finding["cases"] / finding["caught"])
    counts = finding["cases"], finding["covered"], all_cases, round(all_cases / finding["base_rate"])
    no_items = Sets.singles(np.zeros(1, np.int64))  # the measures need only the counts
    measures = Rules(no_items, no_items, *np.array(counts)[:, None]).measures()
    failed = finding["later"] == "failed"
    return {
        "rule_id": finding["rule_id"],
        "antecedent": sorted(part["item"] for part in antecedent),
        "consequent": [part["item"] for part in parts if part["side"] == "consequent"],
        "count": finding["cases"],
        **{name: values.item() for name, values in measures.items()},
        "group": next((part["item"] for part in antecedent if part["column"] == per), None),
        "design_effect": finding["design_effect"],
        "p_value": finding["p_value"],
        "p_adjusted": finding["p_adjusted"],
        "verdict": "unconfirmed" if failed else "confirmed",
        "reason": REASONS["did_not_hold"] if failed else None,
        "reason_code": "did_not_hold" if failed else None,
        "reversed_within": finding["confounded_by"] if finding["confounding"] == "reversed" else None,
        "origin": "search",
    }
