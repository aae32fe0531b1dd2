"""Training batches: fresh overlays or stored events, distorted as another detector or calibration would."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from caloarena.baselines.clustering.event import Event
from caloarena.baselines.clustering.transformer.inputs import LAYERS, Hits
from caloarena.data.library.showers import ShowerLibrary
from caloarena.data.overlay import THRESHOLD_GEV, Particles, deposit

SHIFT_CELLS = 2
SHOWER_GAIN_SPREAD = 0.15


class Batch(NamedTuple):
    hits: Hits
    truth: Tensor
    particles: int  # the most that any event has


def overlaid_batch(library: ShowerLibrary, size: int, length: int, rng: np.random.Generator) -> Batch:
    """Move and rescale each shower a little, so that the network cannot learn the library by heart."""
    particles = Particles.draw(library, size, rng)
    shift = rng.integers(-SHIFT_CELLS, SHIFT_CELLS + 1, particles.shift.shape) * rng.integers(2, size=(1, 1))
    gain = rng.lognormal(0, SHOWER_GAIN_SPREAD, len(shift)).astype(np.float32)
    hits = deposit(library, replace(particles, shift=shift, gain=gain))

    sizes = np.diff(np.searchsorted(hits["event"], np.arange(size + 1, dtype=np.int32)))
    is_hit = np.arange(max(length, sizes.max())) < sizes[:, None]
    padded = np.zeros((7, *is_hit.shape), np.float32)
    for column, name in zip(padded, ("E", "posx", "posy", "posz", "iz", "T", "particle"), strict=True):
        column[is_hit] = hits[name]
    *columns, truth = torch.from_numpy(padded)
    return Batch(Hits(*columns), truth, int(np.diff(particles.starts).max()))


def stored_batch(events: Sequence[Event], size: int, length: int, rng: np.random.Generator) -> Batch:
    chosen = [events[index] for index in rng.integers(len(events), size=size)]
    hits = Hits.pad(chosen, length=length)
    truth = np.zeros(hits.energy.shape, np.float32)
    for row, event in zip(truth, chosen, strict=True):
        row[: len(event)] = event.truth
    return Batch(hits, torch.from_numpy(truth), max(event.particles for event in chosen))


def distort(hits: Hits) -> Hits:
    """Mirror every event and hide the times of half. Give half another calibration, threshold and beam hole."""
    events, device = len(hits.energy), hits.energy.device

    def uniform() -> Tensor:
        return torch.rand(events, 1, device=device)

    def normal(columns: int = 1) -> Tensor:
        return torch.randn(events, columns, device=device)

    def noise() -> Tensor:
        return torch.randn_like(hits.energy)

    x, y = hits.x * normal().sign(), hits.y * normal().sign()
    swap = uniform() < 0.5
    x, y = torch.where(swap, y, x), torch.where(swap, x, y)

    strength = (uniform() < 0.5).float()
    layer_gain = normal(LAYERS).gather(1, hits.layer.long().clamp(0, LAYERS - 1))
    cell_gain = (0.05 + 0.15 * strength * uniform()) * noise()
    energy = hits.energy * (strength * (0.25 * normal() + 0.15 * layer_gain) + cell_gain).exp()
    # How much of the soft halo shows depends on the scintillator, the time window and the neutron physics.
    energy = energy * (1 + 0.02 / (energy + 1e-4)) ** (0.2 * strength * normal())
    threshold = THRESHOLD_GEV * strength * (1.5 * uniform() ** 2).exp()
    hole = strength * 30 * uniform()
    in_hole = torch.maximum((x - 5 * normal()).abs(), y.abs()) < hole
    energy = energy * ((energy > threshold) & ~in_hole)

    time = hits.time + strength * (0.3 * normal() + 0.4 * uniform() * noise())
    time = torch.where(uniform() < 0.5, time, torch.nan)
    x, y = x + 0.1 * strength * noise(), y + 0.1 * strength * noise()
    return Hits(energy, x, y, hits.z + 2 * strength * normal(), hits.layer, time)
