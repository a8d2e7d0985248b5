"""Python's usual forms of baskets, converted for the miner."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulemill.algorithms.mining import bits, int_lists
from rulemill.algorithms.mining.incidence import Baskets, Bitsets, Incidence, Sets
from rulemill.errors import DataError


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
    if (sets := int_lists.to_sets(baskets)) is not None:
        return Baskets(sets, int(sets.items.max(initial=0)) + 1), None
    return _from_labelled(baskets)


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
    kinds = set(frame.dtypes)
    if kinds and all(isinstance(kind, pd.SparseDtype) and kind.fill_value == 0 for kind in kinds):
        return _from_sparse(frame.sparse.to_coo())
    if kinds == {np.dtype(bool)}:
        columns = frame.to_numpy().T
        if not columns.flags.c_contiguous:
            return Bitsets(bits.pack_records(np.ascontiguousarray(columns.T)), len(frame))
    else:
        columns = [_flags(column) for _, column in frame.items()]
    words = np.zeros((frame.shape[1], bits.width(len(frame))), np.uint64)
    for row, flags in zip(words, columns, strict=True):
        row[:] = bits.pack(flags)
    return Bitsets(words, len(frame))


def _flags(column: pd.Series) -> np.ndarray:
    """A missing value is no item."""
    present = (column == 1).to_numpy(bool, na_value=False)
    wrong = column[~present & (column != 0).to_numpy(bool, na_value=False) & column.notna().to_numpy()]
    if len(wrong):
        raise DataError(
            f"Column {column.name} holds {wrong.iloc[0]}, but a one-hot frame holds only True, False, 1 and 0."
            " Use pandas.get_dummies for categories, or `frame > 0` for counts."
        )
    return present


def _from_labelled(baskets: list[Any]) -> tuple[Baskets, pa.Array]:
    flat: list[Any] = []
    for position, basket in enumerate(baskets):
        if type(basket) is not list and (isinstance(basket, str | bytes) or not isinstance(basket, Collection)):
            raise DataError(f"Basket {position} is {basket!r}, but a basket is a list of items.")
        flat.extend(basket)
    coded = pc.dictionary_encode(_labels(flat))
    labels = coded.dictionary
    order = pc.sort_indices(labels).to_numpy()
    if pa.types.is_string(labels.type):
        order = order[pc.not_equal(pc.utf8_trim_whitespace(labels), "").to_numpy(zero_copy_only=False)[order]]
    numbers = np.full(len(labels) + 1, -1, np.int32)  # blanks and missing values stay at -1
    numbers[order] = np.arange(len(order))
    items = numbers[coded.indices.fill_null(len(labels)).to_numpy()]
    sets = Sets.of(np.fromiter(map(len, baskets), np.int64), items).keep(items >= 0)
    return Baskets(sets, len(order)), labels.take(order)


def _labels(values: list[Any]) -> pa.Array:
    """Labels of one plain type stay as they are; a mixture becomes text."""
    try:
        labels = pa.array(values, from_pandas=True)
        if pa.types.is_primitive(labels.type) or pa.types.is_string(labels.type):
            return labels
    except (pa.ArrowException, OverflowError):
        pass
    return pa.array([None if pd.isna(value) is True else str(value) for value in values], pa.string())
