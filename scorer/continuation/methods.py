"""Score the same pairs in four ways: by distance in space, by distance in direction, and with linear rankers."""

from collections.abc import Mapping

from caloarena.scorer.continuation.answers import Answers
from caloarena.scorer.continuation.hits import Features, Floats, Hits
from caloarena.scorer.continuation.metrics import event_metrics
from caloarena.scorer.continuation.ranker import Ranker

DISTANCES = ("xyz_distance", "direction_distance")


def representations(hits: Hits, embeddings: Features | None) -> dict[str, Features]:
    """Return the hits' raw features and, if given, their embeddings, which are in the order of the source table."""
    return {"raw": hits.raw_features()} | ({} if embeddings is None else {"embedding": embeddings[hits.rows]})


def method_metrics(
    hits: Hits, answers: Answers, features: Mapping[str, Features], rankers: Mapping[str, Ranker]
) -> dict[str, dict[str, Floats]]:
    """Return each metric per event, for both distances and for each ranker on the features of its name."""
    spaces = zip(DISTANCES, (hits.position, hits.direction), strict=True)
    results = {name: event_metrics(answers, -answers.pairs.distances(points)) for name, points in spaces}
    for name, ranker in rankers.items():
        results[name] = event_metrics(answers, ranker.score(features[name], answers.pairs))
    return results
