"""The `transformer` baseline: link the energetic hits into clusters, then give every hit to its likeliest one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import torch

from caloarena.baselines.clustering.event import Event, Floats, Labels
from caloarena.baselines.clustering.neural import NeuralBaseline
from caloarena.baselines.clustering.transformer.examples import overlaid_batch, stored_batch
from caloarena.baselines.clustering.transformer.inputs import Hits
from caloarena.baselines.clustering.transformer.linkage import link
from caloarena.baselines.clustering.transformer.network import Encoding, ShowerNetwork
from caloarena.baselines.clustering.transformer.training import SOFT_SAMPLE, MakeBatch, train
from caloarena.baselines.networks import autocast, restore
from caloarena.data.library.showers import ShowerLibrary
from caloarena.scorer.errors import InputError

VOTERS = 12
# A doubtful hit costs the score less in a large cluster than in a small one, whose purity it would spoil.
SIZE_POWER = 0.2


@dataclass(kw_only=True, eq=False)
class Transformer(NeuralBaseline[ShowerNetwork]):
    """
    threshold: two clusters merge while their hits' mean probability of sharing a particle is above this.
    views: average the probabilities over this many mirror images of each event, from 1 to 8.
    tokens: this many hits, the most energetic, attend to one another. More score higher, and take longer.
    training_tokens: the same in training, which is much quicker with fewer, and ends nearly as well.
    use_time: read `T` where a file has it.
    hold_out: showers whose number is 1 modulo this are kept out of training, to choose settings on.
    steps, minutes: training ends at whichever comes first.
    batch_size: events per step. 0 means 192 on a GPU and 8 on a CPU.
    """

    threshold: float = 0.35
    views: int = 1
    use_time: bool = True
    tokens: int = 768
    training_tokens: int = 512
    width: int = 160
    token_blocks: int = 8
    soft_blocks: int = 2
    cell_cm: float = 5.0
    train_events: int = 20_000
    hold_out: int = 21
    steps: int = 30_000
    minutes: float = 10.0
    batch_size: int = 0
    learning_rate: float = 0.002

    resumable: ClassVar[bool] = True
    events_per_task: ClassVar[int] = 8
    releases_gil: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("threshold", "tokens", "width", "token_blocks", "soft_blocks", "cell_cm", "hold_out")
        self.require_positive("training_tokens", "steps", "minutes", "learning_rate")
        self.require_positive("batch_size", or_zero=True)
        if not 1 <= self.views <= 8:
            raise InputError(f"The setting views must lie between 1 and 8, not {self.views}.")

    def new_network(self) -> ShowerNetwork:
        return ShowerNetwork(
            tokens=self.tokens,
            width=self.width,
            token_blocks=self.token_blocks,
            soft_blocks=self.soft_blocks,
            cell_cm=self.cell_cm,
        )

    def learn(self, events: Sequence[Event]) -> None:
        self._train(partial(stored_batch, events, *self._batch_shape()))

    def learn_from_showers(self, library: ShowerLibrary) -> None:
        library = library.where(library.numbers % self.hold_out != 1)
        self._train(partial(overlaid_batch, library, *self._batch_shape()))
        self.report["showers"] = len(library)

    def cluster(self, event: Event) -> Labels:
        return self.cluster_several([event])[0]

    def cluster_several(self, events: Sequence[Event]) -> list[Labels]:
        device = self.torch_device
        # A CPU is quickest on one event, which stays in its cache.
        batches = [[event] for event in events] if device.type == "cpu" else [events]
        with torch.inference_mode():
            return [labels for batch in batches for labels in self._cluster_batch(batch, device)]

    def _cluster_batch(self, events: Sequence[Event], device: torch.device) -> Iterator[Labels]:
        # Energies tie often. Position decides then, so that the order of a file's rows cannot matter.
        orders = [np.lexsort((*event.position.T, -event.energy)) for event in events]
        length = self.network.padded_length(max(map(len, events)))
        hits = Hits.pad(list(map(Event.take, events, orders)), length=length).to(device).mirrored(self.views)
        if not self.use_time:
            hits.time.fill_(torch.nan)
        with autocast(device):
            encoding = self.network(hits, self.network.by_energy(hits))
        for index, (event, order) in enumerate(zip(events, orders, strict=True)):
            own = Encoding(*(field[index * self.views : (index + 1) * self.views, : len(event)] for field in encoding))
            labels = np.empty(len(event), np.int32)
            labels[order] = self._decode(own, event.energy[order])
            yield labels

    def _decode(self, encoding: Encoding, energy: Floats) -> Labels:
        """Cluster one event, from the encodings of its views. Its hits are sorted by energy."""
        tokens, weights = encoding.part(slice(self.tokens)), energy[: self.tokens]
        clusters = link(self._same_particle(tokens, tokens), weights, self.threshold)
        members = clusters[:, None] == np.unique(clusters)
        preference = (weights @ members) ** SIZE_POWER
        # A cluster's few most energetic hits speak for it: asking all would take as long as the network.
        members &= members.cumsum(axis=0) <= VOTERS
        voters = np.flatnonzero(members.any(axis=1))
        votes = members[voters] * weights[voters, None]
        chances = self._same_particle(encoding, tokens.part(torch.from_numpy(voters))) @ (votes / votes.sum(axis=0))
        return np.asarray((chances * preference).argmax(axis=1))

    def _same_particle(self, hits: Encoding, others: Encoding) -> Floats:
        """Return the probability for each pair, computed in pieces that fit a CPU's cache."""
        step = max(1, 2 ** (17 if self.torch_device.type == "cpu" else 24) // others.spread.numel())
        pieces = (hits.part(slice(first, first + step)) for first in range(0, hits.axis.shape[1], step))
        return torch.cat([self.network.pair_logits(piece, others).sigmoid().mean(0) for piece in pieces]).cpu().numpy()

    def _batch_shape(self) -> tuple[int, int]:
        return self.batch_size or (192 if self.torch_device.type == "cuda" else 8), self.training_tokens + SOFT_SAMPLE

    def _train(self, make_batch: MakeBatch) -> None:
        network = self.start_training()
        network.tokens = self.training_tokens
        if self.weights:
            restore(network, self.weights)
        self.report = train(
            network,
            make_batch,
            steps=self.steps,
            minutes=self.minutes,
            rate=self.learning_rate,
            seed=self.seed,
            progress=self.progress,
        )
        self.keep(network, half=True)
