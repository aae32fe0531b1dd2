"""Muon for the blocks' matrices, which learns much faster than AdamW in a short run, and AdamW for the rest."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from caloarena.baselines.networks import autocast

_MOMENTUM = 0.95
_WEIGHT_DECAY = 0.1


class Optimizer:
    """`torch.optim.Muon` takes one matrix at a time, and there are dozens of small ones. This stacks them."""

    def __init__(self, network: nn.Module) -> None:
        self._by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
        others = []
        for name, parameter in network.named_parameters():
            if "blocks" in name and parameter.ndim == 2 and min(parameter.shape) > 2:
                self._by_shape[parameter.shape].append(parameter)
            else:
                others.append(parameter)
        self._velocities = {shape: torch.zeros_like(torch.stack(group)) for shape, group in self._by_shape.items()}
        self._adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0, fused=True)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        for shape, matrices in self._by_shape.items():
            gradients = torch.stack([torch.zeros_like(m) if m.grad is None else m.grad for m in matrices])
            velocity = self._velocities[shape].lerp_(gradients, 1 - _MOMENTUM)
            updates = _orthogonalize(gradients.lerp_(velocity, _MOMENTUM))
            torch._foreach_mul_(matrices, 1 - rate * _WEIGHT_DECAY)
            # This factor gives the update the size of AdamW's, so that one learning rate serves both.
            torch._foreach_add_(matrices, updates.unbind(), alpha=-rate * 0.2 * max(shape) ** 0.5)


def _orthogonalize(matrices: Tensor) -> Tensor:
    """Bring all singular values near 1 with five Newton–Schulz steps."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    wide = matrices.mT if is_tall else matrices
    wide = wide / (wide.norm(dim=(1, 2), keepdim=True) + 1e-12)
    with autocast(matrices.device):
        for _ in range(5):
            gram = wide @ wide.mT
            wide = torch.baddbmm(wide, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
    return (wide.mT if is_tall else wide).float().contiguous()
