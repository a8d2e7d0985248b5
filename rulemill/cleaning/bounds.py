"""Results that are no single number: 12±0.3, and those beyond an instrument's range, such as <0.5 and >2400."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.cleaning.words import flags, matches

REPAIRS = {
    "<": "<x read as half of x",
    ">": ">x read as just over x",
    "=": "≤x or ≥x read as x",
    "0": "not detected read as 0",
    "±": "x±y read as x",
}
_MARGIN = r" ?(±|\+/-) ?\d[\d.,]*"
_SIGNS = {"±": rf"\d{_MARGIN}", "<": "^<", ">": "^>", "=": "^([<>]=|[≤≥≦≧])"}
_UNDETECTED = r"^(?i:not detected|non-?detect|bdl|< ?(lod|loq|m?dl|rl)|未检出|未檢出)$"


def split(values: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """For each value, its key of REPAIRS or "", and the text of its limit or else itself."""
    signs = np.full(len(values), "")
    if not matches(values, f"^[<>≤≥≦≧]|{_MARGIN}|{_UNDETECTED}").any():
        return signs, values
    for sign, pattern in (_SIGNS | {"0": _UNDETECTED}).items():
        signs[matches(values, pattern)] = sign
    limits = pc.replace_substring_regex(values, f"^([<>]=?|[≤≥≦≧]) ?|{_MARGIN}%?", "")
    return signs, pc.if_else(signs == "0", "0", limits)


def stand_ins(signs: np.ndarray, numbers: pa.Array) -> pa.Array:
    """The numbers, as text, with each limit replaced by a value on its far side."""
    beyond = np.isin(signs, ["<", ">"]) & flags(numbers.is_valid())
    values = [*map(_stand_in, signs[beyond], numbers.filter(beyond).to_pylist())]
    return pc.replace_with_mask(numbers, pa.array(beyond), pa.array(values, pa.string()))


def _stand_in(sign: str, text: str) -> str:
    """Half the limit, as laboratories do, or one more in its last digit."""
    limit = Decimal(text)
    step = float(f"1e{limit.as_tuple().exponent}")
    return f"{float(limit) + step if sign == '>' else float(limit) / 2 if limit > 0 else float(limit) - step:.15g}"
