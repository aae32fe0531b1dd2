"""Turn events into the tensors that the classifier reads. Hits stand in one flat list, event after event."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from caloarena.baselines.clustering.transformer import inputs
from caloarena.baselines.continuation.backbone import Encoded, pad
from caloarena.scorer.continuation.answers import make_answers
from caloarena.scorer.continuation.hits import Hits, owners
from caloarena.scorer.continuation.metrics import triplet_weights
from caloarena.scorer.continuation.pairs import Pairs
from caloarena.scorer.continuation.rules import Rules

# Cross-attention looks at this many of a layer's hits, the most energetic.
KEYS_PER_LAYER = 64


class Scene(NamedTuple):
    """Some events' hits. `members` and `targets` have a row per layer of an event, padded with −1."""

    padded: inputs.Hits
    slots: Tensor  # each hit's place in `padded`
    members: Tensor  # the layer's hits
    seats: Tensor  # each hit's place in `members`
    targets: Tensor  # the energetic hits of the layer that its candidates lie on

    @classmethod
    def of(cls, hits: Hits, pairs: Pairs) -> "Scene":
        edges = hits.runs("event", "system", "side", "iz")
        layer = owners(edges)
        place = np.arange(len(hits)) - edges[layer]
        width = max(KEYS_PER_LAYER, place.max() + 1)
        members, by_energy = np.full((2, len(edges), width), -1)  # the spare last row stands for "no target"
        members[layer, place] = np.arange(len(hits))
        by_energy[layer, place] = np.lexsort((-hits.columns["E"], layer))
        first_pair = pairs.starts[edges]
        has_target = np.diff(first_pair) > 0
        target = np.full(len(edges) - 1, -1)
        target[has_target] = layer[pairs.candidate[first_pair[:-1][has_target]]]
        tables = (members[:-1], layer * width + place, by_energy[target, :KEYS_PER_LAYER])
        return cls(*pad(hits), *map(torch.from_numpy, tables))

    def to(self, device: torch.device) -> "Scene":
        return Scene(self.padded.to(device), *(field.to(device, non_blocking=True) for field in self[1:]))

    def column(self, padded: Tensor) -> Tensor:
        return padded.flatten()[self.slots]


class Batch(NamedTuple):
    """Pairs to learn from: first a uniform sample, then the triplets' positives, then their negatives."""

    scene: Scene
    ends: Tensor  # the anchors and the candidates
    same: Tensor  # of the uniform sample
    triplet_weights: Tensor  # as in the score, so they sum to 1
    encoded: Encoded | None = None  # a frozen backbone's output, where it is worth keeping

    @classmethod
    def of(cls, hits: Hits, rules: Rules, pairs_per_event: int, rng: np.random.Generator) -> "Batch":
        answers = make_answers(hits, rules)
        pairs = answers.pairs
        sample = np.sort(rng.choice(len(pairs), min(len(pairs), pairs_per_event * hits.event_count), replace=False))
        chosen = np.concatenate([sample, answers.triplets[:, 1], answers.triplets[:, 2]])
        ends = np.stack([np.searchsorted(pairs.starts, chosen, side="right") - 1, pairs.candidate[chosen]])
        weights = triplet_weights(answers, answers.triplets[:, 0])
        weights = (weights / weights.sum()).astype(np.float32)
        return cls(Scene.of(hits, pairs), torch.tensor(ends), torch.tensor(answers.same[sample]), torch.tensor(weights))

    def to(self, device: torch.device) -> "Batch":
        labels = (field.to(device, non_blocking=True) for field in (self.ends, self.same, self.triplet_weights))
        ends, same, weights = labels
        return Batch(self.scene.to(device), ends, same, weights, self.encoded)

    def split(self, logits: Tensor) -> list[Tensor]:
        """Return the logits of the sample, of the positives and of the negatives."""
        return list(logits.split_with_sizes([len(self.same), len(self.triplet_weights), len(self.triplet_weights)]))
