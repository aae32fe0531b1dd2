"""Read pandas and polars frames as tables."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from caloarena.scorer.tables.columns import Field, match_header
from caloarena.scorer.tables.source import Piece, Source

if TYPE_CHECKING:
    import pandas as pd

BATCH_ROWS = 2**20


def open_frame(frame: pd.DataFrame | pl.DataFrame, fields: Sequence[Field]) -> Source:
    if isinstance(frame, pl.DataFrame):
        columns = match_header(frame.columns, fields)
        table = pl.DataFrame({field.name: frame.to_series(position) for position, field in columns.items()})
    else:
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
        columns = match_header([str(name) for name in frame.columns], fields)
        table = pl.DataFrame({field.name: as_series(frame.iloc[:, position]) for position, field in columns.items()})
    starts = range(0, table.height, BATCH_ROWS)
    return Source(list(columns.values()), (Piece(row + 1, partial(table.slice, row, BATCH_ROWS)) for row in starts))


def as_series(values: Any) -> pl.Series:
    """Take a list, an array or a pandas column. Python objects go by their text, so 3 and "3" may be mixed."""
    if isinstance(values, pl.Series):
        return values
    import pandas as pd

    column = values if isinstance(values, pd.Series) else pd.Series(values, dtype=_list_type(values))
    if isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.is_object_dtype(column):
        column = column.astype(object).astype("string")
    return pl.from_pandas(column)


def _list_type(values: Any) -> type | None:
    # pandas would round a list of large integers to floats if it held one float or None.
    return object if isinstance(values, list | tuple) else None
