"""K-means with scikit-learn. The 2023 benchmark and groups A, B, C, E and F are presets of it, in catalog.py."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn import cluster, config_context
from sklearn.exceptions import ConvergenceWarning

from caloarena.baselines.clustering.base import ClusteringBaseline
from caloarena.baselines.clustering.counting import COUNT_INPUTS, COUNT_METHODS, count_particles, fit_counter
from caloarena.baselines.clustering.event import Event, Floats, Labels
from caloarena.baselines.clustering.seeding import kmeans_plus_plus

COORDINATES = {
    "xyz": lambda event: event.position,
    "xy": lambda event: event.position[:, :2],
    "xy-layer": lambda event: np.column_stack([event.position[:, :2], event.layer]).astype(np.float32),
    "angles": Event.angles,
    "slopes": Event.slopes,
}


class Fit(NamedTuple):
    labels: Labels
    inertia: float  # as a share of the points' own variance, so that coordinates can be compared
    points: Floats


@dataclass(kw_only=True, eq=False)
class KMeans(ClusteringBaseline):
    """
    coordinates: what to cluster on. Of several, joined by commas, each event takes the one with the least inertia.
    weighted: weight hits by their energy.
    count, count_inputs: how k is found, and from what (see counting.py). "fixed" takes `k`.
    scan: try this many values of k on either side too, and take the elbow of their inertias.
    bisect: split a cluster in two where that leaves less than this share of its inertia. 0 never does.
    """

    coordinates: str = "xyz"
    weighted: bool = False
    count: str = "fixed"
    count_inputs: str = "hits"
    k: int = 40
    scan: int = 0
    bisect: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("k")
        self.require_positive("scan", "bisect", or_zero=True)
        self.require_choice("coordinates", COORDINATES, several=True)
        self.require_choice("count", COUNT_METHODS)
        self.require_choice("count_inputs", COUNT_INPUTS, several=True)

    def learn(self, events: Sequence[Event]) -> None:
        if self.count in ("fixed", "dbscan"):
            return super().learn(events)
        self.weights = fit_counter(events, self.count, self.count_inputs, self.seed)
        misses = [abs(self._choose_k(event) - event.particles) for event in events]
        self.report = {"events": len(events), "mean_error_of_k": float(np.mean(misses))}
        return None

    def cluster(self, event: Event) -> Labels:
        k = self._choose_k(event)
        weights = event.energy if self.weighted else np.ones_like(event.energy)
        fits = [self._scan(COORDINATES[name](event), weights, k) for name in self.coordinates.split(",")]
        best = min(fits, key=lambda fit: fit.inertia)
        return self._bisect(best, weights) if self.bisect else best.labels

    def _choose_k(self, event: Event) -> int:
        return self.k if self.count == "fixed" else count_particles(event, self.count, self.count_inputs, self.weights)

    def _scan(self, points: Floats, weights: Floats, k: int) -> Fit:
        """Inertia always falls as k grows, as 1/k on a featureless plane. Take the k that is furthest below that."""
        candidates = range(max(1, k - self.scan), k + self.scan + 1)
        fits = {k: run_kmeans(points, weights, k, self.seed) for k in candidates}
        return fits[min(fits, key=lambda k: k * fits[k].inertia)]

    def _bisect(self, fit: Fit, weights: Floats) -> Labels:
        labels = fit.labels.copy()
        for label in np.unique(fit.labels):
            members = np.flatnonzero(fit.labels == label)
            halves = run_kmeans(fit.points[members], weights[members], 2, self.seed)
            if halves.inertia < self.bisect:
                labels[members[halves.labels == 1]] = labels.max() + 1
        return labels


def run_kmeans(points: Floats, weights: Floats, k: int, seed: int) -> Fit:
    """Run K-means once. With fewer distinct points than k, there are fewer clusters."""
    columns = np.ascontiguousarray(points.T)
    centres = kmeans_plus_plus(columns, weights, k, seed)
    if len(centres) == 1:
        return Fit(np.zeros(len(points), np.int32), 1.0, points)
    # The reader has checked the hits already, and checking again would cost as much as several iterations.
    with config_context(assume_finite=True, skip_parameter_validation=True), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        fitted = cluster.KMeans(len(centres), init=points[centres], n_init=1).fit(points, sample_weight=weights)
    variance = ((columns - (columns @ weights / weights.sum())[:, None]) ** 2 @ weights).sum()
    return Fit(fitted.labels_, float(fitted.inertia_ / variance), points)
