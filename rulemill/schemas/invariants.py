"""Checks across the columns and rows of a table. They allow for rounding, and pass over nulls unless about them."""

import inspect
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandera.pyarrow import Check, PyArrowData

ROUNDING = 1e-9  # both absolute and relative; far above what sums of floats lose


def invariant(holds: Callable[..., Any]) -> Check:
    """A check with the function's name and docstring. Its parameters name the columns, which it gets as Series.

    It returns one truth value, or one for each row. A table without rows passes.
    """
    columns = list(inspect.signature(holds).parameters)
    return _check(holds.__name__, " ".join((holds.__doc__ or "").split()), columns, holds)


def ordered(*terms: str | int) -> Check:
    """Each column or constant is at most the next."""

    def holds(*columns: pd.Series) -> bool:
        by_name = {column.name: column for column in columns}
        values = [by_name.get(term, term) for term in terms]
        return all(at_most(low, high) for low, high in pairwise(values))

    names = [term for term in terms if isinstance(term, str)]
    shown = [f"`{term}`" if term in names else str(term) for term in terms]
    return _check(" <= ".join(map(str, terms)), f"{' ≤ '.join(shown)}.", names, holds)


def null_together(*names: str) -> Check:
    def holds(first: pd.Series, *others: pd.Series) -> bool:
        return all(other.isna().equals(first.isna()) for other in others)

    return _check(f"null_together({', '.join(names)})", f"{_listed(names)} are null together.", names, holds)


def one_row_per(*names: str) -> Check:
    def holds(*columns: pd.Series) -> bool:
        return not pd.concat(columns, axis=1).duplicated().any()

    return _check(f"one_row_per({', '.join(names)})", f"No two rows have the same {_listed(names)}.", names, holds)


def numbered(name: str, start: int = 1) -> Check:
    def holds(column: pd.Series) -> bool:
        return np.array_equal(column, start + np.arange(len(column)))

    return _check(f"numbered({name})", f"`{name}` counts the rows from {start}.", [name], holds)


def falling(name: str) -> Check:
    def holds(column: pd.Series) -> bool:
        return at_most(column, column.shift())

    return _check(f"falling({name})", f"`{name}` never rises from one row to the next.", [name], holds)


def single_row() -> Check:
    return Check(lambda data: len(data.table) == 1, name="single_row", description="There is exactly one row.")


def agree(left: Any, right: Any) -> bool:
    """Whether two sets of numbers are equal but for rounding, wherever both are known."""
    left, right = _numbers(left, right)
    differ = (left < right) | (left > right)
    return np.allclose(left[differ], right[differ], rtol=ROUNDING, atol=ROUNDING)


def at_most(low: Any, high: Any) -> bool:
    low, high = _numbers(low, high)
    above = low > high
    return not above.any() or agree(low[above], high[above])


def whole(values: pd.Series) -> bool:
    return agree(values, values.round())


def implies(condition: pd.Series, consequence: pd.Series) -> pd.Series:
    return ~condition | consequence


def _check(name: str, description: str, columns: Sequence[str], holds: Callable[..., Any]) -> Check:
    def check(data: PyArrowData) -> bool:
        if not len(data.table):
            return True
        return bool(np.all(holds(*(_series(data.table, column) for column in columns))))

    return Check(check, name=name, description=description, error=description)


def _series(table: pa.Table, name: str) -> pd.Series:
    """Text and lists stay in Arrow's memory, so that no row becomes a Python object."""
    column = table[name]
    if pa.types.is_list(column.type):
        return pd.Series(pd.arrays.ArrowExtensionArray(column), name=name)
    if pa.types.is_string(column.type):
        return pd.Series(column, dtype="str", name=name)
    return pd.Series(column.to_numpy(), name=name, copy=False)


def _numbers(*values: Any) -> Sequence[np.ndarray]:
    return np.broadcast_arrays(*(np.asarray(value, float) for value in values))


def _listed(names: Sequence[str]) -> str:
    *others, last = (f"`{name}`" for name in names)
    return f"{', '.join(others)} and {last}" if others else last
