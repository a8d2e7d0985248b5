"""Kernels on bitsets: a row of 64-bit words per item, where bit r says that record r holds the item.

Throughout, `w` is a word's position in its row. Kernels cast some indices to unsigned integers, which spares Numba's
check for a negative index and lets LLVM vectorise the loop.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from rulemill.algorithms.threads import kernel, parallel_map, ranges

ONE = np.uint64(1)
WORD = 64  # bits
WORD_SHIFT = 6  # `record >> WORD_SHIFT` is a record's word
BIT_MASK = 63  # `record & BIT_MASK` is its bit in that word
BLOCK = 256  # words counted at a time, so that every item's share stays in the processor's cache


@intrinsic
def popcount(_typing_context: Any, _word: Any) -> Any:
    """The processor's own count of set bits, which LLVM also vectorises."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


@intrinsic
def prefetch(_typing_context: Any, _address: Any) -> Any:
    """Ask the processor to load the memory at an address, which will soon be read."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        int32 = ir.IntType(32)
        pointer = builder.inttoptr(arguments[0], ir.PointerType(ir.IntType(8)))
        for_reading = ir.Constant(int32, 0)
        into_every_level = ir.Constant(int32, 3)
        as_data = ir.Constant(int32, 1)
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=function_type)
        builder.call(function, [pointer, for_reading, into_every_level, as_data])

    return types.void(types.uintp), generate


@kernel
def misses(bits: np.ndarray, a: int, b: int, most: int) -> int:
    """How many records of row `a` row `b` lacks. Counting may stop once that is more than `most`."""
    total = 0
    for low in range(0, bits.shape[1], BLOCK):
        high = min(low + BLOCK, bits.shape[1])
        for w in range(np.uint64(low), np.uint64(high)):
            total += popcount(bits[a, w] & ~bits[b, w])
        if total > most:
            break
    return total


@kernel
def intersect(bits: np.ndarray, a: int, b: int, out: int) -> None:
    """Fill row `out` with the records that are in both row `a` and row `b`."""
    for w in range(bits.shape[1]):
        bits[out, w] = bits[a, w] & bits[b, w]


@kernel
def compress(bits: np.ndarray, rows: np.ndarray, mask: np.ndarray, out: np.ndarray) -> None:
    """Copy some rows to `out` with only the records in `mask`, closing the gaps. `out` starts as zeros.

    This is the parallel-suffix method of Warren's "Hacker's Delight", section 7-4: in six steps, the kept bits of a
    word move down by 1, 2, 4, 8, 16 and 32 places.
    """
    words = len(mask)

    # Which bits move in each step depends on the mask alone, so it is worked out once for all rows.
    moves = np.empty((WORD_SHIFT, words), np.uint64)
    for w in range(words):
        kept = mask[w]
        gaps = ~kept << ONE
        for step in range(WORD_SHIFT):
            parity = gaps
            for shift in range(WORD_SHIFT):
                parity ^= parity << np.uint64(1 << shift)
            moving = parity & kept
            moves[step, w] = moving
            kept = (kept ^ moving) | (moving >> np.uint64(1 << step))
            gaps &= ~parity

    packed = np.empty(words, np.uint64)
    for position in range(len(rows)):
        source = bits[rows[position]]
        target = out[position]

        # Close the gaps within each word.
        for w in range(words):
            word = source[w] & mask[w]
            for step in range(WORD_SHIFT):
                moved = word & moves[step, w]
                word = (word ^ moved) | (moved >> np.uint64(1 << step))
            packed[w] = word

        # Join the words end to end. `pending` is the word being written, of which `filled` bits are taken.
        at = np.uint64(0)
        filled = np.uint64(0)
        pending = np.uint64(0)
        for w in range(words):
            pending |= packed[w] << filled
            spill = (packed[w] >> ONE) >> (np.uint64(WORD - 1) - filled)  # in two shifts, since one of 64 is undefined
            target[at] = pending
            filled += np.uint64(popcount(mask[w]))
            at += filled >> np.uint64(WORD_SHIFT)
            pending = spill if filled >= np.uint64(WORD) else pending
            filled &= np.uint64(BIT_MASK)
        target[at] = pending


@kernel
def count_sets(bits: np.ndarray, starts: np.ndarray, items: np.ndarray, cancel: np.ndarray) -> np.ndarray:
    """For each set of items, the number of records that hold them all."""
    counts = np.zeros(len(starts) - 1, np.int64)
    shared = np.empty(BLOCK, np.uint64)
    for low in range(0, bits.shape[1], BLOCK):
        if cancel[0]:
            break
        block = bits[:, low : low + BLOCK].copy()
        words = block.shape[1]
        for itemset in range(len(counts)):
            first = starts[itemset]
            last = starts[itemset + 1] - 1
            first_item = items[first]
            last_item = items[last]
            middle_item = items[(first + last) // 2]
            total = 0
            if last - first < 3:  # three rows cover the set; repeating a row does no harm
                for w in range(words):
                    total += popcount(block[first_item, w] & block[last_item, w] & block[middle_item, w])
            else:
                for w in range(words):
                    shared[w] = block[first_item, w]
                for position in range(first + 1, last):
                    item = items[position]
                    for w in range(words):
                        shared[w] &= block[item, w]
                for w in range(words):
                    total += popcount(shared[w] & block[last_item, w])
            counts[itemset] += total
    return counts


@kernel
def run_counts(row: np.ndarray, bounds: np.ndarray, out: np.ndarray) -> None:
    """The set bits between each two neighbouring bounds, of which the first is 0."""
    word = 0
    before_word = 0  # the set bits before that word
    before_start = 0  # and before the run
    for run in range(len(out)):
        end = bounds[run + 1]
        for w in range(word, end >> WORD_SHIFT):
            before_word += popcount(row[w])
        word = end >> WORD_SHIFT
        below_end = (ONE << np.uint64(end & BIT_MASK)) - ONE
        before_end = before_word + popcount(row[word] & below_end)
        out[run] = before_end - before_start
        before_start = before_end


@kernel
def all_of(bits: np.ndarray, items: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the records that hold all the items. This is `Bitsets.all_of` for kernels."""
    for w in range(len(out)):
        out[w] = ~np.uint64(0)
    for item in items:
        for w in range(len(out)):
            out[w] &= bits[item, w]


@kernel
def count_runs(bits: np.ndarray, starts: np.ndarray, items: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """For each set of items and each run of records, the number of them that hold it."""
    counts = np.empty((len(starts) - 1, len(bounds) - 1), np.int32)
    row = np.empty(bits.shape[1], np.uint64)
    for itemset in range(len(counts)):
        all_of(bits, items[starts[itemset] : starts[itemset + 1]], row)
        run_counts(row, bounds, counts[itemset])
    return counts


def width(records: int) -> int:
    """Words in a row. The last has a spare bit, which lets `compress` write without checking for the end."""
    return records // WORD + 1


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
        for record in range(WORD * w, min(WORD * w + WORD, len(flags))):
            row = flags[record]
            shift = np.uint64(record & BIT_MASK)
            for item in range(len(row)):
                gathered[item] |= np.uint64(row[item] != 0) << shift
        for item in range(len(words)):
            words[item, w] = gathered[item]


def count(row: np.ndarray) -> int:
    """The number of records in a bitset."""
    return int(np.bitwise_count(row).sum())


def unpack(row: np.ndarray, records: int) -> np.ndarray:
    """One boolean per record."""
    return np.unpackbits(row.view(np.uint8), count=records, bitorder="little").view(bool)
