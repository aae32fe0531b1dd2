"""Exact nearest neighbours in three dimensions, with ties going to the lower index.

Library trees break ties by the tree's shape, and on a regular grid the last place is tied for most hits.
"""

import numpy as np
from numpy.typing import NDArray

from caloarena.scorer.continuation.hits import Floats, Indices
from caloarena.scorer.jit import kernel

NEIGHBOURS = 16
NOBODY = np.iinfo(np.int32).max
# Numba would compile the tree once for each plain integer.
_POINTS_PER_LEAF, _QUERIES_PER_LEAF = np.int64(48), np.int64(6)
_MOST_HALVINGS = 12
_FEW_ENOUGH, _TOO_MANY = NEIGHBOURS + 3, 3 * NEIGHBOURS
# Unsigned indices spare every access the test for a negative one.
_U = np.uint64


@kernel
def nearest(points: Floats, queries: Floats, skip_self: bool, found: NDArray[np.int32]) -> None:
    """Write each query's `NEIGHBOURS` nearest points into its column of `found`, in any order, padded with `NOBODY`.

    With `skip_self` the queries are the points, and none finds itself.

    The previous query's neighbours bound the search. All points within that bound are gathered and then thinned out,
    which takes half the time of keeping a sorted list, whose branches the processor cannot predict.
    """
    order, nodes, boxes = _build_tree(points, _POINTS_PER_LEAF)
    ordered = np.empty((len(points), 3))
    for row in range(len(points)):
        for axis in range(3):
            ordered[row, axis] = points[order[row], axis]
    squares, members = np.empty(len(points) + 1), np.empty(len(points) + 1, np.int64)
    pending, gaps = np.empty(len(nodes), np.int64), np.empty(len(nodes))
    count = previous = min(NEIGHBOURS, len(points) - skip_self)
    for place in range(count):
        members[place] = place

    for query in _build_tree(queries, _QUERIES_PER_LEAF)[0]:
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        itself, bound = query if skip_self else -1, 0.0
        for place in range(count):
            stand_in = previous if members[place] == itself else members[place]
            bound = max(bound, _square(points, _U(stand_in), x, y, z))

        pending[0], gaps[0], depth, count = 0, 0.0, 1, 0
        while depth:
            depth -= 1
            if gaps[depth] > bound:
                continue
            node = pending[depth]
            child = nodes[node, 2]
            if child:
                left, right = _gap(boxes, _U(child), x, y, z), _gap(boxes, _U(child + 1), x, y, z)
                pending[depth], gaps[depth] = child + (left <= right), max(left, right)
                depth += gaps[depth] <= bound
                pending[depth], gaps[depth] = child + (left > right), min(left, right)
                depth += 1
                continue
            for slot in range(_U(nodes[node, 0]), _U(nodes[node, 1])):
                squares[_U(count)] = square = _square(ordered, _U(slot), x, y, z)
                members[_U(count)] = order[slot]
                count += (square <= bound) & (order[slot] != itself)
            if count > _TOO_MANY:
                count, bound = _tighten(squares, members, count, bound)

        count, bound = _tighten(squares, members, count, bound)
        count, previous = _drop_farthest(squares, members, count), query
        for place in range(count):
            found[place, query] = members[place]
        for place in range(count, NEIGHBOURS):
            found[place, query] = NOBODY


@kernel
def _tighten(squares: Floats, members: Indices, count: int, bound: float) -> tuple[int, float]:
    """Lower the bound by bisection, until it leaves few more than `NEIGHBOURS` members. Return their count, and it."""
    too_low = 0.0
    for _ in range(_MOST_HALVINGS):
        if count <= _FEW_ENOUGH:
            break
        middle, within = (too_low + bound) / 2, 0
        for place in range(_U(count)):
            within += squares[place] <= middle
        if within < NEIGHBOURS:
            too_low = middle
            continue
        kept = 0
        for place in range(_U(count)):
            square = squares[place]
            squares[_U(kept)], members[_U(kept)] = square, members[place]
            kept += square <= middle
        count, bound = kept, middle
    return count, bound


@kernel
def _drop_farthest(squares: Floats, members: Indices, count: int) -> int:
    """Let each member past the first `NEIGHBOURS` displace the farthest of those, if it is nearer."""
    for extra in range(_U(NEIGHBOURS), _U(count)):
        farthest, square, member = extra, squares[extra], members[extra]
        for place in range(_U(NEIGHBOURS)):
            if (squares[place] > square) | ((squares[place] == square) & (members[place] > member)):
                farthest, square, member = place, squares[place], members[place]
        squares[farthest], members[farthest] = squares[extra], members[extra]
    return min(count, NEIGHBOURS)


@kernel
def _square(points: Floats, point: np.uint64, x: float, y: float, z: float) -> float:
    square: float = (points[point, 0] - x) ** 2 + (points[point, 1] - y) ** 2 + (points[point, 2] - z) ** 2
    return square


@kernel
def _gap(boxes: Floats, node: np.uint64, x: float, y: float, z: float) -> float:
    """Return the squared distance to a node's box."""
    dx: float = max(boxes[node, 0] - x, x - boxes[node, 3], 0.0)
    dy: float = max(boxes[node, 1] - y, y - boxes[node, 4], 0.0)
    dz: float = max(boxes[node, 2] - z, z - boxes[node, 5], 0.0)
    return dx * dx + dy * dy + dz * dz


@kernel
def _build_tree(points: Floats, leaf_size: np.int64) -> tuple[Indices, Indices, Floats]:
    """Halve boxes along their longest side. A node is (start, stop, first child) over the returned order."""
    order = np.empty(len(points), np.int64)
    for slot in range(len(points)):  # np.arange takes a third of a second to compile
        order[slot] = slot
    nodes = np.empty((2 * len(points), 3), np.int64)
    boxes = np.empty((2 * len(points), 6))
    nodes[0, 0], nodes[0, 1] = 0, len(points)
    node, node_count = 0, 1
    while node < node_count:
        start, stop = nodes[node, 0], nodes[node, 1]
        longest, width = 0, -1.0
        for axis in range(3):
            low, high = np.inf, -np.inf
            for slot in range(start, stop):
                low, high = min(low, points[order[slot], axis]), max(high, points[order[slot], axis])
            boxes[node, axis], boxes[node, axis + 3] = low, high
            if high - low > width:
                longest, width = axis, high - low
        split = start
        if stop - start > leaf_size:
            middle = boxes[node, longest] + width / 2
            for slot in range(start, stop):
                point = order[slot]
                order[slot], order[split] = order[split], point
                split += points[point, longest] < middle
        nodes[node, 2] = 0
        if start < split < stop:
            nodes[node, 2] = node_count
            nodes[node_count, 0], nodes[node_count, 1] = start, split
            nodes[node_count + 1, 0], nodes[node_count + 1, 1] = split, stop
            node_count += 2
        node += 1
    return order, nodes, boxes
