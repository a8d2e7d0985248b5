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
TAIL = 0.002  # the share of the values that may lie off the chart at each end
_ITEMS_OF_FINDINGS = "SELECT rank, unnest({}) AS item FROM findings JOIN rules USING (rule_id)"
_CONDITIONS = f"FROM ({_ITEMS_OF_FINDINGS.format('antecedent')}) JOIN items USING (item) ORDER BY rank, item"
_SEARCHED = "FROM conditions WHERE side = 'antecedent' ORDER BY rank, item"
_MARKED_CLASS = f"""SELECT *, count / mined AS share
    FROM split, items LEFT JOIN ({_ITEMS_OF_FINDINGS.format("rules.consequent")}) USING (item)
    WHERE kind = 'category' AND "column" = target AND count > 0
    ORDER BY share > 0.5, rank NULLS LAST, share, item LIMIT 1"""


def values(connection: Connection, tables: set[str]) -> dict[str, Any]:
    """The columns of the findings come first, and the first minority class among them is picked out."""
    bins = grouped(rows(connection, "FROM bins"), "column")
    if not bins:
        return {}
    leading, marked = [], None
    if "findings" in tables:
        parts = rows(connection, _SEARCHED if "conditions" in tables else _CONDITIONS)
        leading = [name for part in parts for name in (part["column"], part.get("other", "")) if name in bins]
        marked = next(iter(rows(connection, _MARKED_CLASS)), None)
    names = list(dict.fromkeys([*leading, *bins]))[:MOST_COLUMNS]
    gain = max(1, round(VISIBLE / marked["share"])) if marked else 1

    [records] = rows(connection, "SELECT count(*) AS n FROM clean")
    one_in = 1 + records["n"] // SAMPLE
    in_class, *columns = _sample(connection, names, marked, one_in)
    weights = {"faint": np.full(len(in_class), one_in)}
    if marked:
        weights["bad"] = in_class * gain * one_in
    return {
        "histograms": [
            _histogram(name, column, bins[name], weights) for name, column in zip(names, columns, strict=True)
        ],
        "total": len(bins),
        "marked": marked and marked["item"],
        "gain": gain,
        "sampled": one_in > 1,
    }


def _sample(connection: Connection, names: list[str], marked: dict | None, one_in: int) -> list[np.ndarray]:
    """Whether each row is of the marked class, and then its numbers."""
    in_class = f"{quoted(marked['column'])} IS NOT DISTINCT FROM {literal(marked['value'])}" if marked else "false"
    numbers = ", ".join(f"{quoted(name)}::DOUBLE" for name in names)
    sample = connection.sql(f"SELECT {in_class}, {numbers} FROM clean WHERE hash(source_row) % {one_in} = 0")
    return [column.to_numpy() for column in sample.to_arrow_table().columns]


def _histogram(name: str, numbers: np.ndarray, bins: list[dict], weights: dict[str, np.ndarray]) -> dict[str, Any]:
    """`weights` has, for each style of bars, how many rows each of the numbers stands for."""
    numbers = numbers.clip(-HUGE, HUGE)
    edges = np.clip([row["upper"] for row in bins[:-1]], -HUGE, HUGE).tolist()
    cuts = _cuts(numbers[~np.isnan(numbers)], edges)
    series = []
    for style, weight in weights.items():
        heights, _ = np.histogram(numbers, cuts, weights=weight)
        series.append(Series("steps", cuts.tolist(), heights.tolist(), style))
    series.append(Series("marks", edges, [], "edge"))
    labels = [(row["item"].removeprefix(f"{name}="), row["count"]) for row in bins]
    return {"name": name, "chart": chart(series, "", "rows"), "bins": labels, "method": bins[0]["method"]}


def _cuts(numbers: np.ndarray, edges: list[float]) -> np.ndarray:
    """Each bar holds as many of the instrument's steps as the next, or smooth data would show spikes."""
    ends = [*edges, *np.quantile([*numbers, *edges], [TAIL, 1 - TAIL])]
    low, high = min(ends), max(ends)
    distinct = np.unique(numbers if len(numbers) else edges)
    resolution = np.diff(distinct).min() if len(distinct) > 1 else 1
    resolution = max(resolution, (high - low) / 1e6)
    width = resolution * max(1, round((high - low) / BARS / resolution))
    nearest = distinct[np.abs(distinct - low).argmin()]
    start = nearest - (np.ceil((nearest - low) / resolution) + 0.5) * resolution  # halfway between two readings
    return start + width * np.arange((high - start) // width + 2)


SECTION = Section("bins", "Bins", "rules", values, "bins.html")  # only bins that rules were mined from
