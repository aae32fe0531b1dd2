"""What the clustering baselines with a PyTorch network share."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Generic

import torch
from torch import Tensor, nn

from caloarena.baselines.clustering.base import ClusteringBaseline
from caloarena.baselines.clustering.event import Event, Labels
from caloarena.baselines.networks import Network, choose_device, restore, weights_of


@dataclass(kw_only=True, eq=False)
class NeuralBaseline(ClusteringBaseline, Generic[Network]):
    @abstractmethod
    def new_network(self) -> Network:
        """Return an untrained network."""

    @cached_property
    def network(self) -> Network:
        """The trained network, on this baseline's device."""
        return restore(self.new_network(), self.weights).to(self.torch_device)

    @cached_property
    def torch_device(self) -> torch.device:
        return choose_device(self.device)

    def workers(self) -> int:
        return super().workers() if self.torch_device.type == "cpu" else 1

    def cluster_all(self, events: Iterable[Event]) -> Iterator[Labels]:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield from super().cluster_all(events)
        finally:
            torch.set_num_threads(threads)

    def start_training(self) -> Network:
        torch.manual_seed(self.seed)
        return self.new_network().to(self.torch_device)

    def keep(self, network: Network, *, half: bool = False) -> None:
        """Make this network the baseline's model."""
        self.weights = weights_of(network, half=half)
        vars(self).pop("network", None)

    def descend(self, network: Network, rows: Tensor, loss_of: Callable[[Tensor], Tensor], steps: int) -> None:
        """Minimize a loss with Adam, on random batches of these rows."""
        rows = rows.to(self.torch_device)
        optimizer = torch.optim.Adam(network.parameters(), lr=0.005)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
        for step in range(1, steps + 1):
            optimizer.zero_grad()
            torch.autograd.backward(loss_of(rows[torch.randint(len(rows), (1024,))]))
            optimizer.step()
            schedule.step()
            self.progress.update("Training", step, steps)


def perceptron(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])
