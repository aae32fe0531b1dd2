"""The classifier's losses, always in single precision."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, softplus

LOSSES = ("cross_entropy", "focal")


def focal_loss(logits: Tensor, target: Tensor, *, gamma: float, smoothing: float, alpha: float = 1.0) -> Tensor:
    """Return −Σₖ αₖ qₖ (1 − pₖ)^γ log pₖ for each pair, with the smoothed targets qₖ = (1 − ε) targetₖ + ε/2.

    `alpha` weights the class "same particle" against 1 for the other. With γ = 0 this is the cross-entropy; otherwise
    its minimum is not at p = q, so its probabilities need calibration.
    """
    log_same, log_other = logsigmoid(logits.float()), logsigmoid(-logits.float())
    q = (1 - smoothing) * target.float() + smoothing / 2
    return -alpha * q * (gamma * log_other).exp() * log_same - (1 - q) * (gamma * log_same).exp() * log_other


@dataclass(frozen=True)
class Objective:
    """The mean loss on sampled pairs, a penalty on large logits, and `ranking` times the ranker's loss on triplets."""

    gamma: float
    smoothing: float
    alpha: float
    logit_penalty: float
    ranking: float

    def __call__(self, sample: Tensor, same: Tensor, margins: Tensor, triplet_weights: Tensor) -> Tensor:
        losses = focal_loss(sample, same, gamma=self.gamma, smoothing=self.smoothing, alpha=self.alpha)
        losses = losses + self.logit_penalty * sample.float().square()
        misranking = torch.sum(triplet_weights * softplus(-margins.float()))
        return losses.sum() / max(1, len(losses)) + self.ranking * misranking
