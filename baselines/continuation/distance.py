"""The two untrained scores: the nearer candidate wins."""

from caloarena.baselines.continuation.base import ContinuationBaseline
from caloarena.scorer.continuation.hits import Floats, Hits
from caloarena.scorer.continuation.pairs import Pairs


class SpatialDistance(ContinuationBaseline):
    """Nearness in x, y and z."""

    def score(self, hits: Hits, pairs: Pairs) -> Floats:
        return -pairs.distances(hits.position)


class DirectionalDistance(ContinuationBaseline):
    """Nearness in η, sin φ and cos φ. A shower spreads along a line from the origin, so this does better."""

    def score(self, hits: Hits, pairs: Pairs) -> Floats:
        return -pairs.distances(hits.direction)
