"""Groups E and G's attempt: an autoencoder compresses each hit, and K-means clusters the codes.

Nothing asks the codes to separate showers, and they do not: this is the baseline to learn that from.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from caloarena.baselines.clustering.counting import count_particles, fit_counter
from caloarena.baselines.clustering.event import Event, Floats, Labels
from caloarena.baselines.clustering.kmeans import run_kmeans
from caloarena.baselines.clustering.neural import NeuralBaseline, perceptron

_COUNTER = ("quadratic", "hits")


@dataclass(kw_only=True, eq=False)
class Autoencoder(NeuralBaseline[nn.Sequential]):
    code_size: int = 3
    steps: int = 2000
    train_events: int = 1000

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("code_size", "steps")

    def new_network(self) -> nn.Sequential:
        return nn.Sequential(perceptron(4, 32, 32, self.code_size), perceptron(self.code_size, 32, 32, 4))

    def learn(self, events: Sequence[Event]) -> None:
        network = self.start_training()

        def loss_of(batch: Tensor) -> Tensor:
            return mse_loss(network(batch), batch)

        self.descend(network, torch.from_numpy(np.concatenate([_features(e) for e in events])), loss_of, self.steps)
        self.keep(network)
        self.weights |= fit_counter(events, *_COUNTER, self.seed)

    @torch.inference_mode()
    def cluster(self, event: Event) -> Labels:
        encoder = self.network[0]
        codes = encoder(torch.from_numpy(_features(event)).to(self.torch_device)).cpu().numpy()
        return run_kmeans(codes, event.energy, count_particles(event, *_COUNTER, self.weights), self.seed).labels


def _features(event: Event) -> Floats:
    """Return x, y and depth in metres, and a gentle logarithm of the energy."""
    metres = (event.position - np.array([0, 0, 400], np.float32)) / 100
    return np.column_stack([metres, np.log10(event.energy) / 10])
