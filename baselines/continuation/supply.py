"""Where labelled events come from: stored ones, or fresh overlays of a shower library."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np

from caloarena.data.library.showers import ShowerLibrary, are_libraries
from caloarena.data.overlay import overlay
from caloarena.data.preparer import Progress
from caloarena.scorer.continuation.hits import Hits
from caloarena.scorer.errors import InputError

if TYPE_CHECKING:
    import polars as pl

# The shipped transformer has not seen the showers whose number is 1 modulo this.
_HOLD_OUT_EVERY = 21
_FEWEST = 4


class Supply(Protocol):
    def draw(self, events: int, rng: np.random.Generator) -> Hits:
        """Return this many different events, or all if there are fewer."""

    def hold_out(self) -> tuple[Self, Self]:
        """Return a large part to train on and a small one that has nothing in common with it."""

    def halves(self) -> tuple[Self, Self]: ...


@dataclass(frozen=True)
class Overlays:
    library: ShowerLibrary

    def draw(self, events: int, rng: np.random.Generator) -> Hits:
        return Hits.from_table(overlay(self.library, events, rng))

    def hold_out(self) -> tuple[Self, Self]:
        held = self.library.numbers % _HOLD_OUT_EVERY == 1
        if min(held.sum(), (~held).sum()) < _FEWEST:
            raise InputError(f"Training needs about {_FEWEST * _HOLD_OUT_EVERY} showers. Simulate more of them.")
        return type(self)(self.library.where(~held)), type(self)(self.library.where(held))

    def halves(self) -> tuple[Self, Self]:
        even = np.arange(len(self.library)) % 2 == 0
        return type(self)(self.library.where(even)), type(self)(self.library.where(~even))


@dataclass(frozen=True)
class StoredEvents:
    hits: Hits

    def draw(self, events: int, rng: np.random.Generator) -> Hits:
        return self.hits.select(rng.choice(self.hits.event_count, min(events, self.hits.event_count), replace=False))

    def hold_out(self) -> tuple[Self, Self]:
        if self.hits.event_count < _FEWEST:
            raise InputError(f"Training needs {_FEWEST} different events or more, not {self.hits.event_count}.")
        return self._cut(self.hits.event_count - max(2, self.hits.event_count // 5))

    def halves(self) -> tuple[Self, Self]:
        return self._cut(self.hits.event_count // 2)

    def _cut(self, size: int) -> tuple[Self, Self]:
        first, rest = np.split(np.random.default_rng(0).permutation(self.hits.event_count), [size])
        return type(self)(self.hits.select(first)), type(self)(self.hits.select(rest))


def supply_from_files(paths: Sequence[Path], most_events: int, progress: Progress) -> Supply:
    """Read labelled hits, or shower libraries, whose reserved showers are left out."""
    if are_libraries(paths):
        return Overlays(ShowerLibrary.read(*paths).trainable())
    from caloarena.data.continuation.reading import read_foreground

    return stored_events(read_foreground(paths, {}, progress, "Reading"), most_events, progress)


def stored_events(batches: Iterable["pl.DataFrame"], most_events: int, progress: Progress) -> Supply:
    from caloarena.data.continuation.reading import first_events

    table, more = first_events(batches, most_events)
    if more:
        progress.note(f"Using the first {most_events:,} events. For more, add --set train_events=N.")
    return StoredEvents(Hits.from_table(table).distinct())
