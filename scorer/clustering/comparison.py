"""How several teams' clusterings agree, and where all of them fail."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caloarena.scorer.clustering.contingency import Labels, Numbers, number_within_events
from caloarena.scorer.clustering.hits import TrueHits
from caloarena.scorer.clustering.matching import overlaps
from caloarena.scorer.figures import Cell, Figure
from caloarena.scorer.tables.columns import counted

# About 1,000 events of the 2023 kind, as in the paper. The work grows with the square of the number of teams.
_MOST_HITS = 2_700_000
_MAP_BINS = 27
_LEAST_HITS_ON_MAP = 10


def compare(hits: TrueHits, solutions: Iterable[tuple[str, Labels]], positions: pl.DataFrame | None) -> list[Figure]:
    """Organizers see this before the reveal, so nothing in it scores one team against the truth."""
    rows = next(hits.batches("all", _MOST_HITS))
    hits = hits.take(rows)
    names, labellings = [], []
    times_right = np.zeros(len(rows), np.int64)
    for team, clusters in solutions:
        names.append(team)
        labellings.append(number_within_events(clusters[rows], hits.offsets))
        times_right += overlaps(hits, clusters[rows]).right_hits()

    sample = f"From {counted(len(hits.events), 'event')}."
    figures = [_agreement(hits, names, labellings, sample), _times_right(hits, times_right, len(names), sample)]
    if positions is not None:
        figures.append(_failure_map(positions[rows], times_right == 0, sample))
    return figures


def _agreement(hits: TrueHits, names: list[str], labellings: list[Numbers], sample: str) -> Figure:
    agreement = np.eye(len(names))
    for a, b in combinations(range(len(names)), 2):
        scores = replace(hits, particles=labellings[a]).statistics(labellings[b].astype(np.int64))["score"]
        agreement[a, b] = agreement[b, a] = scores.to_numpy().mean()
    pairs = list(product(names, names))
    columns: dict[str, list[Cell]] = {
        "Solution": [first for first, _ in pairs],
        "Compared with": [second for _, second in pairs],
        "NMI": [*agreement.ravel().tolist()],
    }
    note = f"Weighted by energy and averaged over events: one solution's V-score if the other were true. {sample}"
    title = "Normalised mutual information between solutions"
    return Figure(title, "heatmap", columns, note, x="Solution", y=("Compared with",), colour="NMI")


def _times_right(hits: TrueHits, times_right: NDArray[np.int64], teams: int, sample: str) -> Figure:
    energy = np.bincount(times_right, hits.energy, teams + 1)
    shares: dict[str, list[Cell]] = {
        "Hits": (np.bincount(times_right, minlength=teams + 1) / len(times_right)).tolist(),
        "Energy": (energy / (energy.sum() or 1)).tolist(),
    }
    x = "Solutions that are right"
    note = f"A hit is right where most of its cluster's hits come from its own particle. {sample}"
    columns = {x: list[Cell](range(teams + 1)), **shares}
    return Figure("How many solutions get each hit right", "bar", columns, note, x, tuple(shares), "Share")


def _failure_map(positions: pl.DataFrame, all_wrong: NDArray[np.bool_], sample: str) -> Figure:
    x, y = positions["posx"].to_numpy().astype(float), positions["posy"].to_numpy().astype(float)
    hits, x_edges, y_edges = np.histogram2d(x, y, _MAP_BINS)
    wrong = np.histogram2d(x[all_wrong], y[all_wrong], [x_edges, y_edges])[0]
    centres = [((edges[:-1] + edges[1:]) / 2).tolist() for edges in (x_edges, y_edges)]
    cells = list(product(*centres))
    colour = "Share that all get wrong"
    columns: dict[str, list[Cell]] = {
        "x (cm)": [cell[0] for cell in cells],
        "y (cm)": [cell[1] for cell in cells],
        colour: [
            failed / total if total >= _LEAST_HITS_ON_MAP else None
            for failed, total in zip(wrong.ravel().tolist(), hits.ravel().tolist(), strict=True)
        ],
        "Hits": hits.ravel().astype(int).tolist(),
    }
    note = f"Bins with fewer than {_LEAST_HITS_ON_MAP} hits are blank. {sample}"
    return Figure("Where all solutions fail", "heatmap", columns, note, x="x (cm)", y=("y (cm)",), colour=colour)
