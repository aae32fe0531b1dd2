"""Events as arrays, in an order that depends on the hits' positions alone."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from caloarena.scorer.jit import in_parallel

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Features = NDArray[np.float32]

POSITION = ("posx", "posy", "posz")
# Hits are sorted by these. Energy and time only separate hits that share a position.
SORT_COLUMNS = ("event", "system", "side", "iz", *POSITION, "E", "T")
SMALLEST_LENGTH_CM = 1e-7
_HITS_WORTH_THREADS = 200_000


class Columns(Protocol):
    """A pandas or polars frame, or a dictionary of arrays."""

    def __getitem__(self, name: str, /) -> Any: ...

    def __contains__(self, name: str, /) -> bool: ...


@dataclass(frozen=True)
class Hits:
    """Whole events, sorted by `SORT_COLUMNS`.

    Ties between equally distant neighbours go to the earlier hit, so this order keeps the input's row order,
    which often follows the truth, out of every result.
    """

    columns: dict[str, NDArray[Any]]
    rows: Indices  # where each hit stood in the table that it came from

    @classmethod
    def from_table(cls, table: Columns) -> Self:
        """Take `event`, `iz`, `posx`, `posy`, `posz`, `E` and, where present, `system`, `side`, `T` and `clusterID`."""
        columns = {name: np.asarray(table[name]) for name in (*SORT_COLUMNS, "clusterID") if name in table}
        keys = [columns[name] for name in reversed(SORT_COLUMNS[1:]) if name in columns]
        by_event = np.argsort(columns["event"], kind="stable")
        # Many small sorts stay in the cache, and are several times quicker than one large one.
        events = np.split(by_event, _run_starts(columns["event"][by_event])[1:-1])

        def sort(start: int, stop: int) -> Indices:
            return np.concatenate([event[np.lexsort([key[event] for key in keys])] for event in events[start:stop]])

        is_large = len(by_event) > _HITS_WORTH_THREADS
        rows = np.concatenate(in_parallel(sort, len(events))) if is_large else sort(0, len(events))
        return cls({name: column[rows] for name, column in columns.items()}, rows)

    @classmethod
    def join(cls, parts: Sequence["Hits"]) -> Self:
        """Put events together in this order, and number them and their rows from 0."""
        columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns}
        sizes = np.concatenate([np.diff(part.offsets) for part in parts])
        return cls(columns | {"event": np.repeat(np.arange(len(sizes)), sizes)}, np.arange(sizes.sum()))

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def offsets(self) -> Indices:
        """Event i holds the hits from `offsets[i]` up to `offsets[i + 1]`."""
        return self.runs("event")

    @property
    def event_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def event_ids(self) -> NDArray[Any]:
        return self.columns["event"][self.offsets[:-1]]

    @cached_property
    def position(self) -> Floats:
        return np.stack([self.columns[name] for name in POSITION], axis=1, dtype=np.float64)

    @cached_property
    def direction(self) -> Floats:
        """η, sin φ and cos φ as seen from the origin. A hit on the beam axis has φ = 0."""
        x, y, z = self.position.T
        radius = np.maximum(np.sqrt(x * x + y * y), SMALLEST_LENGTH_CM)
        cos_phi = np.where(radius > SMALLEST_LENGTH_CM, x / radius, 1.0)
        return np.stack([np.arcsinh(z / radius), y / radius, cos_phi], axis=1)

    @cached_property
    def particle(self) -> Indices:
        """Number the particles from 0, on from event to event."""
        particle, first = np.empty(len(self), np.int64), 0
        for start, stop in pairwise(self.offsets):
            labels, local = np.unique(self.columns["clusterID"][start:stop], return_inverse=True)
            particle[start:stop] = first + local
            first += len(labels)
        return particle

    def raw_features(self) -> Features:
        """E, E_T, η, sin φ, cos φ, x, y, z, layer, time, system and side. The last three are 0 where absent."""
        energy = self.columns["E"]
        optional = [self.columns.get(name, np.zeros(len(self))) for name in ("T", "system", "side")]
        transverse = energy / np.cosh(self.direction[:, 0])
        features = [energy, transverse, *self.direction.T, *self.position.T, self.columns["iz"], *optional]
        return np.stack(features, axis=1, dtype=np.float32)

    def digests(self) -> list[bytes]:
        """Fingerprint each event's positions, energies and particles, whatever their ids and labels are."""
        digests = []
        for start, stop in pairwise(self.offsets):
            content = np.stack([self.columns[name][start:stop] for name in (*POSITION, "E")], axis=1, dtype=np.float32)
            labels = self.columns["clusterID"][start:stop]
            _, first_hit, particle = np.unique(labels, return_index=True, return_inverse=True)
            digests.append(hashlib.sha256(content.tobytes() + first_hit[particle].tobytes()).digest())
        return digests

    def distinct(self) -> Self:
        """Keep the first of each set of events with one digest."""
        firsts = np.sort(np.unique(self.digests(), return_index=True)[1])
        return self if len(firsts) == self.event_count else self.select(firsts)

    def runs(self, *names: str) -> Indices:
        """Return the offsets of the runs of hits that agree in each of these columns that exists."""
        return _run_starts(*(self.columns[name] for name in names if name in self.columns))

    def select(self, events: Sequence[int] | Indices) -> Self:
        """Keep the events at these positions, in this order."""
        return self.take(spans(self.offsets, events))

    def take(self, hits: Indices | Mask) -> Self:
        return type(self)({name: column[hits] for name, column in self.columns.items()}, self.rows[hits])

    def batches(self, events: int) -> Iterator[Self]:
        for first in range(0, self.event_count, events):
            yield self.select(range(first, min(first + events, self.event_count)))


def spans(offsets: Indices, chosen: Sequence[int] | Indices) -> Indices:
    """List the members of the chosen runs."""
    return np.concatenate([np.empty(0, np.int64), *(np.arange(offsets[run], offsets[run + 1]) for run in chosen)])


def owners(offsets: Indices) -> Indices:
    """Give each member the number of its run."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def _run_starts(*columns: NDArray[Any]) -> Indices:
    starts = np.ones(len(columns[0]) + 1, np.bool_)
    starts[1:-1] = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return np.flatnonzero(starts)
