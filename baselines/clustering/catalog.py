"""The clustering baselines. Groups A to G are the teams in Table 2 of the paper on the 2023 Power Week."""

from typing import Any

from caloarena.baselines.registry import Entry


def _kmeans(name: str, summary: str, seconds: float, *, benchmark: bool = True, **settings: Any) -> Entry:
    trained = settings.get("count", "fixed") not in ("fixed", "dbscan")
    return Entry(name, summary, "kmeans:KMeans", seconds, settings, trained=trained, benchmark=benchmark)


ENTRIES = (
    _kmeans("kmeans", "The 2023 benchmark: K-means on x, y, z with k = 40", 0),
    Entry(
        "transformer",
        "A transformer that scores pairs of hits, then weighted linkage",
        "transformer.baseline:Transformer",
        40,
        needs=("torch",),
        trained=True,
        benchmark=False,
    ),
)
