"""Compile and import all that scoring needs, by scoring both forms of submission on made-up events."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from caloarena.scorer.continuation.answers import make_answers
from caloarena.scorer.continuation.hits import POSITION, Hits
from caloarena.scorer.continuation.metrics import distance_metrics
from caloarena.scorer.continuation.rules import Rules
from caloarena.scorer.continuation.storage import TruthWriter
from caloarena.scorer.continuation.truth import ContinuationTruth, Role


def score_tiny_events() -> None:
    rng, size = np.random.default_rng(0), 200
    table = {name: rng.random(size) for name in ("E", *POSITION)}
    labels = {
        "event": np.arange(size) % len(Role),
        "iz": rng.integers(2, size=size),
        "clusterID": rng.integers(2, size=size),
    }
    hits = Hits.from_table(table | labels)
    answers = make_answers(hits, Rules())
    with tempfile.TemporaryDirectory() as folder:
        writer = TruthWriter(Path(folder))
        writer.add(hits, answers, distance_metrics(hits, answers))
        writer.finish(np.array(list(Role), np.uint8), Rules())
        truth = ContinuationTruth.load(Path(folder))  # kernels compile anew for read-only, mapped arrays
        truth.statistics(pl.DataFrame({"pairID": truth.pair_ids.ids, "score": rng.random(len(truth.pair_ids))}))
        truth.statistics(pl.DataFrame({"uniqueID": truth.hit_ids.ids, "e0": table["E"], "e1": table["posx"]}))
