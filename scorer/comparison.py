"""The figures in which every task compares several teams' solutions. `things` names what they get right or wrong."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from caloarena.scorer.figures import Cell, Figure

ALL_WRONG = "Share that all get wrong"
FAILURES_TITLE = "Where all solutions fail"

_MAP_BINS = 27
_LEAST_ON_MAP = 10


def agreement_matrix(teams: Sequence[str], matrix: ArrayLike, measure: str, note: str = "") -> Figure:
    pairs = list(product(teams, teams))
    columns: dict[str, list[Cell]] = {
        "Solution": [first for first, _ in pairs],
        "Compared with": [second for _, second in pairs],
        measure: pl.Series(np.ravel(matrix), nan_to_null=True).to_list(),
    }
    title = "Agreement between solutions"
    return Figure(title, "heatmap", columns, note, x="Solution", y=("Compared with",), colour=measure)


def times_right(
    right: NDArray[np.integer], teams: int, things: str, note: str = "", *, energy: NDArray[Any] | None = None
) -> Figure:
    """`right` counts, for each thing, the solutions that get it right."""
    totals = {things: np.bincount(right, minlength=teams + 1)}
    if energy is not None:
        totals["Energy"] = np.bincount(right, energy, teams + 1)
    x = "Solutions that are right"
    shares = {name: (total / (total.sum() or 1)).tolist() for name, total in totals.items()}
    columns = {x: list[Cell](range(teams + 1)), **shares}
    return Figure(f"{things} by how many solutions get them right", "bar", columns, note, x, tuple(shares), "Share")


def failure_map(x: ArrayLike, y: ArrayLike, all_wrong: NDArray[np.bool_], things: str, note: str = "") -> Figure:
    x, y = np.asarray(x, float), np.asarray(y, float)
    totals, x_edges, y_edges = np.histogram2d(x, y, _MAP_BINS)
    wrong = np.histogram2d(x[all_wrong], y[all_wrong], [x_edges, y_edges])[0]
    cells = list(product(*(((edges[:-1] + edges[1:]) / 2).tolist() for edges in (x_edges, y_edges))))
    columns: dict[str, list[Cell]] = {
        "x (cm)": [cell[0] for cell in cells],
        "y (cm)": [cell[1] for cell in cells],
        ALL_WRONG: [
            failed / total if total >= _LEAST_ON_MAP else None
            for failed, total in zip(wrong.ravel().tolist(), totals.ravel().tolist(), strict=True)
        ],
        things: totals.ravel().astype(int).tolist(),
    }
    note = f"Bins with fewer than {_LEAST_ON_MAP} {things.lower()} are blank. {note}".rstrip()
    return Figure(FAILURES_TITLE, "heatmap", columns, note, x="x (cm)", y=("y (cm)",), colour=ALL_WRONG)
