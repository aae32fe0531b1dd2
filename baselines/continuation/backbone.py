"""The clustering `transformer` as a source of hit embeddings and shower axes."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import torch
from torch import Tensor, nn

from caloarena.baselines.clustering.event import split_events
from caloarena.baselines.clustering.transformer import inputs
from caloarena.baselines.clustering.transformer.baseline import Transformer
from caloarena.baselines.clustering.transformer.network import Encoding
from caloarena.baselines.networks import autocast
from caloarena.baselines.registry import get_entry
from caloarena.scorer.ahead import submit_ahead
from caloarena.scorer.continuation.hits import Hits, owners
from caloarena.scorer.errors import InputError
from caloarena.scorer.jit import core_count

R = TypeVar("R")


class Encoded(NamedTuple):
    """A row per hit. `axis` is its shower's predicted x/z and y/z, in units of `inputs.SLOPE_UNIT`.

    The dot product of two hits' `membership` is roughly the chance that they belong to one shower.
    """

    state: Tensor
    axis: Tensor
    membership: Tensor


class Backbone(nn.Module):
    """Models that build on it store a digest of its weights, in place of a copy."""

    def __init__(self, model: str = "") -> None:
        super().__init__()
        transformer = cast(Transformer, get_entry("transformer").load(model or None, device="cpu"))
        self.network = transformer.network
        digest = hashlib.sha256(b"".join(array.tobytes() for _, array in sorted(transformer.weights.items())))
        self.identity = {"backbone digest": digest.hexdigest()[:16]}

    def forward(self, padded: inputs.Hits, slots: Tensor) -> Encoded:
        """Encode the hits in these slots of the flattened events."""
        events, length = padded.energy.shape
        room = self.network.padded_length(length)
        padded = inputs.Hits(*(nn.functional.pad(column, (0, room - length)) for column in padded))
        rows = self.network.by_energy(padded)
        encoding = self.network(padded, rows)
        membership = self._membership(encoding, padded.energy.gather(1, rows) > 0)
        ranks = rows.argsort(dim=1)[:, :length] + room * torch.arange(events, device=rows.device)[:, None]
        fields = (encoding.state, encoding.axis, membership)
        return Encoded(*(field.flatten(0, 1).index_select(0, ranks.flatten()[slots]) for field in fields))

    def _membership(self, encoding: Encoding, is_hit: Tensor) -> Tensor:
        """Share each hit among the tokens, the energetic hits, such that a shower counts once however many it has."""
        tokens = slice(self.network.tokens)
        same = self.network.pair_logits(encoding, encoding.part(tokens)).sigmoid() * is_hit[:, None, tokens]
        weight = 1 / same[:, tokens].sum(-1).clamp(min=1)[:, None]
        membership: Tensor = same * weight.sqrt() / (same * weight).sum(-1, keepdim=True).clamp(min=1e-6)
        # Every pair reads two of these long rows. Half precision is quicker, but too coarse for gradients.
        return membership if membership.requires_grad else membership.half()

    def check_identity(self, report: Mapping[str, Any]) -> None:
        if any(report.get(key, value) != value for key, value in self.identity.items()):
            raise InputError(
                "This model was trained on another transformer. Name that one with --set backbone=FILE, or train again."
            )


def pad(hits: Hits) -> tuple[inputs.Hits, Tensor]:
    """Return the events as the backbone takes them, and each hit's slot among their flattened rows."""
    event = owners(hits.offsets)
    unlabelled = {name: column for name, column in hits.columns.items() if name != "clusterID"}
    padded = inputs.Hits.pad(split_events(unlabelled | {"event": event})[0])
    return padded, torch.from_numpy(event * padded.energy.shape[1] + np.arange(len(hits)) - hits.offsets[event])


def map_events(work: Callable[[Hits, int], R], hits: Hits, device: torch.device) -> Iterator[R]:
    """Yield `work(events, first hit)` for a few events at a time, in order and without gradients.

    A CPU is quickest with an unpadded event on each core. PyTorch's own threads would wait for one another after
    every small operation, which on a busy machine takes ten times as long.
    """

    def run(job: tuple[Hits, int]) -> R:
        torch.set_num_threads(1)
        with torch.inference_mode(), autocast(device):
            return work(*job)

    size, workers = (1, core_count()) if device.type == "cpu" else (16, 2)
    jobs = zip(hits.batches(size), hits.offsets[:-1:size].tolist(), strict=True)
    threads = torch.get_num_threads()
    try:
        yield from submit_ahead(lambda job: _lasting_pool(workers).submit(run, job), jobs, 2 * workers)
    finally:
        torch.set_num_threads(threads)


@cache
def _lasting_pool(workers: int) -> ThreadPoolExecutor:
    """New threads for each batch of a file would each grow a heap and compile kernels of their own."""
    return ThreadPoolExecutor(workers)
