"""Read the hits that the continuation task uses: those that belong to a particle."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from caloarena.data.events import event_sizes, keep_events, read_events
from caloarena.data.preparer import Progress
from caloarena.scorer.errors import InputError
from caloarena.scorer.tables.columns import Field, Kind
from caloarena.scorer.tables.reader import read_table

_DETECTOR = Field("detector", Kind.TEXT, required=False)


def read_foreground(
    paths: Sequence[Path], options: Mapping[str, Any], progress: Progress, stage: str, *, for_probe: bool = False
) -> Iterator[pl.DataFrame]:
    """Yield batches of labelled calorimeter hits, without the background.

    `for_probe` keeps tracker hits too, and adds the columns `tracker` and `row`, the hit's place in its file.
    """
    background = _label_code(options.get("background"))
    left_out = kept = 0
    events = read_events(
        paths, labelled=True, options=options, progress=progress, stage=stage, extra=[_DETECTOR], numbered=for_probe
    )
    for hits in events:
        tracker = pl.col("detector").str.contains("(?i)track") if "detector" in hits.columns else pl.lit(False)
        hits = hits.with_columns(tracker=tracker).drop("detector", strict=False)
        if not for_probe:
            hits = hits.filter(~pl.col("tracker")).drop("tracker")
        foreground = hits if background is None else hits.filter(pl.col("clusterID") != background)
        left_out, kept = left_out + hits.height - foreground.height, kept + foreground.height
        if foreground.height:
            yield foreground
    if not kept:
        raise InputError("Every hit is background or in the tracker, so there is nothing to pair.")
    if background is not None:
        progress.note(f"Left out {left_out:,} background hits, those labelled {options['background']}.")


def first_events(batches: Iterable[pl.DataFrame], most: int) -> tuple[pl.DataFrame, bool]:
    """Return no more than so many events as one table, and say whether there are more."""
    kept, room = [], most
    for hits in batches:
        events = len(event_sizes(hits)[0])
        kept.append(keep_events(hits, np.arange(events) < room))
        room -= events
        if room < 0:
            break
    return pl.concat(kept), room < 0


def _label_code(label: object) -> int | None:
    if label is None:
        return None
    table = read_table(pl.DataFrame({"label": [str(label)]}), [Field("label", Kind.LABEL)], name="The background label")
    return int(table.item())
