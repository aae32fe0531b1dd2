"""The one reader of hit files: labelled or test, tables or ROOT, in batches of whole events."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from caloarena.data.edm4hep import is_edm4hep, is_root, read_root_hits
from caloarena.data.hit_options import UNITS
from caloarena.scorer.errors import InputError
from caloarena.scorer.tables.columns import Field, Kind, Unreadable, match_header
from caloarena.scorer.tables.reader import read_batches, read_table
from caloarena.scorer.task import Table

HIT_FIELDS = (
    Field("event", Kind.ID),
    Field("hit_number", Kind.INTEGER, required=False),
    Field("N", Kind.INTEGER, required=False),
    Field("E", Kind.REAL),
    Field("T", Kind.REAL, required=False),
    Field("ix", Kind.INTEGER, required=False),
    Field("iy", Kind.INTEGER, required=False),
    Field("iz", Kind.INTEGER),
    Field("posx", Kind.REAL),
    Field("posy", Kind.REAL),
    Field("posz", Kind.REAL),
    Field("system", Kind.INTEGER, required=False),
    Field("side", Kind.INTEGER, required=False),
    Field("clusterID", Kind.LABEL),
    Field("Efrac", Kind.REAL, required=False),
    Field("uniqueID", Kind.ID, required=False),
)
TRUTH_COLUMNS = ("clusterID", "Efrac")
_LEFT_OUT = "none"


def read_hits(
    source: Table,
    *,
    labelled: bool = True,
    options: Mapping[str, Any] | None = None,
    extra: Sequence[Field] = (),
    numbered: bool = False,
) -> Iterator[pl.DataFrame]:
    """Yield whole events, each with its rows together, in GeV, ns and cm.

    `options` holds values of `HIT_OPTIONS`. Memory is bounded if the file keeps each event's rows together.
    `extra` fields are read too, or replace those of their name. `numbered` adds the column `row`, each hit's
    place in the file.
    """
    options = options or {}
    known = list({field.name: field for field in (*HIT_FIELDS, *extra)}.values())
    mapping = _column_mapping(options.get("column") or (), known)
    fields = [
        replace(field, aliases=(mapping[field.name],), required=True) if field.name in mapping else field
        for field in known
        if mapping.get(field.name) != _LEFT_OUT and (labelled or field.name not in TRUTH_COLUMNS)
    ]
    # EDM4hep fixes its units, and its reader has converted them.
    scaling = {} if _in_root(source) and is_edm4hep(str(source)) else _scaling(options)
    for batch in _whole_events(source, fields, labelled, options.get("tree"), numbered):
        yield batch.with_columns(pl.col(name) * factor for name, factor in scaling.items() if name in batch.columns)


def read_all_hits(
    source: Table, *, labelled: bool = True, options: Mapping[str, Any] | None = None, extra: Sequence[Field] = ()
) -> pl.DataFrame:
    return pl.concat(read_hits(source, labelled=labelled, options=options, extra=extra), how="vertical_relaxed")


def _column_mapping(pairs: Iterable[str], fields: Sequence[Field]) -> dict[str, str]:
    known = {field.name.lower(): field for field in fields}
    mapping = {}
    for pair in pairs:
        ours, _, theirs = (part.strip() for part in pair.partition("="))
        if ours.lower() not in known or not theirs:
            names = ", ".join(field.name for field in fields)
            raise InputError(f"Write a column mapping as OURS=YOURS, not {pair!r}, where OURS is one of {names}.")
        field = known[ours.lower()]
        if theirs == _LEFT_OUT and field.required and field.name != "event":
            raise InputError(f"The column {field.name} cannot be left out.")
        mapping[field.name] = theirs
    return mapping


def _scaling(options: Mapping[str, Any]) -> dict[str, float]:
    factors: dict[str, float] = {}
    for option, (columns, sizes) in UNITS.items():
        if (unit := options.get(option)) is not None:
            size = {name.lower(): size for name, size in sizes.items()}.get(unit.lower())
            if size is None:
                raise InputError(f"The {option.replace('_', ' ')} must be one of {', '.join(sizes)}, not {unit!r}.")
            factors |= dict.fromkeys(columns, size) if size != 1 else {}
    return factors


def _in_root(source: Table) -> bool:
    return isinstance(source, str | PathLike) and Path(source).is_file() and is_root(source)


def _whole_events(
    source: Table, fields: list[Field], labelled: bool, tree: str | None, numbered: bool
) -> Iterator[pl.DataFrame]:
    in_root = _in_root(source)

    def batches(wanted: Sequence[Field]) -> Iterator[pl.DataFrame]:
        found = _root_batches(Path(str(source)), wanted, labelled, tree) if in_root else read_batches(source, wanted)
        return _numbered(found) if numbered else found

    try:
        if fields[0].name != "event":
            yield _one_event(batches(fields))
        elif in_root and is_edm4hep(str(source)):
            yield from batches(fields)
        else:
            yield from _complete_events(batches(fields), batches(fields[:1]))
    except InputError as error:
        raise InputError(f"{error} {_mapping_hint(str(error), fields)}".rstrip()) from None


def _mapping_hint(refusal: str, fields: Sequence[Field]) -> str:
    if " has no column " in refusal:
        return (
            "Name your own columns as in --column posx=x, or give --column event=none for a file of one event. "
            "Give their units too, unless they are GeV, cm and ns, as in --length-unit mm."
        )
    for field in fields:
        if not field.required and re.search(rf" (empty|of|in) {field.name} (in|that) ", refusal):
            return f"To do without {field.name}, give --column {field.name}=none."
    return ""


def _root_batches(path: Path, fields: Sequence[Field], labelled: bool, tree: str | None) -> Iterator[pl.DataFrame]:
    def choose(branches: list[str]) -> list[str]:
        try:
            return [branches[position] for position in match_header(branches, fields)]
        except Unreadable as reason:
            raise InputError(f"Its tree {reason}") from None

    empty = True
    tracker = any(field.name == "detector" for field in fields)
    for frame in read_root_hits(path, tree=tree, branches=choose, tracker=tracker, labelled=labelled):
        empty = False
        yield read_table(frame, fields, name=path.name)
    if empty:
        raise InputError(f"{path.name} has no hits.")


def _numbered(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    rows = 0
    for batch in batches:
        yield batch.with_columns(row=pl.int_range(rows, rows + batch.height))
        rows += batch.height


def _one_event(batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(batches).select(pl.lit(0, pl.Int64).alias("event"), pl.all())


def _grouped(hits: pl.DataFrame) -> pl.DataFrame:
    runs = hits["event"].rle().struct.field("value")
    return hits if runs.n_unique() == len(runs) else hits.sort("event", maintain_order=True)


def _complete_events(batches: Iterator[pl.DataFrame], event_column: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Regroup batches so that none ends inside an event. The event column is read ahead to see where that is."""
    held = [next(batches)]
    rows = held[0].height
    breaks = None
    for batch in batches:
        breaks = _breaks(event_column) if breaks is None else breaks
        last_break = breaks[int(breaks.search_sorted(rows, side="right")) - 1]
        waiting = sum(part.height for part in held)
        if last_break > rows - waiting:
            hits, complete = pl.concat(held), waiting - (rows - last_break)
            yield _grouped(hits.head(complete))
            held = [hits.slice(complete)]
        held.append(batch)
        rows += batch.height
    yield _grouped(pl.concat(held))


def _breaks(event_column: Iterator[pl.DataFrame]) -> pl.Series:
    """Return the numbers of rows after which no event is unfinished, from 0 up."""
    runs = pl.concat(batch["event"].rle().struct.unnest() for batch in event_column)
    runs = runs.with_columns(end=pl.col("len").cast(pl.Int64).cum_sum())
    closed = runs.filter(pl.col("end").max().over("value").cum_max() == pl.col("end"))
    return pl.concat([pl.Series([0]), closed["end"]])
