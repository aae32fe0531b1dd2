"""Candidate pairs as tables, for training a model on the task's own definition."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from caloarena.scorer.continuation.answers import Answers, make_answers
from caloarena.scorer.continuation.hits import Columns, Hits, Indices
from caloarena.scorer.continuation.pairs import Pairs
from caloarena.scorer.continuation.rules import Rules

if TYPE_CHECKING:
    import pandas as pd


def training_pairs(
    table: Columns, *, layer_gap: int = 1, distance_ratio: float = 1.25, seed: int = 0
) -> "pd.DataFrame":
    """Return the candidate pairs of labelled hits, with the columns of `labelled_pairs`.

    `anchor` and `candidate` are values of `uniqueID`, or row numbers where the table has none.
    """
    hits = Hits.from_table(table)
    ids = np.asarray(table["uniqueID"])[hits.rows] if "uniqueID" in table else hits.rows
    return labelled_pairs(hits, make_answers(hits, Rules(layer_gap, distance_ratio, seed)), ids).to_pandas()


def public_pairs(pairs: Pairs, ids: Indices, first_id: int = 0) -> pl.DataFrame:
    ends = {"anchor": np.repeat(ids, np.diff(pairs.starts)), "candidate": ids[pairs.candidate]}
    return pl.DataFrame({"pairID": np.arange(first_id, first_id + len(pairs))} | ends)


def labelled_pairs(hits: Hits, answers: Answers, ids: Indices) -> pl.DataFrame:
    """Add `event`, the anchor's `particle`, `same`, and `triplet`: 1 for a drawn positive, −1 for its rival, or 0."""
    anchor, triplet = answers.pairs.anchor, np.zeros(len(answers.pairs), np.int8)
    triplet[answers.triplets[:, 1]], triplet[answers.triplets[:, 2]] = 1, -1
    truth = {"event": hits.columns["event"][anchor], "particle": answers.particle[anchor], "same": answers.same}
    return public_pairs(answers.pairs, ids).hstack(pl.DataFrame(truth | {"triplet": triplet}))
