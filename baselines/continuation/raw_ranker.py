"""The linear ranker on each hit's raw features, just as the scorer fits it on submitted embeddings."""

import numpy as np

from caloarena.baselines.continuation.base import ContinuationBaseline
from caloarena.baselines.continuation.supply import Supply
from caloarena.scorer.continuation.answers import make_answers
from caloarena.scorer.continuation.hits import Features, Floats, Hits
from caloarena.scorer.continuation.pairs import Pairs
from caloarena.scorer.continuation.ranker import fit_ranker, score_pairs
from caloarena.scorer.errors import InputError


class RawRanker(ContinuationBaseline):
    """Four fifths of the events fit the weights, and the rest choose C."""

    def features(self, hits: Hits) -> Features:
        return hits.raw_features()

    def learn(self, supply: Supply) -> None:
        rng = np.random.default_rng(self.seed)
        training, held_out = supply.hold_out()
        fit = training.draw(max(1, self.train_events * 4 // 5), rng)
        hits = Hits.join([fit, held_out.draw(max(1, self.train_events // 5), rng)])
        events = np.split(np.arange(hits.event_count), [fit.event_count])
        ranker = fit_ranker(self.features(hits), make_answers(hits, self.rules), *events)
        self.weights = {"ranker": ranker.weights}
        self.report = {"C": ranker.c, "validation triplet accuracy": ranker.validation[ranker.c]}

    def score(self, hits: Hits, pairs: Pairs) -> Floats:
        if "ranker" not in self.weights:
            raise InputError("This baseline has no model yet. Fit it first, or load a model.")
        features = self.features(hits)
        if self.weights["ranker"].shape != features.shape[1:]:
            raise InputError("The model's weights do not fit its features. Train it again.")
        return score_pairs(features, pairs, self.weights["ranker"])
