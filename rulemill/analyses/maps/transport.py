"""The least cost of moving uniform mass from one small set of items to another."""

import numpy as np

from rulemill.algorithms.threads import kernel

Spans = tuple[np.ndarray, np.ndarray]


@kernel
def costs(distances: np.ndarray, left: Spans, right: Spans, longest: int) -> np.ndarray:
    """From each set on the left to each on the right. A side is the starts and the items of its sets."""
    found = np.empty((len(left[0]) - 1, len(right[0]) - 1))
    cost, flow = np.empty((longest, longest)), np.empty((longest, longest), np.int64)
    reach, state = np.empty((2, longest)), np.empty((3, longest), np.int64)
    for a in range(found.shape[0]):
        for b in range(found.shape[1]):
            p, q, total = left[0][a + 1] - left[0][a], right[0][b + 1] - right[0][b], 0.0
            for i in range(p):
                for j in range(q):
                    cost[i, j] = distances[left[1][left[0][a] + i], right[1][right[0][b] + j]]
                    total += cost[i, j]
            found[a, b] = (total if min(p, q) == 1 else _cheapest(cost, p, q, flow, reach, state)) / (p * q)
    return found


@kernel
def _cheapest(cost: np.ndarray, p: int, q: int, flow: np.ndarray, reach: np.ndarray, state: np.ndarray) -> float:
    """Successive shortest paths, by Bellman-Ford. Each of p sources sends q units, and each of q sinks takes p."""
    room, via_source, via_sink = state[0], state[1], state[2]  # `reach` has a row for sources and one for sinks
    for j in range(q):
        room[j] = p
        for i in range(p):
            flow[i, j] = 0
    total = 0.0
    for source in range(p):
        left = q
        while left:
            for i in range(p):
                reach[0, i] = 0 if i == source else np.inf
            for j in range(q):
                reach[1, j], via_source[j] = cost[source, j], source
            changed = True
            while changed:
                changed = False
                for i in range(source):
                    for j in range(q):
                        if flow[i, j] and reach[1, j] - cost[i, j] < reach[0, i] - 1e-12:
                            reach[0, i], via_sink[i] = reach[1, j] - cost[i, j], j
                    for j in range(q):
                        if reach[0, i] + cost[i, j] < reach[1, j] - 1e-12:
                            reach[1, j], via_source[j], changed = reach[0, i] + cost[i, j], i, True
            sink, price = 0, np.inf
            for j in range(q):
                if room[j] and reach[1, j] < price:
                    sink, price = j, reach[1, j]
            amount, i = min(left, room[sink]), via_source[sink]
            while i != source:
                amount = min(amount, flow[i, via_sink[i]])
                i = via_source[via_sink[i]]
            left, total, j = left - amount, total + amount * price, sink
            room[sink] -= amount
            while via_source[j] != source:
                i = via_source[j]
                flow[i, j] += amount
                j = via_sink[i]
                flow[i, j] -= amount
            flow[source, j] += amount
    return max(total, 0.0)
