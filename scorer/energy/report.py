"""Figures that show where energy submissions fail."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from caloarena.scorer.comparison import ALL_WRONG, FAILURES_TITLE, agreement_matrix, times_right
from caloarena.scorer.energy.metrics import LARGE_ERROR, Floats
from caloarena.scorer.energy.summary import by_scenario, summarize
from caloarena.scorer.figures import MIN_EVENTS_PER_BIN, Cell, Figure

_LABELS = {"rmae": "rMAE", "bias": "Bias", "r68": "R68", "large_error": "Large errors"}
_ENERGY = "True energy (GeV)"
_RESIDUAL = "(predicted − true) / true"
_MAX_RESIDUAL_BINS = 40


def submission_figures(statistics: pl.DataFrame) -> list[Figure]:
    """Describe one split. Every figure is an aggregate of `MIN_EVENTS_PER_BIN` events or more."""
    if statistics.height < MIN_EVENTS_PER_BIN:
        return []
    summary = summarize(statistics)
    figures = []
    scenarios = summary["scenarios"]
    if scenarios and min(result["events"] for result in scenarios.values()) >= MIN_EVENTS_PER_BIN:
        figures = [_scenario_table(summary), *(_scenario_map(scenarios) if len(scenarios) > 1 else [])]
    return [*figures, *_against_energy(summary["energy_bins"]), *_residuals(statistics["residual"])]


def _scenario_table(summary: Mapping[str, Any]) -> Figure:
    averages = {f"layer failures, {kind.replace('_', '-')}": row for kind, row in summary["layer_averages"].items()}
    rows = summary["scenarios"] | averages | {"score": {**summary, "rmae": summary["score"]}}
    return Figure(
        "Scenarios",
        "table",
        {"Scenario": list(rows)} | _columns(list(rows.values()), {"events": "Events"} | _LABELS),
        note=f"The score weights all scenarios equally. A large error is one above {LARGE_ERROR:.0%}.",
    )


def _scenario_map(scenarios: Mapping[str, Any]) -> list[Figure]:
    cells = [
        {"scenario": name, "range": label, **row}
        for name, result in scenarios.items()
        for label, row in zip(_ranges(result["energy_bins"]), result["energy_bins"], strict=True)
    ]
    columns = _columns(cells, {"range": _ENERGY, "scenario": "Scenario", "events": "Events", "rmae": "rMAE"})
    return [Figure("rMAE by scenario and energy", "heatmap", columns, x=_ENERGY, y=("Scenario",), colour="rMAE")]


def _against_energy(bins: Sequence[Mapping[str, Any]]) -> list[Figure]:
    place = _columns(bins, {"mean_gev": _ENERGY, "events": "Events"})
    return [
        Figure(
            "Response against energy",
            "line",
            place | {"Response": [1 + row["bias"] for row in bins]},
            note="The mean of predicted over true energy, in all scenarios together. It should be 1.",
            x=_ENERGY,
            y=("Response",),
            log_x=True,
        ),
        Figure(
            "Resolution against energy",
            "line",
            place | _columns(bins, {"r68": "R68", "rmae": "rMAE"}),
            note="R68 is half the width of the central 68% of the relative residuals.",
            x=_ENERGY,
            y=("R68", "rMAE"),
            y_label="Relative error",
            log_x=True,
        ),
    ]


def _residuals(residual: pl.Series) -> list[Figure]:
    """Draw the distribution from equal shares of the events.

    A histogram's edges would let a participant test single events against them, so only means are shown.
    """
    count = min(_MAX_RESIDUAL_BINS, len(residual) // MIN_EVENTS_PER_BIN)
    if count < 3:
        return []
    parts = np.array_split(np.sort(residual.to_numpy()), count)
    means, sizes = np.array([part.mean() for part in parts]), np.array([len(part) for part in parts])
    below = (np.cumsum(sizes) - sizes / 2) / len(residual)
    columns = {_RESIDUAL: means.tolist(), "Share of events below": below.tolist(), "Events": sizes.tolist()}
    note = "Events are sorted by residual and cut into equal groups; a point is a group's mean. Steeper is better."
    return [Figure("Residuals", "line", columns, note=note, x=_RESIDUAL, y=("Share of events below",))]


def comparison_figures(teams: Mapping[str, pl.DataFrame]) -> list[Figure]:
    """Compare teams' statistics on the same events, public and private together."""
    if not teams:
        return []
    events = next(iter(teams.values()))
    residual = np.stack([statistics["residual"].to_numpy() for statistics in teams.values()])
    right = (np.abs(residual) <= LARGE_ERROR).sum(axis=0)
    note = "Spearman's correlation of the relative residuals. Teams near 1 make the same mistakes."
    return [
        agreement_matrix(list(teams), _rank_correlation(residual), "Rank correlation", note),
        times_right(right, len(teams), "Showers", f"An energy is right within {LARGE_ERROR:.0%}."),
        _common_failures(events.with_columns(failed=right == 0)),
    ]


def _rank_correlation(residual: Floats) -> Floats:
    """Correlate ranks, since a few wild predictions would decide a plain correlation."""
    ranks = np.stack([pl.Series(row).rank().to_numpy() for row in residual])
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.atleast_2d(np.corrcoef(ranks)) if ranks.shape[1] > 1 else np.full((len(ranks),) * 2, np.nan)


def _common_failures(events: pl.DataFrame) -> Figure:
    edges = events["bin"].unique().sort().to_list()
    ranges = dict(zip(edges, _ranges([{"from_gev": edge} for edge in edges]), strict=True))
    cells = [
        {"scenario": name, "range": ranges[row["bin"]], **row}
        for name, part in by_scenario(events).items()
        for row in part.group_by("bin").agg(pl.col("failed").mean(), pl.len()).sort("bin").iter_rows(named=True)
    ]
    columns = _columns(cells, {"range": _ENERGY, "scenario": "Scenario", "len": "Showers", "failed": ALL_WRONG})
    return Figure(FAILURES_TITLE, "heatmap", columns, x=_ENERGY, y=("Scenario",), colour=ALL_WRONG)


def _ranges(bins: Sequence[Mapping[str, Any]]) -> list[str]:
    edges = [f"{row['from_gev']:,.0f}" if row["from_gev"] >= 100 else f"{row['from_gev']:.3g}" for row in bins[1:]]
    if not edges:
        return ["all"]
    return [f"below {edges[0]}", *(f"{low} to {high}" for low, high in pairwise(edges)), f"from {edges[-1]}"]


def _columns(rows: Sequence[Mapping[str, Any]], labels: Mapping[str, str]) -> dict[str, list[Cell]]:
    return {label: [row.get(key) for row in rows] for key, label in labels.items()}
