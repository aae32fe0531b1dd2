"""The training loop."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from caloarena.baselines.clustering.transformer.optimizer import Optimizer
from caloarena.baselines.continuation.classifier.batches import Batch
from caloarena.baselines.continuation.classifier.losses import Objective
from caloarena.baselines.continuation.classifier.network import PairNetwork
from caloarena.baselines.continuation.supply import Supply
from caloarena.baselines.networks import autocast
from caloarena.scorer.continuation.rules import Rules
from caloarena.scorer.jit import core_count

# Some files have no times, so the network also learns to do without.
SHARE_WITHOUT_TIME = 0.1
# A pretrained backbone learns at this share of the head's rate.
BACKBONE_RATE = 0.5


@dataclass(frozen=True)
class FreshBatches(Dataset[Batch]):
    """Each batch has its own generator, so it does not matter which process makes it."""

    supply: Supply
    rules: Rules
    batch_size: int
    pairs_per_event: int

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self.rules.seed, step])
        rules = Rules(self.rules.layer_gap, self.rules.distance_ratio, int(rng.integers(2**32)))
        batch = Batch.of(self.supply.draw(self.batch_size, rng), rules, self.pairs_per_event, rng)
        times = batch.scene.padded.time
        times[torch.from_numpy(rng.random(len(times)) < SHARE_WITHOUT_TIME)] = torch.nan
        return batch

    def load(self, steps: range, device: torch.device) -> Iterable[Batch]:
        """A GPU needs several cores to keep it fed. A CPU has none to spare."""
        on_gpu = device.type == "cuda"
        workers = min(8, core_count() - 1) if on_gpu else 0
        return DataLoader(self, None, sampler=steps, num_workers=workers, pin_memory=on_gpu)


def batch_logits(network: PairNetwork, batch: Batch) -> list[Tensor]:
    """Return the logits of the batch's sample, positives and negatives."""
    with autocast(network.device):
        return batch.split(network.head.logits(network.describe(batch.scene, batch.encoded), *batch.ends))


def train(
    network: PairNetwork,
    batches: Iterable[Batch],
    objective: Objective,
    *,
    steps: int,
    minutes: float,
    rate: float,
    after_step: Callable[[int, float], None],
) -> int:
    """Train for `steps`, or for `minutes` if that is sooner, and return the steps taken. The rate decays to 0."""
    optimizers = {Optimizer(network.head): 1.0} | (
        {} if network.frozen else {Optimizer(network.backbone): BACKBONE_RATE}
    )
    step, done, start = 0, 0.0, 0.0
    for step, stored in enumerate(batches, 1):
        batch = stored.to(network.device)
        sample, positives, negatives = batch_logits(network, batch)
        network.zero_grad()
        torch.autograd.backward(objective(sample, batch.same, positives - negatives, batch.triplet_weights))
        torch.nn.utils.clip_grad_norm_(network.learned.parameters(), 1.0)
        for optimizer, share in optimizers.items():
            optimizer.step(share * rate * min(step / min(50, 1 + steps / 10), 1, (1 - done) / 0.7))

        start = start or time.monotonic()
        done = min(1, max(step / steps, (time.monotonic() - start) / (60 * minutes)))
        after_step(step, done)
        if done == 1:
            break
    return step
