"""The search for frequent itemsets: Eclat (Zaki, 2000), depth first, on bitsets.

Items are ranked from rare to common, and an itemset grows only by items of a higher rank. Each first
item is a branch of its own. A branch begins by projecting: its bitsets keep only the records that hold
the first item, so they are as short as that item is rare.

Every itemset found is a node: its parent (the itemset without its last item), that item's rank, its count
and its length. A node's children are adjacent, in order of rank.
"""

import numpy as np

from rulemill.algorithms.mining import bits
from rulemill.algorithms.threads import kernel

NODE_COLUMNS = 4
PARENT, RANK, COUNT, LENGTH = range(NODE_COLUMNS)

# A level of the stack is a run of sibling nodes from FIRST to before END, of which NEXT is the next to extend. Their
# parent has PARENT_COUNT records. The rows of the arena, which holds their bitsets, are free from ARENA_USED on.
STACK_COLUMNS = 5
FIRST, NEXT, END, PARENT_COUNT, ARENA_USED = range(STACK_COLUMNS)
TRIPLE = 3  # the siblings of level 0 are pairs, so those of a level have children of length `level + TRIPLE`

END_OF_ROW = -1
ROW_CELL_BYTES = np.uint64(4)  # rows are of int32
WORTH_PROJECTING = 16  # with fewer extensions, dense data is quicker intersected at full length
PREFETCH_AHEAD = 8  # rows, so that one arrives from memory while those before it are counted
INITIAL_NODES = 1024
WORDS_BETWEEN_POLLS = 1 << 24  # some milliseconds of work between looks at the limit and the cancel flag

Clashes = tuple[np.ndarray, np.ndarray]  # where each rank's run starts, and in those runs the ranks it clashes with
RowIndex = tuple[np.ndarray, np.ndarray, np.ndarray]  # see `index_rows`


@kernel
def index_rows(starts: np.ndarray, items: np.ndarray, ranks: np.ndarray, counts: np.ndarray) -> RowIndex:
    """Sparse data as rows of ascending ranks, and where in them each rank occurs.

    Returns the rows, each closed by END_OF_ROW; the positions just after each occurrence, grouped by
    rank; and where each rank's group starts. An item whose rank is `len(counts)` is left out.
    """
    size = len(counts)
    records = len(starts) - 1
    first = np.zeros(size + 2, np.int64)
    for item in range(size):
        first[item + 1] = first[item] + counts[item]

    # List each rank's records, and find where each row starts. A branch would often be mispredicted here, so every
    # item is written: a repeat over its first occurrence, and an item that is left out into the spare last cell.
    free = first.copy()
    positions = np.empty(first[size] + 1, np.uint32)
    last_seen = np.full(size + 1, -1, np.int32)
    row_end = np.empty(records, np.uint32)
    total = 0
    for record in range(records):
        row_end[record] = total
        for position in range(np.uint64(starts[record]), np.uint64(starts[record + 1])):
            rank = np.uint32(ranks[np.uint32(items[position])])
            is_ranked = rank < size
            is_new = is_ranked & (last_seen[rank] != record)
            last_seen[rank] = record
            positions[np.uint64(free[rank] - is_ranked + is_new)] = record
            free[rank] += is_new
            total += is_new
        total += 1  # for END_OF_ROW

    # Fill the rows a rank at a time, which sorts them, and replace each listed record by the position in its row.
    rows = np.full(total, END_OF_ROW, np.int32)
    for item in range(size):
        for occurrence in range(np.uint64(first[item]), np.uint64(first[item + 1])):
            record = positions[occurrence]
            rows[row_end[record]] = item
            row_end[record] += 1
            positions[occurrence] = row_end[record]
    return rows, positions, first


@kernel
def _count_rows(rows: np.ndarray, positions: np.ndarray, pair_counts: np.ndarray) -> None:
    """Count each rank from the given positions to the ends of their rows."""
    for record in range(len(positions)):
        upcoming = positions[min(record + PREFETCH_AHEAD, len(positions) - 1)]
        bits.prefetch(rows.ctypes.data + upcoming * ROW_CELL_BYTES)
        position = np.uint64(positions[record])
        while rows[position] != END_OF_ROW:
            pair_counts[np.uint32(rows[position])] += 1
            position += bits.ONE


@kernel
def _project_rows(rows: np.ndarray, positions: np.ndarray, slots: np.ndarray, out: np.ndarray) -> None:
    """Turn the same ends of rows into bitsets, with a bit per position. `slots` gives each rank's row of `out`."""
    for record in range(len(positions)):
        position = np.uint64(positions[record])
        word = np.uint64(record >> bits.WORD_SHIFT)
        bit = bits.ONE << np.uint64(record & bits.BIT_MASK)
        while rows[position] != END_OF_ROW:
            out[slots[np.uint32(rows[position])], word] |= bit
            position += bits.ONE


@kernel
def _clash(clashes: Clashes, a: int, b: int) -> bool:
    """Whether two ranks clash, by binary search."""
    starts, ranks = clashes
    low = starts[a]
    high = starts[a + 1]
    while low < high:
        middle = (low + high) // 2
        if ranks[middle] == b:
            return True
        if ranks[middle] < b:
            low = middle + 1
        else:
            high = middle
    return False


@kernel
def _with_room(array: np.ndarray, rows: int) -> np.ndarray:
    """A copy with room for twice that many rows."""
    larger = np.empty((2 * rows, array.shape[1]), array.dtype)
    old = array.reshape(-1)
    new = larger.reshape(-1)
    for cell in range(len(old)):
        new[cell] = old[cell]
    return larger


@kernel
def search(
    words: np.ndarray,
    index: RowIndex,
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

    A parent is a position in the result, or `-1 - rank` for a first item. Items of one group are never combined, nor
    are those that clash. `room[0]` is how many more nodes all threads together may find; a race can only leave it too
    high. The search gives up, with its result incomplete, if that runs out or `cancel` is set.
    """
    rows, positions, first = index
    size = len(counts)
    dense = len(words) > 0
    nodes = np.empty((INITIAL_NODES, NODE_COLUMNS), np.int32)
    used = 0  # rows of `nodes`
    pair_counts = np.empty(size, np.int64)
    slots = np.empty(size, np.uint32)  # each rank's row of the arena; row 0 takes those that are no extension
    chosen = np.empty(size, np.int64)  # the ranks of the extensions
    for root in range(roots[0], roots[1]):
        if cancel[0] or room[0] < 0:
            break

        # Count the root together with each later item.
        occurrences = positions[:0] if dense else positions[first[root] : first[root + 1]]
        spare = counts[root] - min_count
        for other in range(root + 1, size):
            pair_counts[other] = counts[root] - bits.misses(words, root, other, spare) if dense else 0
        _count_rows(rows, occurrences, pair_counts)

        # Add a node for each frequent pair.
        if used + size > len(nodes):
            nodes = _with_room(nodes, used + size)
        extensions = 0
        for other in range(root + 1, size):
            slots[other] = 0
            if pair_counts[other] >= min_count and groups[other] != groups[root] and not _clash(clashes, root, other):
                nodes[used, PARENT] = -1 - root
                nodes[used, RANK] = other
                nodes[used, COUNT] = pair_counts[other]
                nodes[used, LENGTH] = 2
                used += 1
                chosen[extensions] = other
                extensions += 1
                slots[other] = extensions
        room[0] -= extensions
        if extensions < 2 or max_length < TRIPLE:
            continue

        # Make the bitsets of those pairs, and search below them.
        projecting = not dense or extensions >= WORTH_PROJECTING
        width = counts[root] // bits.WORD + 1 if projecting else words.shape[1]
        arena = np.zeros((extensions + 1, width), np.uint64)
        if not dense:
            _project_rows(rows, occurrences, slots, arena)
        elif projecting:
            bits.compress(words, chosen[:extensions], words[root], arena[1:])
        else:
            for slot in range(extensions):
                for w in range(width):
                    arena[slot + 1, w] = words[chosen[slot], w] & words[root, w]
        nodes, used = _descend(arena, nodes, used, counts[root], groups, clashes, min_count, max_length, room, cancel)
    return nodes[:used]


@kernel
def _descend(
    arena: np.ndarray,
    nodes: np.ndarray,
    used: int,
    root_count: int,
    groups: np.ndarray,
    clashes: Clashes,
    min_count: int,
    max_length: int,
    room: np.ndarray,
    cancel: np.ndarray,
) -> tuple[np.ndarray, int]:
    """Add everything below the latest nodes, whose bitsets are the rows of `arena` from 1 on.

    Returns `nodes`, which may have moved to a larger array, and how many of its rows are used.
    """
    size = len(arena) - 1
    stack = np.empty((min(size, max_length), STACK_COLUMNS), np.int64)
    slots = np.empty((len(stack) + 1, size), np.uint32)  # per level, each sibling's row of the arena
    for sibling in range(size):
        slots[0, sibling] = sibling + 1
    level = 0
    _push(stack, 0, used - size, used, root_count, size + 1)
    while level >= 0 and room[0] >= 0 and not cancel[0]:
        if used + size > len(nodes):
            nodes = _with_room(nodes, used + size)
        if level + TRIPLE < max_length and stack[level, ARENA_USED] + size > len(arena):
            arena = _with_room(arena, stack[level, ARENA_USED] + size)
        used_before = used
        level, used = _walk(arena, nodes, used, stack, slots, level, groups, clashes, min_count, max_length)
        room[0] -= used - used_before
    return nodes, used


@kernel
def _push(stack: np.ndarray, level: int, first: int, end: int, parent_count: int, arena_used: int) -> None:
    stack[level, FIRST] = first
    stack[level, NEXT] = first
    stack[level, END] = end
    stack[level, PARENT_COUNT] = parent_count
    stack[level, ARENA_USED] = arena_used


@kernel
def _walk(
    arena: np.ndarray,
    nodes: np.ndarray,
    used: int,
    stack: np.ndarray,
    slots: np.ndarray,
    level: int,
    groups: np.ndarray,
    clashes: Clashes,
    min_count: int,
    max_length: int,
) -> tuple[int, int]:
    """Extend itemsets for a while, or until an array may be too small for the next one.

    Returns the level of the stack, which is -1 when the branch is done, and how many rows of `nodes` are used.
    """
    size = slots.shape[1]
    may_clash = len(clashes[1]) > 0
    work = 0
    while level >= 0 and work < WORDS_BETWEEN_POLLS:
        node = stack[level, NEXT]
        first = stack[level, FIRST]
        end = stack[level, END]
        free_slot = stack[level, ARENA_USED]
        first_child = used
        deepest = level + TRIPLE >= max_length  # then the children need no bitsets
        if used + size > len(nodes) or (not deepest and free_slot + size > len(arena)):
            break
        stack[level, NEXT] += 1
        work += (end - node) * arena.shape[1]

        # The node's union with each later sibling is its child, if that is frequent.
        node_slot = slots[level, node - first]
        node_count = nodes[node, COUNT]
        node_group = groups[nodes[node, RANK]]
        parent_count = stack[level, PARENT_COUNT]
        for sibling in range(np.uint64(node + 1), np.uint64(end)):
            rank = nodes[sibling, RANK]
            slot = slots[level, sibling - np.uint64(first)]
            if groups[np.uint32(rank)] == node_group or (may_clash and _clash(clashes, nodes[node, RANK], rank)):
                continue
            # An item that all the parent's records hold changes nothing: a perfect extension.
            if nodes[sibling, COUNT] == parent_count:
                count = node_count
                slot = node_slot
            elif node_count == parent_count:
                count = nodes[sibling, COUNT]
            else:
                count = node_count - bits.misses(arena, node_slot, slot, node_count - min_count)
                if count >= min_count and not deepest:
                    bits.intersect(arena, node_slot, slot, free_slot)
                    slot = np.uint32(free_slot)
                    free_slot += 1
            if count >= min_count:
                child = np.uint64(used)
                nodes[child, PARENT] = node
                nodes[child, RANK] = rank
                nodes[child, COUNT] = count
                nodes[child, LENGTH] = level + TRIPLE
                slots[level + 1, np.uint64(used - first_child)] = slot
                used += 1

        # Go down to the children if two can be joined, and up from each level that has no two siblings left.
        if not deepest and used - first_child > 1:
            level += 1
            _push(stack, level, first_child, used, node_count, free_slot)
        while level >= 0 and stack[level, NEXT] + 1 >= stack[level, END]:
            level -= 1
    return level, used
