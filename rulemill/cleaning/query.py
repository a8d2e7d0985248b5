"""`source.query`: the user's SQL over the table `source`, before cleaning."""

import re
from dataclasses import replace

import pyarrow as pa

from rulemill import sql
from rulemill.cleaning.formats import parse_all
from rulemill.cleaning.words import Parsed
from rulemill.config.plan import Plan
from rulemill.errors import ConfigError, DataError
from rulemill.sources.extract import FILE, ROW, Decision, Extract, numbered

_MERGES_ROWS = re.compile(r"\b(distinct|group\s+by|union|intersect|except|pivot|unpivot|natural)\b", re.I)


def apply(extract: Extract, query: str, plan: Plan) -> Extract:
    """The query's result. It sees a column as numbers or times only if every value is one, and else as text."""
    raw, names, traces = extract.table, extract.names, extract.traces
    unchecked: dict[str, object] = {"map": {}, "min": None, "max": None, "allowed": ()}  # these apply to the result
    lenient = replace(plan, columns={n: c.model_copy(update=unchecked) for n, c in plan.columns.items()})
    columns, notes, left = {}, [], []
    spelled = dict(zip(plan.spelled(names), names, strict=True))
    for name, parsed in parse_all([*spelled], lambda n: raw[spelled[n]], lenient, extract.semicolons).items():
        columns[name] = raw[spelled[name]]
        if not isinstance(parsed, Parsed):
            left.append(f"{name} is text: {parsed.key[-1]} {parsed}")
        elif faults := [(int(rows[0]), reason) for rows, reason in parsed.faults if len(rows)]:
            row, reason = faults[0]
            left.append(f"{name} is text: {columns[name][row]} in row {raw[ROW][row]} {reason}. Use TRY_CAST.")
        else:
            columns[name] = parsed.values
            notes += [Decision("before the query", f"{name}: {what} ({n:,})") for what, n in parsed.repairs.items()]
    # The row numbers pass through `SELECT *`, but would make every row distinct.
    columns |= {name: raw[name] for name in traces if not _MERGES_ROWS.search(query) or name in query}

    with sql.connect() as connection:
        connection.register("source", pa.table(columns))
        try:
            result = sql.select(connection, query, ("source", "query"))
        except ConfigError as error:
            hints = [hint for hint in left if hint.partition(" is text")[0].lower() in query.lower()]
            raise ConfigError("\n".join([str(error), *hints]), error.key) from None
    if not len(result):
        raise DataError(f"source.query leaves none of the {len(raw):,} rows.")
    notes.append(Decision("query", f"{len(raw):,} rows in, {len(result):,} out"))
    traced = all(result.column_names.count(name) == 1 and not result[name].null_count for name in traces)
    if traced and pa.types.is_integer(result[ROW].type):
        table = numbered(result.drop_columns(traces), result[ROW].to_numpy())
        table = table.append_column(FILE, result[FILE]) if FILE in traces else table
    else:
        table = numbered(result)
        notes.append(Decision(ROW, "counts the rows of the query's result"))
    return Extract(table, extract.rejected, extract.decisions + notes)
