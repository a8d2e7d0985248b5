"""`source.query`: the user's SQL over the table `source`, before cleaning."""

import re
from dataclasses import dataclass, field, replace

import pyarrow as pa

from rulemill import sql
from rulemill.cleaning.formats import parse_all
from rulemill.config.plan import Plan
from rulemill.errors import ConfigError, DataError
from rulemill.sources.extract import FILE, ROW, Decision, Extract, numbered

UNIT_OF = "unit of "  # and a column's name: the decision that lets new records be put on the same scale
_MERGES_ROWS = re.compile(r"\b(distinct|group\s+by|union|intersect|except|pivot|unpivot|natural)\b", re.I)


@dataclass
class _Input:
    """The table `source`."""

    columns: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    decisions: list[Decision] = field(default_factory=list)
    why_text: dict[str, str] = field(default_factory=dict)  # for the columns that were nearly numbers or times


def apply(extract: Extract, query: str, plan: Plan) -> Extract:
    """The query's result. It sees a column as numbers or times only if every value is one, and else as text."""
    source = _typed(extract, plan)
    for name in extract.traces:
        if name in query or not _MERGES_ROWS.search(query):  # they pass through `*`, but make every row distinct
            source.columns[name] = extract.table[name]
    with sql.connect() as connection:
        connection.register("source", pa.table(source.columns))
        try:
            result = sql.select(connection, query, ("source", "query"))
        except ConfigError as error:
            hints = [f"{name} is text: {why}" for name, why in source.why_text.items() if name.lower() in query.lower()]
            raise ConfigError("\n".join([str(error), *hints]), error.key) from None
    if not len(result):
        raise DataError(f"source.query leaves none of the {len(extract.table):,} rows.")

    decisions = [*extract.decisions, *source.decisions]
    decisions.append(Decision("query", f"{len(extract.table):,} rows in, {len(result):,} out"))
    traced = all(result.column_names.count(name) == 1 and not result[name].null_count for name in extract.traces)
    if traced and pa.types.is_integer(result[ROW].type):
        table = numbered(result.drop_columns(extract.traces), result[ROW].to_numpy())
        if FILE in extract.traces:
            table = table.append_column(FILE, result[FILE])
    else:
        table = numbered(result)
        decisions.append(Decision(ROW, "counts the rows of the query's result"))
    return Extract(table, extract.rejected, decisions)


def _typed(extract: Extract, plan: Plan) -> _Input:
    for_the_result: dict[str, object] = {"map": {}, "min": None, "max": None, "allowed": ()}
    settings = {name: column.model_copy(update=for_the_result) for name, column in plan.columns.items()}
    lenient = replace(plan, columns=settings, learned=plan.learned_before_query)
    raw = dict(zip(plan.spelled(extract.names), map(extract.column, extract.names), strict=True))
    source = _Input(dict(raw))
    for name, parsed in parse_all(list(raw), raw.__getitem__, lenient, extract.semicolons).items():
        if isinstance(parsed, ConfigError):
            source.why_text[name] = f"{parsed.key[-1]} {parsed}"
        elif parsed.unreadable:
            rows, texts, reason = parsed.unreadable[0]
            source.why_text[name] = f"{texts[0]} in row {extract.table[ROW][rows[0]]} {reason}. Use TRY_CAST."
        else:
            source.columns[name] = parsed.values
            for repair, count in parsed.repairs.items():
                source.decisions.append(Decision("before the query", f"{name}: {repair} ({count:,})"))
            if parsed.unit:
                source.decisions.append(Decision(UNIT_OF + name, parsed.unit))
    return source
