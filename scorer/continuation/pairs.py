"""Candidate pairs, made from geometry alone."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from caloarena.scorer.continuation.hits import Floats, Hits, Indices, owners
from caloarena.scorer.continuation.neighbours import NEIGHBOURS, NOBODY, nearest
from caloarena.scorer.jit import in_parallel, kernel

MOST_CANDIDATES = 2 * NEIGHBOURS
_HITS_WORTH_THREADS = 10_000

R = TypeVar("R")


@dataclass(frozen=True)
class Pairs:
    """Hit i is the anchor of the pairs from `starts[i]` up to `starts[i + 1]`, whose candidates ascend."""

    starts: Indices
    candidate: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.candidate)

    @property
    def anchor(self) -> Indices:
        return owners(self.starts)

    def within(self, start: int, stop: int) -> "Pairs":
        """Return the pairs of the whole events that hold these hits, with the hits numbered from 0."""
        first, last = self.starts[start], self.starts[stop]
        return Pairs(self.starts[start : stop + 1] - first, self.candidate[first:last] - np.int32(start))

    def distances(self, points: Floats) -> Floats:
        """Measure each pair in `Hits.position` or `Hits.direction`."""
        distances = np.empty(len(self))
        in_parallel(lambda *part: _measure(points, self.starts, self.candidate, distances, *part), len(points))
        return distances


def candidate_pairs(hits: Hits, *, layer_gap: int = 1) -> Pairs:
    """Pair each hit with the 16 nearest in space and the 16 nearest in direction on its target layer."""
    return _link(hits, target_layers(hits, layer_gap))


def neighbour_pairs(hits: Hits) -> Pairs:
    """Pair each hit with the 16 nearest in space and the 16 nearest in direction in its whole event."""
    events = np.stack([hits.offsets[:-1], hits.offsets[1:]], axis=1)
    return _link(hits, np.hstack([events, events]))


def target_layers(hits: Hits, layer_gap: int) -> Indices:
    """List each layer's (start, stop) beside those of the layer `layer_gap` further in its system and side.

    A target without hits is (0, 0).
    """
    edges = hits.runs("event", "system", "side", "iz")
    section = np.searchsorted(hits.runs("event", "system", "side"), edges[:-1], side="right").tolist()
    numbers = hits.columns["iz"][edges[:-1]].tolist()
    layers = dict(zip(zip(section, numbers, strict=True), pairwise(edges), strict=True))
    links = [(*span, *layers.get((part, number + layer_gap), (0, 0))) for (part, number), span in layers.items()]
    return np.array(links, np.int64).reshape(-1, 4)


def over_layers(work: Callable[[int, int], R], links: Indices) -> list[R]:
    """Call `work(start, stop)` on slices of the links: on all cores, unless that would cost more than it saves."""
    is_large = len(links) and links[-1, 1] > _HITS_WORTH_THREADS
    return in_parallel(work, len(links)) if is_large else [work(0, len(links))]


def _link(hits: Hits, links: Indices) -> Pairs:
    position, direction = hits.position, hits.direction
    counts = np.zeros(len(hits) + 1, np.int64)
    parts = over_layers(lambda start, stop: _unite(position, direction, links[start:stop], counts[1:]), links)
    return Pairs(np.cumsum(counts), np.concatenate(parts))


@kernel
def _unite(position: Floats, direction: Floats, links: Indices, counts: Indices) -> NDArray[np.int32]:
    """Return the candidates of the links' anchors, one anchor after the other, and write how many each has."""
    anchors = links[-1, 1] - links[0, 0] if len(links) else 0
    candidates = np.empty(anchors * MOST_CANDIDATES + 1, np.int32)
    total = 0
    for link in range(len(links)):
        start, stop, first, last = links[link, 0], links[link, 1], links[link, 2], links[link, 3]
        if first == last:
            continue
        found = np.empty((MOST_CANDIDATES, stop - start), np.int32)
        nearest(position[first:last], position[start:stop], start == first, found[:NEIGHBOURS])
        nearest(direction[first:last], direction[start:stop], start == first, found[NEIGHBOURS:])
        _sort_columns(found)
        for anchor in range(stop - start):
            count, previous = 0, NOBODY
            for place in range(MOST_CANDIDATES):
                member = found[place, anchor]
                candidates[total + count] = first + member  # a repeat, or padding, is overwritten by the next
                count += (member != previous) & (member != NOBODY)
                previous = member
            counts[start + anchor] = count
            total += count
    return candidates[:total]


@kernel
def _sort_columns(table: NDArray[np.int32]) -> None:
    """Sort all columns in step, by insertion: that needs no branch, and so runs in vector instructions."""
    for inserted in range(1, len(table)):
        for row in range(inserted, 0, -1):
            for column in range(table.shape[1]):
                above, below = table[row - 1, column], table[row, column]
                table[row - 1, column], table[row, column] = min(above, below), max(above, below)


@kernel
def distance(points: Floats, one: int, other: int) -> float:
    dx, dy, dz = points[one, 0] - points[other, 0], points[one, 1] - points[other, 1], points[one, 2] - points[other, 2]
    length: float = np.sqrt(dx * dx + dy * dy + dz * dz)
    return length


@kernel
def _measure(
    points: Floats, starts: Indices, candidate: NDArray[np.int32], distances: Floats, first: int, last: int
) -> None:
    for anchor in range(first, last):
        for pair in range(starts[anchor], starts[anchor + 1]):
            distances[pair] = distance(points, anchor, candidate[pair])
