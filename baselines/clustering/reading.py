"""Hits from a file or frame as NumPy columns. The readers load on use: worker processes never need them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from caloarena.scorer.errors import InputError

Columns = dict[str, NDArray[Any]]

_USED = ("event", "E", "T", "iz", "posx", "posy", "posz", "clusterID", "uniqueID")


def frame_columns(hits: pd.DataFrame, *, labelled: bool) -> Columns:
    """Check a frame and return its columns, with the rows in their order."""
    from caloarena.data.hits import HIT_FIELDS
    from caloarena.scorer.tables.reader import read_table

    fields = [field for field in HIT_FIELDS if field.name in _USED and (labelled or field.name != "clusterID")]
    return {column.name: column.to_numpy() for column in read_table(hits, fields)}


def file_columns(path: Path, *, labelled: bool) -> Iterator[Columns]:
    """Yield batches of whole events."""
    from caloarena.data.hits import HIT_FIELDS, read_hits

    unused = [f"{field.name}=none" for field in HIT_FIELDS if field.name not in _USED]
    try:
        for hits in read_hits(path, labelled=labelled, options={"column": unused}):
            yield {column.name: column.to_numpy() for column in hits}
    except InputError as error:
        # The reader's advice to use --column is meant for `prepare`.
        raise InputError(str(error).partition(" Name yours as in --column")[0]) from None


def count_rows(path: Path) -> int:
    """Return the number of rows where the file states it, else 0."""
    try:
        return int(pq.read_metadata(path).num_rows)
    except (pa.ArrowException, OSError):
        return 0
