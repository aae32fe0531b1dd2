"""The layer-gated Transformer: a token for each calorimeter layer, gated by that layer's mask."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Self

import torch
from torch import Tensor, nn

from caloarena.data.energy.geometry import Geometry

WIDTH = 192
HEADS = 4


class GatedTransformer(nn.Module):
    """Maps standardised voxels and their mask to a standardised log energy.

    With `correction`, a second head also sees what fraction of each layer works.
    """

    def __init__(self, geometry: Geometry, *, correction: bool = False) -> None:
        super().__init__()
        self.sizes = [layer.voxels for layer in geometry.layers]
        self.encoders = nn.ModuleList(
            nn.Sequential(nn.Linear(size, WIDTH), nn.GELU(), nn.LayerNorm(WIDTH)) for size in self.sizes
        )
        self.gates = nn.ModuleList(nn.Sequential(nn.Linear(size, WIDTH), nn.Sigmoid()) for size in self.sizes)
        self.positions = nn.Parameter(0.02 * torch.randn(len(self.sizes), WIDTH))
        self.transformer = nn.Sequential(
            *(nn.TransformerEncoderLayer(WIDTH, HEADS, 2 * WIDTH, 0.0, "gelu", batch_first=True) for _ in range(2))
        )
        self.head = _head(WIDTH, 96)
        self.correction = _head(WIDTH + len(self.sizes), 64) if correction else None

    def forward(self, voxels: Tensor, mask: Tensor) -> Tensor:
        layers = zip(self.encoders, self.gates, self._by_layer(voxels), self._by_layer(mask), strict=True)
        tokens = torch.stack([encode(energies) * gate(working) for encode, gate, energies, working in layers], dim=1)
        return self.regress(self.transformer(tokens + self.positions).mean(dim=1), mask)

    def regress(self, pooled: Tensor, mask: Tensor) -> Tensor:
        """Compute in float32: in bfloat16, neighbouring outputs would be several percent apart in energy."""
        with torch.autocast(pooled.device.type, enabled=False):
            pooled = pooled.float()
            output: Tensor = self.head(pooled)
            if self.correction is not None:
                working = [layer.mean(dim=1, keepdim=True) for layer in self._by_layer(mask.float())]
                output = output + self.correction(torch.cat([pooled, *working], dim=1))
        return output[:, 0]

    def for_inference(self, dtype: torch.dtype) -> Self:
        """Return a copy whose body holds and computes in this type. That is quicker than casting at every step."""
        copy = deepcopy(self).eval().to(dtype)
        copy.head, copy.correction = self.head, self.correction
        return copy

    def _by_layer(self, values: Tensor) -> Sequence[Tensor]:
        return torch.split(values, self.sizes, dim=1)


def _head(inputs: int, hidden: int) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(inputs), nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, 1))
