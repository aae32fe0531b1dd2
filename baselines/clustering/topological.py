"""Clustering in the style of CMS's particle flow: seeds in each layer, shared energy, then links between layers."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from caloarena.baselines.clustering.base import ClusteringBaseline
from caloarena.baselines.clustering.event import Event, Floats, Labels

_ITERATIONS = 5
_REACH_IN_SIGMAS = 3


@dataclass(kw_only=True, eq=False)
class Topological(ClusteringBaseline):
    seed_gev: float = 0.4
    seed_gap_cm: float = 15.0
    sigma_cm: float = 10.0
    link_cm: float = 15.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("seed_gev", "seed_gap_cm", "sigma_cm", "link_cm")

    def cluster(self, event: Event) -> Labels:
        piece_of_hit = np.full(len(event), -1)
        centres: list[NDArray[np.float64]] = []  # of each layer's pieces
        for layer in np.unique(event.layer[event.energy > self.seed_gev]):
            rows = np.flatnonzero(event.layer == layer)
            position, energy = event.position[rows], event.energy[rows]
            pieces, layer_centres = self._share(position, energy, self._seeds(position[:, :2], energy))
            piece_of_hit[rows] = np.where(pieces < 0, -1, pieces + sum(map(len, centres)))
            centres.append(layer_centres)
        if not centres:
            return np.zeros(len(event), np.int32)
        # Every hit needs a label, so those out of reach in their own layer join the nearest piece in any.
        is_left = piece_of_hit < 0
        piece_of_hit[is_left] = KDTree(np.concatenate(centres)).query(event.position[is_left])[1]
        return self._link(centres).take(piece_of_hit)

    def _seeds(self, points: Floats, energy: Floats) -> list[int]:
        """Take hits from the most energetic down, skipping any that lies near a seed."""
        candidates = np.argsort(-energy, kind="stable")[: np.count_nonzero(energy > self.seed_gev)]
        seeds = []
        while len(candidates):
            seeds.append(int(candidates[0]))
            candidates = candidates[np.hypot(*(points[candidates] - points[candidates[0]]).T) >= self.seed_gap_cm]
        return seeds

    def _share(self, position: Floats, energy: Floats, seeds: list[int]) -> tuple[Labels, NDArray[np.float64]]:
        """Fit a Gaussian per seed. Return each hit's largest shareholder, or -1, and the Gaussians' centres."""
        centres, amplitudes = position[seeds].astype(np.float64), energy[seeds]
        for _ in range(_ITERATIONS):
            squared_sigmas = cdist(position[:, :2], centres[:, :2], "sqeuclidean") / self.sigma_cm**2
            claims = amplitudes * np.exp(-squared_sigmas / 2) * (squared_sigmas < _REACH_IN_SIGMAS**2)
            claims[seeds] = np.eye(len(seeds))  # a seed stays whole in its own piece
            shares = claims * (energy / np.maximum(claims.sum(axis=1), 1e-30))[:, None]
            amplitudes = shares.sum(axis=0)
            centres = shares.T @ position / amplitudes[:, None]
        return np.where(claims.any(axis=1), claims.argmax(axis=1), -1), centres

    def _link(self, centres: list[NDArray[np.float64]]) -> Labels:
        """Join each piece to the nearest one in the layer before it, if that is near enough."""
        starts = np.cumsum([0, *map(len, centres)])
        is_linked = np.zeros((starts[-1], starts[-1]), bool)
        for index, (before, after) in enumerate(pairwise(centres)):
            distances = cdist(after[:, :2], before[:, :2])
            near = np.flatnonzero(distances.min(axis=1) < self.link_cm)
            is_linked[starts[index + 1] + near, starts[index] + distances[near].argmin(axis=1)] = True
        return connected_components(is_linked, directed=False)[1]
