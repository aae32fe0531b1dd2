"""The same linear ranker, on what the frozen clustering `transformer` gives each hit: its state and axis."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from caloarena.baselines.continuation.backbone import Backbone, map_events, pad
from caloarena.baselines.continuation.raw_ranker import RawRanker
from caloarena.baselines.continuation.supply import Supply
from caloarena.baselines.networks import choose_device
from caloarena.scorer.continuation.hits import Features, Floats, Hits
from caloarena.scorer.continuation.pairs import Pairs


@dataclass(kw_only=True, eq=False)
class EmbeddingRanker(RawRanker):
    """`backbone` is a model file of `transformer`, or empty for the one that ships."""

    backbone: str = ""

    @cached_property
    def encoder(self) -> Backbone:
        return Backbone(self.backbone).requires_grad_(False).to(choose_device(self.device))

    def features(self, hits: Hits) -> Features:
        encoder, device = self.encoder, choose_device(self.device)

        def embed(events: Hits, first: int) -> Features:
            padded, slots = pad(events)
            encoded = encoder(padded.to(device), slots.to(device))
            return torch.cat([encoded.state.float(), encoded.axis], -1).cpu().numpy()

        return np.concatenate([*map_events(embed, hits, device)])

    def learn(self, supply: Supply) -> None:
        super().learn(supply)
        self.report |= self.encoder.identity

    def score(self, hits: Hits, pairs: Pairs) -> Floats:
        self.encoder.check_identity(self.report)
        return super().score(hits, pairs)
