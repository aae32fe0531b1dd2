"""What the truth says about candidate pairs: which are right, and one distance-matched triplet per anchor."""

import zlib
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from caloarena.scorer.continuation.hits import SMALLEST_LENGTH_CM, Floats, Hits, Indices, Mask, spans
from caloarena.scorer.continuation.pairs import (
    MOST_CANDIDATES,
    Pairs,
    candidate_pairs,
    distance,
    over_layers,
    target_layers,
)
from caloarena.scorer.continuation.rules import Rules
from caloarena.scorer.jit import kernel

SMALLEST_ANGLE = 1e-8


class Reach(IntEnum):
    """How far an anchor gets. Each step implies those before it."""

    HITS = 0
    TARGET_LAYER_EXISTS = 1
    SAME_PARTICLE_IN_TARGET_LAYER = 2
    POSITIVE_IN_CANDIDATES = 3
    COMPETING_CANDIDATES = 4
    DISTANCE_MATCHED_TRIPLETS = 5


@dataclass(frozen=True)
class Answers:
    """The answer key of some events."""

    pairs: Pairs
    offsets: Indices  # of each event's hits
    particle: Indices  # per hit
    reach: NDArray[np.uint8]  # per hit
    same: Mask  # per pair: do both hits belong to one particle?
    triplets: Indices  # rows of (anchor, positive pair, negative pair), by anchor

    @property
    def event_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def triplet_offsets(self) -> Indices:
        return np.searchsorted(self.triplets[:, 0], self.offsets)

    def triplets_of(self, events: Indices) -> Indices:
        return self.triplets[spans(self.triplet_offsets, events)]

    def coverage(self, events: Indices | None = None) -> dict[str, int]:
        """Count the hits that get to each step of `Reach`."""
        reach = self.reach if events is None else self.reach[spans(self.offsets, events)]
        return {step.name.lower(): int(np.count_nonzero(reach >= step)) for step in Reach}


def make_answers(hits: Hits, rules: Rules, *, pairs: Pairs | None = None) -> Answers:
    """Label the candidate pairs, and draw one admissible triplet for each anchor that has any."""
    pairs = candidate_pairs(hits, layer_gap=rules.layer_gap) if pairs is None else pairs
    layers, ratio = target_layers(hits, rules.layer_gap), float(rules.distance_ratio)
    geometry, particle, draws = (hits.position, hits.direction), hits.particle, triplet_draws(hits, rules.seed)
    reach, same = np.zeros(len(hits), np.uint8), np.empty(len(pairs), np.bool_)
    chosen = np.empty((len(hits), 2), np.int64)

    def work(start: int, stop: int) -> None:
        last_layer = np.full(particle.max(initial=0) + 1, -1)  # the latest target that held each particle
        _label(layers[start:stop], pairs.starts, pairs.candidate, particle, last_layer, reach, same)
        first, last = (layers[start, 0], layers[stop - 1, 1]) if stop else (0, 0)
        _draw(*geometry, pairs.starts, pairs.candidate, same, ratio, draws, reach, chosen, first, last)

    over_layers(work, layers)
    anchors = np.flatnonzero(reach == Reach.DISTANCE_MATCHED_TRIPLETS)
    return Answers(pairs, hits.offsets, particle, reach, same, np.column_stack([anchors, chosen[anchors]]))


def event_generator(seed: int, event: object) -> np.random.Generator:
    """An event's draws depend on the seed and its id, and not on the events around it."""
    return np.random.default_rng([seed, zlib.crc32(str(event).encode())])


def triplet_draws(hits: Hits, seed: int) -> Floats:
    """Return a uniform number per hit, which picks among its admissible triplets."""
    draws = np.empty(len(hits))
    for event, (start, stop) in zip(hits.event_ids, pairwise(hits.offsets), strict=True):
        event_generator(seed, event).random(out=draws[start:stop])
    return draws


@kernel
def _label(
    layers: Indices,
    starts: Indices,
    candidate: NDArray[np.int32],
    particle: Indices,
    last_layer: Indices,
    reach: NDArray[np.uint8],
    same: Mask,
) -> None:
    for layer in range(len(layers)):
        for hit in range(layers[layer, 2], layers[layer, 3]):
            last_layer[particle[hit]] = layer
        for anchor in range(layers[layer, 0], layers[layer, 1]):
            count, positives = starts[anchor + 1] - starts[anchor], 0
            for pair in range(starts[anchor], starts[anchor + 1]):
                same[pair] = particle[candidate[pair]] == particle[anchor]
                positives += same[pair]
            in_layer = last_layer[particle[anchor]] == layer
            reach[anchor] = (count > 0) + in_layer + (positives > 0) + (0 < positives < count)


@kernel
def _draw(
    position: Floats,
    direction: Floats,
    starts: Indices,
    candidate: NDArray[np.int32],
    same: Mask,
    ratio: float,
    draws: Floats,
    reach: NDArray[np.uint8],
    chosen: Indices,
    first: int,
    last: int,
) -> None:
    lengths, angles = np.empty(MOST_CANDIDATES), np.empty(MOST_CANDIDATES)
    positives, negatives = np.empty(MOST_CANDIDATES, np.int64), np.empty(MOST_CANDIDATES, np.int64)
    admissible = np.empty(MOST_CANDIDATES**2, np.int64)
    for anchor in range(first, last):
        if reach[anchor] != Reach.COMPETING_CANDIDATES:
            continue
        start, positive_count, negative_count = starts[anchor], 0, 0
        for place in range(starts[anchor + 1] - start):
            lengths[place] = distance(position, anchor, candidate[start + place])
            angles[place] = distance(direction, anchor, candidate[start + place])
            positives[positive_count] = negatives[negative_count] = place
            positive_count += same[start + place]
            negative_count += not same[start + place]
        count = 0
        for positive in positives[:positive_count]:
            for negative in negatives[:negative_count]:
                admissible[count] = positive * MOST_CANDIDATES + negative
                count += (_ratio(lengths[positive], lengths[negative], SMALLEST_LENGTH_CM) <= ratio) & (
                    _ratio(angles[positive], angles[negative], SMALLEST_ANGLE) <= ratio
                )
        if count:
            code = admissible[int(draws[anchor] * count)]
            chosen[anchor, 0], chosen[anchor, 1] = start + code // MOST_CANDIDATES, start + code % MOST_CANDIDATES
            reach[anchor] += 1


@kernel
def _ratio(one: float, other: float, floor: float) -> float:
    return max(one, other) / max(min(one, other), floor)
