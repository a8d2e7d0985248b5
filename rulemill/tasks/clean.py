"""Type, repair and check the rows. Each ends up in `clean` or in `quarantine`."""

import pyarrow as pa

from rulemill.cleaning.passes import Cleaned, clean
from rulemill.config.plan import Plan
from rulemill.schemas import records
from rulemill.sources.snapshot import Snapshot
from rulemill.tasks.job import Job


def run(job: Job, plan: Plan) -> None:
    cleaned = clean(Snapshot(job.inputs["read"].folder), plan)
    types = {name: parsed.type for name, parsed in cleaned.columns.items()}
    limits = {name: column for name, column in plan.columns.items() if name not in plan.history}
    job.write("clean", cleaned.table, records.clean(types, limits, cleaned.table.schema))
    job.write("quarantine", cleaned.quarantine)
    job.write("unreadable", _unreadable(cleaned))
    job.write("repairs", _repairs(cleaned))
    job.write("columns", _columns(cleaned, plan))
    job.write("cautions", [caution._asdict() for caution in cleaned.cautions])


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
    declared = {*plan.columns, *plan.history, plan.target}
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
