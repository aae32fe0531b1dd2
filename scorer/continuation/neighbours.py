"""Exact nearest neighbours in three dimensions, with ties going to the lower index.

Library trees break ties by the tree's shape, and on a regular grid the last place is tied for most hits.
"""

import numpy as np
from numpy.typing import NDArray

from caloarena.scorer.continuation.hits import Floats, Indices
from caloarena.scorer.jit import kernel

NEIGHBOURS = 16
NOBODY = np.iinfo(np.int32).max
_LEAF_SIZE = 24


@kernel
def nearest(points: Floats, queries: Floats, skip_self: bool, found: NDArray[np.int32]) -> None:
    """Write each query's `NEIGHBOURS` nearest points into its row of `found`, padded with `NOBODY`.

    With `skip_self` the queries are the points, and none finds itself.
    """
    order, nodes, boxes = _build_tree(points)
    distances = np.empty(NEIGHBOURS)
    best = np.empty(NEIGHBOURS, np.int32)
    pending = np.empty(len(nodes), np.int64)
    gaps = np.empty(len(nodes))
    for query in range(len(queries)):
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        for place in range(NEIGHBOURS):
            distances[place], best[place] = np.inf, NOBODY
        pending[0], gaps[0], depth, filled = 0, 0.0, 1, 0
        while depth:
            depth -= 1
            if gaps[depth] > distances[NEIGHBOURS - 1]:
                continue
            node = pending[depth]
            child = nodes[node, 2]
            if child:
                left, right = _gap(boxes, child, x, y, z), _gap(boxes, child + 1, x, y, z)
                pending[depth], gaps[depth] = child + (left <= right), max(left, right)
                pending[depth + 1], gaps[depth + 1] = child + (left > right), min(left, right)
                depth += 2
                continue
            for slot in range(nodes[node, 0], nodes[node, 1]):
                point = order[slot]
                distance = (points[point, 0] - x) ** 2 + (points[point, 1] - y) ** 2 + (points[point, 2] - z) ** 2
                last = distances[NEIGHBOURS - 1]
                if distance > last or (distance == last and point > best[NEIGHBOURS - 1]):
                    continue
                if skip_self and point == query:
                    continue
                place = min(filled, NEIGHBOURS - 1)
                filled += 1
                while place and (
                    distance < distances[place - 1] or (distance == distances[place - 1] and point < best[place - 1])
                ):
                    distances[place], best[place] = distances[place - 1], best[place - 1]
                    place -= 1
                distances[place], best[place] = distance, point
        for place in range(NEIGHBOURS):
            found[query, place] = best[place]


@kernel
def _gap(boxes: Floats, node: int, x: float, y: float, z: float) -> float:
    """Return the squared distance to a node's box."""
    dx: float = max(boxes[node, 0] - x, x - boxes[node, 3], 0.0)
    dy: float = max(boxes[node, 1] - y, y - boxes[node, 4], 0.0)
    dz: float = max(boxes[node, 2] - z, z - boxes[node, 5], 0.0)
    return dx * dx + dy * dy + dz * dz


@kernel
def _build_tree(points: Floats) -> tuple[Indices, Indices, Floats]:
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
        if stop - start > _LEAF_SIZE:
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
