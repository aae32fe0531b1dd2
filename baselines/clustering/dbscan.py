"""DBSCAN on the directions of the energetic hits. It needs no k, but one density cannot suit the whole disc."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from sklearn.cluster import DBSCAN

from caloarena.baselines.clustering.base import ClusteringBaseline
from caloarena.baselines.clustering.event import Event, Labels


@dataclass(kw_only=True, eq=False)
class Dbscan(ClusteringBaseline):
    """A hit above `hit_gev` is a core hit if `core_gev` of such hits lie within `radius` of it in x/z and y/z."""

    radius: float = 0.012
    hit_gev: float = 0.2
    core_gev: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("radius", "core_gev")

    def cluster(self, event: Event) -> Labels:
        slopes, is_energetic = event.slopes(), event.energy > self.hit_gev
        if not is_energetic.any():
            return np.zeros(len(event), np.int32)
        weights = event.energy[is_energetic] / self.core_gev
        labels = DBSCAN(self.radius, min_samples=1).fit_predict(slopes[is_energetic], sample_weight=weights)
        is_clustered = labels >= 0
        if not is_clustered.any():
            return np.zeros(len(event), np.int32)
        # The score has no noise class, so soft hits and DBSCAN's noise join the nearest clustered hit.
        nearest = KDTree(slopes[is_energetic][is_clustered]).query(slopes)[1]
        return np.asarray(labels[is_clustered][nearest])
