"""The continuation baselines."""

from caloarena.baselines.registry import Entry

ENTRIES = (
    Entry("spatial-distance", "The nearest candidate in x, y and z", "distance:SpatialDistance", 1),
    Entry("directional-distance", "The nearest candidate in η and φ", "distance:DirectionalDistance", 1),
    Entry("raw-ranker", "A linear ranker on differences of raw hit features", "raw_ranker:RawRanker", 2, trained=True),
    Entry(
        "embedding-ranker",
        "The same ranker on the clustering transformer's frozen embeddings",
        "embedding_ranker:EmbeddingRanker",
        10,
        needs=("torch",),
        trained=True,
    ),
    Entry(
        "pair-classifier",
        "A calibrated classifier of pairs, on the clustering transformer",
        "classifier.baseline:PairClassifier",
        15,
        needs=("torch",),
        trained=True,
    ),
)
