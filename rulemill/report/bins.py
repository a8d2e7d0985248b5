"""A histogram of each binned column, with its edges."""

from typing import Any

import numpy as np

from rulemill.report.charts import Series, chart
from rulemill.report.section import Section, grouped
from rulemill.sql import Connection, rows
from rulemill.text import literal, quoted

MOST_COLUMNS, SAMPLE, BARS = 48, 50_000, 40
VISIBLE = 0.1  # a rarer class is drawn higher, as if it had this share
HUGE = 1e300  # so that a range does not overflow


def values(connection: Connection, tables: set[str]) -> dict[str, Any]:
    """The columns of the findings come first, and the first minority class among them is picked out."""
    bins, marked = grouped(rows(connection, "FROM bins"), "column"), []
    names = [*bins]
    if "findings" in tables:
        used = "SELECT rank, unnest({}) AS item FROM findings JOIN rules USING (rule_id)"
        leading = rows(connection, f"FROM ({used.format('antecedent')}) JOIN items USING (item) ORDER BY rank, item")
        names = [*dict.fromkeys([*(row["column"] for row in leading if row["column"] in bins), *bins])]
        marked = rows(
            connection,
            f"""SELECT *, count / mined AS share
            FROM split, items LEFT JOIN ({used.format("consequent")}) USING (item)
            WHERE kind = 'category' AND "column" = target AND count > 0
            ORDER BY share > 0.5, rank NULLS LAST, share, item LIMIT 1""",
        )
    gain = max(1, round(VISIBLE / marked[0]["share"])) if marked else 1
    if not (names := names[:MOST_COLUMNS]):
        return {}
    step = 1 + rows(connection, "SELECT count(*) n FROM clean")[0]["n"] // SAMPLE
    flag = f"{quoted(marked[0]['column'])} IS NOT DISTINCT FROM {literal(marked[0]['value'])}" if marked else "false"
    numbers = ", ".join(f"{quoted(name)}::DOUBLE" for name in names)
    query = f"SELECT {flag}, {numbers} FROM clean WHERE hash(source_row) % {step} = 0"
    picked, *columns = (column.to_numpy() for column in connection.sql(query).to_arrow_table().columns)
    histograms = []
    for name, measured in zip(names, columns, strict=True):
        measured, edges = (
            measured.clip(-HUGE, HUGE),
            np.clip([row["upper"] for row in bins[name][:-1]], -HUGE, HUGE).tolist(),
        )
        cuts = _cuts(measured[~np.isnan(measured)], edges)
        series = [Series("steps", cuts.tolist(), (step * np.histogram(measured, cuts)[0]).tolist(), "faint")]
        series += [
            Series("steps", cuts.tolist(), (gain * step * np.histogram(measured[picked], cuts)[0]).tolist(), "bad")
        ] * bool(marked)
        labels = [(row["item"][len(name) + 1 :], row["count"]) for row in bins[name]]
        drawn = chart([*series, Series("marks", edges, [], "edge")], "", "rows")
        histograms.append({"name": name, "chart": drawn, "bins": labels, "method": bins[name][0]["method"]})
    return {
        "histograms": histograms,
        "total": len(bins),
        "marked": marked and marked[0]["item"],
        "gain": gain,
        "sampled": step > 1,
    }


def _cuts(values: np.ndarray, edges: list[float]) -> np.ndarray:
    """Each bar holds as many of the instrument's steps as the next, or smooth data would show spikes."""
    ends = [*edges, *np.quantile([*values, *edges], [0.002, 0.998])]
    low, high, distinct = min(ends), max(ends), np.unique(values if len(values) else edges)
    unit = max(np.diff(distinct).min() if len(distinct) > 1 else 1, (high - low) / 1e6)
    near = distinct[np.abs(distinct - low).argmin()]
    start, width = near - (np.ceil((near - low) / unit) + 0.5) * unit, unit * max(1, round((high - low) / BARS / unit))
    return start + width * np.arange((high - start) // width + 2)


SECTION = Section("bins", "Bins", "rules", values, "bins.html")  # only bins that rules were mined from
