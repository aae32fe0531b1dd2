"""Small networks that predict the distribution of a correction to the total energy, from ring and layer figures."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from caloarena.baselines.energy.augmentation import LIKE_THE_TEST, hold_out
from caloarena.baselines.energy.base import Estimator
from caloarena.baselines.energy.ensemble import Ensemble, Figures, descend, device_of, in_chunks
from caloarena.baselines.energy.features import describe, quiet_voxels, suppress_zeros
from caloarena.baselines.energy.mixture import Mixture
from caloarena.baselines.networks import autocast
from caloarena.data.energy.showers import Showers
from caloarena.scorer.energy.metrics import rmae

# Where the components start: a narrow core, and ever wider ones for showers that lost much of their energy.
_MEANS, _LOG_SPREADS = (0, 0.05, 0.2, 0.8), (-3, -2, -1.5, -0.5)


class RingNetwork(nn.Module):
    def __init__(self, features: int, width: int, depth: int) -> None:
        super().__init__()
        self.stem = nn.Linear(features, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width))
            for _ in range(depth)
        )
        self.head = nn.Linear(width, 3 * len(_MEANS))
        self.head.weight.data *= 0.1
        self.head.bias.data = torch.tensor([*_MEANS, *_LOG_SPREADS, *[0] * len(_MEANS)])

    def forward(self, features: Tensor) -> Mixture:
        log_total = features[:, :1]
        hidden = self.stem(torch.cat([log_total / 2 - 1, features[:, 1:]], dim=1))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        with torch.autocast(features.device.type, enabled=False):
            correction, log_spread, weight = self.head(hidden.float()).chunk(3, dim=1)
        return Mixture(log_total + correction, log_spread.clamp(-6, 1), weight.log_softmax(dim=1))


@dataclass(kw_only=True, eq=False)
class Robust(Ensemble[RingNetwork]):
    learning_rate: float = 3e-3
    batch_size: int = 256
    width: int = 160
    depth: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("batch_size", "width", "depth")

    def network(self) -> RingNetwork:
        shower = torch.ones(1, self.geometry.voxels)
        return RingNetwork(describe(shower, shower, self.geometry).shape[1], self.width, self.depth)

    def learn(self, showers: Showers) -> None:
        train, validation = hold_out(showers)
        self.weights["quiet_voxels"] = quiet_voxels(train.voxels)
        self.weights["log_energy_range"] = np.log([train.gev.min(), train.gev.max()])
        self.train_members(train)
        voxels, mask, _ = LIKE_THE_TEST.apply(validation.voxels, self.geometry, np.random.default_rng(0))
        self.report["validation_rmae"] = rmae(validation.gev, self.estimator()(voxels, mask))

    def train_member(
        self, network: RingNetwork, data: Sequence[Showers], rng: np.random.Generator, epoch_done: Callable[[], None]
    ) -> Figures:
        (train,), device = data, device_of(network)
        matrices, vectors = ([part for part in network.parameters() if part.ndim == ndim] for ndim in (2, 1))
        groups = [{"params": matrices, "weight_decay": 0.1}, {"params": vectors, "weight_decay": 0}]
        optimizer = torch.optim.AdamW(groups, fused=True)
        batches = math.ceil(len(train) / self.batch_size)
        steps = max(self.epochs * batches, 20)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, self.learning_rate, steps, pct_start=0.1)
        log_energy = torch.tensor(np.log(train.gev), dtype=torch.float32, device=device)
        for _ in range(self.epochs):
            voxels, mask, _ = LIKE_THE_TEST.apply(train.voxels, self.geometry, rng)
            features = torch.tensor(in_chunks(self._features, device, voxels, mask), device=device)
            for rows in torch.randperm(len(train), device=device).tensor_split(batches):
                with autocast(device):
                    loss = network(features[rows]).negative_log_likelihood(log_energy[rows])
                descend(loss, network, optimizer, max_norm=1.0)
                schedule.step()
            epoch_done()
        return {}

    def estimator(self) -> Estimator:
        networks = self.networks()

        def energy(voxels: Tensor, mask: Tensor) -> Tensor:
            features = self._features(voxels, mask)
            mixture = Mixture.pool([network(features) for network in networks])
            return mixture.least_rmae(*self.weights["log_energy_range"].tolist()).exp()

        return lambda voxels, mask: in_chunks(energy, device_of(networks[0]), voxels, mask)

    def _features(self, voxels: Tensor, mask: Tensor) -> Tensor:
        quiet = torch.tensor(self.weights["quiet_voxels"], device=voxels.device)
        return describe(suppress_zeros(voxels * mask, quiet), mask, self.geometry)
