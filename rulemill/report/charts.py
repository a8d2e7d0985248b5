"""Charts as Plotly figures in plain dicts. The page draws them with plotly.js, and a notebook gets them as `Figure`s.

Plotly reads some HTML in its labels, so users' text must pass through `plain`, `label` or `hover`.
"""

import html
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

lazy import plotly.graph_objects as go

# Mid tones, which show on a light page and on a dark one.
BLUE, RED, AMBER, GREEN, GREY = "#3583c4", "#d9534a", "#e0a030", "#3d9b74", "#98a4b1"
PALETTE = (BLUE, AMBER, GREEN, "#9670c2", "#3fb4c0", "#d377ab", "#9c7b55")
GRID = "rgba(128, 140, 153, 0.22)"
CLEAR = "rgba(0, 0, 0, 0)"
DASHED = {"color": "#76828f", "width": 1.5, "dash": "dash"}

HEIGHT = 270  # pixels
LINE_HEIGHT = 16
BAR_HEIGHT, FRAME_HEIGHT = 23, 90  # of each row of a horizontal chart, and of all around them
LABEL_WIDTH, TITLE_WIDTH, HOVER_WIDTH = 24, 28, 40  # characters to a line
LONGEST_LABEL = 72

_AXIS = {
    "automargin": True,
    "gridcolor": GRID,
    "zeroline": False,
    "fixedrange": True,
    "ticks": "",
    "title": {"standoff": 8, "font": {"size": 12}},
}
STYLE = {
    "layout": {
        "font": {"family": "system-ui, sans-serif", "size": 12},
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "margin": {"l": 8, "r": 14, "t": 22, "b": 8},
        "xaxis": _AXIS | {"autotickangles": [0, -45, -90], "ticklabelstandoff": 3},
        "yaxis": _AXIS | {"ticklabelstandoff": 5},
        "legend": {"orientation": "h", "x": 0, "xref": "container", "y": 1, "yref": "container", "yanchor": "top"},
        "hoverlabel": {"bgcolor": "white", "bordercolor": GREY, "font": {"color": "#1b2530"}, "align": "left"},
        "bargap": 0.2,
        "title": {"font": {"size": 15}},
    }
}

Trace = dict[str, Any]


@dataclass(frozen=True)
class Chart:
    name: str  # unique in a report
    title: str
    traces: list[Trace]
    layout: dict[str, Any]
    note: str = ""  # how to read it

    @property
    def spec(self) -> dict[str, Any]:
        return {"data": self.traces, "layout": {"height": HEIGHT} | self.layout}

    def figure(self) -> go.Figure:
        """With its title above it, and its legend beside it."""
        figure = go.Figure(self.spec)
        return figure.update_layout(
            template=STYLE,
            title={"text": plain(self.title), "x": 0},
            height=figure.layout.height + 60,
            margin={"t": 60},
            legend={"orientation": "v", "x": 1.02, "xref": "paper", "y": 1, "yref": "paper"},
        )


def charts_in(values: object) -> Iterator[Chart]:
    """Those at any depth of some dicts and lists."""
    match values:
        case Chart():
            yield values
        case dict():
            yield from charts_in(list(values.values()))
        case list():
            for value in values:
                yield from charts_in(value)


def plain(text: object) -> str:
    """As text that Plotly shows as it is. In a notebook, a `$` could start mathematics."""
    return html.escape(str(text), quote=False).replace("$", "&#36;")


def label(text: str, width: int = LABEL_WIDTH) -> str:
    """Wrapped. A long one loses its middle, since a condition ends with its value."""
    if len(text) > LONGEST_LABEL:
        text = f"{text[: LONGEST_LABEL // 2]}…{text[-LONGEST_LABEL // 2 :]}"
    return _wrapped(text, width)


def hover(*lines: str) -> str:
    return "<br>".join(_wrapped(line, HOVER_WIDTH) for line in lines if line)


def trace(kind: str, x: Iterable, y: Iterable, hovers: Iterable[str] = (), name: str = "", **options: Any) -> Trace:
    """It is in the legend if it has a name. `hovers` has the text of each point, from `hover`.

    Many points take less room with a `hovertemplate`, which must hold none of the user's text.
    """
    texts = list(hovers)
    hovering = {"hovertext": texts, "hoverinfo": "text"} if texts else {"hoverinfo": "skip"}
    if template := options.pop("hovertemplate", None):
        hovering = {"hovertemplate": template if name else f"{template}<extra></extra>"}
    named = {"name": label(name, LONGEST_LABEL), "showlegend": bool(name)}
    return {"type": kind, "x": list(x), "y": list(y)} | hovering | named | options


def bars(
    x: Iterable, y: Iterable, colour: str | list[str], hovers: Iterable[str] = (), name: str = "", **options: Any
) -> Trace:
    return trace("bar", x, y, hovers, name, marker={"color": colour, "line": {"width": 0}}, **options)


def line(x: Iterable, y: Iterable, colour: str, hovers: Iterable[str] = (), name: str = "", **options: Any) -> Trace:
    """A None breaks it."""
    return trace("scatter", x, y, hovers, name, **{"mode": "lines", "line": {"color": colour, "width": 2}} | options)


def dots(
    x: Iterable, y: Iterable, colour: str, hovers: Iterable[str] = (), name: str = "", size: Any = 6, **options: Any
) -> Trace:
    marker = {"color": colour, "size": size, "line": {"width": 0}}
    return trace("scatter", x, y, hovers, name, **{"mode": "markers", "marker": marker} | options)


def heatmap(
    values: list[list], colour: str, hovers: list[list[str]], texts: list[list[str]] | None, **options: Any
) -> Trace:
    """By rows. A higher value has more of the colour, and a None leaves its cell empty."""
    figures = {"text": texts, "texttemplate": "%{text}", "textfont": {"size": 11}} if texts else {}
    hovering = {"hovertext": hovers, "hoverinfo": "text", "hoverongaps": False}
    shades = {"colorscale": [[0, faded(colour, 0.06)], [1, faded(colour, 0.75)]], "showscale": False}
    return {"type": "heatmap", "z": values, "xgap": 2, "ygap": 2} | figures | hovering | shades | options


def faded(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return f"rgba({red}, {green}, {blue}, {opacity:.2f})"


def written(texts: Iterable[str]) -> dict[str, Any]:
    """The options for bars that have their figures at their ends: inside where there is room, and else outside."""
    return {"text": list(map(plain, texts)), "textangle": 0, "cliponaxis": False, "constraintext": "none"}


def axis(title: str = "", **options: Any) -> dict[str, Any]:
    return ({"title": {"text": label(title, TITLE_WIDTH)}} if title else {}) | options


def share_axis(title: str = "", **options: Any) -> dict[str, Any]:
    """In percent, from 0."""
    return axis(title, tickformat=".3~%", rangemode="tozero") | options


def category_axis(names: Sequence[str], title: str = "", width: int = LABEL_WIDTH, **options: Any) -> dict[str, Any]:
    """For the positions 0, 1, 2… Plotly would merge equal names, and take some for numbers or dates."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [label(name, width) for name in names]}
    return axis(title, range=[-0.5, len(names) - 0.5], showgrid=False, ticklabeloverflow="allow") | ticks | options


def rows_layout(
    names: Sequence[str], xaxis: dict[str, Any], least_height: int = BAR_HEIGHT, width: int = LABEL_WIDTH
) -> dict[str, Any]:
    """For horizontal bars, the first at the top."""
    yaxis = category_axis(names, width=width, range=[len(names) - 0.5, -0.5])
    lines = 1 + max((text.count("<br>") for text in yaxis["ticktext"]), default=0)
    return {
        "xaxis": xaxis,
        "yaxis": yaxis,
        "height": FRAME_HEIGHT + len(names) * max(least_height, LINE_HEIGHT * lines),
    }


def upright(x: float, text: str = "") -> dict[str, Any]:
    """A dashed line across the plot, with its text on top."""
    shape = {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": DASHED}
    return shape | {"label": {"text": plain(text), "textposition": "end", "textangle": 0, "yanchor": "bottom"}}


def level(y: float, text: str, above: bool) -> dict[str, Any]:
    """A dashed line between two horizontal bars, with its text at the right end."""
    shape = {"type": "line", "y0": y, "y1": y, "xref": "paper", "x0": 0, "x1": 1, "line": DASHED}
    place = {"textposition": "end", "xanchor": "right", "yanchor": "bottom" if above else "top", "padding": 2}
    return shape | {"label": {"text": plain(text), "font": {"size": 11}} | place}


def _wrapped(text: str, width: int) -> str:
    """A Chinese character takes the room of two letters."""
    wide = 0 if text.isascii() else sum(unicodedata.east_asian_width(character) == "W" for character in text)
    if len(text) + wide <= width:
        return plain(text)
    lines = textwrap.wrap(text, width * len(text) // (len(text) + wide), break_on_hyphens=False)
    return "<br>".join(map(plain, lines))
