"""Read either form of submission, a score per pair or an embedding per hit, from a table, NPZ or HDF5."""

import math
import re
from collections.abc import Generator, Iterator, Mapping
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TypeGuard

import numpy as np
import polars as pl

from caloarena.scorer.arrays import StoredArray, holds_arrays, open_arrays
from caloarena.scorer.continuation.hits import Features, Floats, Indices
from caloarena.scorer.continuation.rules import MOST_DIMENSIONS
from caloarena.scorer.errors import InputError, SubmissionError
from caloarena.scorer.ids import IdIndex
from caloarena.scorer.tables.columns import Field, Kind, Unreadable, quote_all
from caloarena.scorer.tables.reader import find_columns, read_batches, read_table
from caloarena.scorer.task import Table

PAIR_ID, SCORE = Field("pairID", Kind.ID), Field("score", Kind.FLOAT)
HIT_ID, CHANNELS = Field("uniqueID", Kind.ID), Field("e", Kind.FLOAT32, numbered=True)
_FORMS = "Give the columns pairID and score, or uniqueID and e0, e1, …"
_VALUES_AT_ONCE = 2**20

Piece = tuple[Indices | None, Features]


def holds_embeddings(submission: Table) -> bool:
    """Tell the two forms apart by their column or array names."""
    if _is_array_file(submission):
        with _open(submission, submission=True) as arrays:
            names = set(arrays)
    else:
        fields = [replace(field, required=False) for field in (PAIR_ID, SCORE, HIT_ID, CHANNELS)]
        names = {name.lower() for name in find_columns(submission, fields, submission=True)}
    if {"pairid", "score", "uniqueid", "e0"} <= names:
        raise SubmissionError(f"The submission holds both pair scores and embeddings. {_FORMS}")
    if not names & {"pairid", "uniqueid"}:
        raise SubmissionError(f"The submission has neither pairID nor uniqueID. {_FORMS}")
    if names == {"uniqueid"}:
        raise SubmissionError(f"The submission has uniqueID, but no embeddings. {_FORMS}")
    if names == {"uniqueid", "score"}:
        raise SubmissionError(f"The submission has a score for each hit, but scores belong to pairs. {_FORMS}")
    return "pairid" not in names or {"uniqueid", "e0"} <= names


def read_scores(submission: Table, pair_ids: IdIndex) -> Floats:
    """Return the scores in the order of the pairs."""
    if not _is_array_file(submission):
        return pair_ids.read(submission, [SCORE])["score"].to_numpy()
    with _open(submission, submission=True) as arrays:
        if "score" not in arrays or len(arrays["score"].shape) != 1 or arrays["score"].shape != arrays["pairid"].shape:
            raise SubmissionError("The submission needs two flat arrays of one length, pairID and score.")
        if not arrays["score"].shape[0]:
            raise SubmissionError("The submission has no rows.")
        frames = (
            pl.DataFrame({name: _native(arrays[name], start, _VALUES_AT_ONCE) for name in ("pairid", "score")})
            for start in range(0, arrays["score"].shape[0], _VALUES_AT_ONCE)
        )
        checked = (read_table(frame, [PAIR_ID, SCORE], submission=True) for frame in frames)
        return pair_ids.align(checked)["score"].to_numpy()


def read_embeddings(submission: Table, hit_ids: IdIndex) -> Features:
    """Return the embeddings in the order of the hits."""
    with closing(embedding_pieces(submission, submission=True)) as pieces:
        first = next(pieces)
        embeddings = np.empty((len(hit_ids), first[1].shape[1]), np.float32)

        def place(piece: Piece) -> pl.DataFrame:
            ids, block = piece
            embeddings[hit_ids.locate(np.asarray(ids))] = block  # `align` refuses an unknown id, wherever it landed
            return pl.DataFrame({HIT_ID.name: ids})

        hit_ids.align(map(place, chain([first], pieces)))
    return embeddings


def embedding_pieces(source: Table, *, submission: bool) -> Generator[Piece, None, None]:
    """Yield checked embeddings with their ids, in the file's order. Only a submission must have ids."""
    try:
        if _is_array_file(source):
            with _open(source, submission=submission) as arrays:
                yield from _array_pieces(arrays, submission)
        else:
            yield from _table_pieces(source, submission)
    except Unreadable as reason:
        error = SubmissionError(f"The submission {reason}") if submission else InputError(f"{source} {reason}")
        raise error from None


def _table_pieces(source: Table, submission: bool) -> Iterator[Piece]:
    fields = [replace(HIT_ID, required=submission), CHANNELS]
    _check_width(len(set(find_columns(source, fields, submission=submission)) - {HIT_ID.name}))
    with closing(read_batches(source, fields, submission=submission)) as batches:
        for batch in batches:
            ids = batch[HIT_ID.name].to_numpy() if HIT_ID.name in batch.columns else None
            yield ids, batch.drop(HIT_ID.name, strict=False).to_numpy(order="c")


def _array_pieces(arrays: Mapping[str, StoredArray], submission: bool) -> Iterator[Piece]:
    parts, stored_ids = _channel_arrays(arrays), arrays.get("uniqueid")
    lengths = {part.shape[:1] for part in parts} | ({stored_ids.shape} if stored_ids else set())
    if not parts or len(lengths) > 1:
        found = quote_all([f"{key} {array.shape}" for key, array in arrays.items()], 6) or "none"
        raise Unreadable(f"needs the arrays uniqueID (hits,) and embedding (hits, channels), but has {found}.")
    _check_width(width := sum(math.prod(part.shape[1:]) for part in parts))
    if not parts[0].shape[0]:
        raise Unreadable("has no rows.")
    rows = 4 * _VALUES_AT_ONCE // width
    for start in range(0, parts[0].shape[0], rows):
        stored = np.column_stack([part.read(start, start + rows) for part in parts])
        with np.errstate(over="ignore"):
            block = stored.astype(np.float32, copy=False)
        if not (finite := np.isfinite(block).all(axis=1)).all():
            row = start + int(finite.argmin())
            raise Unreadable(f"has values that are NaN or infinite in single precision, first in row {row:,}.")
        ids = None
        if stored_ids:
            frame = pl.DataFrame({HIT_ID.name: _native(stored_ids, start, rows)})
            ids = read_table(frame, [HIT_ID], submission=submission)[HIT_ID.name].to_numpy()
        yield ids, block


def _check_width(width: int) -> None:
    if not 1 <= width <= MOST_DIMENSIONS:
        raise Unreadable(f"has {width:,} numbers for each hit. Give 1 to {MOST_DIMENSIONS}.")


def _channel_arrays(arrays: Mapping[str, StoredArray]) -> list[StoredArray]:
    """Find the one matrix, under any name, or else the flat arrays e0, e1, …"""
    if matrices := [array for array in arrays.values() if len(array.shape) == 2]:
        return matrices if len(matrices) == 1 else []
    flat = {key for key, array in arrays.items() if re.fullmatch(r"e\d+", key) and len(array.shape) == 1}
    names = [f"e{number}" for number in range(len(flat))]
    return [arrays[key] for key in names] if set(names) == flat else []


def _native(array: StoredArray, start: int, rows: int) -> Floats | Indices:
    """Widen to the types that a frame takes, whatever the file's width and byte order."""
    values = array.read(start, start + rows)
    return values.astype(np.float64) if values.dtype.kind == "f" else values.astype(np.int64)


def _is_array_file(source: Table) -> TypeGuard[str | Path]:
    return isinstance(source, str | PathLike) and Path(source).is_file() and holds_arrays(source)


def _open(path: str | Path, *, submission: bool) -> AbstractContextManager[dict[str, StoredArray]]:
    return open_arrays(path, name="The submission", error=SubmissionError) if submission else open_arrays(path)
