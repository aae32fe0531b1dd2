"""The clustering baselines. Groups A to G are the teams in Table 2 of the paper on the 2023 Power Week."""

from typing import Any

from caloarena.baselines.registry import Entry


def _kmeans(name: str, summary: str, seconds: float, *, benchmark: bool = True, **settings: Any) -> Entry:
    trained = settings.get("count", "fixed") not in ("fixed", "dbscan")
    return Entry(name, summary, "kmeans:KMeans", seconds, settings, trained=trained, benchmark=benchmark)


def _network(name: str, summary: str, target: str, seconds: float) -> Entry:
    return Entry(name, summary, target, seconds, needs=("torch",), trained=True)


ENTRIES = (
    _kmeans("kmeans", "The 2023 benchmark: K-means on x, y, z with k = 40", 0),
    _kmeans(
        "kmeans-a",
        "Group A, the winner: K-means on φ, θ; k quadratic in the hits, then an inertia scan",
        12,
        coordinates="angles",
        count="quadratic",
        scan=2,
    ),
    _kmeans(
        "kmeans-a-plain",
        "Group A without its inertia scan",
        5,
        benchmark=False,
        coordinates="angles",
        count="quadratic",
    ),
    _kmeans("kmeans-b", "Group B: K-means on φ, θ; k linear in the hits", 5, coordinates="angles", count="linear"),
    _kmeans(
        "kmeans-c",
        "Group C: energy-weighted K-means on φ, θ; k linear in the hits and energy",
        5,
        coordinates="angles",
        weighted=True,
        count="linear",
        count_inputs="hits,energy",
    ),
    _kmeans(
        "kmeans-e",
        "Group E: energy-weighted Cartesian K-means, the better of two feature sets, then bisection",
        25,
        coordinates="xyz,xy-layer",
        weighted=True,
        count="ensemble",
        count_inputs="hits,energy,spread",
        bisect=0.4,
    ),
    _kmeans(
        "kmeans-f",
        "Group F: K-means on φ, θ; k from a line and a network, which counts twice",
        5,
        coordinates="angles",
        count="ensemble",
        count_inputs="hits,energy",
    ),
    _kmeans(
        "kmeans-dbscan", "K-means on φ, θ, with k from DBSCAN", 8, benchmark=False, coordinates="angles", count="dbscan"
    ),
    _kmeans(
        "kmeans-slopes",
        "Energy-weighted K-means on x/z, y/z; k quadratic in the hits",
        4,
        coordinates="slopes",
        weighted=True,
        count="quadratic",
    ),
    Entry("antikt", "Group G: anti-kT jets from FastJet, with R = 0.4", "antikt:AntiKt", 8, needs=("fastjet",)),
    Entry("topological", "CMS-style seeds, Gaussian sharing and links between layers", "topological:Topological", 6),
    Entry("dbscan", "DBSCAN on the directions of the energetic hits", "dbscan:Dbscan", 6),
    _network("seed-graph", "Group D: a network links the 40 most energetic hits", "seed_graph:SeedGraph", 9),
    _network("autoencoder", "K-means on an autoencoder's codes", "autoencoder:Autoencoder", 13),
    _network(
        "transformer", "A transformer scores pairs of hits; linkage joins them", "transformer.baseline:Transformer", 24
    ),
)
