"""Score and time the shipped energy baselines: `python -m benchmarks.energy_baselines [scores] [speed]`."""

import sys

import numpy as np
import torch

from caloarena.baselines.energy.throughput import events_per_second
from caloarena.baselines.networks import choose_device
from caloarena.baselines.registry import entries, get_entry
from caloarena.data.energy.corruptions import corrupt, corrupt_each, default_scenarios
from caloarena.data.energy.demo import SHIPPED_PIONS, is_reserved
from caloarena.data.energy.geometry import PIONS
from caloarena.data.energy.showers import read_showers
from caloarena.scorer.energy.metrics import rmae

NAMES = [entry.name for entry in entries() if entry.task == "energy"]
SCENARIOS = default_scenarios(PIONS)


def scores(showers):
    """Put every reserved shower through every scenario."""
    damaged = [corrupt(showers.voxels, PIONS, name, seed=seed) for seed, name in enumerate(SCENARIOS)]
    print("baseline score", *SCENARIOS)
    for name in NAMES:
        estimate = get_entry(name).load().estimator()
        errors = [rmae(showers.gev, estimate(*pair)) for pair in damaged]
        print(f"{name:15} {np.mean(errors):.4f}", *(f"{error:.3f}" for error in errors), flush=True)


def eager_estimator(model):
    """Run an ensemble as the report did: float32 modules in evaluation mode, 2,048 showers at a time."""
    networks, device = model.networks(), choose_device()

    @torch.inference_mode()
    def estimate(voxels, mask):
        energies = []
        for batch, working in zip(*(torch.as_tensor(part).split(2048) for part in (voxels, mask)), strict=True):
            inputs = model.scaling.inputs(batch.to(device)), working.to(device).float()
            energies.append(model.scaling.energy(torch.stack([network(*inputs) for network in networks])).mean(dim=0))
        return torch.cat(energies).cpu().numpy()

    return estimate


def speed(showers):
    showers = showers.take(np.arange(8192 if choose_device().type == "cpu" else 120_800) % len(showers))
    damaged = corrupt_each(showers.voxels, PIONS, SCENARIOS, np.arange(len(showers)) % len(SCENARIOS), seed=0)
    estimators = {name: get_entry(name).load().estimator() for name in NAMES}
    estimators["m11, eager float32"] = eager_estimator(get_entry("m11").load())
    for name, estimate in estimators.items():
        rate, error = events_per_second(estimate, *damaged), rmae(showers.gev, estimate(*damaged))
        print(f"{name:20} {rate:12,.0f} showers/s   rMAE {error:.5f}", flush=True)


if __name__ == "__main__":
    pions = read_showers(SHIPPED_PIONS)
    for part in (scores, speed):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part(pions.take(is_reserved(pions)))
