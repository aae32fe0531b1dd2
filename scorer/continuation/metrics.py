"""Triplet accuracy and top-1 retrieval of pair scores, averaged over particles within each event."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from caloarena.scorer.continuation.answers import Answers, Reach
from caloarena.scorer.continuation.hits import Floats, Hits, Indices, Mask
from caloarena.scorer.jit import in_parallel, kernel

# Each retrieval figure, and the anchors that it counts.
RETRIEVAL = {
    "top1_competing": Reach.COMPETING_CANDIDATES,
    "top1_positive_available": Reach.POSITIVE_IN_CANDIDATES,
    "top1_all_candidate_anchors": Reach.TARGET_LAYER_EXISTS,
}
METRICS = ("triplet_accuracy", *RETRIEVAL)


@dataclass(frozen=True)
class Credits:
    """What each hit earns as an anchor."""

    answers: Answers
    triplet: Floats  # the `credit` of its triplet, or 0 where it has none
    top1: Floats  # the share of its best-scored candidates that are right

    @classmethod
    def of(cls, answers: Answers, scores: Floats) -> Self:
        triplet, top1 = np.zeros((2, len(answers.reach)))

        def work(first: int, last: int) -> None:
            _top1(answers.pairs.starts, answers.same, scores, top1, first, last)
            own = slice(*(bisect_left(answers.triplets[:, 0], hit) for hit in (first, last)))
            anchor, positive, negative = answers.triplets[own].T
            triplet[anchor] = credit(scores[positive], scores[negative])

        in_parallel(work, len(top1))
        return cls(answers, triplet, top1)

    def event_metrics(self) -> dict[str, Floats]:
        answers = self.answers
        accuracy = event_means(answers, self.triplet, answers.reach == Reach.DISTANCE_MATCHED_TRIPLETS)
        retrieval = {name: event_means(answers, self.top1, answers.reach >= step) for name, step in RETRIEVAL.items()}
        return {"triplet_accuracy": accuracy} | retrieval


def event_metrics(answers: Answers, scores: Floats) -> dict[str, Floats]:
    """Return each of `METRICS` per event: NaN where an event has no anchor that the metric counts."""
    return Credits.of(answers, scores).event_metrics()


def distance_metrics(hits: Hits, answers: Answers) -> Floats:
    """Score by distance in space, and return a row of `METRICS` for each event."""
    return np.column_stack(list(event_metrics(answers, -answers.pairs.distances(hits.position)).values()))


def credit(positive: Floats, negative: Floats) -> Floats:
    """Give 1 where the positive scores above the negative, a half for a tie, and otherwise 0."""
    credits: Floats = (positive > negative) + 0.5 * (positive == negative)
    return credits


def event_means(answers: Answers, values: Floats, counted: Mask) -> Floats:
    """Average the counted hits' values over each particle, then over each event's particles."""
    return binned_event_means(answers, values, counted, np.zeros(len(values), np.int32), 1)[:, 0]


def binned_event_means(
    answers: Answers, values: Floats, counted: Mask, bins: NDArray[np.int32], bin_count: int
) -> Floats:
    """Return `event_means` of each bin's hits, as the columns of one table."""
    means = np.empty((answers.event_count, bin_count))
    _event_means(answers.offsets, answers.particle, counted, values, bins, means)
    return means


def triplet_weights(answers: Answers, anchors: Indices) -> Floats:
    """Return the weight that `event_means` gives each of these anchors, which are all those of some events."""
    _, first, particle, sizes = np.unique(
        answers.particle[anchors], return_index=True, return_inverse=True, return_counts=True
    )
    event = np.searchsorted(answers.offsets, anchors, side="right")
    weights: Floats = 1 / (sizes[particle] * np.bincount(event[first])[event])
    return weights


def mean_of_defined(values: Floats) -> float | None:
    """Average over the events that a metric counts."""
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else None


@kernel
def _top1(starts: Indices, same: Mask, scores: Floats, credits: Floats, first: int, last: int) -> None:
    for anchor in range(first, last):
        own, right = scores[starts[anchor] : starts[anchor + 1]], same[starts[anchor] : starts[anchor + 1]]
        best, tied, tied_right = -np.inf, 0, 0
        for place in range(len(own)):
            best = max(best, own[place])
        for place in range(len(own)):
            tied += own[place] == best
            tied_right += (own[place] == best) & right[place]
        credits[anchor] = tied_right / max(tied, 1)


@kernel
def _event_means(
    offsets: Indices, particle: Indices, counted: Mask, values: Floats, bins: NDArray[np.int32], means: Floats
) -> None:
    events, bin_count = means.shape
    first = 0  # particles are numbered on from event to event
    for event in range(events):
        stop = first
        for hit in range(offsets[event], offsets[event + 1]):
            stop = max(stop, particle[hit] + 1)
        sums, anchors = np.zeros((bin_count, stop - first)), np.zeros((bin_count, stop - first))
        for hit in range(offsets[event], offsets[event + 1]):
            sums[bins[hit], particle[hit] - first] += values[hit] * counted[hit]
            anchors[bins[hit], particle[hit] - first] += counted[hit]
        for level in range(bin_count):
            total, particles = 0.0, 0
            for own in range(stop - first):
                if anchors[level, own]:
                    total += sums[level, own] / anchors[level, own]
                    particles += 1
            means[event, level] = total / particles if particles else np.nan
        first = stop
