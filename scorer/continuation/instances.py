"""The instance probe: can a linear classifier of neighbouring hits put whole particles together?"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import logit
from sklearn.metrics import adjusted_rand_score

from caloarena.scorer.continuation.answers import event_generator
from caloarena.scorer.continuation.hits import Features, Floats, Hits, Indices, Mask, spans
from caloarena.scorer.continuation.pairs import Pairs, neighbour_pairs
from caloarena.scorer.continuation.ranker import FitError, differences, fit_logistic, safe_scale, score_pairs

THRESHOLDS = (0.30, 0.50, 0.70, 0.85, 0.95, 0.98, 0.995)
EDGES_PER_EVENT = 2048
C = 0.1
# An event's role goes by its position modulo four.
ROLES = np.array(["fit", "fit", "calibration", "evaluation"])
FEWEST_EVENTS = {"fit": 4, "calibration": 2, "evaluation": 2}


@dataclass(frozen=True)
class InstanceResult:
    """Adjusted Rand indices per evaluation event, by representation and for "oracle_graph"."""

    events: dict[str, int]
    ari: dict[str, Floats]
    thresholds: dict[str, float]
    failures: dict[str, str]  # why a representation has no ARI


@dataclass(frozen=True)
class Graph:
    """Some events' neighbouring hits, each edge once."""

    hits: Hits
    edges: Pairs

    @classmethod
    def of(cls, hits: Hits) -> "Graph":
        pairs = neighbour_pairs(hits)
        anchor = pairs.anchor
        ends = (np.minimum(anchor, pairs.candidate), np.maximum(anchor, pairs.candidate))
        matrix = coo_array((np.ones(len(pairs), np.bool_), ends), shape=(len(hits), len(hits))).tocsr()
        return cls(hits, Pairs(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)))

    @cached_property
    def anchor(self) -> Indices:
        return self.edges.anchor

    @cached_property
    def same(self) -> Mask:
        same: Mask = self.hits.particle[self.anchor] == self.hits.particle[self.edges.candidate]
        return same

    def ari(self, kept: Mask) -> Floats:
        """Compare the connected components of the kept edges with the particles, in each event."""
        chosen, size = np.flatnonzero(kept), len(self.hits)
        edges = (np.ones(len(chosen)), self.edges.candidate[chosen], np.searchsorted(chosen, self.edges.starts))
        _, component = connected_components(csr_array(edges, shape=(size, size)), directed=False)
        events = pairwise(self.hits.offsets)
        return np.array([adjusted_rand_score(self.hits.particle[a:b], component[a:b]) for a, b in events])


def instance_probe(hits: Hits, representations: Mapping[str, Features], *, seed: int = 0) -> InstanceResult:
    """Probe one detector's hits. Each representation has a row per hit, and all see the same edges and events."""
    role = np.resize(ROLES, hits.event_count)
    members = {name: spans(hits.offsets, np.flatnonzero(role == name)) for name in FEWEST_EVENTS}
    result = InstanceResult({name: int(np.count_nonzero(role == name)) for name in FEWEST_EVENTS}, {}, {}, {})
    if any(result.events[name] < fewest for name, fewest in FEWEST_EVENTS.items()):
        reason = f"The instance probe needs 8 events (4 to fit, 2 to calibrate, 2 to evaluate), not {hits.event_count}."
        result.failures.update(dict.fromkeys(representations, reason))
        return result

    fit, calibration, evaluation = (Graph.of(hits.take(chosen)) for chosen in members.values())
    sample, sample_weights = _sample_edges(fit, seed)
    result.ari["oracle_graph"] = evaluation.ari(evaluation.same)
    for name, features in representations.items():
        try:
            weights, bias = _fit_affinity(fit, features[members["fit"]], sample, sample_weights)
        except FitError as error:
            result.failures[name] = str(error)
            continue
        logits = score_pairs(features[members["calibration"]], calibration.edges, weights) + bias
        threshold = max(THRESHOLDS, key=lambda value: calibration.ari(logits >= logit(value)).mean())
        logits = score_pairs(features[members["evaluation"]], evaluation.edges, weights) + bias
        result.thresholds[name], result.ari[name] = threshold, evaluation.ari(logits >= logit(threshold))
    return result


def _sample_edges(graph: Graph, seed: int) -> tuple[Indices, Floats]:
    """Draw each event's edges, with weights that give every event the same total."""
    samples = [
        start + event_generator(seed, event).choice(stop - start, min(stop - start, EDGES_PER_EVENT), replace=False)
        for event, (start, stop) in zip(
            graph.hits.event_ids, pairwise(graph.edges.starts[graph.hits.offsets]), strict=True
        )
    ]
    sizes = [len(sample) for sample in samples]
    return np.concatenate(samples), 1 / np.repeat(sizes, sizes)


def _fit_affinity(graph: Graph, features: Features, sample: Indices, weights: Floats) -> tuple[Floats, float]:
    """Return the weights and bias that turn an edge's unscaled differences into its logit."""
    same = graph.same[sample]
    if same.all() or not same.any():
        raise FitError("The instance probe cannot be fitted: its edges must join both equal and different particles.")
    balanced = weights / np.where(same, weights[same].sum(), weights[~same].sum())
    examples = differences(features, graph.anchor[sample], graph.edges.candidate[sample])
    mean, scale = examples.mean(axis=0), safe_scale(examples.std(axis=0))
    [(coefficients, bias)] = fit_logistic(
        (examples - mean) / scale, same, balanced / balanced.mean(), [C], intercept=True
    )
    return coefficients / scale, bias - float(coefficients @ (mean / scale))
