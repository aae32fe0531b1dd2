"""Run the continuation study on labelled files."""

import hashlib
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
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
    ids, blocks = zip(*embedding_pieces(path, submission=False), strict=True)
    embeddings: Features = np.concatenate(blocks)
    by_id = ids[0] is not None and "uniqueID" in table.columns
    if not by_id and len(hit_files) > 1:
        raise InputError("With several hit files, both they and the embeddings need a uniqueID column.")
    if ids[0] is None and all_hits and len(embeddings) != table.height:
        raise InputError(
            f"{path.name} has {counted(len(embeddings), 'row')} for {counted(table.height, 'hit')}. "
            "Without uniqueID, it needs one for each row of the hit file."
        )
    wanted = table["uniqueID" if by_id else "row"]
    if not wanted.is_unique().all():
        raise InputError("Embeddings cannot be matched to the hits, since values of uniqueID repeat among them.")
    given = np.arange(len(embeddings)) if ids[0] is None else np.concatenate(ids)
    rows = IdIndex.build(given, "The embeddings' uniqueID").locate(wanted.to_numpy())
    if missing := int((rows < 0).sum()):
        key = "uniqueID" if by_id else "row number, from 0,"
        raise InputError(
            f"{path.name} lacks {counted(missing, 'hit')}: the first has the {key} {wanted[int(rows.argmin())]}."
        )
    return embeddings[rows]


def _identify(path: Path) -> dict[str, str]:
    with path.open("rb") as file:
        return {"file": path.name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
