"""Find the pairs to score for some test hits: in a bundle's list, or else by building the candidates."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from caloarena.scorer.continuation.hits import Hits, Indices
from caloarena.scorer.continuation.pairs import Pairs, candidate_pairs
from caloarena.scorer.errors import InputError
from caloarena.scorer.ids import IdIndex


@dataclass(frozen=True)
class Job:
    hits: Hits
    pairs: Pairs
    pair_ids: Indices


def built_jobs(tables: Iterable[pl.DataFrame], layer_gap: int) -> Iterator[Job]:
    """Number the pairs from 0, in the order in which `prepare` numbers them."""
    done = 0
    for hits in map(Hits.from_table, tables):
        pairs = candidate_pairs(hits, layer_gap=layer_gap)
        yield Job(hits, pairs, np.arange(done, done + len(pairs)))
        done += len(pairs)


def listed_jobs(tables: Iterable[pl.DataFrame], listed: pl.LazyFrame) -> Iterator[Job]:
    """Take each table's pairs from a list with `pairID`, `anchor` and `candidate`."""
    done = 0
    try:
        for table in tables:
            if "uniqueID" not in table.columns:
                raise InputError("The pairs name their hits by uniqueID, and the test hits have no such column.")
            hits = Hits.from_table(table)
            index = IdIndex.build(table["uniqueID"].to_numpy()[hits.rows], "uniqueID")
            rows = listed.filter(pl.col("anchor").is_between(index.ids.min(), index.ids.max())).collect()
            anchor, candidate = (index.locate(rows[end].cast(pl.Int64).to_numpy()) for end in ("anchor", "candidate"))
            own = np.flatnonzero((anchor >= 0) & (candidate >= 0))
            own = own[np.argsort(anchor[own], kind="stable")]
            pairs = Pairs(np.searchsorted(anchor[own], np.arange(len(hits) + 1)), candidate[own].astype(np.int32))
            yield Job(hits, pairs, rows["pairID"].to_numpy()[own])
            done += len(own)
        total = listed.select(pl.len()).collect().item()
    except pl.exceptions.PolarsError as error:
        raise InputError("The pairs cannot be read as pairID, anchor and candidate. Download them again.") from error
    if done != total:
        raise InputError(f"{total - done:,} of the {total:,} listed pairs name hits that the test file does not have.")
