"""Score a baseline on labelled hits, batch by batch, with the scorer's own code."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from caloarena.baselines.clustering.event import Labels
from caloarena.baselines.clustering.reading import Columns
from caloarena.scorer.clustering.metrics import summarize
from caloarena.scorer.clustering.particles import outcomes
from caloarena.scorer.clustering.report import energy_response
from caloarena.scorer.clustering.truth import ClusteringTruth


def evaluate(batches: Iterable[tuple[Columns, Labels]]) -> dict[str, Any]:
    """Return the V-score's figures, and the relative energy resolution of clusters matched by majority."""
    statistics, particles = [], []
    for hits, clusters in batches:
        solution = pl.DataFrame({name: hits[name] for name in ("event", "clusterID", "E")})
        solution = solution.with_columns(uniqueID=np.arange(len(solution)))
        submission = solution.select("uniqueID", clusterID=clusters)
        truth = ClusteringTruth.from_table(solution)
        statistics.append(truth.statistics(submission))
        particles.append(outcomes(truth.hits, truth.clusters(submission), None)[0].select("event", "majority response"))
    _, resolution = energy_response(pl.concat(particles), "majority", 1)
    return asdict(summarize(pl.concat(statistics))) | {"energy_resolution": resolution}
