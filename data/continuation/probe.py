"""Run the continuation study on labelled files."""

import hashlib
import platform
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from caloarena.data.continuation.options import MOST_PROBE_EVENTS
from caloarena.data.continuation.reading import first_events, read_foreground
from caloarena.data.preparer import Progress
from caloarena.scorer.continuation.hits import Features, Hits
from caloarena.scorer.continuation.rules import Rules
from caloarena.scorer.continuation.study import EventSplit, continuation_study, instance_study
from caloarena.scorer.continuation.submission import embedding_pieces
from caloarena.scorer.errors import InputError
from caloarena.scorer.ids import IdIndex
from caloarena.scorer.tables.columns import counted


def probe(
    paths: Sequence[Path],
    *,
    embeddings: Path | None = None,
    rules: Rules | None = None,
    split: tuple[int, int, int] | None = None,
    max_events: int = MOST_PROBE_EVENTS,
    options: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Return what `caloarena probe --json` prints. `options` holds `background` and the column and unit mapping."""
    rules, options, progress = rules or Rules(), options or {}, progress or Progress()
    table, more = first_events(read_foreground(paths, options, progress, "Reading", for_probe=True), max_events)
    notes = [f"Only the first {counted(max_events, 'event')} were read. See --max-events."] if more else []
    features = (
        None
        if embeddings is None
        else _embeddings_of(table, embeddings, paths, all_hits=not more and options.get("background") is None)
    )
    hits = Hits.from_table(table).distinct()
    if copies := table["event"].n_unique() - hits.event_count:
        notes.append(f"Left out {counted(copies, 'event')} with the same hits as another, so that no splits overlap.")
    tracker = table["tracker"].to_numpy()[hits.rows]
    if tracker.all():
        raise InputError("The files hold no calorimeter hits.")
    detectors = (
        {"calorimeter": hits.take(~tracker), "tracker": hits.take(tracker)} if tracker.any() else {"calorimeter": hits}
    )

    events = EventSplit.draw(detectors["calorimeter"].event_count, rules.seed, split)
    result = continuation_study(
        detectors["calorimeter"], features, rules, events, partial(progress.update, "Scoring test events")
    )
    instances = {}
    for done, (name, own) in enumerate(detectors.items(), 1):
        instances[name] = instance_study(own, features, rules.seed)
        progress.update("Probing instances", done, len(detectors))
    provenance = {
        "inputs": [_identify(path) for path in paths],
        "embeddings": embeddings and _identify(embeddings),
        "settings": asdict(rules) | dict(options) | {"max_events": max_events},
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in ("caloarena", "numpy", "scikit-learn")},
    }
    return result | {"instances": instances, "notes": notes + result["notes"], "provenance": provenance}


def _embeddings_of(table: pl.DataFrame, path: Path, hit_files: Sequence[Path], *, all_hits: bool) -> Features:
    """Return a row for each of the table's hits, matched by `uniqueID`, or else by the place in the hit file."""
    with closing(embedding_pieces(path, submission=False)) as pieces:
        first_ids, first_block = first = next(pieces)
        by_id = first_ids is not None and "uniqueID" in table.columns
        if not by_id and len(hit_files) > 1:
            raise InputError("With several hit files, both they and the embeddings need a uniqueID column.")
        wanted = table["uniqueID" if by_id else "row"]
        if not wanted.is_unique().all():
            raise InputError("Embeddings cannot be matched to the hits, since values of uniqueID repeat among them.")
        index, rows = IdIndex.build(wanted.to_numpy(), "uniqueID"), 0
        embeddings = np.empty((table.height, first_block.shape[1]), np.float32)
        times_given = np.zeros(table.height, np.int64)
        for ids, block in chain([first], pieces):
            places = index.locate(np.arange(rows, rows + len(block)) if ids is None else ids)
            embeddings[places[places >= 0]] = block[places >= 0]
            np.add.at(times_given, places[places >= 0], 1)
            rows += len(block)
    if first_ids is None and all_hits and rows != table.height:
        raise InputError(
            f"{path.name} has {counted(rows, 'row')} for {counted(table.height, 'hit')}. "
            "Without uniqueID, it needs one for each row of the hit file."
        )
    key = "uniqueID" if by_id else "row number, from 0,"
    for fault, faulty in (("lacks", wanted.filter(times_given == 0)), ("repeats", wanted.filter(times_given > 1))):
        if len(faulty):
            raise InputError(f"{path.name} {fault} {counted(len(faulty), 'hit')}: the first has the {key} {faulty[0]}.")
    return embeddings


def _identify(path: Path) -> dict[str, str]:
    with path.open("rb") as file:
        return {"file": path.name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
