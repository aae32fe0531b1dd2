"""The network: every hit gets a guess at its shower's axis and an embedding, and from those, pairs get a score.

The most energetic hits are tokens, which attend to one another. The soft hits, which are most hits, attend only
to the tokens, so the cost grows linearly with them. Attention knows only relative positions, both of the hits and
of their guessed axes, and every block improves the guess, so that a shower's hits draw together as they go.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention, softplus

from caloarena.baselines.clustering.transformer.inputs import FEATURES, Hits, describe

_ATTENTION_WIDTH = 128
_EMBEDDING_WIDTH = 32


class Encoding(NamedTuple):
    """What the network makes of each hit. Every field is (events, hits, channels).

    `axis` is in units of `SLOPE_UNIT`, and `spread` is its expected error. `early_axes` holds every block's guess.
    """

    state: Tensor
    embedding: Tensor
    axis: Tensor
    spread: Tensor
    early_axes: Tensor

    def part(self, rows: slice | Tensor) -> "Encoding":
        return Encoding(*(field[:, rows] for field in self))


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key, self.value = (nn.Linear(width, _ATTENTION_WIDTH) for _ in range(3))
        self.merge = nn.Linear(_ATTENTION_WIDTH, width)
        self.expand, self.contract = nn.Linear(width, 3 * width), nn.Linear(3 * width, width)
        self.to_offset = nn.Linear(width, 2)
        self.directions = nn.Parameter(_first_directions(heads))
        self.frequencies: Tensor
        self.register_buffer("frequencies", torch.logspace(0.3, -1.7, self.directions.shape[-1]), persistent=False)
        # Equal biases make a query match the keys near it, so attention starts out local.
        nn.init.constant_(self.query.bias, 1.0)
        nn.init.constant_(self.key.bias, 1.0)
        for silent in (self.merge, self.contract, self.to_offset):
            nn.init.zeros_(silent.weight)

    def forward(
        self, state: Tensor, where: Tensor, tokens: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        """Attend to `tokens` (their state and where they are), or to oneself. Return the new state and axis."""
        asking, turn = self.attention_norm(state), self._turn(where)
        asked, their_turn = (self.attention_norm(tokens[0]), self._turn(tokens[1])) if tokens else (asking, turn)
        query = self._rotate(self.query(asking), *turn)
        key, value = self._rotate(self.key(asked), *their_turn), self._rotate(self.value(asked), *their_turn)
        answer = _attend(query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2))
        # Values are rotated too, and back again here, so the answer says where the attended hits lie from this one.
        answer = self._rotate(answer.transpose(1, 2).flatten(2), turn[0], -turn[1])
        state = state + self.merge(answer.flatten(2))
        state = state + self.contract(gelu(self.expand(self.mlp_norm(state))))
        return state, where[..., :2] + self.to_offset(state)

    def _turn(self, where: Tensor) -> tuple[Tensor, Tensor]:
        """Return the cosines and sines of rotary position encoding, along learnt directions."""
        with torch.autocast(where.device.type, enabled=False):
            angles = self._by_head(where @ (self.directions * self.frequencies).flatten(1))
        return angles.cos(), angles.sin()

    def _by_head(self, channels: Tensor) -> Tensor:
        return torch.unflatten(channels, -1, (self.heads, -1))

    def _rotate(self, vectors: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        first, second = self._by_head(vectors.float()).chunk(2, -1)
        return torch.cat([first * cos - second * sin, first * sin + second * cos], -1).to(vectors.dtype)


class ShowerNetwork(nn.Module):
    def __init__(self, *, tokens: int, width: int, token_blocks: int, soft_blocks: int, cell_cm: float) -> None:
        super().__init__()
        self.tokens, self.width, self.cell_cm = tokens, width, cell_cm
        self.stem = nn.Sequential(nn.Linear(FEATURES, width), nn.GELU(), nn.Linear(width, width))
        self.token_blocks = nn.ModuleList(Block(width, heads=4) for _ in range(token_blocks))
        self.soft_blocks = nn.ModuleList(Block(width, heads=2) for _ in range(soft_blocks))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, _EMBEDDING_WIDTH + 3))
        self.pair_bias, self.pair_falloff = nn.Parameter(torch.tensor(2.0)), nn.Parameter(torch.tensor(2.0))

    def forward(self, hits: Hits, rows: Tensor) -> Encoding:
        """Encode these rows of each event. The first `tokens` of them must be its most energetic hits."""
        features, places = describe(hits, rows, self.cell_cm)
        states = self.stem(features).float()
        state, place = states[:, : self.tokens].contiguous(), places[:, : self.tokens]
        axes = [place[..., :2]]
        for block in self.token_blocks:
            state, axis = block(state, _where(place, axes[-1]))
            axes.append(axis)

        if rows.shape[1] > self.tokens:
            tokens = (state, _where(place, axes[-1]))
            soft_state, soft_place = states[:, self.tokens :].contiguous(), places[:, self.tokens :]
            soft_axes = [soft_place[..., :2]]
            for block in self.soft_blocks:
                soft_state, axis = block(soft_state, _where(soft_place, soft_axes[-1]), tokens)
                soft_axes.append(axis)
            soft_axes += soft_axes[-1:] * (len(axes) - len(soft_axes))
            state = torch.cat([state, soft_state], 1)
            axes = [torch.cat(pair, 1) for pair in zip(axes, soft_axes[-len(axes) :], strict=True)]

        state = self.norm(state)
        embedding, correction, spread = self.head(state).float().split([_EMBEDDING_WIDTH, 2, 1], -1)
        return Encoding(state, embedding, axes[-1] + correction, softplus(spread) + 0.05, torch.cat(axes[1:], -1))

    def padded_length(self, hits: int) -> int:
        """Round up, since PyTorch compiles a CPU kernel for every bfloat16 shape that it meets."""
        return max(self.tokens, hits + -hits % 128)

    def by_energy(self, hits: Hits) -> Tensor:
        """Return all rows, the most energetic first. `hits` must be padded to `tokens` at least."""
        return hits.energy.argsort(dim=1, descending=True, stable=True)

    def pair_logits(self, hits: Encoding, others: Encoding) -> Tensor:
        """Return the log odds, (events, hits, others), that two hits belong to one particle."""
        gap_x, gap_y = (hits.axis[:, :, None, i] - others.axis[:, None, :, i].contiguous() for i in range(2))
        separation = (gap_x**2 + gap_y**2) / (hits.spread**2 + others.spread.mT**2)
        likeness = (hits.embedding @ others.embedding.mT).float() / math.sqrt(_EMBEDDING_WIDTH)
        return self.pair_bias + likeness - self.pair_falloff * (1 + separation / 4).log()


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    if query.device.type != "cpu" or query.dtype != torch.bfloat16 or query.requires_grad:
        return scaled_dot_product_attention(query, key, value)
    # PyTorch's fused CPU kernel gains nothing from bfloat16. Plain products that fit the cache are twice as quick.
    key, value = (key.mT / math.sqrt(key.shape[-1])).contiguous(), value.contiguous()
    return torch.cat([(rows @ key).softmax(-1) @ value for rows in torch.split(query, 256, 2)], 2)


def _where(place: Tensor, axis: Tensor) -> Tensor:
    return torch.cat([place, axis.detach()], -1)


def _first_directions(heads: int) -> Tensor:
    """Point half of the heads along the hits' x, y and layer, and half along their axes' x and y."""
    pairs = _ATTENTION_WIDTH // heads // 2
    golden_angle = math.pi * (3 - math.sqrt(5))
    angles = golden_angle * torch.arange(heads * pairs).view(heads, pairs)
    plane = torch.stack([angles.cos(), angles.sin()])
    directions = torch.zeros(5, heads, pairs)
    directions[:2, : heads // 2], directions[3:, heads // 2 :] = plane.chunk(2, dim=1)
    directions[2] = 0.3 * torch.randn(heads, pairs)
    return directions
