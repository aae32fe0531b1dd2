"""Park test events on disk until all of them are known."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caloarena.data.events import BATCH_ROWS, event_sizes


class EventStore:
    """Events parked in a new scratch folder, a file to a column, to be read back in any order."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._types: dict[str, np.dtype[Any]] = {}
        self._numbers: list[NDArray[np.int64]] = []
        self._sizes: list[NDArray[np.int64]] = []

    def __len__(self) -> int:
        return sum(map(len, self._sizes))

    @property
    def numbers(self) -> NDArray[np.int64]:
        return np.concatenate(self._numbers)

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.concatenate(self._sizes)

    def add(self, hits: pl.DataFrame) -> None:
        if hits.is_empty():
            return
        self._folder.mkdir(exist_ok=True)
        for column in hits:
            values = column.to_numpy()
            self._types[column.name] = values.dtype
            with (self._folder / column.name).open("ab") as file:
                file.write(values.data)
        numbers, sizes = event_sizes(hits)
        self._numbers.append(numbers.copy())
        self._sizes.append(sizes)

    def read(self, order: NDArray[np.intp], batch_rows: int | None = None) -> Iterator[pl.DataFrame]:
        """Yield batches of the events at these places in the store."""
        sizes = self.sizes
        starts = np.cumsum(sizes) - sizes
        batch_of_event = np.cumsum(sizes[order]) // (batch_rows or BATCH_ROWS)
        for events in np.split(order, np.flatnonzero(np.diff(batch_of_event)) + 1):
            runs = list(zip(starts[events].tolist(), sizes[events].tolist(), strict=True))
            yield pl.DataFrame({name: self._read_column(name, runs) for name in self._types})

    def _read_column(self, name: str, runs: list[tuple[int, int]]) -> NDArray[Any]:
        values = np.empty(sum(size for _, size in runs), self._types[name])
        filled = 0
        with (self._folder / name).open("rb") as file:
            for start, size in runs:
                file.seek(start * values.itemsize)
                file.readinto(values[filled : filled + size].data)
                filled += size
        return values
