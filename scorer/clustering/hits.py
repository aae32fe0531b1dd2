"""The hidden side of a test set's hits, as arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caloarena.scorer.clustering.contingency import Labels, Numbers, Offsets, Weights, number_within_events
from caloarena.scorer.clustering.metrics import event_statistics
from caloarena.scorer.ids import load_array
from caloarena.scorer.task import Split
from caloarena.scorer.usage import ALL, IGNORED, PRIVATE, PUBLIC, SPLIT_NAMES


@dataclass(frozen=True)
class TrueHits:
    """Event `i` has the number `events[i]` and the hits from `offsets[i]` to `offsets[i + 1]`."""

    events: NDArray[np.int64]
    offsets: Offsets
    particles: Numbers
    energy: Weights
    usage: NDArray[np.uint8]

    def save(self, folder: Path) -> None:
        for field in fields(self):
            np.save(folder / f"{field.name}.npy", getattr(self, field.name))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(*(load_array(folder, field.name) for field in fields(cls)))

    def per_hit(self, values: NDArray[np.int64]) -> NDArray[np.int64]:
        """Repeat each event's value for its hits."""
        return np.repeat(values, np.diff(self.offsets))

    def across_events(self, numbers: Numbers) -> Labels:
        """Turn labels that count from 0 in each event into labels that count on from event to event."""
        counts = np.maximum.reduceat(numbers, self.offsets[:-1]).astype(np.int64) + 1
        return numbers + self.per_hit(np.cumsum(counts) - counts)

    def batches(self, split: Split, size: int) -> Iterator[NDArray[np.intp]]:
        """Yield the rows of a split, in runs of whole events of about `size` hits."""
        first_events = np.searchsorted(self.offsets, np.arange(0, self.offsets[-1], size))
        for start, stop in pairwise(np.unique([*self.offsets[first_events], self.offsets[-1]])):
            usage = self.usage[start:stop]
            rows = np.flatnonzero(usage != IGNORED if split == "all" else usage == SPLIT_NAMES.index(split))
            if len(rows):
                yield start + rows

    def take(self, rows: NDArray[np.intp]) -> Self:
        """Return the hits in these rows, which must ascend, as a set with no public or private part."""
        offsets = np.searchsorted(rows, self.offsets)
        events, offsets = self.events[np.diff(offsets) > 0], np.unique(offsets)
        particles = number_within_events(self.particles[rows].astype(np.int64), offsets)
        return type(self)(events, offsets, particles, self.energy[rows], np.full(len(rows), ALL, np.uint8))

    def statistics(self, clusters: Labels) -> pl.DataFrame:
        """Score every event. One that has both public and private hits is scored once for each kind."""
        return pl.concat(
            self.statistics_of(clusters, code).with_columns(split=pl.lit(SPLIT_NAMES[code]))
            for code in ((ALL,) if self.usage[0] == ALL else (PUBLIC, PRIVATE))
        )

    def statistics_of(self, clusters: Labels, code: int) -> pl.DataFrame:
        return event_statistics(self.particles, clusters, self.energy, self.usage, self.offsets, code)
