"""A finding's evidence as charts, from its rows of `evidence_rates`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise, product
from operator import itemgetter
from typing import Any

from rulemill.language import _
from rulemill.report import charts
from rulemill.report.charts import GREY, RED, Chart, Trace
from rulemill.report.section import grouped
from rulemill.text import percent

MOSTLY = 0.5  # a band or cell is drawn as inside if more than this share of its records meet the condition
BAND_WIDTH = 18  # characters to a line of a band's label, which breaks a range of dates in two
SMALL_RATE = 0.095  # below which a figure has a decimal
MOST_WRITTEN = 8  # cells to a row that have room for their figures
ROOM = 0.6  # beyond the longest bar, as a share of it
PAIR_HEIGHT = 46  # pixels

Row = dict[str, Any]


def evidence_charts(rates: list[Row], conclusion: str, colour: str = RED, prefix: str = "") -> list[Chart]:
    """`prefix` starts their names."""
    drawing = _Drawing(conclusion, colour, prefix, is_numeric=any(row.get("cases") is None for row in rates))
    views = {"along": drawing.along, "pair": drawing.pair, "time": drawing.over_time, "within": drawing.within}
    by_chart = groupby(rates, lambda row: (row["view"], row.get("part"), row["measure"]))
    return [views[view](list(rows)) for (view, *_others), rows in by_chart]


@dataclass(frozen=True)
class _Drawing:
    conclusion: str
    colour: str  # of the records that meet the condition
    prefix: str
    is_numeric: bool

    def along(self, rows: list[Row]) -> Chart:
        measure = rows[0]["measure"]
        colours = [self.colour if _is_inside(row) else GREY for row in rows]
        limits = [
            charts.level(place + 0.5, _("limit %(value)s", value=after["start"]), above=self._is_shorter(before, after))
            for place, (before, after) in enumerate(pairwise(rows))
            if after["start"] and _is_inside(before) != _is_inside(after)
        ]
        hovers = [self._hover(row, f"{measure}: {row['value']}") for row in rows]
        bars = charts.bars(map(self._size, rows), range(len(rows)), colours, hovers, **self._captioned(rows))
        return Chart(
            name=f"{self.prefix}along {measure}",
            title=_("By %(measure)s", measure=measure),
            traces=[bars],
            layout=self._rows_layout([row["value"] for row in rows], rows) | {"shapes": limits},
            note=_("In colour: %(condition)s. Any other conditions hold in every bar.", condition=rows[0]["part"]),
        )

    def pair(self, rows: list[Row]) -> Chart:
        across, up = rows[0]["measure"], rows[0]["other"]
        height = len(grouped(rows, "other_value"))
        columns = [rows[start : start + height] for start in range(0, len(rows), height)]
        grid = [list(cells) for cells in zip(*columns, strict=True)]

        def hover(cell: Row) -> str:
            return self._hover(cell, f"{across}: {cell['value']}", f"{up}: {cell['other_value']}")

        def of_each(function: Callable[[Row], Any]) -> list[list]:
            return [list(map(function, cells)) for cells in grid]

        figures = of_each(self._figure) if len(columns) <= MOST_WRITTEN else None
        heatmap = charts.heatmap(of_each(self._size), self.colour, of_each(hover), figures)
        layout = {
            "xaxis": charts.category_axis([cells[0]["value"] for cells in columns], across, BAND_WIDTH),
            "yaxis": charts.category_axis([cells[0]["other_value"] for cells in grid], up, BAND_WIDTH),
            "shapes": list(self._outline(grid)),
            "height": max(charts.HEIGHT, 2 * charts.FRAME_HEIGHT + height * charts.BAR_HEIGHT),
        }
        return Chart(
            name=f"{self.prefix}pair",
            title=_("%(first)s against %(second)s", first=up, second=across),
            traces=[heatmap],
            layout=layout,
            note=_(
                "%(measure)s. The outlined cells meet the conditions; empty ones have no records.",
                measure=self._quantity,
            ),
        )

    def over_time(self, rows: list[Row]) -> Chart:
        def series(side: list[Row], colour: str, name: str) -> Trace:
            hovers = [self._hover(row, name, row["value"]) for row in side]
            times = map(itemgetter("time"), side)
            return charts.line(times, map(self._size, side), colour, hovers, name, mode="lines+markers")

        return Chart(
            name=f"{self.prefix}time",
            title=_("Over time"),
            traces=[series(*side) for side in self._sides(rows)],
            layout={
                "xaxis": charts.axis(rows[0]["measure"], type="date"),
                "yaxis": self._axis() | {"title": {"text": charts.label(self._quantity)}},
            },
            note=_("Each point is a period of about equally many records. A condition on the time is left aside."),
        )

    def within(self, rows: list[Row]) -> Chart:
        column, part = rows[0]["measure"], rows[0]["part"]
        strata = list(grouped(rows, "value"))

        def series(side: list[Row], colour: str, name: str) -> Trace:
            hovers = [self._hover(row, name, f"{column}: {row['value']}") for row in side]
            places = [strata.index(row["value"]) for row in side]
            return charts.bars(map(self._size, side), places, colour, hovers, name, **self._captioned(side))

        note = _("If the finding is real, the coloured bar differs from the grey one in each pair.")
        if part:
            note = _("Only “%(part)s” is compared, where any other conditions hold. It does not stand.", part=part)
        return Chart(
            name=f"{self.prefix}within {column}",
            title=_("Within each %(column)s", column=column),
            traces=[series(*side) for side in self._sides(rows)],
            layout=self._rows_layout(strata, rows, least_height=PAIR_HEIGHT),
            note=note,
        )

    def _sides(self, rows: list[Row]) -> list[tuple[list[Row], str, str]]:
        inside = [row for row in rows if _is_inside(row)]
        outside = [row for row in rows if not _is_inside(row)]
        sides = [(inside, self.colour, _("meets the conditions")), (outside, GREY, _("other records"))]
        return [side for side in sides if side[0]]

    def _outline(self, grid: list[list[Row]]) -> Iterator[dict[str, Any]]:
        """A line along each side that parts a cell inside the conditions from one that is not."""
        inside = {(x, y) for y, cells in enumerate(grid) for x, cell in enumerate(cells) if _is_inside(cell)}
        for (x, y), (dx, dy) in product(sorted(inside), [(1, 0), (-1, 0), (0, 1), (0, -1)]):
            if (x + dx, y + dy) not in inside:
                start = {"x0": x + (dx - dy) / 2, "y0": y + (dy - dx) / 2}
                end = {"x1": x + (dx + dy) / 2, "y1": y + (dy + dx) / 2}
                yield {"type": "line", "line": {"color": self.colour, "width": 2.5}} | start | end

    @property
    def _quantity(self) -> str:
        if self.is_numeric:
            return _("Median %(column)s", column=self.conclusion)
        return _("Share where %(conclusion)s", conclusion=self.conclusion)

    def _axis(self, **options: Any) -> dict[str, Any]:
        return (
            charts.axis(self._quantity, **options) if self.is_numeric else charts.share_axis(self._quantity, **options)
        )

    def _rows_layout(self, names: list[str], rows: list[Row], least_height: int = charts.BAR_HEIGHT) -> dict[str, Any]:
        """The bars start at 0, and leave room for their figures."""
        sizes = [0, *filter(None, map(self._size, rows))]
        room = ROOM * ((max(sizes) - min(sizes)) or 1)
        reach = [min(sizes) - room if min(sizes) < 0 else 0, max(sizes) + room]
        axis = self._axis(range=reach)
        if not self.is_numeric and reach[1] > 1:
            axis["tickvals"] = [0, 0.5, 1]
        return charts.rows_layout(names, axis, least_height)

    def _is_shorter(self, row: Row, other: Row) -> bool:
        return (self._size(row) or 0) < (self._size(other) or 0)

    def _size(self, row: Row) -> float | None:
        return float(row["median" if self.is_numeric else "rate"]) if row["records"] else None

    def _figure(self, row: Row) -> str:
        if not row["records"]:
            return ""
        if self.is_numeric:
            return f"{row['median']:.4g}"
        return f"{row['rate']:.1%}" if 0 < row["rate"] < SMALL_RATE else f"{row['rate']:.0%}"

    def _captioned(self, rows: list[Row]) -> dict[str, Any]:
        """The options for horizontal bars. Left to itself, Plotly drops the caption of a bar of no length."""
        positions = ["auto" if self._size(row) else "outside" for row in rows]
        return charts.written(map(self._caption, rows)) | {"orientation": "h", "textposition": positions}

    def _caption(self, row: Row) -> str:
        """A bar's figure, with the number of records behind it."""
        sizes = {"figure": self._figure(row), "records": f"{row['records']:,}"}
        return _("%(figure)s in %(records)s", **sizes) if self.is_numeric else _("%(figure)s of %(records)s", **sizes)

    def _hover(self, row: Row, *place: str) -> str:
        if not row["records"]:
            return ""
        records = f"{row['records']:,}"
        if self.is_numeric:
            figures = _("Median %(median)s in %(records)s records", median=self._figure(row), records=records)
        else:
            rate, cases = percent(row["rate"]), f"{row['cases']:,}"
            figures = _("%(rate)s: %(cases)s of %(records)s records", rate=rate, cases=cases, records=records)
        return charts.hover(*place, figures)


def _is_inside(row: Row) -> bool:
    return row["inside"] > MOSTLY
