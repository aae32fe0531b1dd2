"""Write a Parquet file batch by batch, on a thread of its own."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import polars as pl
import pyarrow.parquet as pq

_SAMPLE_ROWS = 2**18


class ParquetWriter:
    """A context manager. No file is made unless rows are written. `settings` go to pyarrow's writer."""

    def __init__(self, path: Path, **settings: Any) -> None:
        self.path, self._settings = path, settings
        self.rows = 0
        self.columns: list[str] = []
        self._file: Any = None
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()
        if self._file is not None:
            self._file.close()
        self._wait()

    def write(self, frame: pl.DataFrame) -> None:
        if frame.is_empty():
            return
        table = frame.to_arrow()
        if self._file is None:
            self.columns = frame.columns
            defaults = {"compression": "zstd", "write_statistics": ["event"], **_encodings(frame.head(_SAMPLE_ROWS))}
            self._file = pq.ParquetWriter(self.path, table.schema, **defaults | self._settings)
        self._wait()
        self._writing = self._thread.submit(self._file.write_table, table)
        self.rows += frame.height

    def _wait(self) -> None:
        if self._writing is not None:
            self._writing.result()


def _encodings(sample: pl.DataFrame) -> dict[str, Any]:
    """Store a counter by its steps, which takes almost no room, and a column of few values through a dictionary."""
    integers = (column for column in sample if column.dtype == pl.Int64)
    counters = [column.name for column in integers if (column.diff() == 1).sum() > 0.9 * sample.height]
    repetitive = [column.name for column in sample.drop(counters) if column.n_unique() < sample.height / 8]
    return {"column_encoding": dict.fromkeys(counters, "DELTA_BINARY_PACKED"), "use_dictionary": repetitive}
