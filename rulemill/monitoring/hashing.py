"""64-bit hashes of cleaned values, the same for 2, 2.0 and 2.00. The ledger keeps them, so they must never change."""

import hashlib
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_WHOLE_NUMBER = r"^0*(\d+?)(\.0+)?$"  # as programs write it: 7, 007 or 7.0
_NOISY_BITS = 8  # of a float's 53, which a spreadsheet or a change of unit may alter


def of_rows(rows: pa.Table, columns: Iterable[str], codes: Collection[str] = ()) -> np.ndarray:
    """A column that the rows lack counts as blank. The `codes` are compared as text, in which case matters."""
    total = np.zeros(len(rows), np.int64)
    for name in set(columns).intersection(rows.column_names):
        values = rows[name].combine_chunks()
        cells = _of_codes(values.cast(pa.string())) if name in codes else _of_values(values)
        total += np.where(values.is_null(), 0, mixed(cells + of_text(name)))
    return mixed(total)


def of_text(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def mixed(numbers: np.ndarray) -> np.ndarray:
    """The last step of SplitMix64, after which sums of hashes can be taken as hashes. It leaves 0 as it is."""
    bits = numbers.view(np.uint64)
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return (bits ^ (bits >> 31)).view(np.int64)


def sums(hashes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each, a hash of its whole group, in any order."""
    distinct, group_of = np.unique(groups, return_inverse=True)
    totals = np.zeros(len(distinct), np.int64)
    np.add.at(totals, group_of, hashes)
    return totals[group_of]


def equal_before(hashes: np.ndarray) -> np.ndarray:
    """For each, how many earlier ones are equal to it."""
    return pd.Series(hashes).groupby(hashes, sort=False).cumcount().to_numpy()


def equal_among(hashes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each, how many of the others are equal to it."""
    return pd.Series(others).value_counts().reindex(hashes, fill_value=0).to_numpy()


def _of_values(values: pa.Array) -> np.ndarray:
    if pa.types.is_list(values.type):  # a basket, whose items have no order
        totals = np.zeros(len(values), np.int64)
        np.add.at(totals, pc.list_parent_indices(values).to_numpy(), _of_values(values.flatten()))
        return totals
    if pa.types.is_timestamp(values.type):
        return values.cast(pa.timestamp("us")).cast(pa.int64()).fill_null(0).to_numpy()
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        numbers = values.cast(pa.float64(), safe=False).fill_null(0).to_numpy() + 0.0  # which makes -0.0 into 0.0
        return (numbers.view(np.int64) + 2 ** (_NOISY_BITS - 1)) >> _NOISY_BITS
    return _of_codes(pc.utf8_lower(values.cast(pa.string())))


def _of_codes(texts: pa.Array) -> np.ndarray:
    coded = texts.fill_null("").dictionary_encode()
    plain = pc.replace_substring_regex(coded.dictionary, _WHOLE_NUMBER, r"\1")
    return np.array([of_text(text) for text in plain.to_pylist()], np.int64)[coded.indices.to_numpy()]
