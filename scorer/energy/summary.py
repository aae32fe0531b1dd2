"""Reduce one split's per-event statistics to scores and breakdowns."""

from typing import Any

import numpy as np
import polars as pl

from caloarena.scorer.energy.metrics import average, residual_metrics
from caloarena.scorer.energy.scenarios import in_order, is_layer_failure
from caloarena.scorer.figures import MIN_EVENTS_PER_BIN


def summarize(statistics: pl.DataFrame) -> dict[str, Any]:
    parts = by_scenario(statistics)
    results = {name: _metrics(part) for name, part in parts.items()}
    overall = average(list(results.values()))
    summary: dict[str, Any] = {"score": overall.pop("rmae"), **overall, "layer_rmae": None, "events": statistics.height}
    summary |= {"scenarios": {}, "layer_averages": {}, "energy_bins": []}
    if _may_show(statistics):
        summary["energy_bins"] = _by_energy(statistics, "bin")
    # All scenarios or none: the score would give away what a single hidden one holds.
    if not all(map(_may_show, parts.values())):
        return summary
    summary["scenarios"] = {
        name: results[name] | {"events": part.height, "energy_bins": _by_energy(part, "wide_bin")}
        for name, part in parts.items()
    }
    if failures := {name: result for name, result in results.items() if is_layer_failure(name)}:
        averages = summary["layer_averages"] = {"uniform": average(list(failures.values()))}
        summary["layer_rmae"] = averages["uniform"]["rmae"]
        voxels = [parts[name]["layer_voxels"][0] for name in failures]
        if all(voxels):
            averages["voxel_weighted"] = average(list(failures.values()), weights=voxels)
    return summary


def by_scenario(statistics: pl.DataFrame) -> dict[str, pl.DataFrame]:
    parts = {part["scenario"][0]: part for part in statistics.partition_by("group")}
    return {name: parts[name] for name in in_order(parts)}


def _may_show(events: pl.DataFrame) -> bool:
    return events.height >= MIN_EVENTS_PER_BIN or not events["hidden"][0]


def _metrics(events: pl.DataFrame) -> dict[str, float]:
    return residual_metrics(events["residual"].to_numpy())


def _by_energy(events: pl.DataFrame, column: str) -> list[dict[str, Any]]:
    """The first bin has no lower edge, since that would describe the lowest event alone."""
    parts = sorted(events.select(column, "energy", "residual").partition_by(column), key=lambda part: part[0, 0])
    return [
        {
            "from_gev": part[0, 0] if position else 0.0,
            "mean_gev": float(f"{np.mean(part['energy'].to_numpy()):.4g}"),
            "events": part.height,
        }
        | _metrics(part)
        for position, part in enumerate(parts)
    ]
