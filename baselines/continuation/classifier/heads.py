"""Three ways to refine each hit's state before pairs are scored. Each returns an update to add to the state."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, pad

from caloarena.baselines.continuation.classifier.batches import Scene


class Surroundings(NamedTuple):
    """Where the hits are. `place` and `axis` are x/z and y/z in the backbone's unit."""

    scene: Scene
    place: Tensor
    axis: Tensor
    cell_cm: float


class MlpHead(nn.Module):
    """Sees each hit alone."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.expand, self.contract = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)

    def forward(self, state: Tensor, around: Surroundings) -> Tensor:
        update: Tensor = self.contract(gelu(self.expand(state)))
        return update


class CnnHead(nn.Module):
    """Two 3 × 3 × 3 convolutions over cells and layers. Few cells are hit, so only those are computed."""

    channels = 24

    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow = nn.Linear(width, self.channels)
        self.first, self.second = nn.Linear(27 * self.channels, self.channels), nn.Linear(27 * self.channels, width)

    def forward(self, state: Tensor, around: Surroundings) -> Tensor:
        neighbours = neighbouring_cells(around.scene, around.cell_cm)
        hidden = self.narrow(state)
        hidden = hidden + gelu(self.first(rows_or_zeros(hidden, neighbours).flatten(1)))
        update: Tensor = self.second(rows_or_zeros(hidden, neighbours).flatten(1))
        return update


class CrossHead(nn.Module):
    """Attends from each hit to the next layer, less a penalty on the distance from a centre.

    The centre is the backbone's predicted axis or, with `learn_centre`, a guess of this head's own.
    """

    heads = 4

    def __init__(self, width: int, *, learn_centre: bool) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(width, width) for _ in range(3))
        self.merge = nn.Linear(width + 2 * self.heads, width)
        self.log_falloff = nn.Parameter(torch.linspace(0.5, -2.5, self.heads))
        self.to_centre = nn.Linear(width, 2) if learn_centre else None

    def centres(self, state: Tensor, around: Surroundings) -> Tensor:
        return around.axis.detach() if self.to_centre is None else around.place + self.to_centre(state)

    def forward(self, state: Tensor, around: Surroundings) -> Tensor:
        members, targets = around.scene.members, around.scene.targets

        def by_head(vectors: Tensor, rows: Tensor) -> Tensor:
            return rows_or_zeros(vectors, rows).view(*rows.shape, self.heads, -1).transpose(1, 2)

        query = by_head(self.query(state), members)
        key, value = by_head(self.key(state), targets), by_head(self.value(state), targets)
        their_place = rows_or_zeros(around.place, targets)
        gap = rows_or_zeros(self.centres(state, around), members)[:, :, None] - their_place[:, None]
        distance = (gap.square().sum(-1) + 0.01).sqrt()
        scores = query @ key.mT / query.shape[-1] ** 0.5 - self.log_falloff.exp()[:, None, None] * distance[:, None]
        is_hit = (targets >= 0)[:, None, None]
        attention = scores.masked_fill(~is_hit, -1e9).softmax(-1) * is_hit

        # The answer also says where the attended hits lie, as seen from this one.
        with torch.autocast(state.device.type, enabled=False):
            own_place = rows_or_zeros(around.place, members)[:, None] * attention.sum(-1, keepdim=True)
            offset = (attention @ their_place[:, None] - own_place).asinh()
        answer = torch.cat([attention @ value, offset.to(value.dtype)], -1).transpose(1, 2).flatten(2)
        update: Tensor = self.merge(answer.flatten(0, 1).index_select(0, around.scene.seats))
        return update


def rows_or_zeros(vectors: Tensor, rows: Tensor) -> Tensor:
    """Look up rows, where −1 gives zeros."""
    return nn.functional.embedding(rows + 1, pad(vectors, (0, 0, 1, 0)), padding_idx=0)


def neighbouring_cells(scene: Scene, cell_cm: float) -> Tensor:
    """Return, for each hit, the hit in each of the 27 cells around it, or −1."""
    hits, span = scene.padded, 2**14
    event = scene.slots // hits.energy.shape[1]
    column, row = ((scene.column(position) / cell_cm).floor().long() for position in (hits.x, hits.y))
    address = ((event * span + scene.column(hits.layer).long()) * span + column) * span + row
    steps = torch.arange(-1, 2, device=address.device)
    wanted = address[:, None] + ((steps[:, None, None] * span + steps[:, None]) * span + steps).flatten()
    addresses, order = address.sort(stable=True)
    found = torch.searchsorted(addresses, wanted).clamp(max=len(addresses) - 1)
    return torch.where(addresses[found] == wanted, order[found], -1)
