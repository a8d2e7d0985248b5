"""Type, repair and check the rows. Each ends up in `clean` or in `quarantine`."""

from rulemill.cleaning.passes import clean
from rulemill.config.plan import Plan
from rulemill.schemas import records
from rulemill.sources.snapshot import Snapshot
from rulemill.tasks.job import Job


def run(job: Job, plan: Plan) -> None:
    cleaned = clean(Snapshot(job.inputs["read"].folder), plan)
    columns, named = cleaned.columns.items(), {name for _, name in plan.mentions()}
    listed = {*plan.columns, *plan.history, plan.target} if plan.layout != "table" else named | {*plan.history}
    types = {name: parsed.type for name, parsed in columns}
    limits = {name: column for name, column in plan.columns.items() if name not in plan.history}
    job.write("clean", cleaned.table, records.clean(types, limits, cleaned.table.schema))
    job.write("quarantine", cleaned.quarantine)
    job.write(
        "repairs",
        [
            {"column": name, "repair": repair, "count": count}
            for name, parsed in columns
            for repair, count in sorted(parsed.repairs.items())
        ],
    )
    job.write(
        "columns",
        [
            {
                "column": name,
                "type": parsed.type,
                "declared": name in listed,
                "missing": parsed.values.null_count,
                "decimal": parsed.decimal,
                "unit": parsed.unit,
                "date_order": parsed.date_order,
                "note": parsed.note,
            }
            for name, parsed in columns
        ],
    )
