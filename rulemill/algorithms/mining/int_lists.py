"""Lists of lists of integers, copied into arrays.

On sparse baskets this copy takes NumPy or Arrow longer than the mining takes, so a compiled loop makes
it, through CPython's stable C API. That API needs the GIL, so these kernels keep it.
"""

from typing import Any

import numpy as np
from numba.types import ExternalFunction, intp, void

from rulemill.algorithms.compiling import kernel_with_gil
from rulemill.algorithms.mining.incidence import Sets

LARGEST = 1 << 20

# Each answers -1 or NULL and sets an exception when given an object of another type.
_size = ExternalFunction("PyList_Size", intp(intp))
_element = ExternalFunction("PyList_GetItem", intp(intp, intp))
_integer = ExternalFunction("PyLong_AsSsize_t", intp(intp))
_clear_exception = ExternalFunction("PyErr_Clear", void())


def to_sets(lists: list[Any]) -> Sets | None:
    """The lists as sets, or None unless all are lists of integers from 0 to LARGEST."""
    starts = np.zeros(len(lists) + 1, np.int64)
    if not _measure(id(lists), starts):
        return None
    items = np.empty(starts[-1], np.int32)
    return Sets(starts, items) if _copy(id(lists), starts, items) else None


@kernel_with_gil
def _measure(lists: int, starts: np.ndarray) -> bool:
    for record in range(len(starts) - 1):
        inner = _element(lists, record)
        size = _size(inner) if inner else -1
        if size < 0:
            _clear_exception()
            return False
        starts[record + 1] = starts[record] + size
    return True


@kernel_with_gil
def _copy(lists: int, starts: np.ndarray, items: np.ndarray) -> bool:
    for record in range(len(starts) - 1):
        inner, first = _element(lists, record), starts[record]
        for position in range(starts[record + 1] - first):
            value = _integer(_element(inner, position)) if inner else -1
            if not 0 <= value <= LARGEST:
                _clear_exception()
                return False
            items[first + position] = value
    return True
