"""A bounded linear probe that watches, from any PyTorch training loop, what hit embeddings know about particles.

    probe = LinearProbe(writer=SummaryWriter("runs/mine"))
    for hits in validation_events:
        probe.collect(hits, model.embed(hits))
    figures = probe.finish(step)

Under `torch.distributed` every rank fits its own probes and must call `finish`, even if it collected nothing.
"""

import logging
import time
from typing import Protocol

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, distributed

from caloarena.scorer.continuation.answers import Reach, make_answers
from caloarena.scorer.continuation.hits import Columns, Features, Floats, Hits
from caloarena.scorer.continuation.instances import FEWEST_EVENTS, instance_probe
from caloarena.scorer.continuation.methods import DISTANCES, method_metrics, representations
from caloarena.scorer.continuation.ranker import FitError, fit_ranker
from caloarena.scorer.continuation.rules import Rules
from caloarena.scorer.errors import InputError

PREFIX = "validation/linear_probe/"
C = 0.1
FEWEST_FIT_EVENTS, FEWEST_EVALUATION_EVENTS = 4, 2

_LEARNED = ("raw", "embedding")
_METRICS = ("triplet_accuracy", "top1_competing", "top1_all_candidate_anchors")
_ARI_ROLES = dict(zip(FEWEST_EVENTS, ("fit", "calibration", "eval"), strict=True))
_CONTINUATION_KEYS = [
    *(f"{method}/{metric}" for method in (*_LEARNED, *DISTANCES) for metric in _METRICS),
    "embedding_minus_raw/triplet_accuracy",
    *(f"coverage/{step.name.lower()}" for step in Reach if step),
    *(f"{role}_{unit}_samples" for role in ("fit", "eval") for unit in ("event", "triplet")),
    *("collected_event_samples", "fit_success_fraction", "seconds_per_rank"),
]
_INSTANCE_KEYS = [
    *(f"{name}/ari" for name in (*_LEARNED, "embedding_minus_raw", "oracle_graph")),
    *(f"{name}/ari_threshold" for name in _LEARNED),
    *(f"ari_{role}_event_samples" for role in _ARI_ROLES.values()),
    "ari_fit_success_fraction",
]
# The same on every rank, whatever it has seen, so that one reduction serves all.
KEYS = (
    *(f"calorimeter/{key}" for key in _CONTINUATION_KEYS),
    *(f"{detector}/{key}" for detector in ("calorimeter", "tracker") for key in _INSTANCE_KEYS),
)

Tally = dict[str, tuple[float, float]]  # a sum and a count for each key

logger = logging.getLogger(__name__)


class ScalarWriter(Protocol):
    def add_scalar(self, tag: str, scalar_value: float, global_step: int, /) -> None: ...


class LinearProbe:
    """Keeps `max_events` events at most, detached and on the CPU. Hits labelled `background` are left out."""

    def __init__(
        self,
        *,
        max_events: int = 16,
        writer: ScalarWriter | None = None,
        background: object = None,
        rules: Rules | None = None,
    ) -> None:
        self._max_events, self._writer, self._background = max_events, writer, background
        self._rules = rules or Rules()
        self._events: dict[bytes, tuple[Hits, Features, np.ndarray]] = {}
        self._seconds = 0.0

    @property
    def full(self) -> bool:
        return len(self._events) >= self._max_events

    def collect(self, table: Columns, embeddings: Tensor) -> None:
        """Take whole labelled events, and an embedding for each row. A `detector` column may say "tracker"."""
        if self.full:
            return
        start = time.perf_counter()
        hits = Hits.from_table(table)
        if embeddings.ndim != 2 or len(embeddings) != len(hits):
            raise InputError(
                f"There are {len(hits)} hits, but the embeddings have the shape {tuple(embeddings.shape)}."
            )
        tracker = np.asarray(table["detector"]) == "tracker" if "detector" in table else np.zeros(len(hits), np.bool_)
        if self._background is not None:
            hits = hits.take(hits.columns["clusterID"] != self._background)
        for event, digest in zip(hits.batches(1), hits.digests(), strict=True):
            if not self.full and digest not in self._events:
                own = embeddings.detach()[torch.from_numpy(event.rows)].float().cpu().numpy()
                self._events[digest] = (event, own, tracker[event.rows])
        self._seconds += time.perf_counter() - start

    def finish(self, step: int) -> dict[str, float]:
        """Fit fresh probes, reduce over ranks, write and return the figures by tag, and forget the events."""
        start = time.perf_counter()
        with threadpool_limits(1):
            tally = self._tally()
        tally["calorimeter/seconds_per_rank"] = (self._seconds + time.perf_counter() - start, 1)
        self._events, self._seconds = {}, 0.0

        totals = torch.tensor([tally.get(key, (0, 0)) for key in KEYS], dtype=torch.float64)
        is_distributed = distributed.is_available() and distributed.is_initialized()
        if is_distributed:
            totals = totals.cuda() if distributed.get_backend() == "nccl" else totals
            distributed.all_reduce(totals)
        figures = {
            PREFIX + key: total if key.endswith("samples") else total / count
            for key, (total, count) in zip(KEYS, totals.tolist(), strict=True)
            if count or key.endswith("samples")
        }
        if not is_distributed or distributed.get_rank() == 0:
            logger.info("VALIDATION_PROBE | Step=%d | %s", step, " ".join(f"{k}={v:.4g}" for k, v in figures.items()))
            if self._writer is not None:
                for tag, value in figures.items():
                    self._writer.add_scalar(tag, value, step)
        return figures

    def _tally(self) -> Tally:
        tally: Tally = {"calorimeter/collected_event_samples": (len(self._events), 1)}
        tally |= {key: (0, 1) for key in KEYS if key.endswith("success_fraction")}
        if not self._events:
            return tally
        events, embeddings, trackers = zip(*self._events.values(), strict=True)
        hits, tracker, embedding = Hits.join(events), np.concatenate(trackers), np.concatenate(embeddings)
        for detector, own in (("calorimeter", hits.take(~tracker)), ("tracker", hits.take(tracker))):
            if len(own):
                features = representations(own, embedding)
                found = _instances(own, features, self._rules)
                found |= _continuation(own, features, self._rules) if detector == "calorimeter" else {}
                tally |= {f"{detector}/{key}": value for key, value in found.items()}
        return tally


def _continuation(hits: Hits, features: dict[str, Features], rules: Rules) -> Tally:
    answers = make_answers(hits, rules)
    held_out = np.arange(hits.event_count) % 4 == 3
    triplets = np.diff(answers.triplet_offsets)
    fit, evaluated = (np.flatnonzero(role & (triplets > 0)) for role in (~held_out, held_out))
    rankers = {}
    if len(fit) >= FEWEST_FIT_EVENTS and len(evaluated) >= FEWEST_EVALUATION_EVENTS:
        try:
            rankers = {name: fit_ranker(features[name], answers, fit, fit[:0], choices=[C]) for name in _LEARNED}
        except FitError as error:
            logger.warning("The linear probe has no learned accuracies on this rank. %s", error)

    results = method_metrics(hits, answers, features, rankers)
    tally = {f"{method}/{name}": _sum(own[name][held_out]) for method, own in results.items() for name in _METRICS}
    if rankers:
        gain = results["embedding"]["triplet_accuracy"] - results["raw"]["triplet_accuracy"]
        tally |= {"embedding_minus_raw/triplet_accuracy": _sum(gain[held_out]), "fit_success_fraction": (1, 1)}
    coverage = answers.coverage(np.flatnonzero(held_out))
    tally |= {f"coverage/{step}": (count, coverage["hits"]) for step, count in coverage.items()}
    for role, events in (("fit", fit), ("eval", evaluated)):
        tally |= {f"{role}_event_samples": (len(events), 1), f"{role}_triplet_samples": (triplets[events].sum(), 1)}
    return tally


def _instances(hits: Hits, features: dict[str, Features], rules: Rules) -> Tally:
    result = instance_probe(hits, features, seed=rules.seed)
    tally: Tally = {f"ari_{_ARI_ROLES[role]}_event_samples": (count, 1) for role, count in result.events.items()}
    if not result.failures:
        tally |= {f"{name}/ari": _sum(values) for name, values in result.ari.items()}
        tally |= {f"{name}/ari_threshold": (threshold, 1) for name, threshold in result.thresholds.items()}
        tally["embedding_minus_raw/ari"] = _sum(result.ari["embedding"] - result.ari["raw"])
        tally["ari_fit_success_fraction"] = (1, 1)
    return tally


def _sum(values: Floats) -> tuple[float, float]:
    return float(np.nansum(values)), int(np.count_nonzero(~np.isnan(values)))
