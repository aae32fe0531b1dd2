"""The loss and the training loop."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from caloarena.baselines.clustering.transformer.examples import Batch, distort
from caloarena.baselines.clustering.transformer.inputs import SLOPE_UNIT, Hits
from caloarena.baselines.clustering.transformer.network import Encoding, ShowerNetwork
from caloarena.baselines.clustering.transformer.optimizer import Optimizer
from caloarena.baselines.networks import autocast
from caloarena.baselines.parallel import map_in_threads
from caloarena.data.preparer import Progress
from caloarena.scorer.errors import InputError
from caloarena.scorer.jit import core_count

# A soft hit affects no other hit, so a sample of them gives an unbiased loss at a fraction of the cost.
SOFT_SAMPLE = 384
# The score weights hits by energy. A lower power keeps a few large hits from drowning the gradient.
ENERGY_POWER = 0.75
WARM_UP_STEPS = 100

MakeBatch = Callable[[np.random.Generator], Batch]


def train(
    network: ShowerNetwork,
    make_batch: MakeBatch,
    *,
    steps: int,
    minutes: float,
    rate: float,
    seed: int,
    progress: Progress,
) -> dict[str, float]:
    """Train for `steps`, or for `minutes` after the first step if that is sooner. The rate decays to 0 either way."""
    device = network.pair_bias.device
    optimizer, loss_of = Optimizer(network), _loss
    if device.type == "cuda":
        for block in (*network.token_blocks, *network.soft_blocks):
            block.compile(dynamic=False)
        loss_of = torch.compile(_loss, dynamic=False)

    losses: deque[Tensor] = deque(maxlen=200)
    step, done, start = 0, 0.0, 0.0
    for step, batch in enumerate(_batches(make_batch, seed, device), 1):
        hits, truth = distort(batch.hits.to(device)), batch.truth.to(device, non_blocking=True).long()
        rows, weights = _sample(network, hits)
        axes = _true_axes(hits, truth, batch.particles).take_along_dim(rows[..., None], 1)
        with autocast(device):
            loss = loss_of(network, network(hits, rows), truth.gather(1, rows), axes, weights)
        network.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step(rate * min(step / min(WARM_UP_STEPS, 1 + steps / 10), 1, (1 - done) / 0.7))
        losses.append(loss.detach())
        # Reading the loss makes a GPU wait, so it is read rarely.
        if step % 100 == 1 and not loss.isfinite():
            raise InputError(f"Training diverged by step {step}. Try a lower learning_rate.")

        start = start or time.monotonic()
        done = max(step / steps, (time.monotonic() - start) / (60 * minutes))
        progress.update("Training", min(1000, int(1000 * done)), 1000)
        if done >= 1:
            break
    return {"steps": step, "seconds": round(time.monotonic() - start), "loss": torch.stack([*losses]).mean().item()}


def _batches(make_batch: MakeBatch, seed: int, device: torch.device) -> Iterator[Batch]:
    """Make batches ahead on other cores. Each has its own generator, so timing does not change them."""

    def make(index: int) -> Batch:
        batch = make_batch(np.random.default_rng([seed, index]))
        if device.type != "cuda":
            return batch
        return Batch(Hits(*map(Tensor.pin_memory, batch.hits)), batch.truth.pin_memory(), batch.particles)

    return map_in_threads(make, count(), min(6, core_count()))


def _sample(network: ShowerNetwork, hits: Hits) -> tuple[Tensor, Tensor]:
    """Return the rows of the tokens and of some soft hits, and each one's weight in the loss."""
    tokens, soft = network.by_energy(hits).tensor_split([network.tokens], dim=1)
    is_hit = hits.energy.gather(1, soft) > 0
    drawn = (torch.rand_like(is_hit, dtype=torch.float32) + is_hit).topk(SOFT_SAMPLE, sorted=False).indices
    rows = torch.cat([tokens, soft.gather(1, drawn)], 1)
    weights = hits.energy.gather(1, rows) ** ENERGY_POWER
    weights[:, network.tokens :] *= (is_hit.sum(1, keepdim=True) / SOFT_SAMPLE).clamp(min=1)
    return rows, weights / weights.sum(1, keepdim=True).clamp(min=1e-12)


def _true_axes(hits: Hits, truth: Tensor, particles: int) -> Tensor:
    """Return, for each hit, the energy-weighted mean direction of its particle's hits."""
    scale = hits.energy / hits.z.abs().clamp(min=1) / SLOPE_UNIT
    moments = torch.stack([hits.x * scale, hits.y * scale, hits.energy], -1)
    members = truth[:, None] == torch.arange(particles, device=truth.device)[:, None]
    sums = members.float() @ moments
    return (sums[..., :2] / sums[..., 2:].clamp(min=1e-12)).take_along_dim(truth[..., None], 1)


def _loss(network: ShowerNetwork, encoding: Encoding, truth: Tensor, axes: Tensor, weights: Tensor) -> Tensor:
    tokens = slice(network.tokens)
    same = (truth[:, :, None] == truth[:, None, tokens]).float()
    pair_weights = weights[:, :, None] * weights[:, None, tokens]
    errors = binary_cross_entropy_with_logits(
        network.pair_logits(encoding, encoding.part(tokens)), same, reduction="none"
    )
    # In a crowded event few pairs are even close, which would make each mistake count for less.
    crowding = ((pair_weights * same).sum(2).sum(1) + 1e-3).rsqrt()
    pair_loss = (pair_weights * errors).sum(2).sum(1) * crowding

    miss = (encoding.axis - axes).square().sum(-1)
    spread = encoding.spread[..., 0]
    final = 2 * spread.log() + 2 * (miss / (2 * spread**2)).log1p()  # a Student's t, for the far-flung hits
    early_misses = (torch.unflatten(encoding.early_axes, -1, (-1, 2)) - axes[:, :, None]).square().sum(-1)
    early = (early_misses / 0.25).log1p().mean(-1)
    axis_loss = (weights * (0.01 * final + 0.02 * early)).sum(1)
    return torch.mean(pair_loss + axis_loss)
