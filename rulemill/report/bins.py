"""A histogram of each binned column, with its edges, stacked by the target's classes."""

from typing import Any

import numpy as np

from rulemill.errors import listing
from rulemill.language import N_, _
from rulemill.report import charts
from rulemill.report.charts import GREY, PALETTE, Chart
from rulemill.report.section import Section, grouped
from rulemill.sql import Connection, rows
from rulemill.text import literal, quoted

MOST_COLUMNS, SAMPLE, BARS = 48, 20_000, 30
MOST_EDGES = 12  # that are listed under a histogram
HUGE = 1e300  # so that a range does not overflow
TAIL = 0.002  # the share of the values that may lie off the chart at each end
_ITEMS_OF_FINDINGS = "SELECT rank, unnest(antecedent) AS item FROM findings JOIN rules USING (rule_id)"
_CONDITIONS = f"FROM ({_ITEMS_OF_FINDINGS}) JOIN items USING (item) ORDER BY rank, item"
_SEARCHED = "FROM conditions WHERE side = 'antecedent' ORDER BY rank, item"
# The rarest lie at the foot of a bar, where they are easiest to compare.
_CLASSES = f"""FROM (SELECT items.* FROM split, items WHERE kind = 'category' AND "column" = target AND count > 0
    ORDER BY count DESC, item LIMIT {len(PALETTE)}) ORDER BY count, item"""


def values(connection: Connection, tables: set[str]) -> dict[str, Any]:
    """The columns of the findings come first."""
    bins = grouped(rows(connection, "FROM bins"), "column")
    if not bins:
        return {}
    leading = []
    if "findings" in tables:
        parts = rows(connection, _SEARCHED if "conditions" in tables else _CONDITIONS)
        leading = [name for part in parts for name in (part["column"], part.get("other", "")) if name in bins]
    names = list(dict.fromkeys([*leading, *bins]))[:MOST_COLUMNS]
    classes = rows(connection, _CLASSES)

    [records] = rows(connection, "SELECT count(*) AS n FROM clean")
    one_in = 1 + records["n"] // SAMPLE
    labels, *columns = _sample(connection, names, classes, one_in)
    layers = [(row["value"], PALETTE[place], labels == place) for place, row in enumerate(classes)]
    if (labels < 0).any():
        layers.append((_("other rows") if classes else "", GREY, labels < 0))
    counted = _("rows") if one_in == 1 else _("rows, in a sample of 1 in %(n)s", n=one_in)
    histograms = [_histogram(bins[name], column, layers, counted) for name, column in zip(names, columns, strict=True)]
    return {"histograms": histograms, "total": len(bins)}


def _sample(connection: Connection, names: list[str], classes: list[dict], one_in: int) -> list[np.ndarray]:
    """Each row's position among the classes, or -1, and then its numbers."""
    cases = (f"WHEN {quoted(row['column'])} = {literal(row['value'])} THEN {n}" for n, row in enumerate(classes))
    label = f"CASE {' '.join(cases)} ELSE -1 END" if classes else "-1"
    numbers = ", ".join(f"{quoted(name)}::DOUBLE" for name in names)
    sample = connection.sql(f"SELECT {label}, {numbers} FROM clean WHERE hash(source_row) % {one_in} = 0")
    return [column.to_numpy() for column in sample.to_arrow_table().columns]


def _histogram(bins: list[dict], numbers: np.ndarray, layers: list[tuple[str, str, np.ndarray]], counted: str) -> Chart:
    """A layer is a class's name, its colour, and which of the numbers are of it."""
    name = bins[0]["column"]
    numbers = numbers.clip(-HUGE, HUGE)
    edges = np.clip([row["upper"] for row in bins[:-1]], -HUGE, HUGE).tolist()
    cuts = _cuts(numbers[~np.isnan(numbers)], edges)
    width = float(cuts[1] - cuts[0])
    middles = (cuts[:-1] + width / 2).tolist()
    traces = []
    for label, colour, chosen in layers:
        counts = np.histogram(numbers[chosen], cuts)[0].tolist()
        traces.append(charts.bars(middles, counts, colour, name=label, width=width, hovertemplate="%{y:,}"))
    layout = {
        "barmode": "stack",
        "hovermode": "x unified",
        "xaxis": charts.axis(showgrid=False, hoverformat=".4~g"),
        "yaxis": charts.axis(counted),
        "shapes": [charts.upright(edge) for edge in edges],
    }
    listed = listing((f"{edge:.10g}" for edge in edges), MOST_EDGES)
    note = _("Edges, by the method %(method)s: %(edges)s.", method=bins[0]["method"], edges=listed) if edges else ""
    return Chart(f"histogram {name}", name, traces, layout, note)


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


SECTION = Section("bins", N_("Bins"), "rules", values, "bins.html")  # only bins that rules were mined from
