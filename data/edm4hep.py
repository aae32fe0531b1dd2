"""Read hits from ROOT files: EDM4hep events, or any flat tree."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from caloarena.scorer.errors import InputError, MissingExtraError


def is_root(path: str | Path) -> bool:
    with Path(path).open("rb") as file:
        # The version that follows starts with a zero byte, unlike a CSV header that begins with "root".
        return file.read(5) == b"root\0"


def is_edm4hep(path: str | Path) -> bool:
    with _open(path) as file:
        return _holds_podio_events(file)


def read_root_hits(
    path: str | Path,
    *,
    tree: str | None = None,
    branches: Callable[[list[str]], Iterable[str]] | None = None,
    tracker: bool = False,
    labelled: bool = True,
) -> Iterator[pl.DataFrame]:
    """Yield a file's hits in batches of about a million rows.

    EDM4hep gives whole events as `event` (the entry's number), `E`, `T`, `posx`, `posy`, `posz` (GeV, ns, cm), `iz`,
    `system` and `side`. If `labelled`, `clusterID` is the index of the MCParticle with the heaviest link and `Efrac`
    its share; hits without a link are left out. `tracker` adds tracker hits, and a column `detector` that reads
    "tracker" or "calorimeter".

    Any other `tree` gives its own names and units; `branches` picks from the names on offer. With an entry per event,
    batches are whole events and `entry`, the entry's number, is on offer too.
    """
    with _open(path) as file:
        from caloarena.data.root.podio import Collections
        from caloarena.data.root.trees import read_flat_tree

        if _holds_podio_events(file):
            yield from Collections(file, tracker=tracker).read(labelled=labelled)
        else:
            yield from read_flat_tree(file, tree, branches)


def _holds_podio_events(file: Any) -> bool:
    return "podio_metadata" in file and "events" in file


@contextmanager
def _open(path: str | Path) -> Iterator[Any]:
    """Open a file, and name it in whatever goes wrong while it is read."""
    try:
        import uproot
    except ImportError as error:
        raise MissingExtraError("Reading ROOT files", "readers") from error

    # Given a name, uproot would take it for a URL, and what follows a colon for a tree.
    with Path(path).open("rb") as stream:
        try:
            with uproot.open(stream, array_cache=None) as file:
                yield file
        except InputError as error:
            raise InputError(f"{Path(path).name}: {error}") from error
        except MemoryError:
            raise
        except Exception as error:  # uproot and its decompressors share no exception class
            reason = " ".join(str(error).split())[:200] or type(error).__name__
            raise InputError(
                f"{Path(path).name} cannot be read as ROOT. Is it damaged or cut short? ({reason})"
            ) from error
