"""The same linear ranker, on the frozen hidden states of the clustering `transformer`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from caloarena.baselines.continuation.backbone import Backbone, events_at_once, pad
from caloarena.baselines.continuation.raw_ranker import RawRanker
from caloarena.baselines.continuation.supply import Supply
from caloarena.baselines.networks import autocast, choose_device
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
        device, states = choose_device(self.device), []
        with torch.inference_mode(), autocast(device):
            for events in hits.batches(events_at_once(device)):
                padded, slots = pad(events)
                states.append(self.encoder(padded.to(device), slots.to(device)).state.float().cpu().numpy())
                self.progress.update("Embedding hits", sum(map(len, states)), len(hits))
        return np.concatenate(states)

    def learn(self, supply: Supply) -> None:
        super().learn(supply)
        self.report |= self.encoder.identity

    def score(self, hits: Hits, pairs: Pairs) -> Floats:
        self.encoder.check_identity(self.report)
        return super().score(hits, pairs)
