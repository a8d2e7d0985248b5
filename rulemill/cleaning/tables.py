"""The outcome of cleaning as tables."""

from typing import Any

import pyarrow as pa

from rulemill.cleaning.passes import Cleaned
from rulemill.config.plan import Plan
from rulemill.schemas import Checked, records


def tables_of(cleaned: Cleaned, plan: Plan) -> dict[str, Any]:
    types = {name: parsed.type for name, parsed in cleaned.columns.items()}
    limits = {name: column for name, column in plan.columns.items() if name not in plan.history}
    return {
        "clean": Checked(cleaned.table, schema=records.clean(types, limits, cleaned.table.schema)),
        "quarantine": cleaned.quarantine,
        "unreadable": _unreadable(cleaned),
        "repairs": _repairs(cleaned),
        "columns": _columns(cleaned, plan),
        "cautions": [caution._asdict() for caution in cleaned.cautions],
        "site_history": [
            {"column": name} | history.model_dump(include={"of", "take", "equals", "last", "searched"})
            for name, history in cleaned.site_history.items()
        ],
    }


def _unreadable(cleaned: Cleaned) -> dict:
    parts = [cells.append_column("column", pa.repeat(name, len(cells))) for name, cells in cleaned.unreadable.items()]
    if not parts:
        return {}
    cells = pa.concat_tables(parts).sort_by("position").drop_columns("position")
    return dict(zip(cells.column_names, cells.columns, strict=True))


def _repairs(cleaned: Cleaned) -> list[dict]:
    return [
        {"column": name, "repair": repair, "count": count}
        for name, parsed in cleaned.columns.items()
        for repair, count in sorted(parsed.repairs.items())
    ]


def _columns(cleaned: Cleaned, plan: Plan) -> list[dict]:
    """Among events and baskets, a column is mined only if it is declared, so a mere mention does not count there."""
    declared = {*plan.columns, *plan.history, *cleaned.site_history, *plan.targets}
    if plan.layout == "table":
        declared.update(name for _, name in plan.mentions())
    return [
        {
            "column": name,
            "type": parsed.type,
            "declared": name in declared,
            "missing": cleaned.gaps(name),
            "decimal": parsed.decimal,
            "unit": parsed.unit,
            "date_order": parsed.date_order,
            "note": parsed.note,
        }
        for name, parsed in cleaned.columns.items()
    ]
