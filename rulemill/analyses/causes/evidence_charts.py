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
BAND_WIDTH = 13  # characters to a line of a band's label, which breaks a range of dates in two
SMALL_RATE = 0.095  # below which a figure has a decimal
MOST_WRITTEN = 12  # bars, or cells to a row, that have room for their figures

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
            charts.upright(place + 0.5, after["start"])
            for place, (before, after) in enumerate(pairwise(rows))
            if after["start"] and _is_inside(before) != _is_inside(after)
        ]
        figures = charts.written(map(self._figure, rows)) if len(rows) <= MOST_WRITTEN else {}
        hovers = [self._hover(row, f"{measure}: {row['value']}") for row in rows]
        bars = charts.bars(range(len(rows)), map(self._height, rows), colours, hovers, **figures)
        xaxis = charts.category_axis([row["value"] for row in rows], measure, BAND_WIDTH)
        return Chart(
            name=f"{self.prefix}along {measure}",
            title=_("Along %(measure)s", measure=measure),
            traces=[bars],
            layout={"xaxis": xaxis, "yaxis": self._yaxis(), "shapes": limits},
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
        heatmap = charts.heatmap(of_each(self._height), self.colour, of_each(hover), figures)
        layout = {
            "xaxis": charts.category_axis([cells[0]["value"] for cells in columns], across, BAND_WIDTH),
            "yaxis": charts.category_axis([cells[0]["other_value"] for cells in grid], up, BAND_WIDTH),
            "shapes": list(self._outline(grid)),
            "height": max(charts.HEIGHT, charts.FRAME_HEIGHT + height * charts.BAR_HEIGHT),
        }
        return Chart(
            name=f"{self.prefix}pair",
            title=_("%(first)s against %(second)s", first=up, second=across),
            traces=[heatmap],
            layout=layout,
            note=_("%(measure)s. The outlined cells meet the conditions; empty ones have no records.", measure=self._y),
        )

    def over_time(self, rows: list[Row]) -> Chart:
        def series(side: list[Row], colour: str, name: str) -> Trace:
            hovers = [self._hover(row, name, row["value"]) for row in side]
            times = map(itemgetter("time"), side)
            return charts.line(times, map(self._height, side), colour, hovers, name, mode="lines+markers")

        return Chart(
            name=f"{self.prefix}time",
            title=_("Over time"),
            traces=[series(*side) for side in self._sides(rows)],
            layout={"xaxis": charts.axis(rows[0]["measure"], type="date"), "yaxis": self._yaxis()},
            note=_("Each point is a period of about equally many records. A condition on the time is left aside."),
        )

    def within(self, rows: list[Row]) -> Chart:
        column, part = rows[0]["measure"], rows[0]["part"]
        strata = list(grouped(rows, "value"))

        def series(side: list[Row], colour: str, name: str) -> Trace:
            hovers = [self._hover(row, name, f"{column}: {row['value']}") for row in side]
            places = [strata.index(row["value"]) for row in side]
            return charts.bars(places, map(self._height, side), colour, hovers, name)

        note = _("If the finding is real, the coloured bar differs from the grey one in each pair.")
        if part:
            note = _("Only “%(part)s” is compared, where any other conditions hold. It does not stand.", part=part)
        return Chart(
            name=f"{self.prefix}within {column}",
            title=_("Within each %(column)s", column=column),
            traces=[series(*side) for side in self._sides(rows)],
            layout={"xaxis": charts.category_axis(strata, column, BAND_WIDTH), "yaxis": self._yaxis()},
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
    def _y(self) -> str:
        if self.is_numeric:
            return _("Median %(column)s", column=self.conclusion)
        return _("Share where %(conclusion)s", conclusion=self.conclusion)

    def _yaxis(self) -> dict[str, Any]:
        title = {"text": charts.label(self._y, charts.LABEL_WIDTH + 6)}
        return (charts.axis() if self.is_numeric else charts.share_axis()) | {"title": title}

    def _height(self, row: Row) -> float | None:
        return float(row["median" if self.is_numeric else "rate"]) if row["records"] else None

    def _figure(self, row: Row) -> str:
        if not row["records"]:
            return ""
        if self.is_numeric:
            return f"{row['median']:.4g}"
        return f"{row['rate']:.1%}" if 0 < row["rate"] < SMALL_RATE else f"{row['rate']:.0%}"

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
