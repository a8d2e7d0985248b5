"""The search for frequent itemsets: Eclat (Zaki, 2000), depth first, on bitsets.

Items are ranked from rare to common, and an itemset grows only by items of a higher rank. Each first
item is a branch of its own. A branch begins by projecting: its bitsets keep only the records that hold
the first item, so they are as short as that item is rare.

Every itemset found is a node: its parent (the itemset without its last item), that item, and its count.
A node's children are adjacent, in order of rank.
"""

import numpy as np

from rulemill.algorithms.mining import bits
from rulemill.algorithms.threads import kernel

PARENT, RANK, COUNT, LENGTH = range(4)  # the columns of a node
FIRST, NEXT, END, PARENT_COUNT, ARENA_USED = range(5)  # the columns of the stack
END_OF_ROW = -1
WORTH_PROJECTING = 16  # with fewer extensions, dense data is quicker intersected at full length

Clashes = tuple[np.ndarray, np.ndarray]  # where each rank's run starts, and in those runs the ranks it clashes with


@kernel
def index_rows(
    starts: np.ndarray, items: np.ndarray, ranks: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sparse data as rows of ascending ranks, and where in them each rank occurs.

    Returns the rows, each closed by END_OF_ROW; the positions just after each occurrence, grouped by
    rank; and where each rank's group starts.
    """
    size, records = len(counts), len(starts) - 1
    first = np.zeros(size + 2, np.int64)
    for item in range(size):
        first[item + 1] = first[item] + counts[item]
    free = first.copy()
    positions = np.empty(first[size] + 1, np.uint32)  # the last cell takes what is thrown away
    last_seen = np.full(size + 1, -1, np.int32)
    row_end = np.empty(records, np.uint32)
    total = 0
    for record in range(records):
        row_end[record] = total
        for position in range(np.uint64(starts[record]), np.uint64(starts[record + 1])):
            rank = np.uint32(ranks[np.uint32(items[position])])
            new = (rank < size) & (last_seen[rank] != record)
            last_seen[rank] = record
            positions[np.uint64(free[rank] - (rank < size) + new)] = record
            free[rank] += new
            total += new
        total += 1
    rows = np.full(total, END_OF_ROW, np.int32)
    for item in range(size):
        for occurrence in range(np.uint64(first[item]), np.uint64(first[item + 1])):
            record = positions[occurrence]
            rows[row_end[record]] = item
            row_end[record] += 1
            positions[occurrence] = row_end[record]
    return rows, positions, first


@kernel
def _count_rows(rows: np.ndarray, positions: np.ndarray, pairs: np.ndarray) -> None:
    for record in range(len(positions)):
        bits.prefetch(rows, positions[min(record + 8, len(positions) - 1)])
        position = np.uint64(positions[record])
        while rows[position] != END_OF_ROW:
            pairs[np.uint32(rows[position])] += 1
            position += bits.ONE


@kernel
def _project_rows(rows: np.ndarray, positions: np.ndarray, slots: np.ndarray, out: np.ndarray) -> None:
    for record in range(len(positions)):
        position, word, bit = np.uint64(positions[record]), record >> 6, bits.ONE << np.uint64(record & 63)
        while rows[position] != END_OF_ROW:
            out[slots[np.uint32(rows[position])], np.uint64(word)] |= bit
            position += bits.ONE


@kernel
def _clash(clashes: Clashes, a: int, b: int) -> bool:
    low, high = clashes[0][a], clashes[0][a + 1]
    while low < high:
        middle = (low + high) // 2
        if clashes[1][middle] == b:
            return True
        low, high = (middle + 1, high) if clashes[1][middle] < b else (low, middle)
    return False


@kernel
def _with_room(array: np.ndarray, rows: int) -> np.ndarray:
    larger = np.empty((2 * rows, array.shape[1]), array.dtype)
    old, new = array.reshape(-1), larger.reshape(-1)
    for cell in range(len(old)):
        new[cell] = old[cell]
    return larger


@kernel
def search(
    words: np.ndarray,
    index: tuple[np.ndarray, np.ndarray, np.ndarray],
    counts: np.ndarray,
    groups: np.ndarray,
    clashes: Clashes,
    roots: tuple[int, int],
    min_count: int,
    max_length: int,
    room: np.ndarray,
    cancel: np.ndarray,
) -> np.ndarray:
    """The nodes below a range of first items, from `words` or, if that is empty, from `index`.

    A parent is a position in the result, or `-1 - rank` for a first item. Items of one group are never
    combined, nor are those that clash.
    `room[0]` is how many more nodes all threads together may find; a race can only leave it
    too high. The search gives up, with its result incomplete, if that runs out or `cancel` is set.
    """
    rows, positions, first = index
    size, dense = len(counts), len(words) > 0
    nodes, found = np.empty((1024, 4), np.int32), 0
    pairs, slots, chosen = np.empty(size, np.int64), np.empty(size, np.uint32), np.empty(size, np.int64)
    for root in range(roots[0], roots[1]):
        if cancel[0] or room[0] < 0:
            break
        occurrences = positions[:0] if dense else positions[first[root] : first[root + 1]]
        for other in range(root + 1, size):
            spare = counts[root] - min_count
            pairs[other] = counts[root] - bits.misses(words, root, other, spare) if dense else 0
        _count_rows(rows, occurrences, pairs)

        if found + size > len(nodes):
            nodes = _with_room(nodes, found + size)
        extensions = 0
        for other in range(root + 1, size):
            slots[other] = 0
            if pairs[other] >= min_count and groups[other] != groups[root] and not _clash(clashes, root, other):
                nodes[found, PARENT], nodes[found, RANK] = -1 - root, other
                nodes[found, COUNT], nodes[found, LENGTH] = pairs[other], 2
                chosen[extensions] = other
                found, extensions = found + 1, extensions + 1
                slots[other] = extensions  # slot 0 takes the items that are not chosen
        room[0] -= extensions
        if extensions < 2 or max_length < 3:
            continue

        projecting = not dense or extensions >= WORTH_PROJECTING
        width = counts[root] // 64 + 1 if projecting else words.shape[1]
        arena = np.zeros((extensions + 1, width), np.uint64)
        if not dense:
            _project_rows(rows, occurrences, slots, arena)
        elif projecting:
            bits.compress(words, chosen[:extensions], words[root], arena[1:])
        else:
            for slot in range(extensions):
                for w in range(width):
                    arena[slot + 1, w] = words[chosen[slot], w] & words[root, w]
        nodes, found = _descend(arena, nodes, found, counts[root], groups, clashes, min_count, max_length, room, cancel)
    return nodes[:found]


@kernel
def _descend(
    arena: np.ndarray,
    nodes: np.ndarray,
    found: int,
    root_count: int,
    groups: np.ndarray,
    clashes: Clashes,
    min_count: int,
    max_length: int,
    room: np.ndarray,
    cancel: np.ndarray,
) -> tuple[np.ndarray, int]:
    """Add everything below the latest nodes, whose bitsets are the rows of `arena` from 1 on."""
    size = len(arena) - 1
    stack = np.empty((min(size, max_length), 5), np.int64)  # a run of siblings per level
    slots = np.empty((len(stack) + 1, size), np.uint32)  # each sibling's row of the arena
    for sibling in range(size):
        slots[0, sibling] = sibling + 1
    _push(stack, 0, found - size, found, root_count, size + 1)
    level = 0
    while level >= 0 and room[0] >= 0 and not cancel[0]:
        if found + size > len(nodes):
            nodes = _with_room(nodes, found + size)
        if level + 3 < max_length and stack[level, ARENA_USED] + size > len(arena):
            arena = _with_room(arena, stack[level, ARENA_USED] + size)
        before = found
        level, found = _walk(arena, nodes, found, stack, slots, level, groups, clashes, min_count, max_length)
        room[0] -= found - before
    return nodes, found


@kernel
def _push(stack: np.ndarray, level: int, first: int, end: int, parent_count: int, arena_used: int) -> None:
    stack[level, FIRST], stack[level, NEXT], stack[level, END] = first, first, end
    stack[level, PARENT_COUNT], stack[level, ARENA_USED] = parent_count, arena_used


@kernel
def _walk(
    arena: np.ndarray,
    nodes: np.ndarray,
    found: int,
    stack: np.ndarray,
    slots: np.ndarray,
    level: int,
    groups: np.ndarray,
    clashes: Clashes,
    min_count: int,
    max_length: int,
) -> tuple[int, int]:
    """Extend itemsets for a while, or until an array may be too small for the next one."""
    size, work, may_clash = slots.shape[1], 0, len(clashes[1]) > 0
    while level >= 0 and work < 1 << 24:
        a, first, end = stack[level, NEXT], stack[level, FIRST], stack[level, END]
        free, children, deepest = stack[level, ARENA_USED], found, level + 3 >= max_length
        if found + size > len(nodes) or (not deepest and free + size > len(arena)):
            break
        stack[level, NEXT] += 1
        work += (end - a) * arena.shape[1]
        slot_a, count_a, group_a = slots[level, a - first], nodes[a, COUNT], groups[nodes[a, RANK]]
        parent_count = stack[level, PARENT_COUNT]
        for b in range(np.uint64(a + 1), np.uint64(end)):
            rank, slot = nodes[b, RANK], slots[level, b - np.uint64(first)]
            if groups[np.uint32(rank)] == group_a or (may_clash and _clash(clashes, nodes[a, RANK], rank)):
                continue
            # An item that all the parent's records hold changes nothing: a perfect extension.
            if nodes[b, COUNT] == parent_count:
                count, slot = count_a, slot_a
            elif count_a == parent_count:
                count = nodes[b, COUNT]
            else:
                count = count_a - bits.misses(arena, slot_a, slot, count_a - min_count)
                if count >= min_count and not deepest:
                    bits.intersect(arena, slot_a, slot, free)
                    slot, free = np.uint32(free), free + 1
            if count >= min_count:
                node = np.uint64(found)
                nodes[node, PARENT], nodes[node, RANK] = a, rank
                nodes[node, COUNT], nodes[node, LENGTH] = count, level + 3
                slots[level + 1, np.uint64(found - children)] = slot
                found += 1
        if not deepest and found - children > 1:
            level += 1
            _push(stack, level, children, found, count_a, free)
        while level >= 0 and stack[level, NEXT] + 1 >= stack[level, END]:
            level -= 1
    return level, found
