"""Read a TTree or an RNTuple as flat columns, a batch of entries at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import awkward as ak
import numpy as np
import polars as pl
import uproot

from caloarena.scorer.errors import InputError

BATCH_ROWS = 1_000_000
FIRST_BATCH_ENTRIES = 50
ENTRY = "entry"

ChooseBranches = Callable[[list[str]], Iterable[str]]


def in_batches(read: Callable[[range], pl.DataFrame], entry_count: int) -> Iterator[pl.DataFrame]:
    """Call `read` on consecutive entries, as many at a time as give about `BATCH_ROWS` rows."""
    start, step = 0, FIRST_BATCH_ENTRIES
    while start < entry_count:
        entries = range(start, min(start + step, entry_count))
        rows = read(entries)
        if len(rows):
            yield rows
        start = entries.stop
        # Growth is capped, since a run of empty entries says nothing about those to come.
        step = max(1, min(10 * step, step * BATCH_ROWS // max(len(rows), 1)))


def branch_names(tree: Any) -> list[str]:
    """List branches as `parent.child`, which a TTree's children are already called."""
    return list(tree.keys(full_paths=not isinstance(tree, uproot.TTree)))


def read_branch(tree: Any, name: str, entries: range) -> Any:
    return tree[name].array(entry_start=entries.start, entry_stop=entries.stop, array_cache=None)


def flatten(tree: Any, branches: dict[str, str], entries: range) -> pl.DataFrame:
    """Read `{column: branch}` with a row per vector element. Scalars, and the number in `ENTRY`, are repeated."""
    arrays = {column: read_branch(tree, branch, entries) for column, branch in branches.items()}
    for column, array in arrays.items():
        if array.ndim > 2 or array.fields:
            raise InputError(f"The branch {branches[column]} holds {array.type.content}, not one value per hit.")
    lengths = {column: ak.num(array).to_numpy() for column, array in arrays.items() if array.ndim == 2}
    first, hit_counts = next(iter(lengths.items()), ("", np.ones(len(entries), np.int64)))
    for column, counts in lengths.items():
        if len(differing := np.flatnonzero(counts != hit_counts)):
            raise InputError(
                f"The branches {branches[first]} and {branches[column]} differ in length in entry "
                f"{entries[differing[0]]}, so they do not describe the same hits."
            )
    entry_of_row = np.repeat(np.arange(len(entries)), hit_counts)
    columns = {
        column: ak.flatten(array).to_numpy() if column in lengths else array.to_numpy()[entry_of_row]
        for column, array in arrays.items()
    }
    return pl.DataFrame({ENTRY: entry_of_row + entries.start} | columns)


def read_flat_tree(file: Any, tree_name: str | None, choose: ChooseBranches | None) -> Iterator[pl.DataFrame]:
    """Yield a row per hit under the tree's own branch names."""
    tree = _find_tree(file, tree_name)
    names = branch_names(tree)
    # With an entry per event, the entry's number can serve as the event's.
    offered = [*names, ENTRY] if ENTRY not in names and _has_vectors(tree, names) else names
    chosen = list(choose(offered)) if choose else offered
    branches = {name: name for name in chosen if name in names}
    return in_batches(lambda entries: flatten(tree, branches, entries).select(chosen), tree.num_entries)


def _find_tree(file: Any, name: str | None) -> Any:
    names = file.keys(filter_classname=["TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple"], cycle=False)
    if not names:
        raise InputError("It holds no tree.")
    if name is None and len(names) > 1:
        raise InputError(f"It holds several trees: {', '.join(names)}. Choose one with --tree.")
    if name is not None and name not in names:
        raise InputError(f"It has no tree '{name}', only {', '.join(names)}.")
    return file[name or names[0]]


def _has_vectors(tree: Any, names: list[str]) -> bool:
    return any(mark in tree[name].typename for name in names for mark in ("vector<", "RVec<", "["))
