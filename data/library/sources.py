"""Let a preparer take shower libraries: split the showers first, then overlay each side into labelled events."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from caloarena.data.library.showers import RESERVED_EVERY, ShowerLibrary, are_libraries
from caloarena.data.overlay import overlay_batches
from caloarena.data.parquet_writer import ParquetWriter
from caloarena.data.preparer import Draft, Sources
from caloarena.scorer.errors import InputError

FEWEST_SHOWERS = 5


def overlay_libraries(sources: Sources, draft: Draft, *, train_events: int, test_events: int) -> Sources:
    """Replace shower libraries by labelled `train` and `test` files that share no shower. Other sources pass."""
    if not are_libraries([*sources.labelled, *sources.train, *sources.test]):
        return sources
    if sources.solution:
        raise InputError("A shower library holds its own truth. Leave out --solution.")
    if sources.labelled:
        train, test = _split(ShowerLibrary.read(*sources.labelled), sources.test_fraction, draft.seed)
    elif sources.train:
        train, test = ShowerLibrary.read(*sources.train), ShowerLibrary.read(*sources.test)
        if shared := np.isin(test.fingerprints(), train.fingerprints()).sum():
            draft.progress.note(f"{shared} test showers are also in the training library, so they are left out of it.")
            train = train.where(~np.isin(train.fingerprints(), test.fingerprints()))
    else:
        raise InputError("Give a shower library without --test, to have it split, or give --train too.")
    if min(len(train), len(test)) < FEWEST_SHOWERS:
        raise InputError(
            f"There are {len(train)} showers for training and {len(test)} for testing, and each side needs "
            f"{FEWEST_SHOWERS} at least. Simulate more showers."
        )
    draft.progress.note(f"Events are overlays of {len(train):,} training and {len(test):,} other, test showers.")
    overlaid = _write_both(train, test, draft, train_events, test_events)
    return replace(sources, labelled=(), train=overlaid.train, test=overlaid.test, test_fraction=None)


def demo_sources(draft: Draft, *, remainder: int, train_events: int, test_events: int) -> Sources:
    """Overlay the shipped library. Test events use the reserved showers with this remainder mod 14: 0 or 7."""
    library = ShowerLibrary.shipped()
    test = library.where(library.reserved & (library.numbers % (2 * RESERVED_EVERY) == remainder))
    return _write_both(library.trainable(), test, draft, train_events, test_events)


def _split(library: ShowerLibrary, test_fraction: float | None, seed: int) -> tuple[ShowerLibrary, ShowerLibrary]:
    """Test on the reserved showers, which no shipped model has seen, before any others."""
    is_test = library.reserved
    if test_fraction is not None:
        order = np.lexsort((np.random.default_rng([seed, 1]).random(len(library)), ~library.reserved))
        is_test = np.argsort(order) < round(test_fraction * len(library))
    return library.where(~is_test), library.where(is_test)


def _write_both(
    train: ShowerLibrary, test: ShowerLibrary, draft: Draft, train_events: int, test_events: int
) -> Sources:
    return Sources(
        train=[_write(train, range(train_events), "training", draft)] if train_events else [],
        test=[_write(test, range(train_events, train_events + test_events), "test", draft)],
    )


def _write(library: ShowerLibrary, events: range, side: str, draft: Draft) -> Path:
    if not events:
        raise InputError(f"The number of {side} events must be positive.")
    path = draft.scratch / f"{side}_overlays.parquet"
    rng = np.random.default_rng([draft.seed, 2, events.start])
    with ParquetWriter(path, compression="none") as writer:
        for hits in overlay_batches(library, len(events), rng, first_event=events.start):
            writer.write(pl.from_pandas(hits))
            draft.progress.update(f"Overlaying {side} events", int(hits["event"].max()) + 1 - events.start, len(events))
    return path
