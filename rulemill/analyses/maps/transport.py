"""The earth mover's distance between small sets of items: the least cost of moving uniform mass from one to the other.

Between p sources and q sinks, each source sends q units and each sink takes p. So every flow is a whole number, and
the distance is the cost of the cheapest flow over pq.
"""

from typing import NamedTuple

import numba
import numpy as np

from rulemill.algorithms.threads import kernel

Spans = tuple[np.ndarray, np.ndarray]  # the `starts` and the `items` of some sets
TOLERANCE = 1e-12  # by which a path must be shorter, so that rounding errors cannot make a negative cycle

_inlined = numba.njit(inline="always")  # on sets this small, calls would add a third to the time


class _Problem(NamedTuple):
    """Room for one transport problem. It is used for all in turn, since allocating takes longer than solving."""

    cost: np.ndarray  # of a unit from each source to each sink
    flow: np.ndarray  # the units sent from each source to each sink
    demand: np.ndarray  # the units that each sink has yet to take
    to_source: np.ndarray  # the length of the shortest path to each source
    to_sink: np.ndarray
    sink_before: np.ndarray  # on the shortest path to each source
    source_before: np.ndarray  # on the shortest path to each sink


@kernel
def costs(distances: np.ndarray, left: Spans, right: Spans, longest: int) -> np.ndarray:
    """From each set on the left to each on the right, given the distances between items and the longest set's size."""
    left_starts, left_items = left
    right_starts, right_items = right
    problem = _Problem(
        cost=np.empty((longest, longest)),
        flow=np.empty((longest, longest), np.int64),
        demand=np.empty(longest, np.int64),
        to_source=np.empty(longest),
        to_sink=np.empty(longest),
        sink_before=np.empty(longest, np.int64),
        source_before=np.empty(longest, np.int64),
    )
    matrix = np.empty((len(left_starts) - 1, len(right_starts) - 1))
    for row in range(matrix.shape[0]):
        first_source = left_starts[row]
        sources = left_starts[row + 1] - first_source
        for column in range(matrix.shape[1]):
            first_sink = right_starts[column]
            sinks = right_starts[column + 1] - first_sink
            total = 0.0  # of one unit between each pair, which is the only flow if either set has one item
            for source in range(sources):
                for sink in range(sinks):
                    cost = distances[left_items[first_source + source], right_items[first_sink + sink]]
                    problem.cost[source, sink] = cost
                    total += cost
            if sources > 1 and sinks > 1:
                total = _cheapest_flow(problem, sources, sinks)
            matrix[row, column] = total / (sources * sinks)
    return matrix


@_inlined
def _cheapest_flow(problem: _Problem, sources: int, sinks: int) -> float:
    """Its cost, by successive shortest paths: each source in turn sends its units to the nearest sinks with demand."""
    for sink in range(sinks):
        problem.demand[sink] = sources
        for source in range(sources):
            problem.flow[source, sink] = 0
    total = 0.0
    for origin in range(sources):
        supply = sinks
        while supply:
            _find_shortest_paths(problem, origin, sinks)
            sink = _nearest_open_sink(problem, sinks)
            amount = _send(problem, origin, sink, supply)
            supply -= amount
            total += amount * problem.to_sink[sink]
    return max(total, 0.0)


@_inlined
def _find_shortest_paths(problem: _Problem, origin: int, sinks: int) -> None:
    """By Bellman-Ford. A path may go back from a sink to an earlier source, which undoes a flow and its cost."""
    for source in range(origin):
        problem.to_source[source] = np.inf
    for sink in range(sinks):
        problem.to_sink[sink] = problem.cost[origin, sink]
        problem.source_before[sink] = origin
    shortened = True
    while shortened:
        shortened = False
        for source in range(origin):
            for sink in range(sinks):
                back = problem.to_sink[sink] - problem.cost[source, sink]
                if problem.flow[source, sink] and back < problem.to_source[source] - TOLERANCE:
                    problem.to_source[source] = back
                    problem.sink_before[source] = sink
            for sink in range(sinks):
                onward = problem.to_source[source] + problem.cost[source, sink]
                if onward < problem.to_sink[sink] - TOLERANCE:
                    problem.to_sink[sink] = onward
                    problem.source_before[sink] = source
                    shortened = True


@_inlined
def _nearest_open_sink(problem: _Problem, sinks: int) -> int:
    nearest = 0
    shortest = np.inf
    for sink in range(sinks):
        if problem.demand[sink] and problem.to_sink[sink] < shortest:
            nearest = sink
            shortest = problem.to_sink[sink]
    return nearest


@_inlined
def _send(problem: _Problem, origin: int, destination: int, supply: int) -> int:
    """Send as many units as the shortest path to a sink can carry, and return their number."""
    amount = min(supply, problem.demand[destination])
    source = problem.source_before[destination]
    while source != origin:  # no more can be undone than was sent
        sink = problem.sink_before[source]
        amount = min(amount, problem.flow[source, sink])
        source = problem.source_before[sink]

    problem.demand[destination] -= amount
    sink = destination
    while problem.source_before[sink] != origin:
        source = problem.source_before[sink]
        problem.flow[source, sink] += amount
        sink = problem.sink_before[source]
        problem.flow[source, sink] -= amount
    problem.flow[origin, sink] += amount
    return amount
