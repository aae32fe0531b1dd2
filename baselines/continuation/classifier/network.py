"""The network: the backbone describes each hit, heads refine that, and a small MLP scores each pair."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from caloarena.baselines.clustering.transformer.inputs import SLOPE_UNIT
from caloarena.baselines.continuation.backbone import Backbone, Encoded
from caloarena.baselines.continuation.classifier.batches import Scene
from caloarena.baselines.continuation.classifier.heads import CnnHead, CrossHead, MlpHead, Surroundings

HEADS = ("mlp", "cnn", "cross")
_PAIR_WIDTH = 64


class Described(NamedTuple):
    """A row per hit: its state, its vectors for either end of a pair, its place and axis, and its membership."""

    state: Tensor
    as_anchor: Tensor
    as_candidate: Tensor
    where: Tensor
    membership: Tensor


class PairHead(nn.Module):
    """All that stands on the backbone."""

    def __init__(self, backbone_width: int, width: int, heads: Sequence[str], *, learn_centre: bool) -> None:
        super().__init__()
        self.stem = nn.Linear(backbone_width + 4, width)
        self.blocks = nn.ModuleList()
        for head in heads:
            if head != "mlp":
                self.blocks.append(CnnHead(width) if head == "cnn" else CrossHead(width, learn_centre=learn_centre))
            self.blocks.append(MlpHead(width))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in self.blocks)
        self.norm, self.to_ends = nn.LayerNorm(width), nn.Linear(width, 4 * _PAIR_WIDTH)
        self.mix, self.geometry = nn.Linear(_PAIR_WIDTH, _PAIR_WIDTH), nn.Linear(10, _PAIR_WIDTH, bias=False)
        self.hidden, self.output = nn.Linear(_PAIR_WIDTH, _PAIR_WIDTH), nn.Linear(_PAIR_WIDTH, 1)

    def describe(self, scene: Scene, encoded: Encoded, cell_cm: float) -> Described:
        hits, axis = scene.padded, encoded.axis
        place = torch.stack([scene.column(hits.x), scene.column(hits.y)], -1)
        place = place / scene.column(hits.z).abs().clamp(min=1)[:, None] / SLOPE_UNIT
        energy = scene.column(hits.energy).log()[:, None] / 2 + 2
        certainty = encoded.membership.square().sum(-1, keepdim=True).float() * 4 - 2
        state = self.stem(torch.cat([encoded.state, (axis - place).asinh(), energy, certainty], -1)).float()
        around = Surroundings(scene, place, axis, cell_cm)
        for norm, block in zip(self.norms, self.blocks, strict=True):
            state = state + block(norm(state), around)
        state = self.norm(state)
        as_anchor, as_candidate = (half.contiguous() for half in self.to_ends(state).chunk(2, -1))
        return Described(state, as_anchor, as_candidate, torch.cat([place, axis], -1), encoded.membership)

    def logits(self, hits: Described, anchor: Tensor, candidate: Tensor) -> Tensor:
        """Return the log odds that each pair is of one particle."""
        factor, term = hits.as_anchor.index_select(0, anchor).chunk(2, -1)
        their_factor, their_term = hits.as_candidate.index_select(0, candidate).chunk(2, -1)
        place, axis = hits.where.index_select(0, anchor).chunk(2, -1)
        their_place, their_axis = hits.where.index_select(0, candidate).chunk(2, -1)
        gaps = (place - their_place, axis - their_axis, axis - their_place, place - their_axis)
        lengths = torch.stack([gap.square().sum(-1) for gap in gaps], -1)
        shared = hits.membership.index_select(0, anchor) * hits.membership.index_select(0, candidate)
        overlap = shared.sum(-1, keepdim=True).float()
        prior = (overlap + 0.02).log() - (1.02 - overlap).clamp(min=0.02).log()
        geometry = torch.cat([(lengths + 0.05).log() / 2, gaps[0].tanh(), gaps[1].tanh(), overlap * 4 - 2, prior], -1)
        hidden = self.mix(factor * their_factor) + term + their_term + self.geometry(geometry)
        hidden = hidden + gelu(self.hidden(gelu(hidden)))
        # Half precision would round the logits so coarsely that candidates tie.
        with torch.autocast(hidden.device.type, enabled=False):
            logits: Tensor = (self.output(hidden.float()) + prior)[:, 0]
        return logits


class PairNetwork(nn.Module):
    def __init__(self, backbone: Backbone, head: PairHead, *, frozen: bool) -> None:
        super().__init__()
        self.backbone, self.head, self.frozen = backbone.requires_grad_(not frozen), head, frozen

    @property
    def device(self) -> torch.device:
        return self.head.output.weight.device

    @property
    def learned(self) -> nn.Module:
        """The part that training changes, and that a model file holds."""
        return self.head if self.frozen else self

    def encode(self, scene: Scene) -> Encoded:
        encoded: Encoded = self.backbone(scene.padded, scene.slots)
        return encoded

    def describe(self, scene: Scene, encoded: Encoded | None = None) -> Described:
        return self.head.describe(scene, encoded or self.encode(scene), self.backbone.network.cell_cm)
