"""Reduce a study's predictions to the report's tables."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from caloarena.baselines.energy.study import Study
from caloarena.data.energy.corruptions import default_scenarios, layer_failures
from caloarena.scorer.bootstrap import interval, replicates
from caloarena.scorer.energy.bins import energy_bins, widen
from caloarena.scorer.energy.metrics import average, residual_metrics, residuals
from caloarena.scorer.energy.scenarios import BROAD, mask_only

Row = dict[str, Any]


def tables(study: Study) -> dict[str, list[Row]]:
    layers = study.geometry.layers
    return {
        "scenarios": _ensemble_rows(study, {name: {name: 1} for name in BROAD}),
        "layer_failures": _ensemble_rows(study, {name: {name: 1} for name in layer_failures(study.geometry)}),
        "averages": _ensemble_rows(study, _averages(study)),
        "mask_only_control": _ensemble_rows(study, {mask_only(layer.id): {mask_only(layer.id): 1} for layer in layers}),
        "seed_spread": list(_seed_spread(study)),
        "paired_intervals": list(_paired_intervals(study)),
        "routing": [
            {"layer": layer.id, "expert": "m12c" if special else "m11"}
            for layer, special in zip(layers, study.policy, strict=True)
        ],
        "throughput": [
            {
                "model": name,
                "device": study.device,
                "events_per_second": round(rate),
                "evaluations_per_second": round(rate * len(study.members[name]["clean"])),
            }
            for name, rate in study.events_per_second.items()
        ],
        "training": [
            {"model": name} | {key: report[key] for key in ("events", "batch_size", "epochs_run", "best_epoch")}
            for name, report in study.training.items()
        ],
    }


def _averages(study: Study) -> dict[str, dict[str, int]]:
    """Name each average over scenarios, and give its weights."""
    failures = layer_failures(study.geometry)
    return {
        "layers, uniform": dict.fromkeys(failures, 1),
        "layers, voxel-weighted": dict(zip(failures, (layer.voxels for layer in study.geometry.layers), strict=True)),
        "score": dict.fromkeys(default_scenarios(study.geometry), 1),
    }


def _ensemble_rows(study: Study, rows: Mapping[str, Mapping[str, int]]) -> list[Row]:
    return [
        {"scenario": label, "model": model}
        | average(
            [residual_metrics(residuals(study.truth, predicted[name])) for name in weights],
            weights=list(weights.values()),
        )
        for label, weights in rows.items()
        for model, predicted in study.ensembles.items()
    ]


def _seed_spread(study: Study) -> Iterator[Row]:
    """Give the mean and the sample standard deviation of the single networks' metrics."""
    for scenario in default_scenarios(study.geometry):
        for model, predicted in study.members.items():
            results = [residual_metrics(residuals(study.truth, seed)) for seed in predicted[scenario]]
            row: Row = {"scenario": scenario, "model": model, "seeds": len(results)}
            for metric, mean in average(results).items():
                spread = float(np.std([result[metric] for result in results], ddof=1)) if len(results) > 1 else None
                row |= {metric: mean, f"{metric}_sd": spread}
            yield row


def _paired_intervals(study: Study) -> Iterator[Row]:
    """Resample showers within energy bins. A shower's errors under all scenarios stay together."""
    strata = np.unique(widen(energy_bins(study.truth)), return_inverse=True)[1]
    rows = {name: {name: 1} for name in ("clean", "random_dead", "mixed")} | _averages(study)
    for label, weights in rows.items():
        errors = {
            model: np.average(
                [np.abs(residuals(study.truth, predicted[name])) for name in weights], 0, list(weights.values())
            )
            for model, predicted in study.ensembles.items()
        }
        for other in study.members:
            difference = errors["routed"] - errors[other]
            low, high = interval(replicates(pl.DataFrame({"difference": difference, "stratum": strata}), "difference"))
            comparison = {"scenario": label, "comparison": f"routed − {other}"}
            yield comparison | {"rmae_difference": float(difference.mean()), "low": low, "high": high}
