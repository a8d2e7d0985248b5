"""A histogram of each binned column, with its edges."""

from typing import Any

import numpy as np

from rulemill.report.charts import Series, chart
from rulemill.report.sections import grouped
from rulemill.store.database import Connection, rows
from rulemill.text import literal, quoted

MOST_COLUMNS, SAMPLE, BARS = 48, 50_000, 40
HUGE = 1e300  # so that a range does not overflow


def summarise(connection: Connection, tables: set[str]) -> dict[str, Any]:
    """The columns of the findings come first, and the class of the first finding is picked out."""
    bins, marked = grouped(rows(connection, "FROM bins"), "column"), []
    names = [*bins]
    if "findings" in tables:
        used = "SELECT rank, unnest({}) AS item FROM findings JOIN rules USING (rule_id)"
        leading = rows(connection, f"FROM ({used.format('antecedent')}) JOIN items USING (item) ORDER BY rank, item")
        names = [*dict.fromkeys([*(row["column"] for row in leading if row["column"] in bins), *bins])]
        marked = rows(
            connection,
            f"""FROM ({used.format("consequent")}) JOIN items USING (item)
            WHERE kind = 'category' AND "column" = (SELECT target FROM split) ORDER BY rank LIMIT 1""",
        )
    if not (names := names[:MOST_COLUMNS]):
        return {}
    step = 1 + rows(connection, "SELECT count(*) n FROM clean")[0]["n"] // SAMPLE
    flag = f"{quoted(marked[0]['column'])} IS NOT DISTINCT FROM {literal(marked[0]['value'])}" if marked else "false"
    numbers = ", ".join(f"{quoted(name)}::DOUBLE" for name in names)
    query = f"SELECT {flag}, {numbers} FROM clean WHERE hash(source_row) % {step} = 0"
    picked, *columns = (column.to_numpy() for column in connection.sql(query).to_arrow_table().columns)
    histograms = []
    for name, values in zip(names, columns, strict=True):
        values, edges = (
            values.clip(-HUGE, HUGE),
            np.clip([row["upper"] for row in bins[name][:-1]], -HUGE, HUGE).tolist(),
        )
        ends = [*edges, *np.quantile([*values[~np.isnan(values)], *edges], [0.002, 0.998])]
        whole = np.array_equal(values, values.round(), equal_nan=True) and max(ends) - min(ends) < 2 * BARS
        cuts = np.arange(min(ends) // 1 - 0.5, max(ends) + 1) if whole else np.linspace(min(ends), max(ends), BARS + 1)
        series = [Series("steps", cuts.tolist(), (step * np.histogram(values, cuts)[0]).tolist(), "faint")]
        series += [
            Series("steps", cuts.tolist(), (step * np.histogram(values[picked], cuts)[0]).tolist(), "bad")
        ] * bool(marked)
        labels = [(row["item"][len(name) + 1 :], row["count"]) for row in bins[name]]
        drawn = chart([*series, Series("marks", edges, [], "edge")], "", "rows")
        histograms.append({"name": name, "chart": drawn, "bins": labels, "method": bins[name][0]["method"]})
    return {"histograms": histograms, "total": len(bins), "marked": marked and marked[0]["item"], "sampled": step > 1}
