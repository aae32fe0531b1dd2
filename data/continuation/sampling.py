"""Choose a fixed number of test events from a stream of unknown length, in one pass."""

import heapq
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from caloarena.data.event_store import EventStore
from caloarena.data.events import event_sizes, fingerprints, keep_events

# The pairs of so many hits take some tens of megabytes, which the next batch can use again.
_HITS_AT_ONCE = 2**16


class _Held(NamedTuple):
    negated_lot: float  # puts the highest lot on top of the heap
    place: int  # in the store
    hits: int
    fingerprint: int | None


class EventSample:
    """Keep the events with the lowest lots in a scratch file. A lot follows from the content, so copies go one way.

    The copies of a held event are dropped: they could otherwise fit the ranker and be scored too.
    """

    def __init__(self, size: float, rng: np.random.Generator, scratch: Path) -> None:
        self._size, self._rng, self._store = size, rng, EventStore(scratch)
        self._key = int(rng.integers(2**63))
        self._held: list[_Held] = []
        self._displaced: list[_Held] = []
        self.fingerprints: set[int | None] = set()  # of the held events that are large enough to have one
        self.events = self.copies = self.hits = 0

    def __len__(self) -> int:
        return len(self._held)

    def offer(self, hits: pl.DataFrame) -> pl.DataFrame:
        """Take what belongs in the sample so far, and return the rest."""
        sizes = event_sizes(hits)[1].tolist()
        taken, passed = np.zeros((2, len(sizes)), np.bool_)
        for event, fingerprint in enumerate(fingerprints(hits)):
            if fingerprint in self.fingerprints:
                self.copies += 1
                continue
            self.events += 1
            lot = (self._rng if fingerprint is None else np.random.default_rng([self._key, fingerprint])).random()
            if len(self) >= self._size and lot >= -self._held[0].negated_lot:
                passed[event] = True
                continue
            taken[event] = True
            heapq.heappush(self._held, _Held(-lot, len(self) + len(self._displaced), sizes[event], fingerprint))
            self.fingerprints |= {fingerprint} - {None}
            self.hits += sizes[event]
            self.shrink(self._size)
        self._store.add(keep_events(hits, taken))
        return keep_events(hits, passed)

    def shrink(self, size: float) -> None:
        while len(self) > size:
            self._displaced.append(event := heapq.heappop(self._held))
            self.fingerprints.discard(event.fingerprint)
            self.hits -= event.hits

    def shuffled(self) -> Iterator[pl.DataFrame]:
        """Yield the sample in small batches."""
        return self._store.read(np.array([event.place for event in sorted(self._held)]), _HITS_AT_ONCE)

    def displaced(self) -> Iterator[pl.DataFrame]:
        """Yield the events that were taken, and then lost their place to others."""
        if self._displaced:
            yield from self._store.read(np.sort([event.place for event in self._displaced]))
