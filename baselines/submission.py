"""Write a submission piece by piece, in the format that its file name asks for."""

import gzip
import tempfile
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from caloarena.scorer.errors import InputError

SUFFIXES = (".csv", ".csv.gz", ".parquet")


def write_submission(pieces: Iterable[pd.DataFrame], path: Path) -> int:
    """Return the number of rows. The file appears only once it is whole."""
    name = path.name.lower()
    if not name.endswith(SUFFIXES):
        raise InputError(f"The submission's name must end in {', '.join(SUFFIXES)}, and {path.name} does not.")
    path.parent.mkdir(parents=True, exist_ok=True)
    tables = (pa.Table.from_pandas(piece, preserve_index=False).replace_schema_metadata() for piece in pieces)
    first = next(tables, None)
    if first is None:
        raise InputError("The test file has no rows.")
    rows = 0
    with tempfile.TemporaryDirectory(prefix=".submission-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        if name.endswith(".parquet"):
            with pq.ParquetWriter(draft, first.schema, compression="zstd", use_dictionary=False) as writer:
                for table in chain([first], tables):
                    writer.write_table(table)
                    rows += len(table)
        else:
            with gzip.open(draft, "wb", compresslevel=1) if name.endswith(".gz") else draft.open("wb") as file:
                for table in chain([first], tables):
                    file.write(pl.DataFrame(table).write_csv(include_header=table is first).encode())
                    rows += len(table)
        draft.replace(path)
    return rows
