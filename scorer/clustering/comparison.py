"""How several teams' clusterings agree, and where all of them fail."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caloarena.scorer.clustering.contingency import Labels, Numbers, number_within_events
from caloarena.scorer.clustering.hits import TrueHits
from caloarena.scorer.clustering.matching import overlaps
from caloarena.scorer.comparison import agreement_matrix, failure_map, times_right
from caloarena.scorer.figures import Figure
from caloarena.scorer.tables.columns import counted

# About 1,000 events of the 2023 kind, as in the paper. The work grows with the square of the number of teams.
_MOST_HITS = 2_700_000
_NMI_NOTE = (
    "Normalised mutual information, weighted by energy and averaged over events: one solution's V-score if the other "
    "were true."
)
_RIGHT_NOTE = "A hit is right where most of its cluster's hits come from its own particle."


def compare(hits: TrueHits, solutions: Iterable[tuple[str, Labels]], positions: pl.DataFrame | None) -> list[Figure]:
    """Organizers see this before the reveal, so nothing in it scores one team against the truth."""
    rows = next(hits.batches("all", _MOST_HITS))
    hits = hits.take(rows)
    names, labellings = [], []
    right = np.zeros(len(rows), np.int64)
    for team, clusters in solutions:
        names.append(team)
        labellings.append(number_within_events(clusters[rows], hits.offsets))
        right += overlaps(hits, clusters[rows]).right_hits()

    sample = f"From {counted(len(hits.events), 'event')}."
    figures = [
        agreement_matrix(names, _mutual_information(hits, labellings), "NMI", f"{_NMI_NOTE} {sample}"),
        times_right(right, len(names), "Hits", f"{_RIGHT_NOTE} {sample}", energy=hits.energy),
    ]
    if positions is not None:
        x, y = (positions[name].to_numpy()[rows] for name in ("posx", "posy"))
        figures.append(failure_map(x, y, right == 0, "Hits", sample))
    return figures


def _mutual_information(hits: TrueHits, labellings: list[Numbers]) -> NDArray[np.float64]:
    agreement = np.eye(len(labellings))
    for a, b in combinations(range(len(labellings)), 2):
        scores = replace(hits, particles=labellings[a]).statistics(labellings[b].astype(np.int64))["score"]
        agreement[a, b] = agreement[b, a] = scores.to_numpy().mean()
    return agreement
