"""One scale for each column of numbers, however its cells give their units."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from rulemill.cleaning.parsed import Expected

REMOVED, CONVERTED, RESCALED = "unit removed", "unit converted", "fraction and percentage put on one scale"
ORDER_OF_MAGNITUDE = 10
MOST = 0.8  # of the numbers that must fit a scale
PERCENT_STEP, METRIC_STEP = 100, 1000  # between the scales that people mix up

# Without a declared type, only these make `5 kg` a number, so that `04L` and `3rd` stay codes.
_KNOWN = re.compile(
    r"[%‰$€£¥]|°[CF]?|pp[mbt]|dB(A)?|rpm|psi|atm|mmHg|min|hrs?|hours?|days?|pcs|lbs?|oz|ft|in|kt|NTU|EUR|USD"
    r"|HR[BC]|H[BV]|cP|cSt|[A-Za-z]+/(\d*[μumdk]?[lLg]|[cm]?m[23]?|s|min|h)"
    r"|[pnμumcdhkKMG]?(m|g|s|t|h|[lL]|A|V|Wh?|Hz|Pa|N|Nm|J|F|Ω|[oO]hm|bar|mol|K|C|S|Sv|Bq)[23]?(/\w{1,4})?"
    r"|[度元米克吨天件个次]|[厘毫千]米|公[斤里]|千克|小时|分钟|[k千万亿]"
)
_MULTIPLES = {"k": 1e3, "千": 1e3, "万": 1e4, "亿": 1e8}
_PREFIXED = re.compile(
    r"([pnμumcdhkKMG]?)(m|g|s|[lL]|A|V|Wh?|Hz|Pa|N|Nm|J|F|Ω|[oO]hm|bar|mol|S|Sv|Bq)([23]?)(/\w{1,4})?"
)
_SPELLINGS = {"l": "L", "ohm": "Ω", "Ohm": "Ω"}
_EXPONENTS = {"p": -12, "n": -9, "μ": -6, "u": -6, "m": -3, "c": -2, "d": -1, "h": 2, "k": 3, "K": 3, "M": 6, "G": 9}
_SECONDS = {"min": 60, "h": 3600, "hr": 3600, "hrs": 3600, "hour": 3600, "hours": 3600, "day": 86400, "days": 86400}


@dataclass
class Scaled:
    """An entry per distinct value. A number is NaN where it cannot be put on the column's scale."""

    numbers: np.ndarray
    unit: str | None = None
    repairs: dict[str, np.ndarray] = field(default_factory=dict)
    refused: dict[str, np.ndarray] = field(default_factory=dict)  # by reason

    def multiply(self, chosen: np.ndarray, factor: float, repair: str) -> None:
        if factor != 1:  # by way of text, so that 1.27 kg is 1270 g and not 1270.0000000000002
            self.numbers[chosen] = [float(f"{number * factor:.15g}") for number in self.numbers[chosen]]
            self.repairs[repair] = self.repairs.get(repair, False) | chosen

    def refuse(self, chosen: np.ndarray, reason: str) -> None:
        self.numbers[chosen] = np.nan
        self.refused[reason] = self.refused.get(reason, False) | chosen


def is_known(unit: str) -> bool:
    return bool(_KNOWN.fullmatch(unit))


def on_one_scale(
    numbers: np.ndarray, units: np.ndarray, counts: np.ndarray, censored: np.ndarray, expected: Expected
) -> Scaled:
    """`units` has each number's unit, or "" where it is bare. `counts` says how many rows hold each."""
    scaled = Scaled(numbers.copy())
    wanted = expected.unit and unicodedata.normalize("NFKC", expected.unit)
    units = np.where(np.isnan(numbers), "", units)
    for multiple in (_MULTIPLES.keys() - {wanted}).intersection(units):
        scaled.multiply(units == multiple, _MULTIPLES[multiple], CONVERTED)
        units = np.where(units == multiple, "", units)

    telling = ~np.isnan(numbers) & (numbers != 0) & ~censored  # the others say nothing of the scale
    bare = ~np.isnan(numbers) & (units == "")
    mostly_marked = counts[telling & ~bare].sum() >= counts[telling & bare].sum()
    scaled.unit = wanted or _commonest(units, counts, mostly_marked, expected.declared)
    for unit in set(units) - {""}:
        if scaled.unit and (factor := _factor(unit, scaled.unit)):
            scaled.multiply(units == unit, factor, CONVERTED)
        elif scaled.unit:
            scaled.refuse(units == unit, f"is not in {scaled.unit}")
        else:
            scaled.refuse(units == unit, "has a unit or flag that the others lack")
    marked = ~np.isnan(scaled.numbers) & ~bare
    scaled.repairs[REMOVED] = marked & (units == scaled.unit)

    learned = expected.learned
    if learned and learned.unit and learned.had_units:
        _align(scaled, bare, telling, learned.numbers(), to_unit=True)
    elif learned and not learned.unit and marked.any():
        _align(scaled, marked, telling, learned.numbers(), to_unit=False)
    elif wanted or mostly_marked:
        _align(scaled, bare, telling, scaled.numbers[marked & telling], to_unit=True)
    else:
        _align(scaled, marked, telling, scaled.numbers[bare & telling], to_unit=False)
    return scaled


def _commonest(units: np.ndarray, counts: np.ndarray, mostly_marked: bool, declared: bool) -> str | None:
    """On a minority of the numbers, a lone capital is a laboratory's flag or a compass point, as in 0.5 U or 69S."""
    tally: Counter[str] = Counter()
    for unit, count in zip(units[units != ""], counts[units != ""], strict=True):
        tally[unit] += count
    for unit, _ in tally.most_common():
        if mostly_marked and (declared or is_known(unit)):
            return unit
        if is_known(unit) and not re.fullmatch("[A-UW-Z]", unit):
            return unit
    return None


def _factor(unit: str, wanted: str) -> float | None:
    """What turns a number in one unit into the other, if they differ only by a metric prefix or are both times."""
    (base, size), (wanted_base, wanted_size) = _in_base_unit(unit), _in_base_unit(wanted)
    return size / wanted_size if base == wanted_base else None


def _in_base_unit(unit: str) -> tuple[str, float]:
    if unit in _SECONDS:
        return "s", _SECONDS[unit]
    if parts := _PREFIXED.fullmatch(unit):
        prefix, base, power, per = parts.groups("")
        exponent = _EXPONENTS.get(prefix, 0) * int(power or 1)
        return _SPELLINGS.get(base, base) + power + per.lower(), 10.0**exponent
    return unit, 1


def _align(scaled: Scaled, chosen: np.ndarray, telling: np.ndarray, reference: np.ndarray, to_unit: bool) -> None:
    """Put bare numbers on the scale of those with a unit, or the other way round, as far as their size shows how.

    7 beside 5 kg is in kilograms, but 831 beside 1.14 kg is not. Beside 93%, 0.95 is 95%.
    """
    sizes = scaled.numbers[chosen & telling]
    if not len(sizes) or not len(reference):
        return
    factors = [1.0]
    if scaled.unit == "%":
        factors.append(100 if to_unit else 0.01)
    for margin in (ORDER_OF_MAGNITUDE, 1):  # the narrow margin settles what the wide one leaves open
        factors = [f for f in factors if _fits(f * sizes, reference, margin).mean() >= MOST]
        if len(factors) < 2:
            break
    if len(factors) == 1:
        scaled.multiply(chosen, factors[0], RESCALED)
        strays = chosen & telling & _on_next_scale(scaled, reference)
        scaled.refuse(strays, "may be on another scale than the other numbers")
    elif to_unit:
        scaled.refuse(chosen & (scaled.numbers != 0), f"has no unit, and may not be in {scaled.unit}")
    else:
        scaled.refuse(chosen, "is on another scale than the numbers without a unit")
    if not to_unit and factors != [1]:
        scaled.unit = None
        scaled.repairs[REMOVED] = np.zeros_like(chosen)


def _on_next_scale(scaled: Scaled, reference: np.ndarray) -> np.ndarray:
    """Which numbers are far from the reference, but would lie within it on the next scale: 940 among 0.9 and 1.1 kg."""
    step = PERCENT_STEP if scaled.unit == "%" else METRIC_STEP
    would_fit = _fits(scaled.numbers * step, reference) | _fits(scaled.numbers / step, reference)
    return would_fit & ~_fits(scaled.numbers, reference, ORDER_OF_MAGNITUDE)


def _fits(numbers: np.ndarray, reference: np.ndarray, margin: float = 1) -> np.ndarray:
    """Which numbers lie within the sizes of the reference, widened by a factor."""
    sizes, usual = np.abs(numbers), np.abs(reference)
    return (usual.min() / margin <= sizes) & (sizes <= usual.max() * margin)
