"""M10, M11 and M12-C of Project MSC's report on layer failures: one network, trained under three kinds of damage."""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from caloarena.baselines.energy.augmentation import Mix, hold_out
from caloarena.baselines.energy.base import Estimator
from caloarena.baselines.energy.ensemble import Ensemble, Figures, descend, device_of, in_chunks
from caloarena.baselines.energy.gated_network import GatedTransformer
from caloarena.baselines.energy.scaling import Scaling
from caloarena.baselines.networks import autocast, has_bfloat16
from caloarena.data.energy.corruptions import corrupt, layer_failures
from caloarena.data.energy.showers import Showers
from caloarena.scorer.energy.scenarios import mask_only

REPORT_BATCH, REPORT_EVENTS = 2048, 102_680
_AVERAGED_EPOCHS = 2


@dataclass(kw_only=True, eq=False)
class M11(Ensemble[GatedTransformer]):
    """Trains on clean showers, random dead voxels, dead blocks and dead layers, in equal shares."""

    batch_size: int = 0  # 0: the report's, scaled down so that a smaller set gets as many steps
    average_weights: bool = True  # where the batch is smaller than the report's, and its steps so much noisier
    weight_decay: float = 1e-4
    check_every: int = 1  # epochs between validations
    patience: int = 12  # validations without a new best before training stops

    mix: ClassVar[Mix] = Mix(clean=0.25, random_dead=0.25, block_dead=0.25, layer=0.25, layers_by_size=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("check_every", "patience")
        self.require_positive("batch_size", "weight_decay", or_zero=True)

    def network(self) -> GatedTransformer:
        return GatedTransformer(self.geometry)

    @property
    def scaling(self) -> Scaling:
        return Scaling(*self.weights["scaling"].tolist())

    def learn(self, showers: Showers) -> None:
        train, validation = hold_out(showers)
        self.weights["scaling"] = np.array(Scaling.fit(train))
        scaled_batch = min(max(round(REPORT_BATCH * len(train) / REPORT_EVENTS), 32), REPORT_BATCH)
        self.report["batch_size"] = self.batch_size or scaled_batch
        self.train_members(train, validation)

    def train_member(
        self,
        network: GatedTransformer,
        data: Sequence[Showers],
        rng: np.random.Generator,
        epoch_done: Callable[[], None],
    ) -> Figures:
        train, validation = data
        optimizer = torch.optim.AdamW(
            network.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=True
        )
        running_mean = get_ema_multi_avg_fn(self._average_decay(len(train)))  # type: ignore[no-untyped-call]
        average = AveragedModel(network, multi_avg_fn=running_mean)
        checkpoint = cast(GatedTransformer, average.module)
        best_loss, best_epoch, best_state = math.inf, 0, network.state_dict()
        for epoch in range(1, self.epochs + 1):
            for batch_loss in self._losses_of_an_epoch(network, train, rng):
                descend(batch_loss, network, optimizer, max_norm=5.0)
                average.update_parameters(network)
            epoch_done()
            if epoch % self.check_every == 0 or epoch == self.epochs:
                if (loss := self.validation_loss(checkpoint, validation)) < best_loss:
                    best_loss, best_epoch, best_state = loss, epoch, deepcopy(checkpoint.state_dict())
                if epoch - best_epoch >= self.patience * self.check_every:
                    break
        network.load_state_dict(best_state)
        return {"epochs_run": epoch, "best_epoch": best_epoch, "validation_loss": best_loss}

    def _average_decay(self, events: int) -> float:
        """Return the share that a step leaves of the running mean of the weights. With 0, it is the last weights."""
        batch: int = self.report["batch_size"]
        if not self.average_weights or batch >= REPORT_BATCH:
            return 0
        return 1 - 1 / (_AVERAGED_EPOCHS * math.ceil(events / batch))

    def _losses_of_an_epoch(
        self, network: GatedTransformer, train: Showers, rng: np.random.Generator
    ) -> Iterator[Tensor]:
        device, scaling = device_of(network.train()), self.scaling
        arrays = *self.mix.apply(train.voxels, self.geometry, rng), train.gev.astype(np.float32)
        voxels, mask, scenario, energy = (torch.as_tensor(array, device=device) for array in arrays)
        inputs, target = scaling.inputs(voxels), scaling.target(energy)
        for rows in torch.split(torch.randperm(len(train), device=device), self.report["batch_size"]):
            with autocast(device):
                output = network(inputs[rows], mask[rows].float())
            yield self.loss(output, target[rows], scenario[rows])

    def loss(self, output: Tensor, target: Tensor, scenario: Tensor) -> Tensor:
        return huber_loss(output, target)

    def validation_loss(self, network: GatedTransformer, validation: Showers) -> float:
        """Return the Huber loss under the training's kinds of damage, drawn alike every time."""
        voxels, mask, _ = self.mix.apply(validation.voxels, self.geometry, np.random.default_rng(0))
        energies = self._estimator([network])(voxels, mask), validation.gev
        output, target = (self.scaling.target(torch.tensor(energy, dtype=torch.float32)) for energy in energies)
        return float(huber_loss(output, target))

    def estimator(self) -> Estimator:
        return self._estimator(self.networks())

    def _estimator(self, networks: Sequence[GatedTransformer]) -> Estimator:
        device, scaling = device_of(networks[0]), self.scaling
        dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
        members = [network.for_inference(dtype) for network in networks]

        def mean_energy(voxels: Tensor, mask: Tensor) -> Tensor:
            inputs = scaling.inputs(voxels).to(dtype), mask.to(dtype)
            return scaling.energy(torch.stack([member(*inputs) for member in members])).mean(dim=0)

        return lambda voxels, mask: in_chunks(mean_energy, device, voxels, mask)


@dataclass(kw_only=True, eq=False)
class M10(M11):
    """Trains on random dead voxels alone."""

    members: int = 3

    mix: ClassVar[Mix] = Mix(random_dead=1)


@dataclass(kw_only=True, eq=False)
class M12C(M11):
    """Trains mostly on dead layers, with a correction head and a penalty on each scenario's bias."""

    bias_penalty: float = 0.1
    check_every: int = 5
    patience: int = 4
    # The report chose checkpoints on layers that were masked but kept their energies, and names that a weakness.
    validate_mask_only: bool = True

    mix: ClassVar[Mix] = Mix(clean=0.2, random_dead=0.15, block_dead=0.15, layer=0.5)

    def network(self) -> GatedTransformer:
        return GatedTransformer(self.geometry, correction=True)

    def loss(self, output: Tensor, target: Tensor, scenario: Tensor) -> Tensor:
        relative = ((output - target) * self.scaling.log_energy_spread).clamp(-10, 10).expm1()
        groups = output.new_zeros(3 + len(self.geometry.layers))
        counts = groups.index_add(0, scenario, torch.ones_like(relative))
        biases = groups.index_add(0, scenario, relative) / counts.clamp(min=1)
        return huber_loss(output, target) + self.bias_penalty * biases.square().sum() / counts.count_nonzero()

    def validation_loss(self, network: GatedTransformer, validation: Showers) -> float:
        """Return the rMAE, averaged over the layers."""
        geometry, estimate = self.geometry, self._estimator([network])
        masked = [mask_only(layer.id) for layer in geometry.layers]
        scenarios = masked if self.validate_mask_only else layer_failures(geometry)
        energies = np.stack([estimate(*corrupt(validation.voxels, geometry, name)) for name in scenarios])
        return float(np.abs(energies / validation.gev - 1).mean())
