"""A mixture of normal distributions over log energy, cut off at the ends of the training spectrum."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor

_BISECTIONS = 20


class Mixture(NamedTuple):
    """Each tensor has a row for each shower, and a column for each component."""

    mean: Tensor
    log_spread: Tensor
    log_weight: Tensor

    @classmethod
    def pool(cls, mixtures: Sequence[Self]) -> Self:
        return cls(*(torch.cat(parts, dim=1) for parts in zip(*mixtures, strict=True)))

    def negative_log_likelihood(self, log_energy: Tensor) -> Tensor:
        pull = (log_energy[:, None] - self.mean) / self.log_spread.exp()
        return -(self.log_weight - self.log_spread - pull.square() / 2).logsumexp(dim=1).mean()

    def least_rmae(self, lowest: float, highest: float) -> Tensor:
        """Return the log energy whose expected rMAE is least: the median, after weighting by 1 / energy.

        That weight turns a normal distribution into another, moved down by its variance.
        """
        spread = self.log_spread.exp()
        weight = (self.log_weight - self.mean + spread.square() / 2).softmax(dim=1)
        mean = self.mean - spread.square()

        def share_below(log_energy: Tensor) -> Tensor:
            return (weight * (1 + ((log_energy[:, None] - mean) / (spread * 2**0.5)).erf())).sum(dim=1) / 2

        low, high = mean.new_full([len(mean)], lowest), mean.new_full([len(mean)], highest)
        half = (share_below(low) + share_below(high)) / 2
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            share = share_below(middle)
            too_low = (share < half) | (share == 0)  # with nothing in range, go to the end nearest to the mixture
            low, high = torch.where(too_low, middle, low), torch.where(too_low, high, middle)
        return (low + high) / 2
