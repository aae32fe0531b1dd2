"""Group D's graph: a network links the most energetic hits, and every other hit follows the nearest of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from caloarena.baselines.clustering.event import Event, Floats, Labels
from caloarena.baselines.clustering.neural import NeuralBaseline, perceptron
from caloarena.scorer.errors import InputError

_EDGE_FEATURES = 12
_HELD_OUT_EVERY = 5


@dataclass(kw_only=True, eq=False)
class SeedGraph(NeuralBaseline[nn.Sequential]):
    """Its report has the edges' efficiency, purity and AUC on one training event in five, which it holds out."""

    seeds: int = 40
    threshold: float = 0.6
    steps: int = 4000

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("seeds", "threshold", "steps")

    def new_network(self) -> nn.Sequential:
        return perceptron(_EDGE_FEATURES, 64, 64, 1)

    def learn(self, events: Sequence[Event]) -> None:
        edges = self._labelled_edges([event for index, event in enumerate(events, 1) if index % _HELD_OUT_EVERY])
        if not len(edges):
            raise InputError("The seed graph needs training events with two hits or more.")
        network = self.start_training()

        def loss_of(batch: Tensor) -> Tensor:
            return binary_cross_entropy_with_logits(network(batch[:, :-1]), batch[:, -1:])

        self.descend(network, torch.from_numpy(edges), loss_of, self.steps)
        self.keep(network)
        self.report = self.edge_report(events[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY])

    def cluster(self, event: Event) -> Labels:
        seeds = self._seeds(event)
        is_linked = np.zeros((len(seeds), len(seeds)), bool)
        is_linked[np.triu_indices(len(seeds), 1)] = self._score(_edge_features(event, seeds)) > self.threshold
        components = connected_components(is_linked, directed=False)[1]
        return np.asarray(components[KDTree(event.position[seeds]).query(event.position)[1]])

    def edge_report(self, events: Sequence[Event]) -> dict[str, float]:
        """Judge the edges of labelled events. There is nothing to say unless some are true and some false."""
        from sklearn.metrics import precision_score, recall_score, roc_auc_score  # slow, and not needed to predict

        edges = self._labelled_edges(events)
        truth, scores = edges[:, -1], self._score(edges[:, :-1])
        if len(np.unique(truth)) < 2:
            return {}
        return {
            "edge_efficiency": float(recall_score(truth, scores > self.threshold)),
            "edge_purity": float(precision_score(truth, scores > self.threshold, zero_division=0)),
            "edge_auc": float(roc_auc_score(truth, scores)),
        }

    def _seeds(self, event: Event) -> NDArray[np.intp]:
        return np.argsort(-event.energy, kind="stable")[: self.seeds]

    def _labelled_edges(self, events: Sequence[Event]) -> Floats:
        """Return a row per edge: its features, then 1 if its seeds belong to one particle."""
        rows = [np.empty((0, _EDGE_FEATURES + 1))]
        for event in events:
            seeds = self._seeds(event)
            first, second = (event.truth[seeds[ends]] for ends in np.triu_indices(len(seeds), 1))
            rows.append(np.column_stack([_edge_features(event, seeds), first == second]))
        return np.concatenate(rows, dtype=np.float32)

    @torch.inference_mode()
    def _score(self, features: Floats) -> Floats:
        return np.asarray(self.network(torch.from_numpy(features).to(self.torch_device))[:, 0].sigmoid().cpu())


def _edge_features(event: Event, seeds: NDArray[np.intp]) -> Floats:
    """Describe each pair of seeds by their energies, layers and directions, and by how far apart they point."""
    slopes = event.slopes()[seeds]
    nodes = np.column_stack([np.log(event.energy[seeds]), event.layer[seeds] / 3 - 1, 4 * slopes])
    first, second = np.triu_indices(len(seeds), 1)
    gap = 40 * (slopes[first] - slopes[second])
    distance = np.linalg.norm(gap, axis=1)
    between = [np.arcsinh(gap), np.log1p(distance), np.abs(nodes[first, 1] - nodes[second, 1])]
    return np.column_stack([nodes[first], nodes[second], *between]).astype(np.float32)
