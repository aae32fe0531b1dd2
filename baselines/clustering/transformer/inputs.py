"""Turn a batch of events into what the network reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from caloarena.baselines.clustering.event import Event

LAYERS = 7
LIGHT_CM_PER_NS = 29.98

# Hits are projected along lines from the origin onto a plane, and measured there in this unit of x/z and y/z.
# It is 10 cm at the middle of the calorimeter, about the width of a shower's core.
SLOPE_UNIT = 0.025

# Each hit also sees the energies in a patch of 5 × 5 cells in its own layer and the two next to it.
_REACH = 2
_GRID = 128
FEATURES = 12 + LAYERS + 3 * (2 * _REACH + 1) ** 2


class Hits(NamedTuple):
    """Events padded to one length, each field (events, hits). Padding has no energy; an unknown time is NaN."""

    energy: Tensor
    x: Tensor
    y: Tensor
    z: Tensor
    layer: Tensor
    time: Tensor

    @classmethod
    def pad(cls, events: Sequence[Event], *, length: int = 1) -> "Hits":
        """Make a batch with room for `length` hits at least."""
        padded = np.zeros((len(cls._fields), len(events), max(length, *map(len, events))), np.float32)
        for row, event in enumerate(events):
            padded[:, row, : len(event)] = (event.energy, *event.position.T, event.layer, event.time)
        return cls(*torch.from_numpy(padded))

    def to(self, device: torch.device) -> "Hits":
        return Hits(*(column.to(device, non_blocking=True) for column in self))

    def mirrored(self, views: int) -> "Hits":
        """Follow each event with its images under the grid's symmetries: `views` in all, 8 at most."""
        x, y = self.x, self.y
        images = [(x, y), (-y, -x), (-x, y), (y, -x), (x, -y), (-y, x), (-x, -y), (y, x)][:views]
        x, y = (torch.stack(column, dim=1).flatten(0, 1) for column in zip(*images, strict=True))
        return Hits(*(column.repeat_interleave(views, dim=0) for column in self))._replace(x=x, y=y)

    def take(self, rows: Tensor) -> "Hits":
        return Hits(*(column.gather(1, rows) for column in self))


def describe(hits: Hits, rows: Tensor, cell_cm: float) -> tuple[Tensor, Tensor]:
    """Return the features of these rows, and their places: the projected x and y, and the layer."""
    layers = hits.layer.long().clamp(0, LAYERS - 1)
    depths = _layer_depths(hits, layers)
    chosen, layer = hits.take(rows), layers.gather(1, rows)
    depth = depths.gather(1, layer)
    across = torch.stack([chosen.x, chosen.y], -1) / depth[..., None] / SLOPE_UNIT
    radius = across.norm(dim=-1)

    has_time = chosen.time.isfinite()
    flight = torch.stack([chosen.x, chosen.y, depth], -1).norm(dim=-1) / LIGHT_CM_PER_NS
    delay = torch.where(has_time, chosen.time - flight, 0)
    scalars = [
        torch.ones_like(radius),
        (chosen.energy + 1e-4).log() / 2 + 1.5,
        chosen.energy.clamp(max=100).sqrt(),
        *(across / 10).unbind(-1),
        *(across / (radius[..., None] + 1)).unbind(-1),
        radius.log1p() - 2,
        has_time.float(),
        (delay * 2).asinh() / 2,
        delay.tanh(),
        (delay / 50).clamp(-2, 2),
    ]
    patches = _patches(hits, layers, across * SLOPE_UNIT, layer, depths, cell_cm)
    features = torch.cat([torch.stack(scalars, -1), one_hot(layer, LAYERS), patches], -1)
    places = torch.cat([across, layer[..., None]], -1)
    is_hit = (chosen.energy > 0)[..., None]
    return features * is_hit, places * is_hit


def _layer_depths(hits: Hits, layers: Tensor) -> Tensor:
    """Average z over each layer. A cell sums its whole layer, even where a file gives it a finer `posz`."""
    weights = (hits.energy > 0).float()
    members = (layers[:, None] == torch.arange(LAYERS, device=layers.device)[:, None]) * weights[:, None]
    z = hits.z.abs()
    overall = (z * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True).clamp(min=1)
    counts = members.sum(2)
    return torch.where(counts > 0, (members * z[:, None]).sum(2) / counts.clamp(min=1), overall).clamp(min=1)


def _patches(hits: Hits, layers: Tensor, slopes: Tensor, layer: Tensor, depths: Tensor, cell_cm: float) -> Tensor:
    """Look up the energies around each line from the origin, on a grid that wraps around and has spare layers."""

    def cell(centimetres: Tensor) -> Tensor:
        return (centimetres / cell_cm).floor().long()

    def address(layer: Tensor, column: Tensor, row: Tensor) -> Tensor:
        return ((layer + 1) * _GRID + (column & _GRID - 1)) * _GRID + (row & _GRID - 1)

    grid = hits.energy.new_zeros(len(layers), (LAYERS + 2) * _GRID**2)
    grid.scatter_add_(1, address(layers, cell(hits.x), cell(hits.y)), hits.energy)

    near_layers = layer[..., None] + torch.arange(-1, 2, device=layer.device)
    near_depths = depths.gather(1, near_layers.clamp(0, LAYERS - 1).flatten(1)).view_as(near_layers)
    columns, rows = (cell(slope[..., None] * near_depths)[..., None, None] for slope in slopes.unbind(-1))
    steps = torch.arange(-_REACH, _REACH + 1, device=layer.device)
    addresses = address(near_layers[..., None, None], columns + steps[:, None], rows + steps)
    energies = grid.gather(1, addresses.flatten(1)).view(*layer.shape, -1)
    return (1 + energies / 0.01).log() / 4
