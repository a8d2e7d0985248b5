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
    heights = [y for own in series for y in [*own.y, *[0] * (own.kind == "steps")] if y is not None]
    x = Axis([x for own in series for x in own.x], LEFT, RIGHT, "x" in log, x_words)
    y = Axis(heights, BOTTOM, TOP, "y" in log, y_words)
    drawn = []
    for own in series:
        points = [(x.at(a), None if b is None else y.at(b)) for a, b in zip(own.x, own.y, strict=False)]
        if own.kind == "marks":
            path = "".join(f"M{x.at(a)} {TOP}V{BOTTOM}" for a in own.x)
        elif own.kind == "steps":
            path = f"M{x.at(own.x[0])} {BOTTOM}" + "".join(
                f"V{b}H{x.at(a)}" for (_, b), a in zip(points, own.x[1:], strict=True)
            )
            path += f"V{BOTTOM}Z"
        elif own.kind == "line":
            after_gap = [True, *(b is None for _, b in points)]
            path = "".join(
                f"{'M' if gap else 'L'}{a} {b}h0"
                for (a, b), gap in zip(points, after_gap, strict=False)
                if b is not None
            )
        else:
            path = "".join(f"M{a} {b}h0" for a, b in dict.fromkeys(points))
        drawn.append({"own": own, "path": path, "titled": [*zip(points, own.titles, strict=False)]})
    box = {"width": WIDTH, "height": HEIGHT, "left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM}
    return box | {"series": drawn, "x_ticks": x.ticks, "y_ticks": y.ticks, "x_label": x_label, "y_label": y_label}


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
