"""Kernels on bitsets: a row of 64-bit words per item, where bit r says that record r holds the item."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rulemill.algorithms.threads import kernel, parallel_map, ranges

ONE = np.uint64(1)
BLOCK = 256  # words counted at a time, so that every item's share stays in the processor's cache


@intrinsic
def popcount(_context: Any, _word: Any) -> Any:
    """The processor's own count of set bits, which LLVM also vectorises."""
    return types.int64(types.uint64), lambda _c, builder, _s, arguments: builder.ctpop(arguments[0])


@intrinsic
def prefetch(_context: Any, array: Any, index: Any) -> Any:
    """Ask the processor to load a cell that will soon be read."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        cell = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        options = [cgutils.int32_t(value) for value in (0, 3, 1)]  # to read, into every level, data
        kind = ir.FunctionType(ir.VoidType(), [cell.type, *(option.type for option in options)])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [cell, *options])

    return types.void(array, types.intp), generate


@kernel
def misses(bits: np.ndarray, a: int, b: int, most: int) -> int:
    """How many records of row `a` row `b` lacks. Counting may stop once that is more than `most`."""
    total = 0
    for low in range(0, bits.shape[1], BLOCK):
        for w in range(np.uint64(low), np.uint64(min(low + BLOCK, bits.shape[1]))):
            total += popcount(bits[a, w] & ~bits[b, w])
        if total > most:
            break
    return total


@kernel
def intersect(bits: np.ndarray, a: int, b: int, out: int) -> None:
    for w in range(bits.shape[1]):
        bits[out, w] = bits[a, w] & bits[b, w]


@kernel
def compress(bits: np.ndarray, rows: np.ndarray, mask: np.ndarray, out: np.ndarray) -> None:
    """Keep only the records in `mask`, closing the gaps. `out` starts as zeros.

    This is the parallel-suffix method of Warren's "Hacker's Delight", section 7-4. The six moves
    depend on the mask alone, so they are worked out once for all rows.
    """
    words = len(mask)
    moves = np.empty((6, words), np.uint64)
    for w in range(words):
        kept = mask[w]
        gaps = ~kept << ONE
        for step in range(6):
            parity = gaps
            for shift in range(6):
                parity ^= parity << np.uint64(1 << shift)
            moves[step, w] = move = parity & kept
            kept = (kept ^ move) | (move >> np.uint64(1 << step))
            gaps &= ~parity
    packed = np.empty(words, np.uint64)
    for target in range(len(rows)):
        source, line = bits[rows[target]], out[target]
        for w in range(words):
            word = source[w] & mask[w]
            for step in range(6):
                moved = word & moves[step, w]
                word = (word ^ moved) | (moved >> np.uint64(1 << step))
            packed[w] = word
        at, filled, pending = np.uint64(0), np.uint64(0), np.uint64(0)
        for w in range(words):
            pending |= packed[w] << filled
            spill = (packed[w] >> ONE) >> (np.uint64(63) - filled)
            line[at] = pending
            filled += np.uint64(popcount(mask[w]))
            at += filled >> np.uint64(6)
            pending = spill if filled >= np.uint64(64) else pending
            filled &= np.uint64(63)
        line[at] = pending


@kernel
def count_sets(bits: np.ndarray, starts: np.ndarray, items: np.ndarray, cancel: np.ndarray) -> np.ndarray:
    """For each set of items, the number of records that hold them all."""
    counts = np.zeros(len(starts) - 1, np.int64)
    shared = np.empty(BLOCK, np.uint64)
    for low in range(0, bits.shape[1], BLOCK):
        if cancel[0]:
            break
        block = bits[:, low : low + BLOCK].copy()
        width = block.shape[1]
        for s in range(len(counts)):
            first, last = starts[s], starts[s + 1] - 1
            a, b, c = items[first], items[last], items[(first + last) // 2]
            total = 0
            if last - first < 3:  # three rows cover the set; repeating a row does no harm
                for w in range(width):
                    total += popcount(block[a, w] & block[b, w] & block[c, w])
            else:
                for w in range(width):
                    shared[w] = block[a, w]
                for position in range(first + 1, last):
                    c = items[position]
                    for w in range(width):
                        shared[w] &= block[c, w]
                for w in range(width):
                    total += popcount(shared[w] & block[b, w])
            counts[s] += total
    return counts


@kernel
def run_counts(row: np.ndarray, bounds: np.ndarray, out: np.ndarray) -> None:
    """The set bits between each two neighbouring bounds, of which the first is 0."""
    whole, word, done = 0, 0, 0
    for run in range(len(out)):
        end = bounds[run + 1]
        for w in range(word, end >> 6):
            whole += popcount(row[w])
        word = end >> 6
        total = whole + popcount(row[word] & ((ONE << np.uint64(end & 63)) - ONE))
        out[run], done = total - done, total


@kernel
def all_of(bits: np.ndarray, items: np.ndarray, out: np.ndarray) -> None:
    """The records that hold all the items."""
    for w in range(len(out)):
        out[w] = ~np.uint64(0)
    for item in items:
        for w in range(len(out)):
            out[w] &= bits[item, w]


@kernel
def count_runs(bits: np.ndarray, starts: np.ndarray, items: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """For each set of items and each run of records, the number of them that hold it."""
    counts, row = np.empty((len(starts) - 1, len(bounds) - 1), np.int32), np.empty(bits.shape[1], np.uint64)
    for s in range(len(counts)):
        all_of(bits, items[starts[s] : starts[s + 1]], row)
        run_counts(row, bounds, counts[s])
    return counts


def width(records: int) -> int:
    """Words in a row. The last has a spare bit, which lets `compress` write without checking for the end."""
    return records // 64 + 1


def pack(flags: np.ndarray) -> np.ndarray:
    """The bitset of one boolean per record."""
    row = np.zeros(width(len(flags)), np.uint64)
    packed = np.packbits(flags, bitorder="little")
    row.view(np.uint8)[: len(packed)] = packed
    return row


def pack_records(flags: np.ndarray) -> np.ndarray:
    """The bitsets of a boolean matrix that is laid out with a row per record."""
    words = np.zeros((flags.shape[1], width(len(flags))), np.uint64)
    parallel_map(lambda span: _pack_records(flags.view(np.uint8), span, words), ranges(words.shape[1]))
    return words


@kernel
def _pack_records(flags: np.ndarray, span: tuple[int, int], words: np.ndarray) -> None:
    gathered = np.empty(len(words), np.uint64)
    for w in range(span[0], span[1]):
        gathered[:] = 0
        for record in range(64 * w, min(64 * w + 64, len(flags))):
            row, shift = flags[record], np.uint64(record & 63)
            for item in range(len(row)):
                gathered[item] |= np.uint64(row[item] != 0) << shift
        for item in range(len(words)):
            words[item, w] = gathered[item]


def count(row: np.ndarray) -> int:
    return int(np.bitwise_count(row).sum())


def unpack(row: np.ndarray, records: int) -> np.ndarray:
    return np.unpackbits(row.view(np.uint8), count=records, bitorder="little").view(bool)
