"""Python's usual forms of baskets, converted for the miner."""

from array import array
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Baskets, Bitsets, Incidence, Sets
from rulemill.errors import DataError

LARGEST_ITEM_NUMBER = 1 << 20  # larger integers are taken as labels, since the miner keeps arrays with a cell per item
NO_ITEM = -1  # the number of a blank or missing label


def incidence(data: Any) -> tuple[Incidence, pa.Array | None]:
    """The data with its items numbered, and their labels, or None where the numbers are the labels."""
    if isinstance(data, pd.DataFrame):
        return _from_frame(data), _labels(data.columns.tolist())
    if hasattr(data, "tocsr"):
        return _from_sparse(data), None
    if isinstance(data, np.ndarray) and data.dtype == bool and data.ndim == 2:
        return _from_frame(pd.DataFrame(data, copy=False)), None
    if not isinstance(data, Iterable) or isinstance(data, str | bytes | Mapping):
        raise DataError(f"The data is a {type(data).__name__}. Pass a one-hot DataFrame or a list of baskets.")
    baskets = data if isinstance(data, list) else list(data)
    sets = _integer_sets(baskets)
    if sets is None:
        return _from_labelled(baskets)
    return Baskets(sets, size=int(sets.items.max(initial=0)) + 1), None


def _from_sparse(matrix: Any) -> Baskets:
    matrix = matrix.tocsr()
    if matrix.dtype != bool and not np.isin(matrix.data, (0, 1)).all():
        raise DataError("The matrix holds values other than 0 and 1. For counts, pass `matrix > 0`.")
    if not matrix.data.all():
        matrix = matrix != 0
    return Baskets(Sets.of(np.diff(matrix.indptr), matrix.indices), matrix.shape[1])


def _from_frame(frame: pd.DataFrame) -> Incidence:
    if frame.columns.has_duplicates:
        raise DataError(f"Column {frame.columns[frame.columns.duplicated()][0]} is there twice. Keep one.")
    dtypes = set(frame.dtypes)
    if dtypes and all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
        return _from_sparse(frame.sparse.to_coo())
    if dtypes != {np.dtype(bool)}:
        return _from_columns([_flags(column) for _, column in frame.items()], len(frame))
    flags = frame.to_numpy()
    if flags.flags.f_contiguous:  # each column lies together in memory
        return _from_columns(flags.T, len(frame))
    return Bitsets(bits.pack_records(np.ascontiguousarray(flags)), len(frame))


def _from_columns(columns: Collection[np.ndarray], records: int) -> Bitsets:
    words = np.zeros((len(columns), bits.width(records)), np.uint64)
    for item, flags in enumerate(columns):
        words[item] = bits.pack(flags)
    return Bitsets(words, records)


def _flags(column: pd.Series) -> np.ndarray:
    """A one-hot column as booleans. A missing value is no item."""
    present = (column == 1).to_numpy(bool, na_value=False)
    nonzero = (column != 0).to_numpy(bool, na_value=False)
    wrong = column[nonzero & ~present & column.notna().to_numpy()]
    if len(wrong):
        raise DataError(
            f"Column {column.name} holds {wrong.iloc[0]}, but a one-hot frame holds only True, False, 1 and 0."
            " Use pandas.get_dummies for categories, or `frame > 0` for counts."
        )
    return present


def _integer_sets(baskets: list[Any]) -> Sets | None:
    """The baskets as they stand, or None unless they are lists of Python integers from 0 to LARGEST_ITEM_NUMBER.

    `array` copies them faster than NumPy or Arrow does, and refuses a 1.5, which those would cut to 1.
    """
    first_items = (basket[0] for basket in baskets if isinstance(basket, list) and basket)
    if not isinstance(next(first_items, 0), int):
        return None
    unsigned = array("I")
    try:
        for basket in baskets:
            unsigned.fromlist(basket)
    except TypeError, OverflowError:
        return None
    items = np.asarray(unsigned)
    if items.max(initial=0) > LARGEST_ITEM_NUMBER:
        return None
    return Sets.of(_lengths(baskets), items.view(np.int32))


def _from_labelled(baskets: list[Any]) -> tuple[Baskets, pa.Array]:
    """The baskets with their items numbered in the order of the labels, and those labels."""
    encoded = pc.dictionary_encode(_labels(_flattened(baskets)))
    labels = encoded.dictionary
    order = pc.sort_indices(labels).to_numpy()
    if pa.types.is_string(labels.type):
        blank = pc.equal(pc.utf8_trim_whitespace(labels), "").to_numpy(zero_copy_only=False)
        order = order[~blank[order]]

    missing_code = len(labels)
    number_of_code = np.full(missing_code + 1, NO_ITEM, np.int32)
    number_of_code[order] = np.arange(len(order))
    items = number_of_code[encoded.indices.fill_null(missing_code).to_numpy()]
    sets = Sets.of(_lengths(baskets), items).keep(items != NO_ITEM)
    return Baskets(sets, size=len(order)), labels.take(order)


def _flattened(baskets: list[Any]) -> list[Any]:
    flat: list[Any] = []
    for position, basket in enumerate(baskets):
        if type(basket) is not list and not _is_basket(basket):  # the first test is much quicker
            raise DataError(f"Basket {position} is {basket!r}, but a basket is a list of items.")
        flat.extend(basket)
    return flat


def _is_basket(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes)


def _lengths(baskets: list[Any]) -> np.ndarray:
    return np.fromiter(map(len, baskets), np.int64, count=len(baskets))


def _labels(values: list[Any]) -> pa.Array:
    """Labels of one plain type stay as they are; a mixture becomes text."""
    try:
        labels = pa.array(values, from_pandas=True)
        if pa.types.is_primitive(labels.type) or pa.types.is_string(labels.type):
            return labels
    except pa.ArrowException, OverflowError:
        pass
    return pa.array([None if pd.isna(value) is True else str(value) for value in values], pa.string())
