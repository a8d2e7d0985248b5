"""Results that are no single number: 12±0.3, and those beyond an instrument's range, such as <0.5 and >2400."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning.encoded import flags, matches

REPAIRS = {
    "<": "<x read as half of x",
    ">": ">x read as just over x",
    "=": "≤x or ≥x read as x",
    "0": "not detected read as 0",
    "±": "x±y read as x",
}
_MARGIN = r" ?(±|\+/-) ?\d[\d.,]*"
_UNDETECTED = r"^(?i:not detected|non-?detect|bdl|< ?(lod|loq|m?dl|rl)|未检出|未檢出)$"
_SIGNS = {"±": rf"\d{_MARGIN}", "<": "^<", ">": "^>", "=": "^([<>]=|[≤≥≦≧])", "0": _UNDETECTED}  # the last match wins


def split(values: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """For each value, its key of REPAIRS or "", and the text of its limit or else itself."""
    signs = np.full(len(values), "")
    if not matches(values, "|".join(_SIGNS.values())).any():
        return signs, values
    for sign, pattern in _SIGNS.items():
        signs[matches(values, pattern)] = sign
    limits = pc.replace_substring_regex(values, f"^([<>]=?|[≤≥≦≧]) ?|{_MARGIN}%?", "")
    return signs, pc.if_else(signs == "0", "0", limits)


def is_censored(signs: np.ndarray) -> np.ndarray:
    return ~np.isin(signs, ["", "±"])


def stand_ins(signs: np.ndarray, numbers: pa.Array) -> pa.Array:
    """The numbers, as text, with each limit replaced by a value on its far side."""
    beyond = np.isin(signs, ["<", ">"]) & flags(numbers.is_valid())
    limits = numbers.filter(beyond).to_pylist()
    values = [f"{_stand_in(sign, limit):.15g}" for sign, limit in zip(signs[beyond], limits, strict=True)]
    return pc.replace_with_mask(numbers, pa.array(beyond), pa.array(values, pa.string()))


def _stand_in(sign: str, text: str) -> float:
    """Half the limit, as laboratories do, or one step beyond it: 1 for a whole number, else 1 in its last decimal."""
    limit = float(text)
    step = 10.0 ** min(int(Decimal(text).as_tuple().exponent), 0)
    if sign == ">":
        return limit + step
    return limit / 2 if limit > 0 else limit - step
