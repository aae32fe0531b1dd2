"""Write a Parquet file batch by batch, on a thread of its own."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import polars as pl
import pyarrow.parquet as pq


class ParquetWriter:
    """A context manager. No file is made unless rows are written."""

    def __init__(self, path: Path) -> None:
        self.path = path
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
            repetitive = [column.name for column in frame if column.n_unique() < frame.height / 8]
            self._file = pq.ParquetWriter(
                self.path, table.schema, compression="zstd", use_dictionary=repetitive, write_statistics=["event"]
            )
        self._wait()
        self._writing = self._thread.submit(self._file.write_table, table)
        self.rows += frame.height

    def _wait(self) -> None:
        if self._writing is not None:
            self._writing.result()
