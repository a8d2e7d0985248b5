"""Charts as coordinates, which `templates/parts.html` draws as SVG.

A plotting library would add 5 MB to every report, or half a second to every run.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

WIDTH, HEIGHT = 360, 230
LEFT, RIGHT, TOP, BOTTOM = 46, 348, 10, 192


@dataclass(frozen=True)
class Series:
    """`steps` is filled down to 0, `marks` are upright lines at each x, and a None in `y` breaks a line."""

    kind: Literal["dots", "line", "steps", "marks"]
    x: Sequence[float]
    y: Sequence[float | None]
    style: str = "main"
    label: str = ""
    titles: Sequence[str] = ()


class Axis:
    def __init__(
        self, values: Sequence[float], start: int, end: int, log: bool, words: Callable[[float], str] | None
    ) -> None:
        self._turn: Callable[[float], float] = math.log10 if log else float
        low, high = min(values, default=1), max(values, default=1)
        if math.isclose(low, high):
            low, high = (low / 2, low * 2) if log else (low - (abs(low) or 1) / 2, high + (abs(low) or 1) / 2)
        margin = (self._turn(high) - self._turn(low)) / 40
        self._low, self._high = self._turn(low) - margin * (low != 0), self._turn(high) + margin
        self._start, self._end = start, end
        ticks = _decades(low, high) if log and high > 8 * low else _round_numbers(low, high)
        self.ticks = [(self.at(tick), words(tick) if words else _short(tick, ticks)) for tick in ticks]

    def at(self, value: float) -> float:
        share = (self._turn(value) - self._low) / (self._high - self._low)
        return round(self._start + share * (self._end - self._start), 1)


def chart(
    series: Sequence[Series],
    x_label: str,
    y_label: str,
    log: str = "",
    x_words: Callable[[float], str] | None = None,
    y_words: Callable[[float], str] | None = None,
) -> dict[str, Any]:
    """`log` names the axes that are logarithmic, such as "xy". The `words` write an axis's ticks."""
    heights = [height for one in series for height in one.y if height is not None]
    if any(one.kind == "steps" for one in series):
        heights.append(0)
    x = Axis([place for one in series for place in one.x], LEFT, RIGHT, "x" in log, x_words)
    y = Axis(heights, BOTTOM, TOP, "y" in log, y_words)
    box = {"width": WIDTH, "height": HEIGHT, "left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM}
    drawn = [_drawn(one, x, y) for one in series]
    return box | {"series": drawn, "x_ticks": x.ticks, "y_ticks": y.ticks, "x_label": x_label, "y_label": y_label}


def _drawn(series: Series, x: Axis, y: Axis) -> dict[str, Any]:
    """As an SVG path. A stroke of no length, `h0`, shows as a dot."""
    across = [x.at(place) for place in series.x]
    down = [None if height is None else y.at(height) for height in series.y]
    points = list(zip(across, down, strict=False))
    if series.kind == "marks":
        strokes = [f"M{left} {TOP}V{BOTTOM}" for left in across]
    elif series.kind == "steps":
        bars = [f"V{top}H{right}" for top, right in zip(down, across[1:], strict=True)]
        strokes = [f"M{across[0]} {BOTTOM}", *bars, f"V{BOTTOM}Z"]
    elif series.kind == "line":
        commands = ["M" if before is None else "L" for before in [None, *down]]
        strokes = [f"{to}{left} {top}h0" for to, (left, top) in zip(commands, points, strict=False) if top is not None]
    else:
        strokes = [f"M{left} {top}h0" for left, top in dict.fromkeys(points)]
    return {"own": series, "path": "".join(strokes), "titled": list(zip(points, series.titles, strict=False))}


def _round_numbers(low: float, high: float) -> list[float]:
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= 5)
    return [step * n for n in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]


def _decades(low: float, high: float) -> list[float]:
    factors = (1, 2, 5) if high < 100 * low else (1,)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    return [
        tick
        for power in powers[:: 1 + len(powers) // 8]
        for factor in factors
        if low <= (tick := factor * 10.0**power) <= high
    ]


def _short(value: float, ticks: list[float]) -> str:
    """With an ending for thousands or millions, unless the ticks are too close for that."""
    for size, ending in ((1e6, "M"), (1e3, "k")):
        if value and abs(value) < 1e10 and all(abs(tick) % (size / 10) < 1e-6 for tick in ticks) and abs(value) >= size:
            return f"{value / size:g}{ending}"
    return f"{value:.9g}"
