"""Choose a fixed number of test events from a stream of unknown length, in one pass."""

import heapq
from collections.abc import Iterator

import numpy as np
import polars as pl

from caloarena.data.events import event_sizes, fingerprints, keep_events


class EventSample:
    """Hold the events with the lowest lots. An event's lot follows from its content, so that copies go one way.

    The copies of a held event are dropped: they could otherwise fit the ranker and be scored too.
    """

    def __init__(self, size: float, rng: np.random.Generator) -> None:
        self._size, self._rng = size, rng
        self._key = int(rng.integers(2**63))
        self._held: list[tuple[float, pl.DataFrame]] = []  # a heap with the highest lot, negated, on top
        self._held_lots: set[float] = set()
        self.events = self.copies = self.hits = 0

    def __len__(self) -> int:
        return len(self._held)

    def offer(self, hits: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Take what belongs in the sample. Yield the rest, and the events that it displaces."""
        sizes = event_sizes(hits)[1]
        passed = np.zeros(len(sizes), np.bool_)
        for event, (fingerprint, start) in enumerate(zip(fingerprints(hits), np.cumsum(sizes) - sizes, strict=True)):
            lot = (self._rng if fingerprint is None else np.random.default_rng([self._key, fingerprint])).random()
            if lot in self._held_lots:
                self.copies += 1
                continue
            self.events += 1
            if len(self) >= self._size and lot >= -self._held[0][0]:
                passed[event] = True
                continue
            # A slice would keep its whole batch in memory.
            heapq.heappush(self._held, (-lot, hits[np.arange(start, start + sizes[event])]))
            self._held_lots.add(lot)
            self.hits += int(sizes[event])
            yield from self.shrink(self._size)
        yield keep_events(hits, passed)

    def shrink(self, size: float) -> Iterator[pl.DataFrame]:
        while len(self) > size:
            negated_lot, event = heapq.heappop(self._held)
            self._held_lots.remove(-negated_lot)
            self.hits -= event.height
            yield event

    def shuffled(self) -> list[pl.DataFrame]:
        return [event for _, event in sorted(self._held, key=lambda entry: entry[0])]
